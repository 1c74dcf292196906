package iam

import (
	"fmt"
	"maps"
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

// look surveys, and stores the pins as the ledger would.
func look(t *testing.T, c *kops.Cluster, l *live, known engine.Known) plan.Survey {
	survey := Must(diff(c, l, known))(t)
	maps.Copy(known.Pins, survey.Pins)
	return survey
}

func TestAHalfMadeRoleIsOnlyMissingParts(t *testing.T) {
	for _, kind := range kops.Roles {
		c, l, known := furnished(t)
		c.Groups[0].Role = kind
		c.IAM.Additional[kind], c.IAM.External[kind] = says("Deny d"), []kops.PolicyARN{"ours"}
		name := c.RoleName(kind)
		r, p := roleInOrder(c, name), &profile{identity: identity{path: "/", name: name}}
		r.boundary = "cap"
		clear(l.roles)
		clear(l.profiles)
		clear(known.Pins)
		made := []func(){
			func() {},
			func() { l.profiles[name] = p },
			func() { l.roles[name] = r },
			func() { p.tags = c.OwnedTags(name) },
			func() { p.roles = []identity{r.identity} },
			func() { r.inline[name] = bastionPolicy() },
			func() { r.attached = c.IAM.External[kind] },
			func() { r.inline["additional."+name] = says("Deny d") },
		}
		unmade := []func(){
			func() { known.Now = now.AddDate(0, 1, 0) },
			func() { p.roles = nil },
			func() { delete(l.profiles, name) },
			func() { delete(r.inline, "additional."+name) },
			func() { delete(r.inline, name) },
			func() { r.attached = nil },
			func() { delete(l.roles, name) },
		}
		for i, step := range slices.Concat(made, unmade) {
			step()
			survey := look(t, c, l, known)
			got := grades(survey)
			removes := slices.ContainsFunc(survey.Changes, func(change plan.Change) bool { return change.Action != plan.Add })
			isWhole := i == len(made)-1 || i == len(made)
			pages := strings.Contains(got, "high") || strings.Contains(got, "critical")
			if pages || removes || survey.Notices != nil || isWhole != (got == "") {
				t.Errorf("%s, step %d: got %q and %v", kind, i, got, survey.Notices)
			}
		}
	}
}

func TestEachStepOfAnUpdateIsExplained(t *testing.T) {
	for name, edit := range map[string]func(*kops.Cluster){
		"another statement": func(c *kops.Cluster) { c.IAM.Additional[kops.Node] = says("Allow b") },
		"fewer statements":  func(c *kops.Cluster) { c.IAM.Additional[kops.Node] = says("Deny d") },
		"no statement":      func(c *kops.Cluster) { c.IAM.Additional = nil },
		"another policy":    func(c *kops.Cluster) { c.IAM.External[kops.Node] = []kops.PolicyARN{"admin"} },
		"another boundary":  func(c *kops.Cluster) { c.IAM.Boundary = "admin" },
		"no boundary":       func(c *kops.Cluster) { c.IAM.Boundary = "" },
		"another label":     func(c *kops.Cluster) { c.Labels = map[string]string{"team": "b"} },
		"no label":          func(c *kops.Cluster) { c.Labels = nil },
	} {
		c, l, known := furnished(t)
		before, asked := look(t, c, l, known), intents(c)
		seen := plan.Memory{}.After(before).Seen
		edit(c)
		if slices.Equal(asked, intents(c)) {
			t.Errorf("%s: the intents are the same", name)
		}
		steps := []func(){func() {}}
		if strings.HasSuffix(name, "label") {
			steps = append(steps, func() { l.roles["nodes.c"].tags, l.profiles["nodes.c"].tags = nil, nil })
		}
		for _, step := range steps {
			step()
			survey := look(t, c, l, known)
			wasSeen := func(item plan.Item) bool { return slices.Contains(seen, item) }
			isNoLeftover := func(item plan.Item) bool {
				_, wanted := survey.Wanted[item]
				return wanted || !wasSeen(item)
			}
			for _, change := range survey.Changes {
				if slices.ContainsFunc(change.Puts, wasSeen) || slices.ContainsFunc(change.Takes, isNoLeftover) {
					t.Errorf("%s: %s is not explained", name, change.Title())
				}
			}
			if survey.Findings != nil {
				t.Errorf("%s: got %v", name, survey.Findings)
			}
		}
	}
}

func TestWhichChangesToTheSpecMoveAPin(t *testing.T) {
	const hook, pull = "Allow autoscaling:CompleteLifecycleAction", "Allow ecr:BatchGetImage"
	type step func(*kops.Cluster, *engine.Known)
	hooks := func(c *kops.Cluster, _ *engine.Known) { c.Groups[0].LifecycleHook = true }
	edits := func(c *kops.Cluster, k *engine.Known) {
		c.Kops.EditedAt, c.Kops.PolicySettings = k.Now, kops.PolicySettings{kops.RegistrySetting: "on"}
	}
	rewrites := func(c *kops.Cluster, k *engine.Known) {
		c.Kops.AppliedAt, c.Kops.TouchedAt, c.Kops.Stamp = k.Now, k.Now, k.Now.String()
	}
	applies := func(c *kops.Cluster, k *engine.Known) {
		rewrites(c, k)
		c.Kops.Applied = "second"
	}
	waits := func(_ *kops.Cluster, k *engine.Known) { k.Now = k.Now.AddDate(0, 0, 7) }
	firstRelease := func(_ *kops.Cluster, k *engine.Known) {
		k.Pins["nodes.c"] = fmt.Sprintf(`{"policy":%q,"stamp":"first"}`, says("Allow m").Text)
	}
	for name, row := range map[string]struct {
		steps []step
		gains string
		moves bool
	}{
		"a group's hook":                {[]step{hooks, waits}, hook, true},
		"a hook that no group has":      {nil, hook, false},
		"more than the hook":            {[]step{hooks}, "Allow ec2:DescribeTags", false},
		"the security phase":            {[]step{edits, waits}, pull, true},
		"more than the edit bears on":   {[]step{edits}, "Allow ec2:DescribeTags", false},
		"all of the service":            {[]step{edits}, "Allow ecr:*", false},
		"an edit applied long ago":      {[]step{edits, applies, waits}, pull, false},
		"an update":                     {[]step{applies}, "Allow b", true},
		"an update long ago":            {[]step{applies, waits}, "Allow b", false},
		"the same spec again":           {[]step{waits, rewrites}, "Allow b", false},
		"the same again after a change": {[]step{applies, waits, rewrites}, "Allow b", false},
		"an upgrade of fleetward":       {[]step{firstRelease}, "Allow b", false},
		"an update after the upgrade":   {[]step{firstRelease, applies}, "Allow b", true},
		"an edit after the upgrade":     {[]step{firstRelease, edits}, pull, true},
	} {
		c, l, known := furnished(t)
		c.Kops.Applied, c.Kops.PolicySettings = "first", kops.PolicySettings{kops.RegistrySetting: "off"}
		look(t, c, l, known)
		for _, step := range row.steps {
			step(c, &known)
			look(t, c, l, known)
		}
		l.roles["nodes.c"].inline["nodes.c"] = says("Allow m", row.gains)
		survey := look(t, c, l, known)
		if got := summary(survey); got != map[bool]string{true: "notice pin", false: "risky"}[row.moves] {
			t.Errorf("%s: got %q", name, got)
		}
		for _, notice := range survey.Notices {
			isAttributed := finding.Overlap(survey.Causes[notice.Subject], footprints(put("nodes.c", "Allow m", row.gains)))
			if notice.Severity != finding.Medium || len(notice.After) != 1 || !isAttributed {
				t.Errorf("%s: got %+v", name, notice)
			}
			l.roles["nodes.c"].inline["nodes.c"] = says("Allow m", row.gains, "Allow ecr:PutImage")
			if got := summary(look(t, c, l, known)); got != "risky" {
				t.Errorf("%s excuses a second change: got %q", name, got)
			}
		}
	}
}

func TestAMissingPolicyIsHighOnlyForItsDeny(t *testing.T) {
	for main, want := range map[string]string{"Allow m": "medium risky", "Deny m": "high risky"} {
		c, l, known := furnished(t)
		clear(known.Pins)
		l.roles["nodes.c"].inline["nodes.c"] = says(main)
		look(t, c, l, known)
		c.Kops.Stamp = "second"
		delete(l.roles["nodes.c"].inline, "nodes.c")
		if got := grades(look(t, c, l, known)); got != want {
			t.Errorf("%s: got %q", main, got)
		}
	}
}

func TestARoleThatComesBackIsPinnedAnew(t *testing.T) {
	c, l, known := furnished(t)
	c.Groups[0].Profile = "arn:aws:iam::1:instance-profile/theirs"
	look(t, c, l, known)
	c.Groups[0].Profile, known.Now = "", now.Add(48*time.Hour)
	delete(l.roles["nodes.c"].inline, "nodes.c")
	look(t, c, l, known)
	l.roles["nodes.c"].inline["nodes.c"] = says("Allow new")
	if got := summary(look(t, c, l, known)); got != "pin" {
		t.Errorf("got %q", got)
	}
}

func TestIntents(t *testing.T) {
	describe := func(statements string, external ...kops.PolicyARN) (lines []string) {
		c, _ := inOrder()
		document, _, err := policy.ParseStatements(statements)
		Check(t, err)
		c.IAM.Additional = map[kops.Role]policy.Document{kops.Node: document}
		c.IAM.External = map[kops.Role][]kops.PolicyARN{kops.Node: external}
		for _, intent := range intents(c) {
			lines = append(lines, fmt.Sprint(intent.Title(), ": ", intent.Text, " ", intent.Access, intent.Limit, intent.Grave))
		}
		return lines
	}
	const denial = `{"Effect": "Deny", "Action": "iam:*", "Resource": "*"}`
	const passes = `{"Effect": "Allow", "Action": "iam:PassRole", "Resource": "arn:aws:iam::123456789012:role/*"}`
	external := []kops.PolicyARN{"arn:aws:iam::1:policy/AdministratorAccess", "arn:aws:iam::aws:policy/AdministratorAccess"}
	want := []string{
		"instance profile nodes.c: holds the role nodes.c true false false",
		"role nodes.c: additional policy: Allow iam:passrole on arn:aws:iam::123456789012:role/* true false true",
		"role nodes.c: additional policy: Allow s3:a, s3:b on r true false false",
		"role nodes.c: additional policy: Deny iam:* on * false true false",
		"role nodes.c: attached policy arn:aws:iam::1:policy/AdministratorAccess true false false",
		"role nodes.c: attached policy arn:aws:iam::aws:policy/AdministratorAccess true false true",
		"role nodes.c: may be assumed by ec2.amazonaws.com true false false",
	}
	for _, statements := range []string{
		denial + "," + passes + `,{"Effect": "Allow", "Action": ["s3:A", "s3:B"], "Resource": "r"}`,
		`{"Sid": "x", "Effect": "Allow", "Action": ["s3:b", "S3:a"], "Resource": ["r"]},` + passes + "," + denial + "," + denial,
	} {
		if got := describe("["+statements+"]", external...); !slices.Equal(got, want) {
			t.Errorf("got\n%s", strings.Join(got, "\n"))
		}
	}
}
