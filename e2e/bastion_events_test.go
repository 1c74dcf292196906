package e2e

import (
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kinds/aws/bastion"
)

func (b *bench) renameVPC(name string) {
	Must(b.intruder.EC2.CreateTags(b.t.Context(), &ec2.CreateTagsInput{
		Resources: []string{*b.Vpcs[0].VpcId}, Tags: []types.Tag{{Key: new("Name"), Value: &name}},
	}))(b.t)
}

func TestPlanFindsARenamedVPCByTheControlPlane(t *testing.T) {
	b := newBench(t)
	b.renameVPC("other")
	b.allow("nodes", "tcp", 22, 22, world)
	b.cli(2, "plan", onlyBastion).says("has lost the cluster's name", "aws ec2 create-tags", "tcp 22 from "+world)
}

func TestARenamedVPCIsReportedAndHidesNoOpening(t *testing.T) {
	b := guardBastion(t, autoBastion)
	b.renameVPC("other")
	if f := b.deliver().done().wrote().told(open); f.Type != "VPC" || f.Actor != intruder.ARN() {
		t.Errorf("got %+v", f)
	}
	b.allow("nodes", "tcp", 22, 22, world)
	b.deliver().done().wrote(revoke).told(repaired)
	b.renameVPC(b.Cluster)
	b.deliver().done().wrote().told(finding.Resolved)
}

func TestSSHThatIsClosedBeforeTheLookIsStillTold(t *testing.T) {
	b := guardBastion(t, autoBastion)
	b.allow("nodes", "tcp", 22, 22, world)
	b.revoke("nodes", "tcp 22 "+world)
	findings := b.deliver().done().wrote().findings
	if len(findings) != 1 {
		t.Fatalf("got %+v", findings)
	}
	if f := findings[0]; f.Status != finding.Resolved || f.Severity != finding.Critical || f.Actor != intruder.ARN() {
		t.Errorf("got %+v", f)
	}
}

func TestAnUnknownGroupOrRuleIsLookedUpInOneCall(t *testing.T) {
	b := newBench(t)
	group := *b.group("nodes")
	for id, want := range map[string]string{group: "nodes." + b.Cluster, b.rules("nodes", "tcp 22 ")[0]: group} {
		hints := []engine.Hint{{Service: "ec2", Names: []string{id}}}
		b.cloud.TakeCalls()
		found := Must(bastion.Kind.Resolve(t.Context(), b.cloud.Config("reader"), hints))(t)
		if calls := b.cloud.TakeCalls(); len(calls) != 1 || len(found.Aliases) != 1 || !slices.Contains(found.Aliases[id], want) {
			t.Errorf("%s: got %v from %v", id, found.Aliases, calls.Names())
		}
	}
}
