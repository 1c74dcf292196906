package ec2node

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kinds/aws/edge/secgroup"
	"github.com/fleetward/fleetward/shared/kops"
)

var (
	beforeTheApply, afterTheApply = now.Add(-48 * time.Hour), now.Add(-time.Hour)

	strictVersion = template{exists: true, created: afterTheApply, metadata: strictMetadata}
)

// exposedTrial starts as a member that has one of each exposure.
func exposedTrial() *trial {
	x := newTrial()
	x.c.Subnets[0].Type, x.c.Groups[1].Subnets = kops.PrivateSubnet, []string{"a"}
	x.i.groups = append(x.i.groups, securityGroup{"sg-extra", "extra", "vpc"})
	x.i.interfaces = []networkInterface{
		{id: "eni-1", isPrimary: true, groups: []string{"sg-nodes", "sg-extra"}, public: []publicAddress{{"203.0.113.5", true}}},
		{id: "eni-2", groups: []string{"sg-nodes", "sg-extra"}},
	}
	x.i.metadata = metadata{hopLimit: 2}
	x.e.templates["lt-1 1"], x.e.templates["lt-1 $Latest"] = answer[template]{Value: strictVersion}, answer[template]{Value: strictVersion}
	return x
}

func (x *trial) loosen(created time.Time, refs ...string) {
	loose := template{exists: true, created: created, groups: []string{"sg-extra"}, public: true, metadata: metadata{hopLimit: 2}}
	for _, ref := range refs {
		x.e.templates[ref] = answer[template]{Value: loose}
	}
}

func (x *trial) exposures(reported bool) ([]exposure, error) {
	return x.inspection(reported).inspect(x.i)
}

func (x *trial) inspection(reported bool) *inspection {
	return &inspection{
		judgement: judge(x.c, x.i, x.e, now),
		exempting: exemptions{c: x.c},
		read: func(ref templateRef) (template, error) {
			return x.e.templates[ref.String()].Value, x.e.templates[ref.String()].Err
		},
		isReported: func(finding.Resource, *instance) bool { return reported },
	}
}

func typesOf(all []exposure) string {
	var words []string
	for _, x := range all {
		words = append(words, strings.Fields(x.resource.Type)[0])
	}
	return strings.Join(words, " ")
}

func TestWhatExcusesAnExposure(t *testing.T) {
	const all, launch, current = "security public metadata", "lt-1 1", "lt-1 $Latest"
	inPublicSubnet := func(x *trial) { x.c.Subnets[0].Type = kops.PublicSubnet }
	declinesAddress := func(x *trial) { inPublicSubnet(x); x.c.Groups[1].Template.NoPublicAddress = true }
	attached := func(x *trial) { x.e.members["i-1"] = answer[member]{Value: member{group: "nodes.c"}} }
	allowsTwoHops := func(x *trial) { x.c.Groups[1].Template.HopLimit = 2 }
	for name, row := range map[string]struct {
		alter func(x *trial)
		want  string
	}{
		"nothing":                        {func(*trial) {}, all},
		"an earlier spec's version":      {func(x *trial) { x.loosen(beforeTheApply, launch) }, ""},
		"an intruder's version":          {func(x *trial) { x.loosen(afterTheApply, launch) }, all},
		"a later version, for old nodes": {func(x *trial) { x.loosen(afterTheApply, current) }, all},
		"the current version": {func(x *trial) {
			x.young()
			x.loosen(afterTheApply, launch, current)
		}, "security public"},
		"an edit that is not applied": {func(x *trial) { x.loosen(afterTheApply, launch); x.c.Groups[1].EditedAt = now }, ""},
		"an intruder's own template": {func(x *trial) {
			x.loosen(beforeTheApply, "lt-theirs 1")
			x.i.tags[templateIDTag], x.i.tags[templateVersionTag] = "lt-theirs", "1"
		}, all},
		"a deleted version":       {func(x *trial) { delete(x.e.templates, launch) }, all},
		"a deleted template":      {func(x *trial) { clear(x.e.templates) }, all},
		"no known version":        {attached, all},
		"and a later, weak one":   {func(x *trial) { attached(x); x.loosen(afterTheApply, current) }, all},
		"an additional group":     {func(x *trial) { x.c.Groups[1].SecurityGroups = []string{"sg-extra"} }, "public metadata"},
		"its name in another VPC": {func(x *trial) { x.i.groups[1] = securityGroup{"sg-extra", "nodes.c", "other"} }, all},

		"a disabled endpoint":              {func(x *trial) { x.i.metadata.disabled = true }, "security public"},
		"the spec's hop limit":             {allowsTwoHops, "security public"},
		"one that is not applied":          {func(x *trial) { allowsTwoHops(x); x.c.Groups[1].EditedAt = now }, all},
		"one in a spec that is unreadable": {func(x *trial) { allowsTwoHops(x); x.c.Groups[1].Template.Unreadable = "odd" }, all},

		"a public subnet":               {inPublicSubnet, "security metadata"},
		"associatePublicIp: false":      {declinesAddress, all},
		"and an intruder's version":     {func(x *trial) { declinesAddress(x); x.loosen(afterTheApply, launch) }, all},
		"and an earlier spec's version": {func(x *trial) { declinesAddress(x); x.loosen(beforeTheApply, launch) }, ""},

		"Karpenter":                 {(*trial).karpenter, all},
		"its defaults":              {func(x *trial) { x.karpenter(); x.i.metadata = strictMetadata }, "security public"},
		"its older defaults":        {func(x *trial) { x.karpenter(); x.c.Launch.Karpenter = kops.ProvisionerKarpenter }, "security public"},
		"its group's hop limit":     {func(x *trial) { x.karpenter(); x.c.Groups[2].Template.HopLimit = 2 }, "security public"},
		"its group was just edited": {func(x *trial) { x.karpenter(); x.c.Groups[2].EditedAt = now }, "metadata"},
	} {
		x := exposedTrial()
		row.alter(x)
		if got, err := x.exposures(false); typesOf(got) != row.want || err != nil {
			t.Errorf("%s: got %q, %v", name, typesOf(got), err)
		}
	}

	x := exposedTrial()
	x.loosen(beforeTheApply, launch)
	if got, _ := x.exposures(true); typesOf(got) != all {
		t.Errorf("an earlier spec's version excused what has been reported, and left %q", typesOf(got))
	}
}

