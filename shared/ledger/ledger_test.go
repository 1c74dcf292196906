package ledger_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/google/go-cmp/cmp"

	"github.com/fleetward/fleetward/scripts/localcloud"
	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/ledger"
)

func TestMain(m *testing.M) { Main(m) }

type bench struct {
	*ledger.Ledger
	cloud *localcloud.Cloud
	now   time.Time
}

func newBench(t *testing.T) *bench {
	b := &bench{cloud: Cloud(t), now: time.Now()}
	Check(t, b.cloud.CreateLedger(t.Context()))
	b.Ledger = ledger.New(b.cloud.Config("writer"), localcloud.Table, func() time.Time { return b.now })
	return b
}

func (b *bench) put(t *testing.T, sk, format, data string) {
	Must(dynamodb.NewFromConfig(b.cloud.Config(localcloud.Setup)).PutItem(t.Context(), &dynamodb.PutItemInput{
		TableName: new(localcloud.Table), Item: map[string]types.AttributeValue{
			"pk": &types.AttributeValueMemberS{Value: "c/k"}, "sk": &types.AttributeValueMemberS{Value: sk},
			"formatVersion": &types.AttributeValueMemberN{Value: format}, "data": &types.AttributeValueMemberS{Value: data},
			"expiresAt": &types.AttributeValueMemberN{Value: "0"},
		},
	}))(t)
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOneOfManyGetsTheLease(t *testing.T) {
	b := newBench(t)
	var winners atomic.Int32
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() {
			if _, err := b.Acquire(t.Context(), "c", "k"); err == nil {
				winners.Add(1)
			} else {
				wantError(t, err, ledger.ErrBusy)
			}
		})
	}
	writers.Wait()
	if winners.Load() != 1 {
		t.Errorf("%d writers", winners.Load())
	}
	Must(b.Acquire(t.Context(), "c", "another kind"))(t)
}

func TestAHolderThatWasOvertakenWritesNoMore(t *testing.T) {
	b, ctx := newBench(t), t.Context()
	stalled := Must(b.Acquire(ctx, "c", "k"))(t)
	b.now = b.now.Add(ledger.LeaseTime + time.Second)
	next := Must(b.Acquire(ctx, "c", "k"))(t)

	stalled.Release(ctx)
	_, err := b.Acquire(ctx, "c", "k")
	wantError(t, err, ledger.ErrBusy)

	next.Release(ctx)
	wantError(t, stalled.Do(ctx, func(context.Context) error { return nil }), ledger.ErrLeaseLost)
	wantError(t, stalled.SaveMemory(ctx, ledger.Memory{}), ledger.ErrLeaseLost)
	Must(b.Acquire(ctx, "c", "k"))(t)
}

func TestAWriteRenewsTheLeaseAndEndsBeforeIt(t *testing.T) {
	b := newBench(t)
	lease := Must(b.Acquire(t.Context(), "c", "k"))(t)
	b.now = b.now.Add(ledger.LeaseTime - time.Second)
	Check(t, lease.Do(t.Context(), func(ctx context.Context) error {
		if deadline, ok := ctx.Deadline(); !ok || time.Until(deadline) >= ledger.LeaseTime {
			t.Errorf("the write may run until %v", deadline)
		}
		return nil
	}))
	b.now = b.now.Add(ledger.LeaseTime - time.Second)
	_, err := b.Acquire(t.Context(), "c", "k")
	wantError(t, err, ledger.ErrBusy)
}

func TestALostReplyDoesNotLockOutTheHolder(t *testing.T) {
	b := newBench(t)
	b.cloud.Inject(localcloud.Fault{Call: "dynamodb:PutItem", Times: 1, LoseReply: true})
	Must(b.Acquire(t.Context(), "c", "k"))(t)
}

func TestANewerFormatIsRefusedAndNeverOverwritten(t *testing.T) {
	b, ctx := newBench(t), t.Context()
	lease := Must(b.Acquire(ctx, "c", "k"))(t)
	for _, sk := range []string{"memory", "finding/id"} {
		b.put(t, sk, "2", "from the future")
	}
	wantError(t, lease.SaveMemory(ctx, ledger.Memory{}), ledger.ErrNewerFormat)
	wantError(t, lease.SaveEntry(ctx, ledger.Entry{Finding: finding.Finding{ID: "id"}}), ledger.ErrNewerFormat)
	wantError(t, lease.DeleteEntry(ctx, "id"), ledger.ErrNewerFormat)
	_, err := lease.Read(ctx)
	wantError(t, err, ledger.ErrNewerFormat)

	b.put(t, "lease", "2", "expired, but not ours to judge")
	_, err = b.Acquire(ctx, "c", "k")
	wantError(t, err, ledger.ErrNewerFormat)
}

// testdata/format1.json is what deployed stacks hold. It must open whole in every release, so never edit it.
func TestFormat1OpensWhole(t *testing.T) {
	b := newBench(t)
	var stored map[string]json.RawMessage
	Check(t, json.Unmarshal(Must(os.ReadFile("testdata/format1.json"))(t), &stored))
	for sk, data := range stored {
		b.put(t, sk, "1", string(data))
	}
	page := Must(Must(b.Acquire(t.Context(), "c", "k"))(t).Read(t.Context()))(t)

	key := finding.Resource{Type: "key pair", Name: "ours"}
	id := key.Part("tag team").ID("c", "k")
	for sk, read := range map[string]any{"memory": page.Memory, "pause": page.Pause, "heartbeat": page.Heartbeat, "finding/" + id: page.Entries[key.Part("tag team")]} {
		var got, want any
		Check(t, errors.Join(json.Unmarshal(Must(json.Marshal(read))(t), &got), json.Unmarshal(stored[sk], &want)))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", sk, diff)
		}
	}
	if item := plan.TagItem(key, "team", "a"); page.Memory.Seen[0] != item {
		t.Errorf("items are spelled in a new way, so what was seen is forgotten: %s", item)
	}
}
