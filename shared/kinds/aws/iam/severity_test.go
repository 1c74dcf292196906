package iam

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/kops"
)

// grades lists the severity and class of each change, with a mark if it is held, and the severity of each finding.
func grades(survey plan.Survey) string {
	var parts []string
	for _, change := range survey.Changes {
		grade := fmt.Sprint(change.Severity, " ", change.Class)
		if change.Foreign != "" {
			grade += " (held)"
		}
		parts = append(parts, grade)
	}
	for _, f := range survey.Findings {
		parts = append(parts, fmt.Sprint(f.Severity, " finding"))
	}
	return strings.Join(parts, ", ")
}

func TestSeverityFollowsWhatTheAccessGives(t *testing.T) {
	const way = "Allow iam:AttachRolePolicy"
	type setting func(*kops.Cluster, *live)
	inline := func(name string, statements ...string) setting {
		return func(_ *kops.Cluster, l *live) { l.roles["nodes.c"].inline[name] = says(statements...) }
	}
	additional := func(spec string, statements ...string) setting {
		return func(c *kops.Cluster, l *live) {
			c.IAM.Additional = map[kops.Role]policy.Document{kops.Node: says(spec)}
			inline("additional.nodes.c", statements...)(c, l)
		}
	}
	attached := func(statements ...string) setting {
		return func(_ *kops.Cluster, l *live) {
			l.roles["nodes.c"].attached, l.managed["p"] = []kops.PolicyARN{"p"}, says(statements...)
		}
	}
	trust := func(elements string) setting {
		return func(_ *kops.Cluster, l *live) {
			l.roles["nodes.c"].trust = Must(policy.Parse(`{"Statement": {"Effect": "Allow", "Action": "sts:AssumeRole", ` + elements + `}}`))(t)
		}
	}
	const condition = `, "Condition": {"StringEquals": {"aws:SourceAccount": "123456789012"}}`
	for name, row := range map[string]struct {
		set  setting
		want string
	}{
		"a foreign way":              {inline("x", way), "critical tighten"},
		"beside a Deny":              {inline("x", way, "Deny a"), "critical risky"},
		"one that workloads use":     {inline("x", "Allow sts:AssumeRole"), "critical risky"},
		"no way":                     {inline("x", "Allow s3:*"), "high risky"},
		"an attached way":            {attached(way), "critical tighten"},
		"attached beside a Deny":     {attached(way, "Deny a"), "critical risky"},
		"in the main policy":         {inline("nodes.c", "Allow a", way), "critical risky, critical finding"},
		"what kOps gives":            {inline("nodes.c", "Allow a", "Allow iam:CreateServiceLinkedRole"), "high risky"},
		"a twin of the main policy":  {inline("NODES.c", way), "critical tighten"},
		"added to additional":        {additional("Allow a", "Allow a", way), "critical tighten"},
		"the spec's own":             {additional(way, way), ""},
		"beside the spec's own":      {additional(way, way, "Allow a"), "high tighten"},
		"less than the spec's own":   {additional("Allow iam:*", way), "high tighten"},
		"a condition on EC2's trust": {trust(`"Principal": {"Service": "ec2.amazonaws.com"}` + condition), "medium restore"},
		"a condition on anyone's":    {trust(`"Principal": "*"` + condition), "critical tighten"},
		"trust in all but EC2":       {trust(`"NotPrincipal": {"Service": "ec2.amazonaws.com"}`), "critical tighten"},
		"a way that loses its boundary": {func(c *kops.Cluster, l *live) {
			additional(way, way)(c, l)
			c.IAM.Boundary, l.managed["cap"] = "cap", says("Allow a")
		}, "critical tighten"},
	} {
		c, l := inOrder()
		inline("nodes.c", "Allow a")(c, l)
		known := engine.Known{Now: now, Pins: Must(diff(c, l, engine.Known{}))(t).Pins}
		row.set(c, l)
		if got := grades(Must(diff(c, l, known))(t)); got != row.want {
			t.Errorf("%s: got %q, want %q", name, got, row.want)
		}
	}
}
