package ec2node

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"pgregory.net/rapid"

	"github.com/fleetward/fleetward/scripts/property"
	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/node"
	"github.com/fleetward/fleetward/shared/node/nodeip"
)

var (
	now       = time.Date(2026, 11, 3, 9, 0, 0, 0, time.UTC)
	errDenied = errors.New("denied")
)

// trial starts as a healthy member of the group nodes, a day old.
type trial struct {
	c *kops.Cluster
	i *instance
	e *evidence
}

func newTrial() *trial {
	c := &kops.Cluster{
		Name: "c", Kops: &kops.Kops{AppliedAt: now.Add(-2 * time.Hour)},
		Spec: kops.Spec{SSHKeyName: new("key"), Subnets: []kops.Subnet{{Name: "a", CIDR: "10.0.0.0/24"}, {Name: "b", ID: "subnet-b"}}},
		Groups: []kops.InstanceGroup{
			{Name: "cp", Role: kops.ControlPlane}, {Name: "nodes", Role: kops.Node}, {Name: "spot", Role: kops.Node, GroupLaunch: kops.GroupLaunch{Karpenter: true}, Subnets: []string{"a"}},
		},
	}
	from := templateRef{"lt-1", "1"}
	return &trial{
		c: c,
		i: &instance{
			id: "i-1", vpc: "vpc", subnet: "subnet-a", running: true, started: now.Add(-24 * time.Hour), made: now.Add(-24 * time.Hour),
			profile: "nodes.c", key: "key", primary: nodeip.Parse("10.0.0.5"), tags: c.ClusterTags(),
			groups: []securityGroup{{"sg-nodes", "nodes.c", "vpc"}},
		},
		e: &evidence{
			cluster: newKopsCluster(&account.Site{Cluster: c, VPC: "vpc"}, &Inventory{}),
			vpc:     "vpc", roles: lookup[string]{}, activities: lookup[activities]{}, origins: map[string]origin{},
			subnets: answer[[]account.Subnet]{Value: []account.Subnet{
				{ID: "subnet-a", NameTag: "a.c", CIDR: "10.0.0.0/24"}, {ID: "subnet-b", IPv6: []string{"2600:1f18::/64"}}, {ID: "other", CIDR: "10.0.9.0/24"},
			}},
			groups:    answer[map[string]scalingGroup]{Value: map[string]scalingGroup{"nodes.c": {templates: []templateRef{{"lt-1", "$Latest"}, {"lt-gpu", "1"}}}}},
			members:   lookup[member]{"i-1": {Value: member{"nodes.c", "InService", from}}},
			templates: lookup[template]{from.String(): {Value: template{exists: true, profile: "nodes.c", key: "key"}}},
		},
	}
}

func (x *trial) in(group, lifecycle string) {
	x.e.members["i-1"] = answer[member]{Value: member{group, lifecycle, templateRef{"lt-1", "1"}}}
}

func (x *trial) young() { x.i.started, x.i.made = now.Add(-9*time.Minute), now.Add(-9*time.Minute) }

func (x *trial) newKeyInTheStore() { x.c.SSHKeyName, x.c.Kops.KeyPutAt = nil, now; x.young() }

func (x *trial) from(profile, key string) {
	x.i.profile, x.i.key, x.e.templates["lt-1 1"] = profile, key, answer[template]{Value: template{exists: true, profile: profile, key: key}}
}

func (x *trial) karpenter() {
	clear(x.e.members)
	x.i.key, x.i.tags[kops.GroupTag], x.i.tags[nodePoolTag] = "", "spot", "spot"
}

func (x *trial) verdict() string {
	r := judge(x.c, x.i, x.e, now)
	text := string(r.Verdict)
	for _, reason := range append(r.Reasons, r.Notes...) {
		text += " " + reason.Code
	}
	return text
}

// trials hold how each case differs from a healthy member, and its verdict with the codes of its reasons and notes.
type trials map[string]struct {
	alter func(x *trial)
	want  string
}

