package ec2node

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
)

var (
	beforeTheApply, afterTheApply = now.Add(-48 * time.Hour), now.Add(-time.Hour)

	strictVersion = template{exists: true, created: afterTheApply, public: new(false), metadata: strictMetadata}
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

func (x *trial) loosen(ref string, created time.Time) {
	loose := template{exists: true, created: created, groups: []string{"sg-extra"}, public: new(true), metadata: metadata{hopLimit: 2}}
	x.e.templates[ref] = answer[template]{Value: loose}
}

func (x *trial) exposures(reported bool) ([]exposure, error) {
	n := &inspection{
		judgement: judge(x.c, x.i, x.e, now),
		read: func(ref templateRef) (template, error) {
			return x.e.templates[ref.String()].Value, x.e.templates[ref.String()].Err
		},
		isReported: func(finding.Resource, *instance) bool { return reported },
	}
	return n.inspect(x.i)
}

func typesOf(all []exposure) string {
	var words []string
	for _, x := range all {
		words = append(words, strings.Fields(x.resource.Type)[0])
	}
	return strings.Join(words, " ")
}

func TestWhatExcusesAnExposure(t *testing.T) {
	const all = "security public metadata"
	for name, row := range map[string]struct {
		alter    func(x *trial)
		reported bool
		want     string
	}{
		"nothing":                        {func(*trial) {}, false, all},
		"an earlier spec's version":      {func(x *trial) { x.loosen("lt-1 1", beforeTheApply) }, false, ""},
		"not once it has been reported":  {func(x *trial) { x.loosen("lt-1 1", beforeTheApply) }, true, all},
		"an intruder's version":          {func(x *trial) { x.loosen("lt-1 1", afterTheApply) }, false, all},
		"a later version, for old nodes": {func(x *trial) { x.loosen("lt-1 $Latest", afterTheApply) }, false, all},
		"the current version":            {func(x *trial) { x.loosen("lt-1 1", afterTheApply); x.loosen("lt-1 $Latest", afterTheApply) }, false, "security public"},
		"an edit that is not applied":    {func(x *trial) { x.loosen("lt-1 1", afterTheApply); x.c.Groups[1].EditedAt = now }, false, ""},
		"an intruder's own template": {func(x *trial) {
			x.loosen("lt-theirs 1", beforeTheApply)
			x.i.tags[templateIDTag], x.i.tags[templateVersionTag] = "lt-theirs", "1"
		}, false, all},
		"a deleted version":         {func(x *trial) { delete(x.e.templates, "lt-1 1") }, false, all},
		"an additional group":       {func(x *trial) { x.c.Groups[1].SecurityGroups = []string{"sg-extra"} }, false, "public metadata"},
		"its name in another VPC":   {func(x *trial) { x.i.groups[1] = securityGroup{"sg-extra", "nodes.c", "other"} }, false, all},
		"a disabled endpoint":       {func(x *trial) { x.i.metadata.disabled = true }, false, "security public"},
		"associatePublicIp: false":  {func(x *trial) { x.c.Subnets[0].Type = kops.PublicSubnet }, false, all},
		"a public subnet":           {func(x *trial) { x.c.Subnets[0].Type = kops.PublicSubnet; x.loosen("lt-1 $Latest", now) }, false, "security metadata"},
		"Karpenter":                 {(*trial).karpenter, false, all},
		"its defaults":              {func(x *trial) { x.karpenter(); x.i.metadata = strictMetadata }, false, "security public"},
		"its older defaults":        {func(x *trial) { x.karpenter(); x.c.Launch.Karpenter = kops.ProvisionerKarpenter }, false, "security public"},
		"its group was just edited": {func(x *trial) { x.karpenter(); x.c.Groups[2].EditedAt = now }, false, "metadata"},
	} {
		x := exposedTrial()
		row.alter(x)
		if got, err := x.exposures(row.reported); typesOf(got) != row.want || err != nil {
			t.Errorf("%s: got %q, %v", name, typesOf(got), err)
		}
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
	for _, row := range []struct {
		rule rule
		role kops.Role
		want finding.Severity
	}{
		{rule{"", "-1", "::/0", 0, 0}, kops.Node, finding.Critical},
		{rule{"", "tcp", "128.0.0.0/1", 0, 1024}, kops.Node, finding.Critical},
		{rule{"", "tcp", "10.0.0.0/7", 10250, 10250}, kops.Node, finding.Critical},
		{rule{"", "tcp", "0.0.0.0/0", 443, 443}, kops.ControlPlane, finding.Critical},
		{rule{"", "tcp", "0.0.0.0/0", 443, 443}, kops.Node, finding.High},
		{rule{"", "udp", "0.0.0.0/0", 22, 22}, kops.Node, finding.High},
		{rule{"", "tcp", "10.0.0.0/8", 22, 22}, kops.Node, finding.High},
		{rule{"", "tcp", "pl-1", 9100, 9100}, kops.Node, finding.High},
		{rule{"", "tcp", "sg-1", 9100, 9100}, kops.Node, finding.Medium},
		{rule{"", "icmp", "0.0.0.0/0", 3, 4}, kops.Node, finding.Low},
	} {
		if got := row.rule.severity(row.role); got != row.want {
			t.Errorf("%s on a %s: got %s", row.rule, row.role, got)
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
	s, office := exemptions{x.c, []config.Exemption{{Resource: "extra", Source: "10.0.0.0/8"}}}, rule{source: "10.0.0.0/8"}
	if _, e := s.withoutExemptRules(found[0], []rule{office}); e == nil {
		t.Error("a group with only exempt rules is not exempt")
	}
	if left, e := s.withoutExemptRules(found[0], []rule{office, {source: "0.0.0.0/0"}}); e != nil || len(left) != 1 {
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
		all = append(all, rated{exposure: one})
	}
	f := describeExposures(x.c, all)
	if finding.Fingerprint(f, false) != finding.Fingerprint(describeExposures(x.c, all[100:]), false) || len(causesOf(f, all, nil)) > 1 {
		t.Errorf("got %v, with %d causes", f.Before, len(causesOf(f, all, nil)))
	}
}