func TestANodeThatTheSpecOrAnExemptionExplainsCostsNoRead(t *testing.T) {
	x := exposedTrial()
	x.c.Subnets[0].Type, x.c.Groups[1].Template.HopLimit = kops.PublicSubnet, 2
	n := x.inspection(false)
	n.exempting = exemptions{x.c, []config.Exemption{{Resource: "sg-extra"}}}
	n.read = func(ref templateRef) (template, error) { return template{}, fmt.Errorf("read %s", ref) }
	if _, err := n.inspect(x.i); err != nil {
		t.Error(err)
	}
}

func TestAnUnreadTemplateIsNeitherAnExposureNorAPass(t *testing.T) {
	x := exposedTrial()
	x.e.templates["lt-1 1"] = answer[template]{Err: errDenied}
	if got, err := x.exposures(false); len(got) > 0 || err == nil || x.verdict() != "verified" {
		t.Errorf("got %v, %v, %s", got, err, x.verdict())
	}
}

func TestARulesSeverityGoesByWhatItExposes(t *testing.T) {
	c, vpc := newTrial().c, []netip.Prefix{netip.MustParsePrefix("2600:1f18::/56")}
	controlPlane, nodes, from := c.Groups[0], c.Groups[1], secgroup.CIDRPeer
	world := from("0.0.0.0/0")
	for _, row := range []struct {
		rule  secgroup.Rule
		group kops.InstanceGroup
		want  finding.Severity
	}{
		{secgroup.AllFrom(from("::/0")), nodes, finding.Critical},
		{secgroup.NewRule(false, "6", 0, 1024, from("128.0.0.0/1")), nodes, finding.Critical},
		{secgroup.TCPFrom(from("10.0.0.0/7"), 10250), nodes, finding.Critical},
		{secgroup.NewRule(false, "udp", 8472, 8472, world), nodes, finding.Critical},
		{secgroup.TCPFrom(world, 443), controlPlane, finding.Critical},
		{secgroup.TCPFrom(world, 443), nodes, finding.High},
		{secgroup.NewRule(false, "udp", 22, 22, world), nodes, finding.High},
		{secgroup.SSHFrom(from("10.0.0.0/8")), nodes, finding.High},
		{secgroup.TCPFrom(secgroup.Peer{PrefixList: "pl-1"}, 9100), nodes, finding.High},
		{secgroup.TCPFrom(secgroup.GroupPeer("sg-1"), 9100), nodes, finding.Medium},
		{secgroup.TCPFrom(from("2600:1f18::/56"), 9100), nodes, finding.Medium},
		{secgroup.TooBigFrom(world), nodes, finding.Low},
	} {
		if got := ruleSeverity(c, vpc, row.group, row.rule); got != row.want {
			t.Errorf("%s on %s: got %s", row.rule, row.group.Name, got)
		}
	}
}

