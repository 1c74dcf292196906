package gcequarantine_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"google.golang.org/api/compute/v1"
	"google.golang.org/api/option"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/localcloud/gce"
	"github.com/fleetward/fleetward/shared/cloud/gcp/platform"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/kinds/containment"
	"github.com/fleetward/fleetward/shared/kinds/gcp/gcenode"
	"github.com/fleetward/fleetward/shared/kinds/gcp/gcequarantine"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/ledger"
	"github.com/fleetward/fleetward/shared/ledger/inmemory"
)

// bench has a member that holds the control plane's tag, and is also in a shared VPC.
type bench struct {
	*gce.Cloud
	t       *testing.T
	node    gce.Node
	engine  *engine.Engine
	spec    *kops.Cluster
	clients *platform.Clients

	mu sync.Mutex
	// intercept, if set, is given each call to Compute Engine, and the means to make it.
	intercept func(r *http.Request, send func() (*http.Response, error)) (*http.Response, error)
	// isDead makes the ledger take nothing but the end of a lease, which would otherwise have to run out.
	isDead bool
}

type mortalStore struct {
	ledger.Store
	b *bench
}

func (s mortalStore) Write(ctx context.Context, claim *ledger.Claim, writes []ledger.Write) error {
	if s.b.isDead {
		return errors.New("killed")
	}
	return s.Store.Write(ctx, claim, writes)
}

func newBench(t *testing.T) *bench {
	b := &bench{t: t, Cloud: Must(gce.Start(t.Context()))(t)}
	t.Cleanup(b.Close)
	Check(t, b.LoadExample())
	b.node = b.Launch(gce.Workers, gce.WorkersTemplate, true)
	b.node.Tags.Items = []string{gce.RoleTag + "node", "web", gce.RoleTag + "master"}
	b.node.NetworkInterfaces = append(b.node.NetworkInterfaces, &compute.NetworkInterface{Network: "projects/host/global/networks/shared"})
	service := Must(compute.NewService(t.Context(), append(b.ComputeOptions(gce.Person), option.WithHTTPClient(&http.Client{Transport: b}))...))(t)
	b.clients = &platform.Clients{Compute: service}
	b.spec = Must(ParseManifest("gce.yaml", Must(os.ReadFile("../../../../examples/gce.yaml"))(t)))(t)
	b.engine = &engine.Engine{Ledger: ledger.New(mortalStore{&inmemory.Store{}, b}, time.Now), Now: time.Now, Log: slog.New(slog.DiscardHandler)}
	return b
}

func (b *bench) RoundTrip(r *http.Request) (*http.Response, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	send := func() (*http.Response, error) { return http.DefaultTransport.RoundTrip(r) }
	if b.intercept == nil {
		return send()
	}
	return b.intercept(r, send)
}

func (b *bench) request(order *containment.Order) engine.Request {
	return engine.Request{Kind: gcequarantine.Kind(order, nil).With(b.clients), Entry: config.Cluster{Name: gce.Cluster}, Spec: b.spec}
}

func (b *bench) order(release, force bool) error {
	request := b.request(&containment.Order{Node: b.node.ProviderID, Release: release})
	request.Person = &engine.Person{Name: gce.Person, OwnCredentials: true, Apply: true, Force: force}
	report, err := b.engine.Run(b.t.Context(), request)
	for _, outcome := range report.Outcomes {
		if outcome.Status != engine.Applied {
			err = cmp.Or(err, errors.New(outcome.Reason()))
		}
	}
	return err
}

func (b *bench) quarantine() error { return b.order(false, false) }
func (b *bench) release() error    { return b.order(true, false) }