func (rows trials) run(t *testing.T) {
	t.Helper()
	for name, row := range rows {
		x := newTrial()
		row.alter(x)
		if got := x.verdict(); got != row.want {
			t.Errorf("%s: got %q, want %q", name, got, row.want)
		}
	}
}

func TestJudge(t *testing.T) {
	trials{
		"a member":                        {func(*trial) {}, "verified"},
		"an IPv6-only member":             {func(x *trial) { x.i.primary = nodeip.Parse("2600:1f18::5") }, "verified"},
		"a key rotation":                  {func(x *trial) { x.from("nodes.c", "old") }, "verified outdated"},
		"just after the apply":            {func(x *trial) { x.from("nodes.c", "old"); x.i.made = now.Add(-61 * time.Minute) }, "verified outdated"},
		"long after the apply":            {func(x *trial) { x.from("nodes.c", "old"); x.young() }, "rejected wrong-key"},
		"out of the warm pool":            {func(x *trial) { x.from("nodes.c", "old"); x.i.started = now }, "verified outdated"},
		"a key that kOps has not applied": {func(x *trial) { x.newKeyInTheStore(); x.from("nodes.c", "kubernetes.c-0a:1b") }, "verified outdated"},
		"which excuses no stranger's":     {func(x *trial) { x.newKeyInTheStore(); x.from("nodes.c", "theirs") }, "rejected wrong-key"},
		"a shared profile's role in a new one": {func(x *trial) {
			x.from("mine", "key")
			x.c.Groups[0].Profile = "arn:aws:iam::1:instance-profile/stack-Profile"
			x.e.roles["mine"], x.e.roles["stack-Profile"] = answer[string]{Value: "stack-Role"}, answer[string]{Value: "stack-Role"}
		}, "rejected profile-of-other-role"},
		"a group named after Karpenter's": {func(x *trial) { x.in("spot.c", "InService"); x.e.groups.Value["spot.c"] = scalingGroup{} }, "rejected foreign-group"},
		"a group that is being deleted":   {func(x *trial) { x.in("old.c", "InService"); x.e.groups.Value["old.c"] = scalingGroup{deleting: true} }, "unknown inactive"},
		"a moved Name tag": {func(x *trial) {
			x.e.subnets.Value[0].NameTag, x.e.subnets.Value[2].NameTag, x.i.primary = "", "a.c", nodeip.Parse("10.0.9.5")
		}, "rejected address-outside"},
		"a deleted subnet excuses nothing": {func(x *trial) { x.c.Subnets[1].ID, x.i.primary = "subnet-gone", nodeip.Parse("10.0.9.5") }, "rejected address-outside"},
		"a new profile in the spec":        {func(x *trial) { x.from("former", "key") }, "verified outdated"},
		"a manifest without a key":         {func(x *trial) { x.c.Kops, x.c.SSHKeyName = nil, nil }, "verified"},
		"a warm pool":                      {func(x *trial) { x.in("nodes.c", "Warmed:Stopped"); x.from("nodes.c", "old"); x.young() }, "verified warm-pool outdated"},
		"a mixed-instances override": {func(x *trial) {
			x.i.key, x.i.tags[templateIDTag], x.i.tags[templateVersionTag] = "old", "lt-gpu", "1"
			x.e.templates["lt-gpu 1"] = answer[template]{Value: template{exists: true, profile: "nodes.c", key: "old"}}
		}, "verified outdated"},
		"somebody's own template": {func(x *trial) {
			x.i.key, x.i.tags[templateIDTag], x.i.tags[templateVersionTag] = "old", "lt-theirs", "1"
			x.e.templates["lt-theirs 1"] = answer[template]{Value: template{exists: true, profile: "nodes.c", key: "old"}}
		}, "rejected wrong-key"},
		"detached": {func(x *trial) {
			x.in("", "")
			x.i.tags[detachedTag], x.e.activities["nodes.c"] = "nodes.c", answer[activities]{Value: activities{"i-1": {detaching}}}
		}, "verified detached"},
		"only tagged as detached":    {func(x *trial) { x.in("", ""); x.i.tags[detachedTag] = "nodes.c" }, "rejected no-group"},
		"Karpenter's":                {(*trial).karpenter, "unknown provenance-unproven"},
		"Karpenter's, elsewhere":     {func(x *trial) { x.karpenter(); x.i.subnet = "subnet-b" }, "rejected wrong-subnet provenance-unproven"},
		"Karpenter's, with a key":    {func(x *trial) { x.karpenter(); x.i.key = "theirs" }, "rejected wrong-key provenance-unproven"},
		"Karpenter's tags elsewhere": {func(x *trial) { x.karpenter(); x.i.tags[kops.GroupTag] = "nodes" }, "rejected no-group"},
		"young, and in no group":     {func(x *trial) { x.in("", ""); x.young() }, "unknown no-group"},
		"restarted, in no group":     {func(x *trial) { x.in("", ""); x.i.started = now }, "rejected no-group"},
		"young, without a profile":   {func(x *trial) { x.i.profile = ""; x.young() }, "unknown wrong-profile"},
		"young, in another VPC":      {func(x *trial) { x.i.vpc = "other"; x.young() }, "rejected wrong-vpc"},
		"a copycat group":            {func(x *trial) { x.in("nodes2.c", "InService") }, "rejected foreign-group"},
		"a group without the tags":   {func(x *trial) { clear(x.e.groups.Value) }, "rejected untagged-group"},
		"another profile":            {func(x *trial) { x.i.profile = "admin" }, "rejected wrong-profile"},
		"the control plane's":        {func(x *trial) { x.from("masters.c", "key") }, "rejected profile-of-other-role"},
		"its role in a new profile":  {func(x *trial) { x.from("mine", "key"); x.e.roles["mine"] = answer[string]{Value: "masters.c"} }, "rejected profile-of-other-role"},
		"another subnet":             {func(x *trial) { x.i.primary = nodeip.Parse("10.0.0.5", "10.0.9.5") }, "rejected address-outside"},
		"a link-local address":       {func(x *trial) { x.i.primary = nodeip.Parse("fe80::1") }, "rejected address-unusable"},
		"a subnet is not found":      {func(x *trial) { x.i.primary, x.c.Subnets[1].ID = nodeip.Parse("2600:1f18::5"), "" }, "unknown subnets-unknown"},
		"a failed call":              {func(x *trial) { x.e.subnets.Err = errDenied }, "unknown unreadable"},
		"which hides no rejection":   {func(x *trial) { x.e.subnets.Err, x.i.key = errDenied, "theirs" }, "rejected wrong-key unreadable"},
	}.run(t)
}

