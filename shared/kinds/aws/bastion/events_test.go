package bastion

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/route53/types"
	"pgregory.net/rapid"

	"github.com/fleetward/fleetward/scripts/property"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kinds/aws/edge"
	"github.com/fleetward/fleetward/shared/kinds/aws/edge/nlb"
	"github.com/fleetward/fleetward/shared/kinds/aws/edge/secgroup"
	"github.com/fleetward/fleetward/shared/kops"
)

// event takes the call's name, and its request as CloudTrail logs it, with single quotes.
func event(name, request string, args ...any) engine.Hint {
	hint := engine.Hint{Actor: "someone", Event: finding.Event{Name: name}}
	for _, trigger := range triggers {
		if slices.Contains(trigger.Calls, name) {
			hint.Service = trigger.Service
		}
	}
	if err := json.Unmarshal([]byte(strings.ReplaceAll(fmt.Sprintf(request, args...), "'", `"`)), &hint.Request); err != nil {
		panic(err)
	}
	return hint
}

func ruleEvent(verb, group, cidr, more string) engine.Hint {
	const request = `{'groupId': '%s', 'ipPermissions': {'items': [{'ipProtocol': 'tcp', 'fromPort': 22, 'toPort': 22,
		'groups': {}, 'ipRanges': {'items': [{'cidrIp': '%s'}]}, 'ipv6Ranges': {}, 'prefixListIds': {}}]}%s}`
	return event(verb+"SecurityGroupIngress", request, group, cidr, more)
}

func modifyEvent(id, cidr string) engine.Hint {
	return event("ModifySecurityGroupRules", `{'ModifySecurityGroupRulesRequest': {'GroupId': '%s', 'SecurityGroupRule': {'tag': 1,
		'SecurityGroupRuleId': '%s', 'SecurityGroupRule': {'CidrIpv4': '%s', 'IpProtocol': 'tcp', 'FromPort': 22, 'ToPort': 22}}}}`,
		frontID, id, cidr)
}

func revokeEvent(id string) engine.Hint {
	return event("RevokeSecurityGroupIngress", `{'groupId': '%s', 'securityGroupRuleIds': {'items': [{'securityGroupRuleId': '%s'}]}}`,
		frontID, id)
}

func tagEvent(name, id, key, value string) engine.Hint {
	return event(name, `{'resourcesSet': {'items': [{'resourceId': '%s'}]}, 'tagSet': {'items': [{'key': '%s', 'value': '%s'}]}}`, id,
		key, value)
}

func recordEvent(action, address string) engine.Hint {
	return event("ChangeResourceRecordSets", `{'hostedZoneId': 'Z', 'changeBatch': {'changes': [{'action': '%s',
		'resourceRecordSet': {'name': 'SSH.c.', 'type': 'A', 'tTL': 60, 'resourceRecords': [{'value': '%s'}]}}]}}`, action, address)
}

func groupsEvent(ids ...string) engine.Hint {
	return event("SetSecurityGroups", `{'loadBalancerArn': '%s', 'securityGroups': ['%s']}`, balancerARN, strings.Join(ids, "', '"))
}

func listenEvent(port int) engine.Hint {
	return event("CreateListener", `{'loadBalancerArn': '%s', 'protocol': 'TCP', 'port': %d,
		'defaultActions': [{'targetGroupArn': '%s'}]}`,
		balancerARN, port, targetsARN)
}

const frontID = "sg-bastion-elb.c"

var (
	office   = secgroup.SSHFrom(spelt("192.0.2.0/24"))
	anyone   = secgroup.SSHFrom(spelt("0.0.0.0/0"))
	sample   = builtWorld(namedCluster())
	officeID = sample.find(frontID, office).ID
	egressID = sample.find(frontID, secgroup.AllEgress[0]).ID
)

