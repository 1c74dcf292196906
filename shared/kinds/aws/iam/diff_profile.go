package iam

import (
	"cmp"
	"strings"

	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/text/printable"
)

func profileResource(name string) finding.Resource {
	return finding.Resource{Type: "instance profile", Name: name}
}

func showProfileCommand(name string) string {
	return printable.Command("aws", "iam", "get-instance-profile", "--instance-profile-name="+name)
}

// checkSharedProfile takes any path, as kOps does: it keeps only the name from the spec's ARN.
func (d *differ) checkSharedProfile(name string) {
	resource := profileResource(name)
	if !d.hasRead(profileRead(name), resource) {
		return
	}
	d.Covered = append(d.Covered, resource)
	f := finding.Finding{
		Subject: resource.Part("shared"), Severity: finding.Medium, SpecField: "spec.iam.profile", Remedy: showProfileCommand(name),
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
	if d.Cluster.SharesProfile(r.name) || !d.hasRead(profileRead(r.name), resource) {
		return
	}
	d.Covered = append(d.Covered, resource)
	foreign := ""
	if found == nil {
		d.Add(d.Create(resource, r.name, groupsField, "The instance profile is missing, so instances cannot launch.", createProfile{r.name}))
		found = &profile{}
	} else {
		foreign = cmp.Or(d.checkIdentity(resource, found.identity, showProfileCommand(r.name)), d.NotOurs(resource, found.tags))
		if found.isPlainly(r.name) {
			d.DiffTags(resource, r.name, found.tags, d.tagCommand("tag-instance-profile", "--instance-profile-name", r.name), setTagsOn(resource))
		}
	}
	var held []string
	for _, role := range found.roles {
		held = append(held, role.name)
	}
	inPlace := len(held) == 1 && r.is(found.roles[0])
	change := plan.Change{
		Subject: resource.Part("role"), Class: plan.Restore, Action: plan.Add, Severity: finding.Medium, SpecField: groupsField,
		Summary: "It holds no role, so its instances have no permissions.",
		Fields:  []plan.Field{{Name: "role", Before: strings.Join(held, ", "), After: r.name}},
		Op:      setProfileRole{name: r.name, others: held},
		Effect:  plan.Effect{Puts: d.Put(inPlace, resource, "role", r.name), Needs: append(r.needs(), resource.Part(""))},
	}
	if len(held) > 0 {
		change.Class, change.Action, change.Severity = plan.Tighten, plan.Replace, finding.Critical
		change.Summary = "It holds another role, whose permissions its instances now have."
	}
	if !inPlace {
		d.Add(change, foreign, r.foreign)
	}
}
