package ledger

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

const (
	// LeaseTime is short, because the work of a holder that died waits this long.
	LeaseTime = 20 * time.Second
	// renewAfter spares a quick pass from renewing at all.
	renewAfter = 3 * time.Second
	// margin allows for clocks that differ, and for a request that is still on its way.
	margin = 3 * time.Second

	leaseKey = "lease"
)

// ErrLeaseLost means that the lease ran out and someone else took it.
var ErrLeaseLost = errors.New("the lease ran out and was taken by another writer")

// ErrBusy means that someone else holds the lease.
var ErrBusy = errors.New("another writer holds the lease")

// Lease is the right to write one kind of one cluster, in the cloud and in the ledger.
type Lease struct {
	ledger    *Ledger
	partition string
	holder    string
	renewed   time.Time
}

// Acquire takes the lease, or returns ErrBusy.
func (l *Ledger) Acquire(ctx context.Context, cluster, kind string) (*Lease, error) {
	lease := &Lease{ledger: l, partition: partition(cluster, kind), holder: rand.Text()}
	// The holder's own name counts as free, for a retry after a lost reply.
	err := lease.put(ctx, isAbsent+" OR ("+isReadable+" AND (expiresAt < :now OR holder = :holder))",
		item{":now": number(l.now().UnixMilli())})
	if current, refused := refusal(err); refused {
		if err = checkFormat(current); err == nil {
			err = ErrBusy
		}
	}
	if err != nil {
		return nil, fmt.Errorf("taking the lease in %s: %w", l.table, err)
	}
	return lease, nil
}

// Await is Acquire, tried again for as long as wait lets time pass.
func (l *Ledger) Await(ctx context.Context, cluster, kind string, wait func(ctx context.Context, what string) bool) (*Lease, error) {
	for {
		lease, err := l.Acquire(ctx, cluster, kind)
		if !errors.Is(err, ErrBusy) || !wait(ctx, "another writer to finish") {
			return lease, err
		}
	}
}

// Do runs a write under the lease. Its context ends before the lease does, so
// a holder that stalls cannot write beside its successor.
func (l *Lease) Do(ctx context.Context, write func(context.Context) error) error {
	if l.ledger.now().Sub(l.renewed) > renewAfter {
		err := l.put(ctx, isReadable+" AND holder = :holder", item{})
		if _, refused := refusal(err); refused {
			return ErrLeaseLost
		} else if err != nil {
			return fmt.Errorf("renewing the lease: %w", err)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, l.renewed.Add(LeaseTime-margin).Sub(l.ledger.now()))
	defer cancel()
	return write(ctx)
}

func (l *Lease) put(ctx context.Context, condition string, values item) error {
	now := l.ledger.now()
	stored := l.key(leaseKey)
	stored[formatAttr], stored[holderAttr], stored[expiresAttr] = number(FormatVersion), text(l.holder), number(now.Add(LeaseTime).UnixMilli())
	values[":format"], values[":holder"] = number(FormatVersion), text(l.holder)
	_, err := l.ledger.client.PutItem(ctx, &dynamodb.PutItemInput{
		TableName: &l.ledger.table, Item: stored, ConditionExpression: &condition, ExpressionAttributeValues: values,
		ReturnValuesOnConditionCheckFailure: types.ReturnValuesOnConditionCheckFailureAllOld,
	})
	if err == nil {
		l.renewed = now
	}
	return err
}

// Release gives the lease back, even when ctx has ended. If that fails, the lease runs out by itself.
func (l *Lease) Release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	_, _ = l.ledger.client.DeleteItem(ctx, &dynamodb.DeleteItemInput{
		TableName: &l.ledger.table, Key: l.key(leaseKey), ConditionExpression: new(isReadable + " AND holder = :holder"),
		ExpressionAttributeValues: item{":format": number(FormatVersion), ":holder": text(l.holder)},
	})
}

func partition(cluster, kind string) string { return cluster + "/" + kind }

func (l *Lease) key(sort string) item {
	return item{partitionKey: text(l.partition), sortKey: text(sort)}
}
