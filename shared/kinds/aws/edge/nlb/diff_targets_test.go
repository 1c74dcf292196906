package nlb

import (
	"fmt"
	"io"
	"testing"

	"github.com/fleetward/fleetward/shared/kinds/aws/edge"
	"github.com/fleetward/fleetward/shared/kops"
)

func TestWhatBecomesOfATarget(t *testing.T) {
	c := &kops.Cluster{Name: "c"}
	wanted := WantedTargets{Name: c.ELBName(kops.APITargets), Port: 443, ScalingGroups: []string{"masters"}}
	tagged := func(tags kops.Tags) func(*Live) { return func(l *Live) { l.Instances["i-x"] = Instance{tags: tags} } }
	for name, row := range map[string]struct {
		target Target
		alter  func(*Live)
		want   string
	}{
		"a member":                      {target: Target{"i-2", 443}},
		"a member, on another port":     {target: Target{"i-2", 4001}, want: "tighten critical;"},
		"a stranger":                    {target: Target{"i-x", 443}, want: "tighten critical;"},
		"an address":                    {target: Target{"10.0.0.9", 443}, want: "tighten critical;"},
		"one that EC2 does not list":    {target: Target{"i-y", 443}, want: "risky critical;"},
		"one that has only just joined": {target: Target{"i-x", 443}, alter: tagged(kops.Tags{scalingGroupTag: "masters"})},
		"one that is terminating":       {target: Target{"i-x", 443}, alter: func(l *Live) { l.Instances["i-x"] = Instance{ending: true} }},
		"one that kOps has detached":    {target: Target{"i-x", 443}, alter: tagged(kops.Tags{detachedTag: "masters", templateTag: "lt-1"})},
		"one that only says so":         {target: Target{"i-x", 443}, alter: tagged(kops.Tags{detachedTag: "masters"}), want: "risky critical;"},
		"an unknown group's": {
			target: Target{"i-x", 443}, alter: tagged(kops.Tags{scalingGroupTag: "other"}), want: "risky critical;",
		},
		"the last one": {
			target: Target{"i-x", 443}, want: "risky critical;",
			alter: func(l *Live) { l.TargetGroups[0].Targets = l.TargetGroups[0].Targets[1:] },
		},
		"one of a group that is attached": {
			target: Target{"i-x", 443}, want: "risky critical;risky critical;",
			alter: func(l *Live) {
				l.OtherGroups = map[string]ScalingGroup{"nodes": {Tags: c.ClusterTags(), Members: []string{"i-x"}, TargetGroups: []string{"arn"}}}
			},
		},
		"a stranger, while the groups are unread": {target: Target{"i-x", 443}, alter: func(l *Live) { l.Failed.ScalingGroups = io.EOF }},
	} {
		l := &Live{
			Balancers: []*Balancer{{Tags: c.ClusterTags()}},
			TargetGroups: []*TargetGroup{
				{ARN: "arn", Name: string(wanted.Name), Tags: c.ClusterTags(), Targets: []Target{{"i-1", 443}, row.target}},
			},
			ScalingGroups: map[string]ScalingGroup{"masters": {Tags: c.ClusterTags(), Members: []string{"i-1", "i-2"}, Template: "lt-1"}},
			Instances:     map[string]Instance{"i-x": {}},
		}
		if row.alter != nil {
			row.alter(l)
		}
		d := &Differ{Draft: edge.NewDraft(c, edge.Place{}, edge.Everything, nil), c: c, spec: &Spec{Cluster: c}, live: l}
		d.diffTargets(wanted)
		got := ""
		for _, change := range d.Changes {
			got += fmt.Sprint(change.Class, " ", change.Severity, ";")
		}
		if got != row.want || d.Partial != (l.Failed.ScalingGroups != nil) {
			t.Errorf("%s: got %q, and partial is %t", name, got, d.Partial)
		}
	}
}
