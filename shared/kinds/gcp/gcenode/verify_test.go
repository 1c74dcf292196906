package gcenode_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/option"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/localcloud/gce"
	"github.com/fleetward/fleetward/shared/cloud/gcp/platform"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kinds/gcp/gcenode"
	"github.com/fleetward/fleetward/shared/kinds/gcp/gcpkind"
	"github.com/fleetward/fleetward/shared/ledger"
	"github.com/fleetward/fleetward/shared/ledger/inmemory"
)

const userData = "#!/bin/bash # user data"

// bench is the example on the stand-in. It counts the copies of userData that are downloaded.
type bench struct {
	*gce.Cloud
	site       gcpkind.Site
	engine     *engine.Engine
	downloaded atomic.Int64
}

func newBench(t *testing.T) *bench {
	b := &bench{Cloud: Must(gce.Start(t.Context()))(t)}
	t.Cleanup(b.Close)
	Check(t, b.LoadExample())
	service := Must(compute.NewService(t.Context(), append(b.ComputeOptions(gce.Person), option.WithHTTPClient(&http.Client{Transport: b}))...))(t)
	c := Must(ParseManifest("gce.yaml", Must(os.ReadFile("../../../../examples/gce.yaml"))(t)))(t)
	b.site = gcpkind.Site{Clients: &platform.Clients{Compute: service}, Cluster: c, Project: gce.Project}
	b.engine = &engine.Engine{Ledger: ledger.New(&inmemory.Store{}, time.Now), Now: time.Now, Log: slog.New(slog.DiscardHandler)}
	return b
}

func (b *bench) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	b.downloaded.Add(int64(bytes.Count(body, []byte(userData))))
	copied := *response
	copied.Body = io.NopCloser(bytes.NewReader(body))
	return &copied, err
}

// sweep returns the names in the open findings, and how many calls read instances or members.
func (b *bench) sweep(t *testing.T) (open []string, calls int) {
	request := engine.Request{
		Kind: gcenode.Kind.With(b.site.Clients), Entry: config.Cluster{Name: gce.Cluster}, Spec: b.site.Cluster, Hints: []engine.Hint{{}},
	}
	Must(b.engine.Run(t.Context(), request))(t)
	for subject := range Must(b.engine.Ledger.Read(t.Context(), ledger.Unit{Cluster: gce.Cluster, Kind: "instance"}))(t).Open() {
		open = append(open, subject.Name)
	}
	for _, call := range b.TakeCalls() {
		if strings.Contains(call.ID, ".instances.") || strings.Contains(call.ID, "ManagedInstances") {
			calls++
		}
	}
	return slices.Sorted(slices.Values(open)), calls
}

func withUserData(n gce.Node) gce.Node {
	n.Metadata.Items = append(n.Metadata.Items, gce.Metadata("user-data", userData).Items...)
	return n
}

func TestASweepOfTwelveHundredNodesDownloadsUserDataOnce(t *testing.T) {
	b := newBench(t)
	var last gce.Node
	for range 1200 {
		last = withUserData(b.Launch(gce.Workers, gce.WorkersTemplate, true))
	}
	want := func(wantCalls int, wantCopies int64, wantOpen ...string) {
		t.Helper()
		open, calls := b.sweep(t)
		if copies := b.downloaded.Swap(0); calls != wantCalls || copies != wantCopies || !slices.Equal(open, wantOpen) {
			t.Errorf("%d calls, %d copies of the user data, and findings on %v", calls, copies, open)
		}
	}
	want(7, 1)
	want(6, 0)

	// It could be a member that has erased its claims, so the three other groups of the spec are asked.
	unrelated := b.Launch(gce.Workers+"-theirs", gce.WorkersTemplate, true)
	unrelated.Metadata = gce.Metadata("created-by", gce.Workers+"-theirs", "user-data", userData)
	unrelated.Labels, unrelated.Tags, unrelated.ServiceAccounts = nil, nil, nil
	want(9, 0)

	last.Metadata.Items[0].Value = new("elsewhere")
	want(10, 1, last.ProviderID)
	want(9, 0, last.ProviderID)
}

func TestAClaimByMetadataAloneIsFoundOrInDoubt(t *testing.T) {
	b := newBench(t)
	n := b.Launch(gce.Workers, gce.WorkersTemplate, false)
	n.Metadata, n.Labels, n.Tags, n.ServiceAccounts = gce.Metadata("cluster-name", gce.Cluster), nil, nil, nil
	for want, statuses := range map[string][]int{"rejected": nil, "unknown": {0, 403, 403}} {
		b.Fail("compute.instances.aggregatedList", statuses...)
		results := Must((&gcenode.Verifier{Site: b.site, Now: time.Now()}).Verify(t.Context(), nil))(t)
		if len(results) != 1 || string(results[0].Verdict) != want {
			t.Errorf("got %+v, want it %s", results, want)
		}
	}
}