// wantAfterSweep checks the states of the open findings.
func (b *bench) wantAfterSweep(want ...string) {
	b.t.Helper()
	request := b.request(nil)
	request.Hints = []engine.Hint{{}}
	Must(b.engine.Run(b.t.Context(), request))(b.t)
	var states []string
	for _, f := range Must(b.engine.Ledger.Read(b.t.Context(), ledger.Unit{Cluster: gce.Cluster, Kind: "quarantine"}))(b.t).Open() {
		states = append(states, f.Before[containment.StateField])
	}
	if !slices.Equal(states, want) {
		b.t.Errorf("open: %q, want %q", states, want)
	}
}

func (b *bench) wantSnapshot(want map[string]string) {
	b.t.Helper()
	if diff := gocmp.Diff(want, b.ComputeSnapshot()); diff != "" {
		b.t.Fatal(diff)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q", err, text)
	}
}

const (
	tag      = "fleetward-quarantine-9223372036854775809"
	ownRules = gce.Firewalls + "/" + tag
)

func TestAQuarantineDeniesEverythingInEachNetworkAndItsReleaseLeavesNoTrace(t *testing.T) {
	b := newBench(t)
	before := b.ComputeSnapshot()
	Check(t, b.quarantine())
	if !slices.Equal(b.node.Tags.Items, []string{"web", tag}) {
		t.Errorf("its tags are %v", b.node.Tags.Items)
	}
	for _, project := range []string{gce.Project, "host"} {
		var denied []string
		for _, rule := range Must(b.clients.Compute.Firewalls.List(project).Do())(t).Items {
			if slices.Equal(rule.TargetTags, []string{tag}) && rule.Priority == 0 && rule.Denied[0].IPProtocol == "all" {
				denied = append(denied, rule.Direction+" "+slices.Concat(rule.SourceRanges, rule.DestinationRanges)[0])
			}
		}
		if want := []string{"INGRESS 0.0.0.0/0", "INGRESS ::/0", "EGRESS 0.0.0.0/0", "EGRESS ::/0"}; !slices.Equal(denied, want) {
			t.Errorf("%s denies %q", project, denied)
		}
	}
	b.wantAfterSweep("quarantined")
	b.TakeEntries()
	Check(t, b.quarantine())
	if written := b.TakeEntries(); len(written) > 0 {
		t.Errorf("a second quarantine wrote %v", written)
	}
	Check(t, b.release())
	b.wantSnapshot(before)
	b.wantAfterSweep()
}

func denial() *http.Response {
	return &http.Response{StatusCode: http.StatusForbidden, Body: io.NopCloser(strings.NewReader("{}"))}
}

// breakAt fails one call. A kill comes once that has been made, and lets nothing more be written anywhere.
func (b *bench) breakAt(call int, kill bool, run func() error) (reached bool) {
	calls := 0
	b.intercept = func(_ *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		switch calls++; {
		case calls == call && kill:
			b.isDead = true
			if response, err := send(); err == nil {
				_ = response.Body.Close()
			}
			return denial(), nil
		case calls == call || b.isDead:
			return denial(), nil
		default:
			return send()
		}
	}
	_ = run()
	b.intercept, b.isDead = nil, false
	return calls >= call
}

func TestEachFinishesOnTheNextTryAfterAFailureOrAKillAtAnyCall(t *testing.T) {
	for _, kill := range []bool{false, true} {
		b := newBench(t)
		b.node.NetworkInterfaces = b.node.NetworkInterfaces[:1]
		before, call := b.ComputeSnapshot(), 0
		for reached := true; reached; {
			call++
			reached = b.breakAt(call, kill, b.quarantine)
			Check(t, b.quarantine())
			b.wantAfterSweep("quarantined")
			reached = b.breakAt(call, kill, b.release) || reached
			Check(t, b.release())
			b.wantSnapshot(before)

			b.breakAt(call, kill, b.quarantine) // What is half done can be undone, too.
			Check(t, b.release())
			b.wantSnapshot(before)
			b.wantAfterSweep()
		}
		t.Logf("killed: %t, at each of %d calls", kill, call-1)
	}
}