func TestADriftIsPutDownOnlyToACallThatCouldHaveMadeIt(t *testing.T) {
	type calls = []engine.Hint
	attribute := func(value string) engine.Hint {
		return event("ModifyTargetGroupAttributes",
			`{'targetGroupArn': '%s', 'attributes': [{'key': 'deregistration_delay.timeout_seconds', 'value': '%s'}]}`, targetsARN, value)
	}
	for name, row := range map[string]struct {
		drift            func(*world)
		guilty, innocent calls
	}{
		"a rule too many": {
			func(w *world) { w.add(frontID, anyone, "") },
			calls{
				ruleEvent("Authorize", frontID, "0.0.0.0/0", ""),
				event("AuthorizeSecurityGroupIngress", `{'groupId': '%s', 'omitted': true}`, frontID),
				event("AuthorizeSecurityGroupIngress",
					`{'groupName': 'Bastion-ELB.c', 'ipProtocol': '6', 'fromPort': 22, 'toPort': 22, 'cidrIp': '0.0.0.0/0'}`),
			},
			calls{
				ruleEvent("Authorize", frontID, "10.0.0.0/8", ""), ruleEvent("Authorize", "sg-nodes.c", "0.0.0.0/0", ""),
				ruleEvent("Revoke", frontID, "0.0.0.0/0", ""), tagEvent("CreateTags", frontID, "a", "b"),
				event("UpdateSecurityGroupRuleDescriptionsIngress", `{'groupId': '%s'}`, frontID),
			},
		},
		"a rule is gone": {
			func(w *world) {
				group := w.live.Groups.Find(frontID)
				group.Rules = slices.DeleteFunc(group.Rules, func(r secgroup.LiveRule) bool { return r.ID == officeID })
			},
			calls{ruleEvent("Revoke", frontID, "192.0.2.0/24", ""), revokeEvent(officeID)},
			calls{ruleEvent("Authorize", frontID, "192.0.2.0/24", ""), revokeEvent(egressID), modifyEvent(egressID, "0.0.0.0/0")},
		},
		"a rule is opened in place": {
			func(w *world) { w.find(frontID, office).Rule = anyone },
			calls{modifyEvent(officeID, "0.0.0.0/0")},
			calls{modifyEvent(egressID, "0.0.0.0/0")},
		},
		"a rule's label": {
			func(w *world) { w.find(frontID, office).Tags["team"] = "b" },
			calls{tagEvent("CreateTags", officeID, "team", "b")},
			calls{
				tagEvent("CreateTags", officeID, "team", "a"), tagEvent("DeleteTags", officeID, "team", ""),
				tagEvent("CreateTags", frontID, "team", "b"),
			},
		},
		"ownership": {
			func(w *world) { w.live.Groups.Find(frontID).Tags = nil },
			calls{tagEvent("DeleteTags", frontID, kops.ClusterTag, ""), event("DeleteTags", `{'resourceId': '%s'}`, frontID)},
			calls{tagEvent("DeleteTags", frontID, "team", ""), tagEvent("CreateTags", frontID, kops.ClusterTag, "c")},
		},
		"the VPC's name": {
			func(w *world) { w.live.VPCTags["Name"] = "x" },
			calls{tagEvent("CreateTags", "vpc-1", "Name", "x")},
			calls{tagEvent("CreateTags", "vpc-1", "Name", "c"), tagEvent("CreateTags", "vpc-1", "a", "x")},
		},
		"a group is gone": {
			func(w *world) {
				w.live.Groups = slices.DeleteFunc(w.live.Groups, func(g *secgroup.Group) bool { return g.Name == "nodes.c" })
			},
			calls{event("DeleteSecurityGroup", `{'groupId': 'sg-nodes.c'}`)},
			calls{event("DeleteSecurityGroup", `{'groupId': 'sg-stranger'}`)},
		},
		"the load balancer is gone": {
			func(w *world) { w.live.Balancers = nil },
			calls{event("DeleteLoadBalancer", `{'loadBalancerArn': '%s'}`, balancerARN)},
			calls{event("DeleteTargetGroup", `{'targetGroupArn': '%s'}`, targetsARN)},
		},
		"its groups are exchanged": {
			func(w *world) { w.live.Current().Groups = []string{"sg-stranger"} },
			calls{groupsEvent("sg-stranger")},
			calls{groupsEvent(frontID)},
		},
		"a listener has moved": {
			func(w *world) { w.live.Current().Listeners[0].Port = 2222 },
			calls{event("ModifyListener", `{'listenerArn': '%s', 'port': 2222}`, listenerARN)},
			calls{event("ModifyListener", `{'listenerArn': '%s', 'sslPolicy': 'x'}`, listenerARN), listenEvent(22)},
		},
		"an attribute": {
			func(w *world) {
				w.live.TargetGroups[0].Attributes = nlb.Settings(kops.Merge(kops.Tags(nlb.WantedAttributes),
					kops.Tags{"deregistration_delay.timeout_seconds": "0"}))
			},
			calls{attribute("0")},
			calls{attribute("30"), event("ModifyTargetGroup", `{'targetGroupArn': '%s'}`, targetsARN)},
		},
		"the bastions are detached": {
			func(w *world) { w.live.ScalingGroups["bastions.c"] = nlb.ScalingGroup{Tags: w.c.ClusterTags()} },
			calls{event("DetachTrafficSources", `{'autoScalingGroupName': 'bastions.c', 'trafficSources': [{'identifier': '%s'}]}`,
				targetsARN)},
			calls{event("AttachLoadBalancerTargetGroups", `{'autoScalingGroupName': 'bastions.c', 'targetGroupARNs': ['%s']}`,
				targetsARN)},
		},
		"another answer": {
			func(w *world) {
				w.live.Records[0].AliasTarget, w.live.Records[0].ResourceRecords = nil,
					[]types.ResourceRecord{{Value: new("198.51.100.1")}}
			},
			calls{recordEvent("UPSERT", "198.51.100.1")},
			calls{recordEvent("UPSERT", "198.51.100.2"), recordEvent("DELETE", "198.51.100.1")},
		},
	} {
		w := builtWorld(namedCluster())
		row.drift(w)
		// The event may come only after a pass has seen the drift.
		w.live.Earlier.IDs = w.survey().IDs
		survey := w.survey()
		causes := map[finding.Subject][]finding.Footprint{}
		for _, change := range survey.Changes {
			causes[change.Subject] = change.Causes
		}
		for _, f := range survey.Findings {
			causes[f.Subject] = survey.Causes[f.Subject]
		}
		if len(causes) == 0 {
			t.Errorf("%s: no drift", name)
		}
		for subject, could := range causes {
			for i, call := range slices.Concat(row.guilty, row.innocent) {
				if got := finding.Overlap(could, nlb.Footprints(call)); got != (i < len(row.guilty)) {
					t.Errorf("%s: %s by %s %v: got %t", name, subject.Title(), call.Event.Name, call.Request, got)
				}
			}
		}
	}
}

