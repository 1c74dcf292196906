package iam

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/cluster"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/guard"
	"github.com/fleetward/fleetward/shared/plan"
	"github.com/fleetward/fleetward/shared/policy"
	"github.com/fleetward/fleetward/shared/printable"
)

const (
	groupsField   = "the instance groups"
	boundaryField = "spec.iam.permissionsBoundary"

	maxTags     = 50
	maxAttached = 20 // the most that the quota can be raised to
)

// differ builds a survey. It is pure.
type differ struct {
	plan.Draft
	live  *live
	known guard.Known
	// uncompared lists the roles whose main policy had nothing to be compared with.
	uncompared []string
}

func diff(c *cluster.Cluster, l *live, known guard.Known) (plan.Survey, error) {
	d := &differ{Draft: plan.Draft{Cluster: c, Survey: plan.Survey{Pins: map[string]string{}}}, live: l, known: known}
	if count := len(c.OwnedTags("")); count > maxTags {
		return plan.Survey{}, fmt.Errorf("spec.cloudLabels: makes %d tags, and IAM allows %d", count, maxTags)
	}
	var mistakes []error
	for _, kind := range c.ManagedRoles() {
		r := d.newRoleDiffer(kind)
		mistakes = append(mistakes, r.diff())
		d.diffProfile(r)
	}
	for _, name := range c.SharedProfiles() {
		d.checkSharedProfile(name)
	}
	if len(d.uncompared) > 0 {
		why := "kOps generates it, and only a deployed stack's ledger holds a pin to compare it with"
		if known.Pins != nil {
			why = "it had no pin yet"
		}
		d.Notes = append(d.Notes, fmt.Sprintf("The main inline policy was not compared on %s: %s.", strings.Join(d.uncompared, ", "), why))
	}
	return d.Survey, errors.Join(mistakes...)
}

func profileResource(name string) finding.Resource {
	return finding.Resource{Type: "instance profile", Name: name}
}

func setTagsOn(resource finding.Resource) func(cluster.Tags) any {
	return func(tags cluster.Tags) any { return setTags{resource: resource, tags: tags} }
}

func (d *differ) tagCommand(words ...string) string {
	return printable.Command(slices.Concat([]string{"aws", "iam"}, words, d.Cluster.TagArguments())...)
}

func (d *differ) checkSharedProfile(name string) {
	d.Covered = append(d.Covered, profileResource(name))
	f := finding.Finding{
		Subject: profileResource(name).Part("shared"), Severity: finding.Medium, SpecField: "spec.iam.profile",
		Remedy: printable.Command("aws", "iam", "get-instance-profile", "--instance-profile-name="+name),
	}
	switch found := d.live.profiles[name]; {
	case found == nil:
		f.Summary = "This shared profile does not exist, so instances cannot launch. fleetward never writes a shared profile."
	case len(found.roles) == 0:
		f.Summary = "This shared profile holds no role, so its instances have no permissions. fleetward never writes a shared profile."
	default:
		return
	}
	d.Findings = append(d.Findings, f)
}

func (d *differ) diffProfile(r *roleDiffer) {
	resource, found := profileResource(r.name), d.live.profiles[r.name]
	if d.Cluster.SharesProfile(r.name) {
		return
	}
	d.Covered = append(d.Covered, resource)
	foreign := ""
	if found == nil {
		d.Add(d.Create(resource, r.name, groupsField, "The instance profile is missing, so instances cannot launch.", createProfile{r.name}))
		found = &profile{}
	} else {
		d.DiffTags(resource, r.name, found.tags, d.tagCommand("tag-instance-profile", "--instance-profile-name", r.name), setTagsOn(resource))
		foreign = d.NotOurs(resource, found.tags)
	}
	inPlace := len(found.roles) == 1 && strings.EqualFold(found.roles[0], r.name)
	change := plan.Change{
		Subject: resource.Part("role"), Class: plan.Restore, Action: plan.Add, Severity: finding.Medium, SpecField: groupsField,
		Summary: "It holds no role, so its instances have no permissions.",
		Fields:  []plan.Field{{Name: "role", Before: strings.Join(found.roles, ", "), After: r.name}},
		Op:      setProfileRole{name: r.name, others: found.roles},
		Effect:  plan.Effect{Puts: d.Put(inPlace, resource, "role", r.name), Needs: append(r.needs(), resource.Part(""))},
	}
	if len(found.roles) > 0 {
		change.Class, change.Action, change.Severity = plan.Tighten, plan.Replace, finding.Critical
		change.Summary = "It holds another role, whose permissions its instances now have."
	}
	if !inPlace {
		d.Add(change, foreign, r.foreign)
	}
}

// statementFields shows a change to a policy as the statements that go, and those that come.
func statementFields(before, after policy.Document) []plan.Field {
	const shown = 40
	var fields []plan.Field
	for side, statements := range [][]string{before.Beyond(after).Statements(), after.Beyond(before).Statements()} {
		for i, statement := range statements[:min(len(statements), shown)] {
			field := plan.Field{Name: fmt.Sprint("statement ", i+1), Before: fmt.Sprintf("%.2000s", statement)}
			if i == shown-1 && len(statements) > shown {
				field.Before += fmt.Sprintf(" (and %d more)", len(statements)-shown)
			}
			if side == 1 {
				field.Before, field.After = "", field.Before
			}
			fields = append(fields, field)
		}
	}
	return fields
}

// effectOf says what the live policy has gained and lost against the wanted one.
func effectOf(live, wanted policy.Document) string {
	extra, missing := live.Beyond(wanted), wanted.Beyond(live)
	switch gained, lost := extra.Allows() || missing.Denies(), missing.Allows() || extra.Denies(); {
	case gained && lost:
		return "gained some permissions and lost others"
	case gained:
		return "gained permissions"
	default:
		return "lost permissions"
	}
}