func TestAFailedReadNeitherPassesNorRejectsAnInnocent(t *testing.T) {
	innocents := []func(*trial){
		func(x *trial) { x.from("nodes.c", "old") },
		func(x *trial) { x.from("former", "key") },
		func(x *trial) {
			x.in("", "")
			x.i.tags[detachedTag], x.e.activities["nodes.c"] = "nodes.c", answer[activities]{Value: activities{"i-1": {detaching}}}
		},
	}
	failures := []func(*trial){
		func(x *trial) { x.e.subnets = answer[[]account.Subnet]{Err: errDenied} },
		func(x *trial) { x.e.groups = answer[map[string]scalingGroup]{Err: errDenied} },
		func(x *trial) { x.e.members["i-1"] = answer[member]{Err: errDenied} },
		func(x *trial) {
			x.e.templates["lt-1 1"], x.e.activities["nodes.c"] = answer[template]{Err: errDenied}, answer[activities]{Err: errDenied}
		},
	}
	property.Check(t, func(t *rapid.T) {
		x := newTrial()
		rapid.SampledFrom(innocents).Draw(t, "instance")(x)
		for _, fail := range rapid.SliceOfN(rapid.SampledFrom(failures), 1, 3).Draw(t, "failures") {
			fail(x)
		}
		if got := x.verdict(); !strings.HasPrefix(got, "unknown unreadable") {
			t.Fatalf("got %s", got)
		}
	})
}