func TestOpeningsThatAreClosedAgain(t *testing.T) {
	kopsTags := func(source string) string {
		return `, 'tagSpecificationSet': {'items': [{'resourceType': 'security-group-rule',
			'tags': [{'key': 'KubernetesCluster', 'value': 'c'},
			{'key': 'Name', 'value': 'from-` + source + `-ingress-tcp-22to22-masters.c'}]}]}`
	}
	pending := func(c *kops.Cluster) {
		edit := c.Spec
		edit.SSHAccess = []config.Source{"0.0.0.0/0"}
		c.Kops = &kops.Kops{Edit: &edit}
	}
	appliedSince := func(c *kops.Cluster) { c.Kops = &kops.Kops{TouchedAt: time.Unix(1, 0)} }
	open := ruleEvent("Authorize", frontID, "0.0.0.0/0", "")
	echo := open
	echo.Actor = ""
	for name, row := range map[string]struct {
		call, undo engine.Hint
		alter      func(*kops.Cluster)
		want       string
	}{
		"authorized": {
			call: open, undo: ruleEvent("Revoke", frontID, "0.0.0.0/0", ""),
			want: "critical ingress tcp 22 from 0.0.0.0/0",
		},
		"modified": {
			call: modifyEvent(officeID, "0.0.0.0/0"), undo: modifyEvent(officeID, "192.0.2.0/24"),
			want: "critical ingress tcp 22 from 0.0.0.0/0",
		},
		"a listener": {call: listenEvent(2222), want: "high listener 2222"},
		"a group": {
			call: groupsEvent(frontID, "sg-stranger"), undo: groupsEvent(frontID),
			want: "high security group sg-stranger",
		},
		"an answer":           {call: recordEvent("UPSERT", "198.51.100.1"), undo: recordEvent("DELETE", "198.51.100.1"), want: "high A"},
		"the placeholder":     {call: recordEvent("UPSERT", "203.0.113.123")},
		"the spec's listener": {call: listenEvent(22)},
		"the spec's source":   {call: ruleEvent("Authorize", frontID, "192.0.2.0/24", "")},
		"an egress rule":      {call: modifyEvent(egressID, "0.0.0.0/0")},
		"an unknown rule":     {call: modifyEvent("sgr-404", "0.0.0.0/0")},
		"another's group":     {call: ruleEvent("Authorize", "sg-stranger", "0.0.0.0/0", "")},
		"our own call":        {call: echo},
		"a pending edit":      {call: open, alter: pending},
		"kOps's direct SSH":   {call: ruleEvent("Authorize", "sg-masters.c", "192.0.2.0/24", kopsTags("192.0.2.0/24"))},
		"an earlier spec's":   {call: ruleEvent("Authorize", "sg-masters.c", "0.0.0.0/0", kopsTags("0.0.0.0/0")), alter: appliedSince},
	} {
		w := builtWorld(namedCluster())
		if row.alter != nil {
			row.alter(w.c)
		}
		var got []string
		for _, o := range openings(w.c, w.live, edge.Everything, []engine.Hint{row.call}) {
			got = append(got, fmt.Sprint(o.Severity, " ", o.Part))
			if finding.Overlap(o.UndoneBy, nlb.Footprints(row.call)) ||
				finding.Overlap(o.UndoneBy, nlb.Footprints(row.undo)) != (row.undo.Actor != "") {
				t.Errorf("%s: the wrong calls undo it", name)
			}
		}
		if strings.Join(got, "; ") != row.want || len(w.survey().Changes) > 0 {
			t.Errorf("%s: got %q, and then %+v", name, got, w.survey().Changes)
		}
	}
}

