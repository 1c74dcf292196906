package iam

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
)

// called returns a hint for a call on the nodes' role or profile, with more parameters in pairs.
func called(name string, pairs ...any) engine.Hint {
	request := map[string]any{"roleName": "NODES.c"}
	if strings.HasSuffix(name, "InstanceProfile") {
		request["instanceProfileName"] = "Nodes.c"
	}
	for pair := range slices.Chunk(pairs, 2) {
		request[pair[0].(string)] = pair[1]
	}
	return engine.Hint{Service: "iam", Actor: "someone", Event: finding.Event{Name: name, Time: now}, Request: request}
}

func put(name string, statements ...string) engine.Hint {
	return called("PutRolePolicy", "policyName", name, "policyDocument", says(statements...).Text)
}

func tag(name, key, value string) engine.Hint {
	return called(name, "tags", []any{map[string]any{"key": key, "value": value}})
}

const trustsAll = `{"Statement": {"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": "*"}}`

// furnished returns nodes with every part that a spec can give, in order and pinned.
func furnished(t *testing.T) (*kops.Cluster, *live, engine.Known) {
	c, l := inOrder()
	c.Labels = map[string]string{"team": "a"}
	c.IAM = kops.IAMSpec{
		Additional: map[kops.Role]policy.Document{kops.Node: says("Allow a", "Deny d")},
		External:   map[kops.Role][]kops.PolicyARN{kops.Node: {"ours"}}, Boundary: "cap",
	}
	found := roleInOrder(c, "nodes.c")
	found.inline["nodes.c"], found.inline["additional.nodes.c"] = says("Allow m"), c.IAM.Additional[kops.Node]
	found.attached, found.boundary = []kops.PolicyARN{"ours"}, "cap"
	l.roles["nodes.c"], l.profiles["nodes.c"] = found, profileInOrder(c, "nodes.c")
	l.managed = map[kops.PolicyARN]policy.Document{
		"ours": says("Allow o"), "cap": says("Allow a"), "admin": says("Allow *"), "jail": says("Deny *"),
	}
	return c, l, engine.Known{Now: now, Pins: Must(diff(c, l, engine.Known{Now: now}))(t).Pins}
}

func TestOnlyTheCallThatMadeADriftIsItsCause(t *testing.T) {
	inline := func(name string, statements ...string) func(*role, *profile) {
		return func(r *role, _ *profile) {
			r.inline[name] = says(statements...)
		}
	}
	rows := []struct {
		call engine.Hint
		does func(*role, *profile)
	}{
		{put("X", "Allow *"), inline("x", "Allow *")},
		{put("x", "Allow b"), inline("x", "Allow b")},
		{put("y", "Allow b"), inline("y", "Allow b")},
		{put("nodes.c", "Allow iam:*"), inline("nodes.c", "Allow IAM:*")},
		{put("additional.nodes.c", "Allow b"), inline("additional.nodes.c", "Allow b")},
		{called("DeleteRolePolicy", "policyName", "nodes.c"), inline("nodes.c")},
		{called("DeleteRolePolicy", "policyName", "additional.nodes.c"), inline("additional.nodes.c")},
		{called("UpdateAssumeRolePolicy", "policyDocument", trustsAll), func(r *role, _ *profile) { r.trust = loggedDocument(trustsAll) }},
		{called("AttachRolePolicy", "policyArn", "admin"), func(r *role, _ *profile) { r.attached = append(r.attached, "admin") }},
		{called("AttachRolePolicy", "policyArn", "jail"), func(r *role, _ *profile) { r.attached = append(r.attached, "jail") }},
		{called("DetachRolePolicy", "policyArn", "ours"), func(r *role, _ *profile) { r.attached = nil }},
		{called("PutRolePermissionsBoundary", "permissionsBoundary", "admin"), func(r *role, _ *profile) { r.boundary = "admin" }},
		{called("DeleteRolePermissionsBoundary"), func(r *role, _ *profile) { r.boundary = "" }},
		{tag("TagRole", "team", "b"), func(r *role, _ *profile) { r.tags["team"] = "b" }},
		{tag("TagRole", "team", ""), func(r *role, _ *profile) { r.tags["team"] = "" }},
		{tag("TagRole", kops.ClusterTag, "other"), func(r *role, _ *profile) { r.tags[kops.ClusterTag] = "other" }},
		{tag("TagInstanceProfile", "team", "b"), func(_ *role, p *profile) { p.tags["team"] = "b" }},
		{called("UntagRole", "tagKeys", []any{"team"}), func(r *role, _ *profile) { delete(r.tags, "team") }},
		{called("UntagInstanceProfile", "tagKeys", []any{"Name", kops.ClusterTag}), func(_ *role, p *profile) { p.tags = nil }},
		{called("RemoveRoleFromInstanceProfile"), func(_ *role, p *profile) { p.roles = nil }},
		{called("AddRoleToInstanceProfile", "roleName", "admin"), func(_ *role, p *profile) { p.roles[0].name = "admin" }},
	}
	for i, row := range rows {
		c, l, known := furnished(t)
		row.does(l.roles["nodes.c"], l.profiles["nodes.c"])
		survey := Must(diff(c, l, known))(t)
		var drifts [][]finding.Footprint
		for _, change := range survey.Changes {
			drifts = append(drifts, change.Causes)
			if (change.Action == plan.Add) != (len(change.Takes) == 0) {
				t.Errorf("%s: it would %s, and takes %v", change.Title(), change.Action, change.Takes)
			}
		}
		for _, f := range survey.Findings {
			drifts = append(drifts, survey.Causes[f.Subject])
		}
		if len(drifts) == 0 {
			t.Errorf("%v made no drift", row.call)
		}
		for _, causes := range drifts {
			for j, other := range rows {
				if finding.Overlap(causes, footprints(other.call)) != (i == j) {
					t.Errorf("the drift of %v, and the call %v", row.call, other.call)
				}
			}
			if !finding.Overlap(causes, footprints(withoutDetails(row.call))) {
				t.Errorf("%s without its details is not the cause", row.call.Event.Name)
			}
		}
	}
}

