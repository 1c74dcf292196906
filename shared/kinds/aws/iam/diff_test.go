package iam

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/property"
	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
)

var now = time.Date(2026, 11, 3, 9, 0, 0, 0, time.UTC)

// inOrder returns a cluster of nodes beside kOps, and IAM as kOps leaves it.
func inOrder() (*kops.Cluster, *live) {
	c := &kops.Cluster{Name: "c", Groups: []kops.InstanceGroup{{Role: kops.Node}}, Kops: &kops.Kops{Stamp: "first", TouchedAt: now}}
	return c, &live{
		roles:    map[string]*role{"nodes.c": roleInOrder(c, "nodes.c")},
		profiles: map[string]*profile{"nodes.c": profileInOrder(c, "nodes.c")},
		managed:  map[kops.PolicyARN]policy.Document{},
	}
}

func roleInOrder(c *kops.Cluster, name string) *role {
	return &role{
		identity: identity{arn: "arn:aws:iam::123456789012:role/" + name, path: "/", name: name},
		trust:    trustFor(c)[0], tags: c.OwnedTags(name), inline: map[string]policy.Document{},
	}
}

func profileInOrder(c *kops.Cluster, name string) *profile {
	return &profile{identity: identity{path: "/", name: name}, roles: []identity{roleInOrder(c, name).identity}, tags: c.OwnedTags(name)}
}

// says returns a policy from words such as "Allow a", "Deny b".
func says(statements ...string) policy.Document {
	var list []policy.Statement
	for _, text := range statements {
		effect, action, _ := strings.Cut(text, " ")
		list = append(list, policy.Statement{Effect: effect, Actions: []string{action}, Resources: []string{"*"}})
	}
	document, _ := policy.New(list...)
	return document
}

func summary(survey plan.Survey) string {
	var parts []string
	for _, change := range survey.Changes {
		parts = append(parts, string(change.Class))
	}
	for range survey.Findings {
		parts = append(parts, "finding")
	}
	if len(survey.Notices) > 0 {
		parts = append(parts, "notice")
	}
	if _, judges := survey.Pins[judgedPin]; len(survey.Pins) > 1 || len(survey.Pins) == 1 && !judges {
		parts = append(parts, "pin")
	}
	return strings.Join(parts, " ")
}

func TestThePin(t *testing.T) {
	main := finding.Resource{Type: "role", Name: "nodes.c"}.Part(inlinePart("nodes.c"))
	for name, row := range map[string]struct {
		live        policy.Document
		kopsRan     time.Duration // ago; never if zero
		open, first bool
		want        string
	}{
		"is made at first sight":           {live: says("Allow b"), first: true, want: "pin"},
		"but not of a wildcard":            {live: says("Allow *"), first: true, want: "finding"},
		"nor of a way to administrator":    {live: says("Allow iam:PutRolePolicy"), first: true, want: "finding"},
		"holds":                            {live: says("Allow a"), kopsRan: time.Minute},
		"shows tampering":                  {live: says("Allow a", "Allow b"), want: "risky"},
		"shows a deletion":                 {want: "risky"},
		"moves after kOps has run":         {live: says("Allow b"), kopsRan: 59 * time.Minute, want: "notice pin"},
		"but only for an hour":             {live: says("Allow b"), kopsRan: 61 * time.Minute, want: "risky"},
		"and never past an open finding":   {live: says("Allow b"), kopsRan: time.Minute, open: true, want: "risky"},
		"nor to an administrator's policy": {live: says("Allow iam:*"), kopsRan: time.Minute, want: "risky finding"},
	} {
		c, l := inOrder()
		l.roles["nodes.c"].inline["nodes.c"] = says("Allow a")
		known := engine.Known{Now: now, Pins: map[string]string{}, Open: map[finding.Subject]finding.Finding{}}
		if row.open {
			known.Open[main] = finding.Finding{ID: "open"}
		}
		if !row.first {
			known.Pins = Must(diff(c, l, known))(t).Pins
		}
		if l.roles["nodes.c"].inline["nodes.c"] = row.live; row.kopsRan > 0 {
			c.Kops.Stamp, c.Kops.TouchedAt = "second", now.Add(-row.kopsRan)
		}
		if got := summary(Must(diff(c, l, known))(t)); got != row.want {
			t.Errorf("the pin %s: got %q, want %q", name, got, row.want)
		}
	}
}

func TestAnAbsentMainPolicy(t *testing.T) {
	c, l := inOrder()
	known := engine.Known{Now: now, Pins: Must(diff(c, l, engine.Known{Now: now}))(t).Pins}
	l.roles["nodes.c"].inline["nodes.c"] = says("Allow a")
	if got := summary(Must(diff(c, l, known))(t)); got != "pin" {
		t.Errorf("kOps gives a new role its policy: got %q", got)
	}

	c.Groups[0].Role, l.profiles["masters.c"] = kops.ControlPlane, profileInOrder(c, "masters.c")
	l.roles["masters.c"] = roleInOrder(c, "masters.c")
	l.roles["masters.c"].inline["masters.c"] = says("Allow a")
	known.Pins = Must(diff(c, l, known))(t).Pins
	l.roles["masters.c"].inline, c.Kops.Stamp = nil, "second"
	if got := summary(Must(diff(c, l, known))(t)) + ", " + summary(Must(diff(c, l, engine.Known{}))(t)); got != "risky, finding pin" {
		t.Errorf("the control plane loses its policy: got %q", got)
	}
}