func TestTagsThatChangeMeanwhileAreKept(t *testing.T) {
	b := newBench(t)
	b.intercept = func(r *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if strings.HasSuffix(r.URL.Path, "/setTags") && !slices.Contains(b.node.Tags.Items, "late") {
			b.node.Tags.Items = append(b.node.Tags.Items, "late")
		}
		return send()
	}
	Check(t, b.quarantine())

	// A role that it was given during the quarantine is taken off by the mending, and not given back.
	b.node.Tags.Items = append(b.node.Tags.Items, gce.RoleTag+"bastion")
	b.wantAfterSweep("broken")
	Check(t, b.quarantine())
	Check(t, b.release())
	if want := []string{gce.RoleTag + "node", "web", gce.RoleTag + "master", "late"}; !slices.Equal(b.node.Tags.Items, want) {
		t.Errorf("its tags are %v", b.node.Tags.Items)
	}
}

func TestASweepNoticesEachWayOfUndoingIt(t *testing.T) {
	b := newBench(t)
	Check(t, b.quarantine())
	patch := func(rule *compute.Firewall) func() {
		return func() { Must(b.clients.Compute.Firewalls.Patch(gce.Project, tag+"-0-out4", rule).Do())(t) }
	}
	for _, undo := range []func(){
		func() { b.node.Tags.Items = []string{"web"} },
		func() { b.Put(ownRules+"-0-in6", nil) },
		patch(&compute.Firewall{Disabled: true}),
		patch(&compute.Firewall{Priority: 2000}),
		patch(&compute.Firewall{TargetTags: []string{"other"}}),
		patch(&compute.Firewall{DestinationRanges: []string{"192.0.2.0/24"}}),
		patch(&compute.Firewall{SourceRanges: []string{"192.0.2.0/24"}}),
		patch(&compute.Firewall{Denied: []*compute.FirewallDenied{{IPProtocol: "udp"}}}),
		func() { b.node.NetworkInterfaces[1].Network += "-other" },
	} {
		undo()
		b.wantAfterSweep("broken")
		Check(t, b.quarantine())
		b.wantAfterSweep("quarantined")
	}
}

func TestALaterInstanceOfItsNameIsNeverTouched(t *testing.T) {
	b := newBench(t)
	b.node.Tags.Items = []string{gce.RoleTag + "node"}
	b.intercept = func(r *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if strings.HasSuffix(r.URL.Path, "/setTags") { // Its tags, and so its fingerprint, are the same.
			b.Recreate(b.node)
		}
		return send()
	}
	wantError(t, b.order(false, true), "another instance has its name")
	b.wantAfterSweep("left over")
	Check(t, b.release())
	b.wantAfterSweep()
	if !slices.Equal(b.node.Tags.Items, []string{gce.RoleTag + "node"}) || b.ComputeSnapshot()[ownRules+"-0-in4"] != "" {
		t.Errorf("its tags are %v, or a rule is left", b.node.Tags.Items)
	}
}

func TestWhatIsRefusedWritesNothingEvenWithForce(t *testing.T) {
	healing := compute.InstanceGroupManager{AutoHealingPolicies: []*compute.InstanceGroupManagerAutoHealingPolicy{{HealthCheck: "alive"}}}
	for want, prepare := range map[string]func(b *bench){
		"--clear-autohealing --zone europe-west1-b": func(b *bench) {
			b.Put(gce.Workers, &gce.Group{Members: []*compute.ManagedInstance{b.node.Member}, Policies: healing})
		},
		"--clear-autohealing --region europe-west1": func(b *bench) { // Its created-by names another group.
			b.Put(gce.Region+"/instanceGroupManagers/theirs", &gce.Group{Members: []*compute.ManagedInstance{b.node.Member}, Policies: healing})
		},
		"compute.instanceGroupManagers.list is missing": func(b *bench) { b.Fail("compute.instanceGroupManagers.list", 403) },
		"did not make it": func(b *bench) {
			b.PutFirewall(&compute.Firewall{Name: tag + "-0-in4", Allowed: gce.Allow("tcp:22")})
		},
		"is gone": func(b *bench) { b.Remove(b.node) },
		"does not claim": func(b *bench) {
			b.node = b.Launch(gce.Workers, gce.WorkersTemplate, false)
			b.node.Metadata, b.node.Labels, b.node.Tags, b.node.ServiceAccounts = nil, nil, nil, nil
		},
		"another cluster's": func(b *bench) { b.node.ProviderID = strings.Replace(b.node.ProviderID, gce.Project, "other", 1) },
		"ledger":            func(b *bench) { b.engine.Ledger = nil },
	} {
		b := newBench(t)
		prepare(b)
		wantError(t, b.order(false, true), want)
		if written := b.TakeEntries(); len(written) > 0 {
			t.Errorf("%s: it wrote %v", want, written)
		}
	}
}