func TestDeletingAndMakingAgainAreCauses(t *testing.T) {
	c, l, known := furnished(t)
	l.roles["nodes.c"].path = "/x/"
	survey := Must(diff(c, l, known))(t)
	causes := survey.Causes[nodes.Part("path")]
	for path, want := range map[string]bool{"/x/": true, "/": false} {
		if finding.Overlap(causes, footprints(called("CreateRole", "roleName", "nodes.c", "path", path))) != want {
			t.Errorf("CreateRole under %s", path)
		}
	}
	l.roles, l.profiles = nil, nil
	deletions := slices.Concat(footprints(called("DeleteRole")), footprints(called("DeleteInstanceProfile")))
	for _, change := range Must(diff(c, l, known))(t).Changes {
		if !finding.Overlap(change.Causes, deletions) {
			t.Errorf("%s has no cause", change.Title())
		}
	}
}

func TestEachTriggerHasAFootprint(t *testing.T) {
	for _, name := range triggers[0].Calls {
		var event struct {
			Detail struct{ RequestParameters any }
		}
		Check(t, json.Unmarshal(Must(os.ReadFile("../../../../events/samples/iam/iam-"+name+".json"))(t), &event))
		hint := engine.Hint{Event: finding.Event{Name: name}}
		if got := footprints(hint); got != nil {
			t.Errorf("%s on nothing: got %v", name, got)
		}
		hint.Request = event.Detail.RequestParameters
		if footprints(hint) == nil {
			t.Errorf("%s has none", name)
		}
	}
}