func TestOnlyWhatTheLedgerSawExcusesAFormerAccount(t *testing.T) {
	b := newBench(t)
	const former, earlier = "former@example.com", gce.WorkersTemplate + "-earlier"
	b.PutTemplate(earlier, gce.Cluster, "workers", former)
	seen, liar := b.Launch(gce.Workers, earlier, true), b.Launch(gce.Workers, earlier, true)
	seen.ServiceAccounts[0].Email = former
	liar.Member.Version.InstanceTemplate, liar.CreationTimestamp = gce.WorkersTemplate, time.Now().Add(-30*time.Minute).Format(time.RFC3339)
	if open, _ := b.sweep(t); len(open) > 0 {
		t.Fatalf("got %v", open)
	}

	// The metadata of both names the earlier template, and their group the present one.
	seen.Member.Version.InstanceTemplate, liar.ServiceAccounts[0].Email = gce.WorkersTemplate, former
	if open, _ := b.sweep(t); !slices.Equal(open, []string{liar.ProviderID}) {
		t.Errorf("got %v", open)
	}

	// Once nothing has the account, it is forgotten.
	seen.ServiceAccounts[0].Email, liar.ServiceAccounts[0].Email = gce.NodeAccount, gce.NodeAccount
	b.sweep(t)
	seen.ServiceAccounts[0].Email = former
	if open, _ := b.sweep(t); !slices.Equal(open, []string{seen.ProviderID}) {
		t.Errorf("got %v", open)
	}
}

type deniedStore struct{ ledger.Store }

func (deniedStore) List(context.Context, string, string, func(ledger.Item) error) error {
	return ledger.ErrDenied
}

func TestAnAccountThatOnlyAnUnreadLedgerCouldExcuseIsInDoubt(t *testing.T) {
	b := newBench(t)
	for account, want := range map[string]string{gce.NodeAccount: "verified", "former@example.com": "unknown", gce.ControlAccount: "rejected"} {
		n := b.Launch(gce.Workers, gce.WorkersTemplate, true)
		n.ServiceAccounts[0].Email = account
		verifier := &gcenode.Verifier{Site: b.site, Now: time.Now()}
		_ = verifier.Recall(t.Context(), ledger.New(deniedStore{&inmemory.Store{}}, time.Now).Dossiers(gce.Cluster))
		if got := Must(verifier.Verify(t.Context(), nil))(t); len(got) != 1 || string(got[0].Verdict) != want {
			t.Errorf("with %s: got %+v", account, got)
		}
		b.Remove(n)
	}
}

// inserted gives the kind the last entry of an instance's insert. It returns how many findings are open, and what was not read.
func (b *bench) inserted(t *testing.T, n gce.Node, actor string, request map[string]any) (open int, _ error) {
	hint := engine.Hint{
		Names: []string{platform.ProjectPath(gce.Project), n.Path}, Actor: actor, Ended: true, Request: request,
		Event:    finding.Event{Name: "v1.compute.instances.insert", Time: time.Now()},
		Response: map[string]any{"instanceId": strconv.FormatUint(n.Id, 10)},
	}
	survey := Must(gcenode.Kind.Open(b.site, engine.Known{Hints: []engine.Hint{hint}, Now: time.Now()}).Survey(t.Context()))(t)
	return len(survey.Findings), survey.Incomplete
}

func TestGoogleItselfIsNoStrangerUnderAnyOfItsNames(t *testing.T) {
	b := newBench(t)
	for actor, want := range map[string]int{
		gce.GroupsAgent: 0, "serviceAccount:" + gce.GroupsAgent: 0, "system@google.com": 0, "system@google.com.example.net": 1,
	} {
		if open, err := b.inserted(t, b.Launch(gce.Workers, gce.WorkersTemplate, true), actor, nil); open != want || err != nil {
			t.Errorf("%s: %d findings, %v", actor, open, err)
		}
	}
}

func TestAnUnreadTemplateMattersOnlyOnceItsInstanceIsGone(t *testing.T) {
	b := newBench(t)
	n := b.Launch(gce.Workers, gce.WorkersTemplate, false)
	n.Metadata, n.Labels, n.Tags, n.ServiceAccounts = nil, nil, nil, nil
	request := map[string]any{"sourceInstanceTemplate": "projects/theirs/global/instanceTemplates/web"}
	b.Fail("compute.instanceTemplates.get", 403, 403)
	if _, err := b.inserted(t, n, gce.Person, request); err != nil {
		t.Errorf("while it is there: %v", err)
	}
	b.Remove(n)
	if _, err := b.inserted(t, n, gce.Person, request); err == nil {
		t.Error("once it is gone, nothing is in doubt")
	}
}

func TestAnInstancesAgeAndLastStartAreKeptApart(t *testing.T) {
	b := newBench(t)
	now := time.Now().Truncate(time.Second)
	made := now.Add(-time.Hour)
	n := b.Launch(gce.Workers, gce.WorkersTemplate, true)
	n.CreationTimestamp, n.LastStartTimestamp = made.Format(time.RFC3339), now.Format(time.RFC3339)

	results := Must((&gcenode.Verifier{Site: b.site, Now: now}).Verify(t.Context(), nil))(t)
	if len(results) != 1 || !results[0].Launched.Equal(made) || !results[0].LastStart().Equal(now) {
		t.Errorf("got %+v", results)
	}
}

func TestRecordedRepliesAreReadToTheirIDs(t *testing.T) {
	for path, want := range Published(t, `^gcp/api-`) {
		decode := func(into any) { Check(t, json.Unmarshal(Must(os.ReadFile(path))(t), into)) }
		if got := gcenode.ReadRecorded(t, path, decode); got != want {
			t.Errorf("%s:\n got %s\nwant %s", path, got, want)
		}
	}
}