func TestAGroupThatOnlyMayDeleteItIsToldOfBeforehand(t *testing.T) {
	b := newBench(t)
	b.Put(gce.Workers, &gce.Group{Members: []*compute.ManagedInstance{b.node.Member}, Policies: compute.InstanceGroupManager{
		AutoHealingPolicies:     []*compute.InstanceGroupManagerAutoHealingPolicy{{HealthCheck: "alive"}},
		InstanceLifecyclePolicy: &compute.InstanceGroupManagerInstanceLifecyclePolicy{DefaultActionOnFailure: "DO_NOTHING"},
		UpdatePolicy:            &compute.InstanceGroupManagerUpdatePolicy{Type: "PROACTIVE"},
		Status:                  &compute.InstanceGroupManagerStatus{Autoscaler: "scaler"},
	}})
	b.node.Scheduling = &compute.Scheduling{ProvisioningModel: "SPOT"}
	request := b.request(&containment.Order{Node: b.node.ProviderID})
	request.Person = &engine.Person{OwnCredentials: true, Force: true}
	notes := strings.Join(Must(b.engine.Run(t.Context(), request))(t).Notes, " ")
	for _, want := range []string{"updates proactively", "has an autoscaler", "preempted", "the API goes down"} {
		if !strings.Contains(notes, want) {
			t.Errorf("%q is not in %s", want, notes)
		}
	}
}

func TestAGroupThatMayDeleteItByItselfTakesForce(t *testing.T) {
	regional := gce.Region + "/instanceGroupManagers/theirs"
	for want, group := range map[string]struct {
		path     string
		policies compute.InstanceGroupManager
	}{
		"--update-policy-type opportunistic": {gce.Workers, compute.InstanceGroupManager{
			UpdatePolicy: &compute.InstanceGroupManagerUpdatePolicy{Type: "PROACTIVE"},
		}},
		"stop-autoscaling":                    {gce.Workers, compute.InstanceGroupManager{Status: &compute.InstanceGroupManagerStatus{Autoscaler: "a"}}},
		"--instance-redistribution-type none": {regional, compute.InstanceGroupManager{Region: gce.Region}},
	} {
		b := newBench(t)
		b.Put(group.path, &gce.Group{Members: []*compute.ManagedInstance{b.node.Member}, Policies: group.policies})
		wantError(t, b.quarantine(), want)
		if written := b.TakeEntries(); len(written) > 0 {
			t.Errorf("%s: it wrote %v", want, written)
		}
		Check(t, b.order(false, true))
		b.node.Tags.Items = nil
		Check(t, b.quarantine()) // The finding's remedy has no --force.
	}
}

func (b *bench) wantTags(want ...string) {
	b.t.Helper()
	if !slices.Equal(b.node.Tags.Items, want) {
		b.t.Errorf("its tags are %v, want %v", b.node.Tags.Items, want)
	}
}

func manyTags(count int) (tags []string) {
	for n := range count {
		tags = append(tags, fmt.Sprint("tag-", n))
	}
	return tags
}

