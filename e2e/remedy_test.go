package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fleetward/fleetward/scripts/localcloud"
	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
)

const vendorRange = "198.51.100.7/32"

// pasteRemedy runs a finding's remedy, with more flags.
func (b *bench) pasteRemedy(code int, f finding.Finding, flags ...string) run {
	b.t.Helper()
	return b.cli(code, append(strings.Fields(f.Remedy)[1:], flags...)...)
}

// findingOn returns the finding whose title has the text.
func (p pass) findingOn(text string) finding.Finding {
	p.t.Helper()
	i := slices.IndexFunc(p.findings, func(f finding.Finding) bool { return strings.Contains(f.Title(), text) })
	if i < 0 {
		p.t.Fatalf("no finding on %s in %+v", text, p.findings)
	}
	return p.findings[i]
}

// plannedID returns the id of the planned change whose title has the text.
func (b *bench) plannedID(text string) string {
	b.t.Helper()
	var planned struct {
		Changes []struct {
			ID string
			finding.Subject
		}
	}
	Check(b.t, json.Unmarshal([]byte(b.cli(2, "plan", "-o", "json").stdout), &planned))
	for _, change := range planned.Changes {
		if strings.Contains(change.Title(), text) {
			return change.ID
		}
	}
	b.t.Fatalf("no change to %s in %+v", text, planned)
	return ""
}

func TestARemedyRevokesOnlyItsOwnRule(t *testing.T) {
	b := guardBastion(t, "exemptions: [{resource: bastion-elb.demo.example.com, source: "+vendorRange+", until: 2999-01-01}]")
	b.allow(front, "tcp", 22, 22, vendorRange)
	b.allow(front, "tcp", 22, 22, world)
	f := b.deliver().done().wrote().told(open)

	// Whoever is paged may not have the configuration.
	Check(t, os.Remove(filepath.Join(b.dir, config.DefaultPath)))
	applied := b.pasteRemedy(0, f, "--yes")
	wantWrites(t, b.cloud.TakeCalls(), revoke)
	b.rules(front, vendorRange)
	applied.says("1 other difference")

	b.pasteRemedy(1, f, "--yes").says("no open finding has the id " + f.ID)
	wantWrites(t, b.cloud.TakeCalls())
	b.revoke(front, vendorRange)
	b.pasteRemedy(0, f, "--yes").says("No open finding has the id " + f.ID)
	b.configure("")
	b.wantRestored()
}

func TestARemedyWithForceLeavesAnotherRolesRevocation(t *testing.T) {
	b := operate(t, "", config.IAM)
	b.putPolicy(b.named("masters"), new("AWSRevokeOlderSessions"), revocation)
	b.putPolicy(b.named("nodes"), new("app"), readsAll)
	p := b.deliver().done().wrote()
	for _, policy := range []string{"inline policy app", "AWSRevokeOlderSessions"} {
		b.pasteRemedy(0, p.findingOn(policy), "--yes").says("✓ remove " + p.findingOn(policy).Title())
		wantWrites(t, b.cloud.TakeCalls(), "iam:DeleteRolePolicy")
	}
	b.wantRestored()
}

func TestOneFindingTakesWhatItNeedsAndNoMore(t *testing.T) {
	b := newBench(t)
	b.swapKey()
	b.openInPlace(front, "ingress tcp 22")
	b.allow("nodes", "tcp", 22, 22, vendorRange)
	id := b.plannedID(world + " on security group bastion-elb")
	if shown := b.cli(2, "plan", "--finding", strings.ToUpper(id), "-o", "json").json(); len(shown.Changes) != 2 {
		t.Errorf("got %+v", shown)
	}

	b.cloud.TakeCalls()
	for want, flags := range map[string][]string{
		"is not a finding's id":          {"--finding", id[:len(id)-1]},
		"--finding is empty":             {"--finding", ""},
		"no open finding has the id":     {"--finding", "bastion-0123456789abcdef"},
		"`fleetward verify`":             {"--finding", "instance-0123456789abcdef"},
		"which is not among those named": {"--finding", id, "--only", "sshkey"},
		"`fleetward resume`":             {"--finding", finding.Resource{Type: "breaker", Name: b.Cluster}.Part("").ID(b.Cluster, "bastion")},
	} {
		b.cli(1, append([]string{"apply", "--yes"}, flags...)...).failsInOneLine(want)
	}
	wantWrites(t, b.cloud.TakeCalls())

	b.cli(0, "apply", "--yes", "--finding", id)
	wantWrites(t, b.cloud.TakeCalls(), authorize, revoke)
	b.cli(0, "apply", "--yes").says("2 changes applied")
	b.wantRestored()
}