func TestWhatAnExemptionLeaves(t *testing.T) {
	const all, butGroup = "security public metadata", "public metadata"
	for _, row := range []struct {
		e    config.Exemption
		name string
		want string
	}{
		{config.Exemption{Resource: "SG-extra"}, "extra", butGroup},
		{config.Exemption{Resource: "Extra"}, "extra", butGroup},
		{config.Exemption{Source: "sg-extra"}, "extra", butGroup},
		{config.Exemption{Resource: "nodes.c", Source: "sg-extra"}, "extra", butGroup},
		{config.Exemption{Resource: "cp", Source: "sg-extra"}, "extra", all},
		{config.Exemption{Resource: "extra", Source: "10.0.0.0/8"}, "extra", all},
		{config.Exemption{Resource: "extra", Type: config.Role}, "extra", all},
		{config.Exemption{Resource: "cp"}, "cp", all},
		{config.Exemption{Resource: "i-0123abcd"}, "i-0123abcd", all},
		{config.Exemption{Resource: "i-1"}, "extra", ""},
		{config.Exemption{Resource: "nodes", Type: config.PublicAddress}, "extra", "security metadata"},
		{config.Exemption{Resource: "c", Type: config.MetadataOptions}, "extra", "security public"},
	} {
		x := exposedTrial()
		x.i.groups[1].name = row.name
		found, _ := x.exposures(false)
		left := slices.DeleteFunc(found, func(one exposure) bool { return exemptions{x.c, []config.Exemption{row.e}}.covering(one) != nil })
		if typesOf(left) != row.want {
			t.Errorf("%+v: got %q", row.e, typesOf(left))
		}
	}

	x := exposedTrial()
	found, _ := x.exposures(false)
	s := exemptions{x.c, []config.Exemption{{Resource: "extra", Source: "10.0.0.0/8"}}}
	office := secgroup.LiveRule{Rule: secgroup.SSHFrom(secgroup.CIDRPeer("10.0.0.0/8"))}
	world := secgroup.LiveRule{Rule: secgroup.SSHFrom(secgroup.CIDRPeer("0.0.0.0/0"))}
	if _, e := s.withoutExemptRules(found[0], []secgroup.LiveRule{office}); e == nil {
		t.Error("a group with only exempt rules is not exempt")
	}
	if left, e := s.withoutExemptRules(found[0], []secgroup.LiveRule{office, world}); e != nil || len(left) != 1 {
		t.Errorf("got %v, %v", left, e)
	}
}

func TestOnlyACallThatCouldHaveMadeAnExposureIsItsCause(t *testing.T) {
	found, _ := exposedTrial().exposures(false)
	for call, want := range map[string]string{
		`ModifyInstanceAttribute {"instanceId": "i-1", "groupId": "sg-extra"}`:                                     "security",
		`ModifyInstanceAttribute {"instanceId": "i-1", "groupId": "sg-nodes"}`:                                     "",
		`AttachNetworkInterface {"instanceId": "i-1", "networkInterfaceId": "eni-2"}`:                              "",
		`AssociateAddress {"instanceId": "i-1"}`:                                                                   "public",
		`AssociateAddress {"networkInterfaceId": "eni-2"}`:                                                         "",
		`ModifyInstanceMetadataOptions {"InstanceId": "i-1", "HttpPutResponseHopLimit": 2}`:                        "metadata",
		`ModifyInstanceMetadataOptions {"InstanceId": "i-1", "HttpPutResponseHopLimit": 3}`:                        "",
		`ModifyInstanceMetadataOptions {"InstanceId": "i-1", "HttpEndpoint": "enabled"}`:                           "metadata",
		`ModifyInstanceMetadataOptions {"InstanceId": "i-1", "HttpEndpoint": "enabled", "HttpTokens": "required"}`: "",
		`RunInstances {"instanceId": "i-1", "groupId": "sg-nodes", "httpEndpoint": "enabled"}`:                     "",
		`RunInstances {"instanceId": "i-1", "groupId": "sg-extra", "associatePublicIpAddress": true}`:              "security public",
	} {
		name, request, _ := strings.Cut(call, " ")
		hint := engine.Hint{Event: finding.Event{Name: name}}
		if err := json.Unmarshal([]byte(request), &hint.Request); err != nil {
			t.Fatal(err)
		}
		made := slices.DeleteFunc(slices.Clone(found), func(x exposure) bool { return !finding.Overlap(x.causes, footprints(hint)) })
		if typesOf(made) != want {
			t.Errorf("%s: got %q", call, typesOf(made))
		}
	}
}

func TestFiveThousandNodesAreOneSmallFindingThatChurnDoesNotChange(t *testing.T) {
	x := exposedTrial()
	var all []rated
	for n := range 5000 {
		node := *x.i
		node.id = fmt.Sprintf("i-%017x", n)
		one := exposure{resource: groupResource("sg-extra"), node: &node, group: x.c.Groups[1], causes: waysIntoGroup(&node, "sg-extra")}
		all = append(all, rated{exposure: one, severity: finding.Low})
	}
	f := describeExposures(x.c, all)
	if finding.Fingerprint(f, false) != finding.Fingerprint(describeExposures(x.c, all[100:]), false) || len(causesOf(f, all, nil)) > 1 {
		t.Errorf("got %v, with %d causes", f.Before, len(causesOf(f, all, nil)))
	}
}