func TestWhatWasOpenedAndClosedAgain(t *testing.T) {
	type setting func(*kops.Cluster)
	editAttaches := func(c *kops.Cluster) {
		edit := c.Spec
		edit.IAM.External = map[kops.Role][]kops.PolicyARN{kops.Node: {"admin", "ours"}}
		c.Kops.Edit = &edit
	}
	updatedSince := func(c *kops.Cluster) { c.Kops.Stamp, c.Kops.AppliedAt = "second", now.Add(time.Second) }
	trust := func(text string) engine.Hint { return called("UpdateAssumeRolePolicy", "policyDocument", text) }
	attach := func(arn string) engine.Hint { return called("AttachRolePolicy", "policyArn", arn) }
	bound := func(arn string) engine.Hint { return called("PutRolePermissionsBoundary", "permissionsBoundary", arn) }
	deleteX, detachAdmin := called("DeleteRolePolicy", "policyName", "x"), called("DetachRolePolicy", "policyArn", "admin")
	empty := called("RemoveRoleFromInstanceProfile")
	ec2, additional := trustFor(&kops.Cluster{})[0].Text, put("additional.nodes.c", "Deny d", "Allow a")
	for name, row := range map[string]struct {
		call, undo engine.Hint
		set        setting
		want       string
	}{
		"wider trust":        {call: trust(trustsAll), undo: trust(ec2), want: "critical trust policy"},
		"an inline policy":   {call: put("x", "Allow *"), undo: deleteX, want: "critical inline policy x"},
		"a wider main":       {call: put("NODES.c", "Allow b"), undo: put("nodes.c", "Allow m"), want: "high inline policy nodes.c"},
		"a lost Deny":        {call: put("additional.nodes.c", "Allow a"), undo: additional, want: "high inline policy additional.nodes.c"},
		"an attachment":      {call: attach("admin"), undo: detachAdmin, want: "critical attached policy admin"},
		"one that is gone":   {call: attach("gone"), undo: called("DeleteRole"), want: "high attached policy gone"},
		"no boundary":        {call: called("DeleteRolePermissionsBoundary"), undo: bound("cap"), want: "high permissions boundary"},
		"a wider boundary":   {call: bound("admin"), undo: bound("cap"), want: "high permissions boundary"},
		"another role":       {call: called("AddRoleToInstanceProfile", "roleName", "x"), undo: empty, want: "critical role"},
		"its own role":       {call: called("AddRoleToInstanceProfile")},
		"the spec's trust":   {call: trust(ec2)},
		"the spec's policy":  {call: additional},
		"its attachment":     {call: attach("ours")},
		"a revocation":       {call: put("x", "Deny *")},
		"a Deny in the main": {call: put("nodes.c", "Allow m", "Deny *")},
		"a quarantine":       {call: attach("jail")},
		"a tighter boundary": {call: bound("jail")},
		"a deleted main":     {call: called("DeleteRolePolicy", "policyName", "nodes.c")},
		"no document":        {call: called("PutRolePolicy", "policyName", "x")},
		"a stranger's role":  {call: called("AttachRolePolicy", "policyArn", "admin", "roleName", "app")},
		"a pending edit":     {call: attach("admin"), set: editAttaches},
		"an earlier spec":    {call: attach("admin"), set: updatedSince},
	} {
		c, l, known := furnished(t)
		if row.set != nil {
			row.set(c)
		}
		known.Hints = []engine.Hint{row.call}
		survey := Must(diff(c, l, known))(t)
		var got []string
		for _, opening := range survey.Openings {
			got = append(got, fmt.Sprint(opening.Severity, " ", opening.Part))
			if !finding.Overlap(opening.UndoneBy, footprints(row.undo)) || finding.Overlap(opening.UndoneBy, footprints(row.call)) {
				t.Errorf("%s: it is undone by the wrong calls", name)
			}
		}
		if strings.Join(got, ", ") != row.want || summary(survey) != "" || summary(Must(diff(c, l, known))(t)) != "" {
			t.Errorf("%s: got %q, and %q", name, got, summary(survey))
		}
	}
}

func TestEventsFindTheirCluster(t *testing.T) {
	long := kops.Cluster{Name: strings.Repeat("long.", 20) + "com"}
	for _, row := range []struct {
		cluster, name string
		want          bool
	}{
		{"c.com", "APIServers.C.com", true},
		{"c.com", "nodes.b.c.com", false},
		{"c.com", "Orders.shop.SA.c.com", true},
		{"c.com", "orders.shop.sa.b.c.com", false},
		{long.Name, strings.ToUpper(long.RoleName(kops.Node)), true},
		{long.Name + ".au", long.RoleName(kops.Node), false},
	} {
		if derives(row.cluster, row.name) != row.want {
			t.Errorf("%+v", row)
		}
	}
	c, l, known := furnished(t)
	l.roles["nodes.c"].attached = []kops.PolicyARN{"arn:aws:iam::aws:policy/ReadOnlyAccess", "jail", "ours"}
	if ids := Must(diff(c, l, known))(t).IDs; len(ids) != 3 || ids["jail"] != nodes || ids["ours"] != policyResource("ours") {
		t.Errorf("got the ids %v", ids)
	}
}

// withoutDetails returns the call with only the name of its resource.
func withoutDetails(hint engine.Hint) engine.Hint {
	if strings.HasSuffix(hint.Event.Name, "InstanceProfile") {
		return called(hint.Event.Name, "roleName", "")
	}
	return called(hint.Event.Name)
}
