package firewall_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/fleetward/fleetward/events/gcp"
	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/localcloud/gce"
	"github.com/fleetward/fleetward/shared/cloud/gcp/platform"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kinds/gcp/firewall"
	"github.com/fleetward/fleetward/shared/kinds/gcp/gcpkind"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/ledger"
	"github.com/fleetward/fleetward/shared/ledger/inmemory"
)

const (
	world   = "0.0.0.0/0"
	vpn     = "198.51.100.0/24"
	mallory = "mallory@example.net"

	sshToNodes   = "ssh-external-to-node" + gce.RuleSuffix
	sshToMasters = "ssh-external-to-master" + gce.RuleSuffix
	httpsToAPI   = "kubernetes-master-https" + gce.RuleSuffix
	nodeToMaster = "node-to-master" + gce.RuleSuffix

	sshAccess = "sshAccess:\n  - " + gce.Office
)

var (
	kinds   = []gcpkind.Kind{firewall.Bastion, firewall.Network}
	nodes   = []string{gce.RoleTag + "node"}
	masters = []string{gce.RoleTag + "control-plane", gce.RoleTag + "master"}
)

// bench runs both kinds through the engine against the stand-in, at auto.
type bench struct {
	*gce.Cloud
	t        *testing.T
	engine   *engine.Engine
	clients  *platform.Clients
	entry    config.Cluster
	manifest string
	spec     *kops.Cluster
	// later is how far the engine's clock is ahead.
	later time.Duration
	told  []finding.Finding
}

// newBench returns the example after its first sweep.
func newBench(t *testing.T) *bench {
	b := unswept(t)
	b.sweep().wantTold()
	return b
}

func unswept(t *testing.T) *bench {
	b := &bench{t: t, Cloud: Must(gce.Start(t.Context()))(t), manifest: string(Must(os.ReadFile("../../../../examples/gce.yaml"))(t))}
	t.Cleanup(b.Close)
	Check(t, b.LoadExample())
	b.Put(gce.Zone+"/instanceGroupManagers/b-control-plane-gce-example-com", &gce.Group{})
	now := func() time.Time { return time.Now().Add(b.later) }
	b.engine = &engine.Engine{Ledger: ledger.New(&inmemory.Store{}, now), Announcer: b, Now: now, Log: slog.New(slog.DiscardHandler)}
	b.clients = &platform.Clients{Compute: b.as(gce.Reconciler)}
	b.entry = config.Cluster{
		Name: gce.Cluster, State: gce.StateURL, Settle: new(config.Duration(0)),
		Repair: map[config.Kind]config.Mode{config.Bastion: config.Auto, config.Network: config.Auto},
	}
	b.completeAt(time.Now().Add(-gce.Age))
	return b
}

func (b *bench) Announce(_ context.Context, f finding.Finding) error {
	b.told = append(b.told, f)
	return nil
}

func (b *bench) as(actor string) *compute.Service {
	return Must(compute.NewService(b.t.Context(), b.ComputeOptions(actor)...))(b.t)
}

func (b *bench) parse(replacements ...string) *kops.Cluster {
	return Must(ParseManifest("gce.yaml", []byte(strings.NewReplacer(replacements...).Replace(b.manifest))))(b.t)
}

// completeAt has kOps write the completed spec: the example, with those replacements.
func (b *bench) completeAt(at time.Time, replacements ...string) {
	b.spec = b.parse(replacements...)
	b.spec.Kops = &kops.Kops{AppliedAt: at, TouchedAt: at, Stamp: at.String(), Version: "1.36.2"}
}

func (b *bench) complete(replacements ...string) { b.completeAt(b.engine.Now(), replacements...) }

func (b *bench) patch(name string, patch *compute.Firewall) {
	Must(b.as(mallory).Firewalls.Patch(gce.Project, name, patch).Do())(b.t)
}

func (b *bench) setSources(name string, sources ...string) {
	b.patch(name, &compute.Firewall{SourceRanges: sources})
}

func (b *bench) remove(name string) {
	Must(b.as(mallory).Firewalls.Delete(gce.Project, name).Do())(b.t)
}

func (b *bench) run(person *engine.Person, hints ...engine.Hint) (reports []engine.Report) {
	for _, kind := range kinds {
		request := engine.Request{Kind: kind.With(b.clients), Entry: b.entry, Spec: b.spec, Hints: hints, Person: person}
		reports = append(reports, Must(b.engine.Run(b.t.Context(), request))(b.t))
	}
	return reports
}

func (b *bench) sweep() *bench {
	b.TakeEntries()
	b.run(nil, engine.Hint{})
	return b
}

// hints returns the audit log's new entries, but for fleetward's own.
func (b *bench) hints() (hints []engine.Hint) {
	for _, entry := range b.TakeEntries() {
		if hint := Must(gcp.Decode([]byte(entry), gce.Reconciler))(b.t).Hint; hint.Actor != "" {
			hints = append(hints, hint)
		}
	}
	return hints
}

func (b *bench) deliver() *bench {
	for _, hint := range b.hints() {
		b.run(nil, hint)
	}
	return b
}

// wantTold takes what was announced, each as "status severity title".
func (b *bench) wantTold(want ...string) []finding.Finding {
	b.t.Helper()
	told := b.told
	b.told = nil
	var got []string
	for _, f := range told {
		got = append(got, short(fmt.Sprint(f.Status, " ", f.Severity, " ", f.Title())))
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		b.t.Fatalf("told %q, want %q", got, want)
	}
	return told
}

func short(text string) string {
	return strings.NewReplacer(gce.RuleSuffix, "", gce.RoleTag, "", "firewall rule ", "", " "+gce.Cluster, "").Replace(text)
}

// plan returns each change as "kind class severity title", and each finding without a class.
func (b *bench) plan() (lines []string) {
	for _, report := range b.run(&engine.Person{OwnCredentials: true}) {
		Check(b.t, report.Incomplete)
		for _, o := range report.Outcomes {
			lines = append(lines, short(fmt.Sprint(report.Kind, " ", o.Class, " ", o.Severity, " ", o.Title())))
		}
		for _, f := range report.Findings {
			lines = append(lines, short(fmt.Sprint(report.Kind, " ", f.Severity, " ", f.Title())))
		}
	}
	return lines
}

func (b *bench) wantPlan(want ...string) {
	b.t.Helper()
	if got := b.plan(); !slices.Equal(got, want) {
		b.t.Fatalf("the plan is %q, want %q", got, want)
	}
}

func (b *bench) apply() {
	b.run(&engine.Person{Name: "alice", OwnCredentials: true, Apply: true, Force: true})
}

func (b *bench) wantWrites(want int) {
	b.t.Helper()
	writes := slices.DeleteFunc(b.TakeCalls(), func(call gce.Call) bool {
		return call.Actor != gce.Reconciler || call.Request.Method == "GET" || strings.HasSuffix(call.ID, ".wait")
	})
	if len(writes) != want {
		b.t.Fatalf("got %d writes, want %d: %v", len(writes), want, writes)
	}
}

func (b *bench) wantSources(name string, want ...string) {
	b.t.Helper()
	if rule := b.Firewall(name); rule.Disabled || !slices.Equal(rule.SourceRanges, want) {
		b.t.Fatalf("%s admits %q (disabled: %t), want %q", name, rule.SourceRanges, rule.Disabled, want)
	}
}