func TestAReplacementByFindingIsFinishedAndLeavesOlderDrift(t *testing.T) {
	b := newBench(t, inSpec("      bastionPublicName:", "      loadBalancer: {type: Internal}\n      bastionPublicName:"))
	b.allow(front, "tcp", 22, 22, vendorRange)
	b.cli(0, "apply", "--yes", "--force", "--finding", b.plannedID("as a whole"))
	b.rules(front, vendorRange)
	for _, left := range b.cli(2, "plan", "-o", "json").json().Changes {
		if left.Action != "remove" && !strings.Contains(left.Part, "icmp") {
			t.Errorf("left %+v", left)
		}
	}
	b.cli(0, "apply", "--yes")
	b.wantEmptyPlan()
}

func TestTheFunctionMendsOneFindingAndKeepsTheOthersOpen(t *testing.T) {
	b := operate(t, "repair: {bastion: manual}", config.Bastion)
	b.allow(front, "tcp", 22, 22, vendorRange)
	b.allow(front, "tcp", 22, 22, world)
	id := b.deliver().done().wrote().findingOn(world).ID

	if direct, invoked := b.cli(2, "plan", "--finding", id).stdout, b.cli(2, "invoke", "plan", "--finding", id).stdout; direct != invoked {
		t.Errorf("plan printed\n%s\nand invoke\n%s", direct, invoked)
	}
	for _, wrong := range []string{`""`, `"bastion-0123456789abcdef"`} {
		if _, err := b.remediate(`{"action": "apply", "finding": ` + wrong + `}`); err == nil {
			t.Errorf("%s was taken", wrong)
		}
	}
	b.cli(0, "invoke", "apply", "--finding", id, "--yes")
	wantWrites(t, b.cloud.TakeCalls().By(localcloud.Role(config.Remediate)), revoke)
	if closed := b.deliver().done().wrote().told(repaired); closed.ID != id {
		t.Errorf("got %+v", closed)
	}
	b.cli(0, "invoke", "apply", "--yes")
	b.wantRestored()
}

func TestAnOlderFunctionIsNotAskedForMoreThanTheFinding(t *testing.T) {
	b := operate(t, "repair: {sshkey: manual}", config.SSHKey)
	b.cloud.Inject(localcloud.Fault{Call: "lambda:Invoke", Answer: func(localcloud.Call) []byte {
		return []byte(`{"errorMessage": "request:1: unknown key \"finding\" (valid: action, cluster, only, nodes, force)"}`)
	}})
	b.cloud.TakeCalls()
	b.cli(1, "invoke", "apply", "--finding", "sshkey-0123456789abcdef", "--yes").says("older than this program", "cdk deploy")
	if calls := b.cloud.TakeCalls().Names(); len(slices.DeleteFunc(calls, func(name string) bool { return name != "lambda:Invoke" })) != 1 {
		t.Error("it was asked again")
	}
}

func TestTheBreakersRemedyEndsNoPause(t *testing.T) {
	b := operate(t, autoKey, config.SSHKey)
	var last pass
	for range plan.RepairsPerHour + 1 {
		b.swapKey()
		last = b.deliver()
	}
	b.cli(0, "pause", "--reason", "incident")
	b.pasteRemedy(0, last.findingOn("breaker")).says("the breaker is closed")
	b.sweep().wrote()
	b.cli(0, "resume")
	b.sweep().wrote(deleteKey, importKey)
	b.wantRestored()
}

func TestExemptionsHoldHoweverTheClusterIsChosen(t *testing.T) {
	b := newBench(t)
	b.configure("exemptions: [{resource: bastion-elb.demo.example.com, source: " + vendorRange + ", until: 2999-01-01}]")
	b.allow(front, "tcp", 22, 22, vendorRange)
	manifest := filepath.Join(Must(localcloud.Root())(t), "examples", "cluster.yaml")
	byState := []string{"--state", fixture.StateURL, "--name", "DEMO.example.com"}
	b.env = append(b.env, "KOPS_STATE_STORE="+fixture.StateURL, "KOPS_CLUSTER_NAME="+b.Cluster)
	b.cloud.TakeCalls()
	for _, flags := range [][]string{nil, byState, byState[:2], {"-f", manifest}} {
		b.cli(0, append([]string{"apply", "--yes", onlyBastion}, flags...)...).says("It is exempt until")
	}

	Check(t, os.Rename(filepath.Join(b.dir, config.DefaultPath), filepath.Join(b.dir, "prod.yaml")))
	b.cli(0, append([]string{"apply", "--yes", "--config", "prod.yaml"}, byState...)...).says("It is exempt until")

	// A file that cannot be read may hold exemptions.
	Check(t, os.Symlink("gone.yaml", filepath.Join(b.dir, config.DefaultPath)))
	b.cli(1, "apply", "--yes").says(config.DefaultPath)
	b.write(config.DefaultPath, "clusters: [{name: demo.example.com, stat: x}]")
	b.cli(1, append([]string{"apply", "--yes"}, byState...)...).says(`unknown key "stat"`, "exemptions")
	b.cli(0, append([]string{"export"}, byState...)...)
	wantWrites(t, b.cloud.TakeCalls())
}
