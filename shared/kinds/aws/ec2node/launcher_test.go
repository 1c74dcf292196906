package ec2node

import (
	"net/netip"
	"testing"

	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/node/nodeip"
)

// provisioned makes it a node of Karpenter before 0.32, from a template of that name.
func (x *trial) provisioned(templateName, key string) {
	x.karpenter()
	delete(x.i.tags, nodePoolTag)
	x.i.key, x.i.tags[provisionerTag], x.i.tags[templateIDTag], x.i.tags[templateVersionTag] = key, "spot", "lt-2", "1"
	x.e.templates["lt-2 1"] = answer[template]{Value: template{exists: true, name: templateName, key: key}}
}

// spotinst makes it a node of that service, for a new instance group that has no Auto Scaling group.
func (x *trial) spotinst(launch kops.GroupLaunch) {
	clear(x.e.members)
	x.c.Groups = append(x.c.Groups, kops.InstanceGroup{Name: "ocean", Role: kops.Node, GroupLaunch: launch})
	x.i.tags[kops.GroupTag], x.i.tags[spotinstTags[0]] = "ocean", "spotinst"
}

func TestKarpenter(t *testing.T) {
	const admitted = "unknown provenance-unproven"
	trials{
		"a Provisioner's":       {func(x *trial) { x.provisioned("spot.c", "key") }, admitted},
		"in a key rotation":     {func(x *trial) { x.provisioned("spot.c", "old") }, admitted + " outdated"},
		"from another template": {func(x *trial) { x.provisioned("theirs", "old") }, "rejected wrong-key provenance-unproven"},
		"from a template that kOps no longer makes": {func(x *trial) {
			x.provisioned("spot.c", "old")
			x.c.Launch.Karpenter = kops.NodePoolKarpenter
		}, "rejected wrong-key provenance-unproven"},
		"a user's pool, in any subnet": {func(x *trial) { x.karpenter(); x.i.subnet, x.i.tags[nodePoolTag] = "subnet-b", "default" }, admitted},
		"a user's class":               {func(x *trial) { x.karpenter(); x.i.subnet, x.i.tags[nodeClassTag] = "subnet-b", "default" }, admitted},
		"both named as the group": {func(x *trial) {
			x.karpenter()
			x.i.subnet, x.c.Launch.Karpenter = "subnet-b", kops.UsersKarpenter
		}, admitted},
		"but only in the cluster's": {func(x *trial) {
			x.karpenter()
			x.i.subnet, x.i.tags[nodePoolTag] = "other", "default"
		}, "rejected wrong-subnet provenance-unproven"},
		"its own profile for the role": {func(x *trial) { x.withKarpentersProfile("nodes.c") }, admitted},
		"and for another":              {func(x *trial) { x.withKarpentersProfile("admin") }, "rejected wrong-profile provenance-unproven"},
	}.run(t)
}

func TestSpotinst(t *testing.T) {
	const admitted = "unknown provenance-unproven"
	none, hybrid := kops.GroupLaunch{}, kops.GroupLaunch{SpotinstHybrid: true}
	trials{
		"handed over by name":    {func(x *trial) { x.spotinst(hybrid) }, admitted},
		"a hint in the group":    {func(x *trial) { x.spotinst(kops.GroupLaunch{Spotinst: true}) }, admitted},
		"a hint in the cluster":  {func(x *trial) { x.spotinst(none); x.c.Launch.Spotinst = true }, admitted},
		"no Auto Scaling at all": {func(x *trial) { x.spotinst(none); clear(x.e.groups.Value) }, admitted},
		"which must be known": {func(x *trial) {
			x.spotinst(none)
			x.e.groups = answer[map[string]scalingGroup]{Err: errDenied}
		}, "unknown unreadable"},
		"a cluster without it": {func(x *trial) { x.spotinst(none) }, "rejected no-group"},
		"a group that scales": {func(x *trial) {
			x.spotinst(none)
			x.c.Launch.Spotinst, x.i.tags[kops.GroupTag] = true, "nodes"
		}, "rejected no-group"},
		"Karpenter's group": {func(x *trial) {
			x.spotinst(none)
			x.c.Launch.Spotinst, x.i.tags[kops.GroupTag] = true, "spot"
		}, "rejected no-group"},
		"in a key rotation":     {func(x *trial) { x.spotinst(hybrid); x.newKeyInTheStore(); x.i.key = "kubernetes.c-0a" }, admitted + " outdated"},
		"with a stranger's key": {func(x *trial) { x.spotinst(hybrid); x.i.key = "theirs" }, "rejected wrong-key provenance-unproven"},
	}.run(t)
}

func TestASubnetIsKnownByItsRangeAndNotByItsTag(t *testing.T) {
	ipv6Only := func(x *trial, address string) {
		x.c.Subnets[1] = kops.Subnet{Name: "b", IPv6CIDR: "/64#1a"}
		x.e.vpcRanges, x.i.primary = []netip.Prefix{netip.MustParsePrefix("2001:db8:0:100::/56")}, nodeip.Parse(address)
		x.e.subnets.Value = append(x.e.subnets.Value,
			account.Subnet{ID: "real", IPv6: []string{"2001:db8:0:11a::/64"}},
			account.Subnet{ID: "planted", NameTag: "b.c", IPv6: []string{"2001:db8:0:1ff::/64"}})
	}
	trials{
		"IPv6 only":   {func(x *trial) { ipv6Only(x, "2001:db8:0:11a::5") }, "verified"},
		"a moved tag": {func(x *trial) { ipv6Only(x, "2001:db8:0:1ff::5") }, "rejected address-outside"},
		"the tag of one that is gone": {func(x *trial) {
			x.e.subnets.Value[0].CIDR, x.i.primary = "10.0.8.0/24", nodeip.Parse("10.0.8.5")
		}, "rejected address-outside"},
	}.run(t)
}
