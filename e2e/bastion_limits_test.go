package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
	"github.com/fleetward/fleetward/shared/finding"
)

// Repairs that ELB would refuse if they were made in the obvious way.

const setGroups = "elasticloadbalancing:SetSecurityGroups"

func (b *bench) fillBalancerWithStrangers() (ids []string) {
	for i := range 5 {
		ids = append(ids, b.stranger(fmt.Sprint("stranger-", i)))
	}
	b.original = b.snapshot()
	b.setGroups(ids...)
	return ids
}

func TestAFullListOfGroupsIsExchangedInOneCall(t *testing.T) {
	b := guardBastion(t, autoBastion)
	b.fillBalancerWithStrangers()
	b.deliver().done().wrote(setGroups).told(repaired, repaired, repaired, repaired, repaired, repaired)
	b.wantRestored()
}

func TestTheExchangeOfGroupsKeepsAnExemptOne(t *testing.T) {
	b := newBench(t)
	exempt := b.fillBalancerWithStrangers()[3]
	b.configure(fmt.Sprintf("exemptions: [{resource: %s, source: %s, until: 2999-01-01}]", fixture.Balancer, exempt))
	b.cloud.TakeCalls()
	b.cli(0, "apply", "--yes", onlyBastion).says("5 changes applied and confirmed")
	wantWrites(t, b.cloud.TakeCalls(), setGroups)
	if got := b.balancer().SecurityGroups; len(got) != 2 || !slices.Contains(got, exempt) {
		t.Errorf("got %v", got)
	}
	b.wantEmptyPlan()
}

func TestAHealthCheckWithALongTimeoutIsPutBack(t *testing.T) {
	newBench(t).mend(onlyBastion, []drift{{"60 s", "restore", func(b *bench) {
		Must(b.intruder.ELB.ModifyTargetGroup(b.t.Context(), &elb.ModifyTargetGroupInput{
			TargetGroupArn: b.targets(), HealthCheckIntervalSeconds: new(int32(120)), HealthCheckTimeoutSeconds: new(int32(60)),
		}))(b.t)
	}}})
}

func TestAZoneGetsItsSubnetOnceTheOtherIsGone(t *testing.T) {
	b := newBench(t, thirdZone, func(a *fixture.Account) { a.LoadBalancers[0].AvailabilityZones[1].SubnetId = new("{{private-b}}") })
	b.cli(0, "apply", "--yes", "--force").says("Waiting for AWS to catch up")
	b.wantEmptyPlan()
}

func thirdZone(a *fixture.Account) {
	inSpec("  topology:", "  - {cidr: 10.40.2.0/24, name: utility-c, type: Utility, zone: us-east-1c}\n  topology:")(a)
	a.Subnets = append(a.Subnets, fixture.Subnet{Subnet: types.Subnet{
		SubnetId: new("{{utility-c}}"), VpcId: a.Vpcs[0].VpcId, CidrBlock: new("10.40.2.0/24"), AvailabilityZone: new("us-east-1c"),
		Tags: []types.Tag{{Key: new("Name"), Value: new("utility-c." + a.Cluster)}},
	}})
}

func TestTheRemedyForAMissingGroupMakesJustEnoughRoom(t *testing.T) {
	b := newBench(t)
	b.fillBalancerWithStrangers()
	missing := finding.Resource{Type: "load balancer", Name: fixture.Balancer}.Part("security group " + front + "." + b.Cluster)
	b.cli(0, "apply", "--yes", "--finding", missing.ID(b.Cluster, "bastion")).says("2 changes applied and confirmed")
	b.cli(0, "apply", "--yes").says("4 changes (4 tighten)")
	b.wantRestored()
}
