package iam

import (
	"fmt"
	"maps"
	"slices"

	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
)

func inlinePart(name string) string { return "inline policy " + name }

// diffInline returns an error for a spec that cannot fit.
func (r *roleDiffer) diffInline() error {
	for _, name := range r.foreignInline() {
		r.diffForeignInline(name)
	}
	changes, findings := len(r.Changes), len(r.Findings)
	r.diffMain()
	mainIsSuspect := len(r.Findings) > findings || r.Cluster.Kops != nil && len(r.Changes) > changes
	r.diffAdditional()
	tooLarge := r.makeRoom(r.Changes[changes:])
	if mainIsSuspect { // Then the spec may not be at fault, and an error would hide what is.
		return nil
	}
	return tooLarge
}

// inline returns an inline policy, under the name that it has.
func (r *roleDiffer) inline(name string) (string, policy.Document) {
	name = r.role.inlineName(name)
	return name, r.role.inline[name]
}

// foreignInline returns the names of the inline policies beside the main and the additional one.
func (r *roleDiffer) foreignInline() []string {
	main, _ := r.inline(r.name)
	additional, _ := r.inline(r.Cluster.AdditionalPolicyName(r.kind))
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.role.inline)), func(name string) bool { return name == main || name == additional })
}

func (r *roleDiffer) diffForeignInline(name string) {
	if !r.hasRead(inlineRead(r.name, name), r.resource) {
		r.reportUnread(inlinePart(name), additionalField(r.kind), inlinePut(r.name, name, policy.Document{}))
		return
	}
	found := r.role.inline[name]
	change := plan.Change{
		Subject: r.resource.Part(inlinePart(name)), Class: plan.Risky, Action: plan.Remove, Severity: finding.High,
		SpecField: additionalField(r.kind), Summary: "It has an inline policy that the spec does not.",
		Fields: statementFields(found, policy.Document{}), Op: putInline{role: r.name, name: name},
		Effect: plan.Effect{Takes: r.items(inlinePart(name), found), Causes: r.inlineCauses(name, found)},
	}
	if !found.Allows() {
		change.Severity = finding.Low
	}
	ways := r.escalations(found)
	escalate(&change, ways)
	if found.Denies() {
		change.Summary += denyWarning
	} else if len(ways) > 0 && (ways[0].Reach == policy.Certain || found.AllowsAllOfIAM()) {
		change.Class = plan.Tighten
	}
	r.add(change)
}

func (r *roleDiffer) diffAdditional() {
	wanted := r.Cluster.AdditionalPolicyName(r.kind)
	name, live := r.inline(wanted)
	if !r.hasRead(inlineRead(r.name, name), r.resource) {
		return
	}
	r.Notes = append(r.Notes, ignoredNotes(r.Cluster, r.kind)...)
	forms := []policy.Document{r.Cluster.IAM.Additional[r.kind]}
	trimmed := withoutNotElements(forms[0])
	if r.Cluster.Kops != nil && !trimmed.Equal(forms[0]) {
		forms = append(forms, trimmed)
		note := fmt.Sprintf("kOps drops NotAction and NotResource from %s, so it is accepted with or without them.", wanted)
		r.Notes = append(r.Notes, note)
	}
	change, differs := r.diffDocument(document{
		part: inlinePart(wanted), specField: additionalField(r.kind), forms: forms, live: live,
		edited: r.edit.Additional[r.kind], op: putInline{role: r.name, name: name, document: forms[0]}, causes: r.inlineCauses(name, live),
	})
	if differs {
		r.add(change)
	}
}

// ignoredNotes tells of what the spec says, and the role's additional policy does not.
func ignoredNotes(c *kops.Cluster, kind kops.Role) (notes []string) {
	for _, ignored := range c.IAM.Ignored[kind] {
		notes = append(notes, fmt.Sprintf("%s: kOps ignores %.40q in statement %d, so the policy lacks it.",
			additionalField(kind), ignored.Element, ignored.Statement))
	}
	return notes
}

func withoutNotElements(d policy.Document) policy.Document {
	statements := slices.Clone(d.Statements)
	for i := range statements {
		statements[i].NotActions, statements[i].NotResources = nil, nil
	}
	trimmed, _ := policy.New(statements...) // Leaving elements out makes nothing unreadable.
	return trimmed
}