func TestAFullListOfTagsKeepsNoInstanceOutOfQuarantine(t *testing.T) {
	b := newBench(t)
	b.node.Tags.Items = manyTags(64)
	before := b.ComputeSnapshot()
	Check(t, b.order(false, true))
	b.wantAfterSweep("quarantined")
	Check(t, b.release())
	b.wantSnapshot(before)
}

func TestAReleaseWithNoRoomForTheRoleTagsSaysSoAndDoesNotBegin(t *testing.T) {
	b := newBench(t)
	Check(t, b.quarantine())
	b.node.Tags.Items = append(manyTags(63), tag)
	wantError(t, b.release(), "take 1 off")
	b.wantAfterSweep("quarantined")
}

func TestAReleaseGivesBackNoRoleThatAPersonTookAway(t *testing.T) {
	t.Run("between two tries", func(t *testing.T) {
		b := newBench(t)
		b.Fail("compute.firewalls.insert", 403)
		wantError(t, b.quarantine(), "compute.firewalls.create")
		b.node.Tags.Items = []string{gce.RoleTag + "node"}
		Check(t, b.quarantine())
		Check(t, b.release())
		b.wantTags(gce.RoleTag + "node")
	})
	t.Run("as they ended it by hand", func(t *testing.T) {
		b := newBench(t)
		Check(t, b.quarantine())
		b.node.Tags.Items = []string{gce.RoleTag + "node"}
		Check(t, b.release())
		b.wantTags(gce.RoleTag + "node")
	})
}

func TestSomeoneElsesRuleOfTheQuarantinesNameIsNeverWritten(t *testing.T) {
	b := newBench(t)
	Check(t, b.quarantine())
	b.PutFirewall(&compute.Firewall{Name: tag + "-0-in4", Denied: []*compute.FirewallDenied{{IPProtocol: "udp"}}})
	theirs := b.ComputeSnapshot()[ownRules+"-0-in4"]
	b.wantAfterSweep("broken")
	wantError(t, b.quarantine(), "did not make it")
	Check(t, b.release())
	b.wantAfterSweep()
	if after := b.ComputeSnapshot(); after[ownRules+"-0-in4"] != theirs || after[ownRules+"-0-in6"] != "" {
		t.Errorf("got %v", after)
	}
}

func TestARenamedInstanceIsNotTakenForGone(t *testing.T) {
	b := newBench(t)
	tags := slices.Clone(b.node.Tags.Items)
	Check(t, b.quarantine())
	b.Remove(b.node)
	b.node.Name = "renamed"
	b.Put(gce.Zone+"/instances/renamed", b.node.Instance)
	b.wantAfterSweep("quarantined")
	Check(t, b.release())
	b.wantTags(tags...)
}

func TestAMemberWithAFormerAccountIsAsSoundAsInASweep(t *testing.T) {
	b := newBench(t)
	const former, earlier = "former@example.com", gce.WorkersTemplate + "-earlier"
	b.PutTemplate(earlier, gce.Cluster, "workers", former)
	b.node = b.Launch(gce.Workers, earlier, true)
	b.node.ServiceAccounts[0].Email = former
	sweep := b.request(nil)
	sweep.Kind, sweep.Hints = gcenode.Kind.With(b.clients), []engine.Hint{{}}
	Must(b.engine.Run(t.Context(), sweep))(t)

	b.node.Member.Version.InstanceTemplate = gce.WorkersTemplate
	wantError(t, b.quarantine(), "is a verified node")
}

func TestTwoPeopleAtOnceMakeOneQuarantine(t *testing.T) {
	b := newBench(t)
	before := b.ComputeSnapshot()
	atOnce := func(order func() error) {
		other := make(chan error)
		go func() { other <- order() }()
		if first, second := order(), <-other; first != nil && second != nil {
			t.Fatal(first, second)
		}
	}
	atOnce(b.quarantine)
	b.wantTags("web", tag)
	b.wantAfterSweep("quarantined")
	atOnce(b.release)
	b.wantSnapshot(before)
	b.wantAfterSweep()
}
