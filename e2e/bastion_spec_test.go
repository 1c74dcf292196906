package e2e

import (
	"strings"
	"testing"

	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
)

func TestNodePortsThatHoldSSHAreNoDrift(t *testing.T) {
	b := newBench(t, inSpec("  sshAccess:\n", "  kubeAPIServer: {serviceNodePortRange: 1-32767}\n  nodePortAccess: [198.51.100.0/24]\n  sshAccess:\n"))
	b.allow("nodes", "tcp", 1, 32767, "198.51.100.0/24")
	b.allow("nodes", "udp", 1, 32767, "198.51.100.0/24")
	b.original = b.snapshot()
	b.wantEmptyPlan()
	b.mend(onlyBastion, []drift{
		{"the same range from another source", "tighten", func(b *bench) { b.allow("nodes", "tcp", 1, 32767, "203.0.113.0/24") }},
		{"the same rule on the control plane", "tighten", func(b *bench) { b.allow("masters", "tcp", 1, 32767, "198.51.100.0/24") }},
	})
}

func TestTheGroupThatTheSpecGivesTheCloudControllerIsNoDrift(t *testing.T) {
	b := newBench(t)
	shared := b.stranger("all-load-balancers")
	b.kopsEdit("  cloudLabels:\n", "  cloudConfig: {elbSecurityGroup: "+shared+"}\n  cloudLabels:\n")
	b.kopsUpdateBegins()
	b.allow("nodes", "-1", -1, -1, shared)
	b.wantEmptyPlan()
}

func TestTheOverrideOfAnAPIServerGroupGetsNoRule(t *testing.T) {
	b := newBench(t)
	group := strings.NewReplacer("name: workers", "name: apiservers", "role: Node", "role: APIServer").Replace(b.State[b.Cluster+"/instancegroup/workers"])
	b.putState(b.Cluster+"/instancegroup/apiservers", group+"  securityGroupOverride: "+b.stranger("own")+"\n")
	b.wantEmptyPlan(onlyBastion)
}

func TestABastionNameWithoutDNSIsNamedAsTheConflict(t *testing.T) {
	b := newBench(t, inSpec("dns:\n      type: Private", "dns:\n      type: None"), func(a *fixture.Account) { a.HostedZones[0].Records = nil })
	b.allow(front, "tcp", 22, 22, world)
	b.cloud.TakeCalls()
	b.cli(2, "apply", "--yes", "--force", onlyBastion).says("bastionPublicName", "spec.topology.dns.type is None", "1 change (1 tighten), 1 finding")
	wantWrites(t, b.cloud.TakeCalls(), revoke)
	if changes := b.cli(2, "plan", onlyBastion, "-o", "json").json().Changes; len(changes) > 0 {
		t.Errorf("a second plan has %+v", changes)
	}
	if exported := b.cli(0, "export", "--format", "terraform", onlyBastion).stdout; strings.Contains(exported, "aws_route53_record") {
		t.Errorf("exported a record:\n%s", exported)
	}
}
