package iam

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/shared/cloud/aws/permission"
	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kinds/aws/awskind"
	"github.com/fleetward/fleetward/shared/kops"
)

var nodes = finding.Resource{Type: "role", Name: "nodes.c"}

func TestAFailedReadCostsOnlyWhatRestsOnIt(t *testing.T) {
	const boundary, trust, foreign, additional, attached, role = "permissions", "trust", "x", "additional.nodes.c", "p", "role"
	all := []string{boundary, trust, foreign, additional, attached, role}
	for failed, lost := range map[read][]string{
		"":                                nil,
		roleRead("nodes.c"):               all,
		trustRead("nodes.c"):              {trust},
		inlineListRead("nodes.c"):         {foreign, additional},
		inlineRead("nodes.c", foreign):    {foreign},
		inlineRead("nodes.c", additional): {additional},
		attachedListRead("nodes.c"):       {attached},
		managedRead("p"):                  {attached},
		managedRead("cap"):                {boundary, trust, additional, role},
		profileRead("nodes.c"):            {role},
	} {
		c, l := inOrder()
		c.IAM = kops.IAMSpec{Boundary: "cap", Additional: map[kops.Role]policy.Document{kops.Node: says("Allow a")}}
		found := l.roles["nodes.c"]
		found.trust, found.inline[foreign], found.attached = says("Allow a"), says("Allow *"), []kops.PolicyARN{"p"}
		l.managed["p"], l.managed["cap"], l.profiles["nodes.c"].roles = says("Allow a"), says("Allow a"), nil
		if failed != "" {
			l.failed = map[read]error{failed: errors.New("denied")}
		}
		survey := Must(diff(c, l, engine.Known{}))(t)
		var made []string
		for _, decision := range plan.Decide(survey.Changes, plan.Facts{ByHand: true, Force: true}) {
			if decision.Hold == nil {
				made = append(made, strings.Fields(decision.Part)...)
			}
		}
		for _, part := range all {
			if slices.Contains(made, part) == slices.Contains(lost, part) {
				t.Errorf("without %q: %s, of %v", failed, part, made)
			}
		}
		speaksForAll := survey.Covers(nodes) && survey.Covers(profileResource("nodes.c"))
		if speaksForAll != (failed == "") || (survey.Incomplete == nil) != (failed == "") {
			t.Errorf("without %q: it covers %v, with %v", failed, survey.Covered, survey.Incomplete)
		}
	}
}

func TestAMainPolicyThatWasNotReadIsNotPinned(t *testing.T) {
	for _, failed := range []read{roleRead("nodes.c"), inlineListRead("nodes.c"), inlineRead("nodes.c", "nodes.c")} {
		c, l := inOrder()
		l.failed = map[read]error{failed: errors.New("denied")}
		if got := summary(Must(diff(c, l, engine.Known{}))(t)); got != "" {
			t.Errorf("without %s: got %q", failed, got)
		}
	}
}

func TestTheProfileShowsARoleThatTheFunctionMayNotRead(t *testing.T) {
	c, l := inOrder()
	l.roles, l.failed = nil, map[read]error{roleRead("nodes.c"): errors.New("denied")}
	l.profiles["nodes.c"].roles[0].name = "Nodes.c"
	if survey := Must(diff(c, l, engine.Known{}))(t); grades(survey) != "high finding" || survey.Findings[0].Before["name"] != "Nodes.c" {
		t.Errorf("got %+v", survey)
	}
}

func TestAMainPolicyWithoutAPinIsUncompared(t *testing.T) {
	c, l := inOrder()
	l.roles["nodes.c"].inline["nodes.c"] = says("Allow a")
	if got := Must(diff(c, l, engine.Known{}))(t).Uncompared; !slices.Equal(got, []string{"the main policy of nodes.c"}) {
		t.Errorf("got %q", got)
	}
	// As the first release stored it.
	const pin = `{"policy":"{\n  \"Statement\": {\"Effect\": \"Allow\", \"Action\": [\"A\"], \"Resource\": \"*\"}\n}","stamp":"first"}`
	survey := Must(diff(c, l, engine.Known{Pins: map[string]string{"nodes.c": pin}}))(t)
	if survey.Uncompared != nil || summary(survey) != "" {
		t.Errorf("got %+v", survey)
	}
}

func TestAPaddedMainPolicyHidesNothing(t *testing.T) {
	c, l := inOrder()
	c.IAM.Additional = map[kops.Role]policy.Document{kops.Node: says("Allow " + strings.Repeat("a", 1_000))}
	found := l.roles["nodes.c"]
	found.inline["nodes.c"] = says("Allow a")
	known := engine.Known{Pins: Must(diff(c, l, engine.Known{}))(t).Pins}
	found.inline["nodes.c"] = says("Allow " + strings.Repeat("b", 10_000))
	changes := Must(diff(c, l, known))(t).Changes
	if len(changes) != 2 || !slices.Contains(changes[1].Needs, changes[0].Subject) {
		t.Errorf("the additional policy does not wait for room: %+v", changes)
	}
}

func TestASharedProfileInAnotherCaseGetsNoWrite(t *testing.T) {
	c, _ := inOrder()
	c.Groups = append(c.Groups, kops.InstanceGroup{Role: kops.Node, Profile: "arn:aws:iam::123456789012:instance-profile/NODES.c"})
	granted := fmt.Sprint(permissions(c, permission.Scope{}, awskind.ByHand))
	if strings.Contains(granted, "instance-profile/nodes.c") || strings.Contains(granted, "PassRole") {
		t.Errorf("got %s", granted)
	}
}

func TestTheControlPlaneMayReadWhatItsWorkNeeds(t *testing.T) {
	c, _ := inOrder()
	c.ConfigBase, c.IAM.SecretStore = "s3://state/c", "s3://secrets/c"
	own, _ := ownPolicy(c, kops.ControlPlane, "")
	byBalancers := actions("ec2", `DescribeAccountAttributes DescribeAddresses DescribeAvailabilityZones DescribeInternetGateways
		GetSecurityGroupsForVpc`)
	needed := Must(policy.New(allow("", byBalancers, "*", nil), allow("", []string{"s3:Get*"}, "arn:aws:s3:::secrets/c/*", nil)))(t)
	if missing := needed.Beyond(own); len(missing) > 0 {
		t.Errorf("it lacks %v", missing)
	}
}