func TestEveryTriggerLeavesAFootprintUnlessItNamesNothing(t *testing.T) {
	for _, trigger := range triggers {
		for _, name := range trigger.Calls {
			var logged struct {
				Detail struct{ RequestParameters, ResponseElements any }
			}
			file, err := os.ReadFile("../../../../events/samples/bastion/" + trigger.Service + "-" + name + ".json")
			if err != nil || json.Unmarshal(file, &logged) != nil {
				t.Fatalf("%s has no sample: %v", name, err)
			}
			call := event(name, "null")
			if len(nlb.Footprints(call)) > 0 {
				t.Errorf("%s leaves a footprint on nothing", name)
			}
			call.Request, call.Response = logged.Detail.RequestParameters, logged.Detail.ResponseElements
			if len(nlb.Footprints(call)) == 0 {
				t.Errorf("%s leaves no footprint", name)
			}
		}
	}
}

func TestARuleIsReadAlikeFromEachShapeOfEvent(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		protocol := rapid.SampledFrom([]string{"tcp", "6", "udp", "-1", "icmp"}).Draw(t, "protocol")
		from, to := rapid.Int32Range(-1, 65535).Draw(t, "from"), rapid.Int32Range(-1, 65535).Draw(t, "to")
		source := rapid.SampledFrom([][4]string{
			{"192.0.2.9/24", "ipRanges", "cidrIp", "cidrIpv4"},
			{"::/0", "ipv6Ranges", "cidrIpv6", "cidrIpv6"},
			{"pl-1", "prefixListIds", "prefixListId", "prefixListId"},
			{"sg-2", "groups", "groupId", "referencedGroupId"},
		}).Draw(t, "source")
		ports := fmt.Sprintf(`'ipProtocol': '%s', 'fromPort': %d, 'toPort': '%d'`, protocol, from, to)
		entries := rapid.SampledFrom([]string{`{'items': [%s]}`, `[%s]`, `{'item': %s}`}).Draw(t, "list")
		sources := fmt.Sprintf(entries, fmt.Sprintf(`{'%s': '%s'}`, source[2], source[0]))
		byRequest := event("AuthorizeSecurityGroupIngress", `{'groupId': 'sg-1', 'ipPermissions': `+entries+`}`,
			fmt.Sprintf(`{%s, '%s': %s}`, ports, source[1], sources))
		byResponse := event("AuthorizeSecurityGroupIngress", `{'securityGroupRuleSet': `+entries+`}`,
			fmt.Sprintf(`{'groupId': 'sg-1', %s, '%s': '%s'}`, ports, source[3], source[0]))
		byResponse.Request, byResponse.Response = nil, byResponse.Request
		for _, call := range []engine.Hint{byRequest, byResponse} {
			got := secgroup.ReadRuleCall(call)
			if got.Group != "sg-1" || len(got.Rules) != 1 || got.Rules[0].Rule != secgroup.NewRule(false, protocol, from, to, spelt(source[0])) {
				t.Fatalf("got %+v", got)
			}
		}
	})
}

func TestWhatIsDerivedFromTheClustersName(t *testing.T) {
	for name, want := range map[string]bool{
		"bastion-elb.c": true, "app.c": false, balancerARN: true, listenerARN: true, targetsARN: true,
		"nodes.d": false, "nodes.other.c": false, "sg-1": false, strings.Replace(balancerARN, "bastion", "api", 1): false, "arn:": false,
	} {
		if derives("c", name) != want {
			t.Errorf("%s: want %t", name, want)
		}
	}
}

func TestAnEventCostsAtMostOneLookUp(t *testing.T) {
	named := event("CreateSecurityGroup", `{'groupName': 'other'}`)
	named.Names = []string{"other", "sg-3"}
	groups, rules := secgroup.ToResolve([]engine.Hint{
		named,
		{Service: "ec2", Names: []string{"sg-1", "sgr-1"}},
		{Service: "ec2", Names: []string{"sgr-2"}},
		{Service: "ec2", Names: []string{"vpc-1", "sg-*"}},
		{Service: "autoscaling", Names: []string{"sg-4"}},
	})
	if !slices.Equal(groups, []string{"sg-1"}) || !slices.Equal(rules, []string{"sgr-2"}) {
		t.Errorf("got %v and %v", groups, rules)
	}
}