func TestNoEditOfTheSpecGrantsAnythingUnattended(t *testing.T) {
	statements := rapid.SliceOfDistinct(rapid.SampledFrom([]string{"Allow a", "Allow b", "Allow *", "Deny a", "Deny c"}), rapid.ID)
	arns := rapid.SliceOfDistinct(rapid.SampledFrom([]kops.PolicyARN{"allows", "denies"}), rapid.ID)
	boundaries := rapid.SampledFrom([]kops.PolicyARN{"", "allows", "denies"})
	property.Check(t, func(t *rapid.T) {
		c, l := inOrder()
		l.managed["allows"], l.managed["denies"] = says("Allow *"), says("Allow *", "Deny a")
		draw := func() {
			c.IAM = kops.IAMSpec{
				Additional: map[kops.Role]policy.Document{kops.Node: says(statements.Draw(t, "additional")...)},
				External:   map[kops.Role][]kops.PolicyARN{kops.Node: arns.Draw(t, "external")}, Boundary: boundaries.Draw(t, "boundary"),
			}
		}
		draw()
		had := l.roles["nodes.c"]
		had.attached, had.boundary = c.IAM.External[kops.Node], c.IAM.Boundary
		if additional := c.IAM.Additional[kops.Node]; additional.Exists() {
			had.inline["additional.nodes.c"] = additional
		}
		applied, _ := diff(c, l, engine.Known{})
		draw()
		edited, _ := diff(c, l, engine.Known{})
		facts := plan.Facts{Now: now, Mode: config.Auto, Kops: &plan.KopsFacts{Memory: plan.Memory{}.After(applied).After(edited)}}
		for _, decision := range plan.Decide(edited.Changes, facts) {
			grants := true
			switch op := decision.Op.(type) {
			case putInline:
				before := had.inline[op.name]
				grants = op.document.Beyond(before).Allows() || before.Beyond(op.document).Denies()
			case attach:
				grants = !op.detach || op.arn == "denies"
			}
			if grants && decision.Hold == nil || len(applied.Changes) > 0 {
				t.Fatalf("%+v runs", decision)
			}
		}
	})
}

func TestTrustPerPartition(t *testing.T) {
	const plain, china = `"ec2.amazonaws.com"`, `"ec2.amazonaws.com.cn"`
	for _, row := range [][3]string{
		{"us-gov-west-1", plain, "pin"},
		{"us-east-1", china, "tighten pin"},
		{"eusc-de-east-1", `"ec2.amazonaws.eu"`, "pin"},
		{"us-iso-east-1", `"ec2.c2s.ic.gov"`, "pin"},
		{"cn-north-1", china, "pin"},
		{"cn-north-1", plain, "pin"},
		{"cn-north-1", china + "," + plain, "pin"},
		{"cn-north-1", plain + `, "lambda.amazonaws.com"`, "tighten pin"},
	} {
		c, l := inOrder()
		c.Region = row[0]
		l.roles["nodes.c"].trust = Must(policy.Parse(`{"Statement": {"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": [` + row[1] + `]}}}`))(t)
		if got := summary(Must(diff(c, l, engine.Known{}))(t)); got != row[2] {
			t.Errorf("%q: got %q", row, got)
		}
	}
}

func TestBesideKopsAPolicyMayLackItsNotElements(t *testing.T) {
	c, l := inOrder()
	full, _, err := policy.ParseStatements(`[{"Effect": "Deny", "Action": "s3:*", "NotResource": "ours"}]`)
	Check(t, err)
	c.IAM.Additional = map[kops.Role]policy.Document{kops.Node: full}
	for _, form := range []policy.Document{full, Must(policy.Parse(`{"Statement": {"Effect": "Deny", "Action": "s3:*"}}`))(t)} {
		l.roles["nodes.c"].inline["additional.nodes.c"] = form
		if survey := Must(diff(c, l, engine.Known{}))(t); len(survey.Changes) > 0 || !strings.Contains(fmt.Sprint(survey.Notes), "kOps drops") {
			t.Errorf("%s: got %+v", form.Text, survey)
		}
	}
}

func TestOwnPoliciesAreDocumentedAndFit(t *testing.T) {
	docs := string(Must(os.ReadFile("../../../../docs/iam.md"))(t))
	c := &kops.Cluster{Name: strings.Repeat("long.", 20) + "com", Spec: kops.Spec{Region: "cn-north-1", ConfigBase: "s3://state/c", IAM: kops.IAMSpec{AllowsRegistry: true}}}
	for role, count := range map[kops.Role]int{kops.ControlPlane: 18, kops.APIServer: 4, kops.Node: 1, kops.Bastion: 0} {
		document, note := ownPolicy(c, role, "Z1")
		if len(document.Statements) != count || note != "" || policy.Size(document.Text) > policy.MaxSize*2/3 || document.AllowsAllOfIAM() || strings.Contains(document.Text, "arn:aws:") {
			t.Errorf("%s: %d statements, %q: %s", role, len(document.Statements), note, document.Text)
		}
		for _, statement := range document.Statements {
			if !strings.Contains(docs, "`"+strings.TrimPrefix(statement.Sid, sidPrefix)+"`") {
				t.Errorf("docs/iam.md gives no reason for %s", statement.Sid)
			}
		}
	}
	c.ConfigBase = "memfs://state/c"
	if document, note := ownPolicy(c, kops.ControlPlane, ""); note == "" || strings.Contains(document.Text, "s3:") || strings.Contains(document.Text, "route53") {
		t.Errorf("%q: %s", note, document.Text)
	}
}
