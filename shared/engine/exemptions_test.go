package engine

import (
	"strings"
	"testing"
	"time"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/kops"
)

func TestWhatAnExemptionMeans(t *testing.T) {
	now := time.Date(2026, 11, 3, 9, 0, 0, 0, time.UTC)
	type (
		C = *kops.Cluster
		E = config.Exemption
	)
	const all, allButTemplate = "sshkey iam bastion network template", "sshkey iam bastion network"
	for name, row := range map[string]struct {
		exemption E
		alter     func(C)
		// The kinds in which it is in force, is a finding, and is said to match no resource.
		inForce, finding, unmatched string
	}{
		"a group and a role":                   {exemption: E{Resource: "Nodes.c.io"}, finding: "iam bastion network"},
		"told apart by kind":                   {exemption: E{Resource: "nodes.c.io", Kind: "iam"}, inForce: "iam"},
		"by type":                              {exemption: E{Resource: "nodes.c.io", Type: config.Role}, inForce: all},
		"by source":                            {exemption: E{Resource: "nodes.c.io", Source: "10.0.0.0/8"}, inForce: allButTemplate},
		"a template, by its kind":              {exemption: E{Resource: "nodes.c.io", Kind: "template"}, inForce: "template"},
		"which outranks the kind":              {exemption: E{Resource: "nodes.c.io", Kind: "iam", Source: "10.0.0.0/8"}, inForce: all},
		"a role and an Auto Scaling group":     {exemption: E{Resource: "bastions.c.io"}, finding: "iam bastion"},
		"a group and a DNS record":             {exemption: E{Resource: "bastion.c.io"}, inForce: allButTemplate},
		"both of which a kind means":           {exemption: E{Resource: "bastion.c.io", Kind: "bastion"}, inForce: "bastion"},
		"a group alone":                        {exemption: E{Resource: "bastion-elb.c.io"}, inForce: allButTemplate},
		"a load balancer and its target group": {exemption: E{Resource: "bastion-c-io-0rev42"}, inForce: allButTemplate},
		"an instance":                          {exemption: E{Resource: "i-0123456789abcdef0"}, inForce: all},
		"a misspelt name":                      {exemption: E{Resource: "node.c.io"}, inForce: all, unmatched: all},
		"the wrong kind":                       {exemption: E{Resource: "bastion-elb.c.io", Kind: "iam"}, inForce: "iam", unmatched: all},
		"one that has run out":                 {exemption: E{Resource: "nodes.c.io", Until: config.Date{End: now.Add(-time.Second)}}},
		"a role and its profile": {
			exemption: E{Resource: "nodes.c.io"}, alter: func(c C) { c.Groups[1].GroupOverride = "sg-1" }, inForce: allButTemplate,
		},
		"a group whose nodes share a profile": {
			exemption: E{Resource: "nodes.c.io"}, alter: func(c C) { c.Groups[1].Profile = "arn:aws:iam::1:instance-profile/own" }, inForce: allButTemplate,
		},
		"a template whose name is its own": {
			exemption: E{Resource: "spot.c.io"}, alter: func(c C) { c.Groups[1].Name = "spot" }, inForce: all,
		},
		"a key pair and a group": {
			exemption: E{Resource: "bastion-elb.c.io"}, alter: func(c C) { c.SSHKeyName = new("bastion-elb.c.io") }, finding: "sshkey bastion",
		},
	} {
		c := &kops.Cluster{Name: "c.io"}
		c.Groups = []kops.InstanceGroup{{Name: "bastions", Role: kops.Bastion}, {Name: "nodes", Role: kops.Node}}
		c.Bastion.PublicName = "bastion.c.io"
		if row.alter != nil {
			row.alter(c)
		}
		if row.exemption.Until.End.IsZero() {
			row.exemption.Until.End = now
		}
		kindsWhere := func(holds func(exemptions) bool) string {
			var kinds []string
			for _, kind := range config.Repairable {
				if holds(exemptions{all: []E{row.exemption, row.exemption}, spec: c, kind: kind, now: now}) {
					kinds = append(kinds, string(kind))
				}
			}
			return strings.Join(kinds, " ")
		}
		inForce := kindsWhere(func(x exemptions) bool { return len(x.inForce()) > 0 })
		finding := kindsWhere(func(x exemptions) bool { return len(x.findings()) == 1 })
		unmatched := kindsWhere(func(x exemptions) bool {
			return strings.Contains(strings.Join(x.notes(plan.Survey{}), ""), "no resource")
		})
		if inForce != row.inForce || finding != row.finding || unmatched != row.unmatched {
			t.Errorf("%s: in force in %q, a finding in %q, unmatched in %q", name, inForce, finding, unmatched)
		}
	}
}