func TestOnlyThePrimaryInterfaceMustBeInTheClustersSubnets(t *testing.T) {
	nic := func(index int32, addresses ...string) (n types.InstanceNetworkInterface) {
		n.Attachment = &types.InstanceNetworkInterfaceAttachment{DeviceIndex: &index}
		for _, address := range addresses {
			n.PrivateIpAddresses = append(n.PrivateIpAddresses, types.InstancePrivateIpAddress{PrivateIpAddress: &address})
		}
		return n
	}
	i := newInstance(&types.Instance{
		PrivateIpAddress: new("10.0.0.5"), PublicIpAddress: new("203.0.113.5"),
		NetworkInterfaces: []types.InstanceNetworkInterface{nic(1, "100.64.0.1"), nic(0, "10.0.0.5", "10.0.0.6")},
	})
	if fmt.Sprint(i.primary) != "[10.0.0.5 10.0.0.6]" || !slices.Contains(i.addresses, netip.MustParseAddr("100.64.0.1")) || len(i.addresses) != 4 {
		t.Errorf("got %v, of %v", i.primary, i.addresses)
	}
}

func TestOnlyARealEndClosesAFindingAndNoDoubtIsRetriedForEver(t *testing.T) {
	for name, row := range map[string]struct {
		alter           func(x *trial)
		wasOpen, closed bool
		findings        int
	}{
		"mended":             {func(*trial) {}, true, true, 0},
		"kOps applied again": {func(x *trial) { x.from("nodes.c", "theirs") }, true, false, 0},
		"its group is going": {func(x *trial) { x.in("old.c", ""); x.e.groups.Value["old.c"] = scalingGroup{deleting: true} }, true, false, 0},
		"and takes it along": {func(x *trial) {
			x.in("old.c", "Terminating")
			x.e.groups.Value["old.c"] = scalingGroup{deleting: true}
		}, false, false, 0},
		"or leaves it running": {func(x *trial) {
			x.in("old.c", "InService")
			x.e.groups.Value["old.c"] = scalingGroup{deleting: true}
		}, false, false, 1},
		"a doubt that stays": {func(x *trial) { x.i.primary, x.c.Subnets[1].ID = nodeip.Parse("2600:1f18::5"), "" }, false, false, 1},
	} {
		x, survey := newTrial(), plan.Survey{}
		recorder := node.Recorder{Survey: &survey, ResourceType: ResourceType, Open: map[finding.Subject]finding.Finding{}, Now: now}
		if row.wasOpen {
			recorder.Open[subjectOf("i-1")] = finding.Finding{Before: finding.State{codeWrongKey: "…"}}
		}
		row.alter(x)
		closed := recorder.Record(node.Case{Result: judge(x.c, x.i, x.e, now).Result}).Outcome == node.Close
		if closed != row.closed || len(survey.Findings) != row.findings || survey.Incomplete != nil {
			t.Errorf("%s: got %+v", name, survey)
		}
	}
}

func TestALaunchersNodeMayKeepKopsProfileOnceTheSpecNamesAnother(t *testing.T) {
	moved := func(x *trial) {
		x.spotinst(kops.GroupLaunch{SpotinstHybrid: true})
		x.c.Groups[len(x.c.Groups)-1].Profile = "arn:aws:iam::123456789012:instance-profile/shared"
	}
	trials{
		"launched before the apply": {moved, "unknown provenance-unproven outdated"},
		"launched well after it":    {func(x *trial) { moved(x); x.young() }, "rejected wrong-profile provenance-unproven"},
		"with any other profile":    {func(x *trial) { moved(x); x.i.profile = "admin" }, "rejected wrong-profile provenance-unproven"},
	}.run(t)
}
