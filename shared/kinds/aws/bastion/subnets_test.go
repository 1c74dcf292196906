package bastion

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/kinds/aws/edge"
	"github.com/fleetward/fleetward/shared/kinds/aws/edge/nlb"
	"github.com/fleetward/fleetward/shared/kops"
)

func TestOneSubnetPerZone(t *testing.T) {
	c := newCluster()
	c.Groups[1].Subnets = []string{"a-used", "b-public"}
	c.Subnets = nil
	var live []subnet
	for i, s := range []struct {
		name string
		kind kops.SubnetType
	}{
		{"a-idle", "Private"},
		{"a-used", "Private"},
		{"b-used", "Private"},
		{"b-zdual", "DualStack"},
		{"c-two", "Private"},
		{"c-one", "Private"},
		{"b-public", "Public"},
		{"b-utility", "Utility"},
	} {
		// Shared subnets, which state neither zone nor range.
		c.Subnets = append(c.Subnets, kops.Subnet{Name: s.name, ID: s.name, Type: s.kind})
		live = append(live, subnet{ID: s.name, Zone: s.name[:1], CIDR: fmt.Sprintf("10.0.%d.0/24", i)})
	}
	for internal, want := range map[bool]string{true: "[a-used b-zdual c-one] 6", false: "[b-utility] 2"} {
		c.Bastion.Internal = internal
		chosen, err := chooseSubnets(c, live)
		ranges, unknown := healthCheckRanges(c, live)
		if err != nil || unknown != nil || fmt.Sprint(nlb.SubnetIDs(chosen), len(ranges)) != want {
			t.Errorf("internal %v: got %+v, %v, %v, %v", internal, chosen, ranges, err, unknown)
		}
	}
	for want, subnets := range map[string][]kops.Subnet{
		"spec.subnets: a Public bastion load balancer needs": {{Name: "a", Type: "Private"}},
		"spec.subnets[0].id: the VPC has no subnet gone":     {{Name: "a", Type: "Public", ID: "gone"}},
	} {
		c.Bastion.Internal, c.Subnets = false, subnets
		if _, err := chooseSubnets(c, live); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestFocus(t *testing.T) {
	c := newCluster()
	c.Bastion.PublicName = "ssh.example.com"
	hint := func(service string, names ...string) engine.Hint { return engine.Hint{Service: service, Names: names} }
	for _, row := range []struct {
		hints []engine.Hint
		want  edge.Scope
	}{
		{nil, edge.Everything},
		{[]engine.Hint{hint("ec2", "sg-1")}, edge.SecurityGroups},
		{[]engine.Hint{hint("ec2", "sg-1"), {}}, edge.Everything},
		{[]engine.Hint{hint("ec2")}, edge.Everything},
		{[]engine.Hint{hint("route53", "api.example.com."), hint("autoscaling", "nodes.c")}, edge.Nothing},
		{[]engine.Hint{hint("route53", "api.example.com.", "SSH.example.com.")}, edge.Everything},
		{[]engine.Hint{hint("autoscaling", "bastions.c")}, edge.Everything},
	} {
		if got := bastionFocus(c, engine.Known{Hints: row.hints}).Scope; got != row.want {
			t.Errorf("%+v: got %d", row.hints, got)
		}
	}
}
