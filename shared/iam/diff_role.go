package iam

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/cluster"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/plan"
	"github.com/fleetward/fleetward/shared/policy"
)

const denyWarning = " It holds a Deny, which may be a response to an incident."

// roleDiffer compares one role.
type roleDiffer struct {
	*differ
	kind     cluster.Role
	name     string
	resource finding.Resource
	role     *role // as it will be once it is created, if it is missing
	exists   bool
	foreign  string
	edit     cluster.IAMSpec // what a pending `kops edit` says; otherwise empty
}

func (d *differ) newRoleDiffer(kind cluster.Role) *roleDiffer {
	name := d.Cluster.RoleName(kind)
	r := &roleDiffer{differ: d, kind: kind, name: name, resource: finding.Resource{Type: "role", Name: name}}
	if r.role, r.exists = d.live.roles[kind]; r.exists {
		r.foreign = d.NotOurs(r.resource, r.role.tags)
	} else {
		r.role = &role{trust: trustFor(d.Cluster)[0], boundary: d.Cluster.IAM.Boundary}
	}
	if edited := d.Cluster.Edited(); edited != nil {
		r.edit = edited.IAM
	}
	return r
}

// trustFor returns the trust policy to write, and then any other that is as good.
func trustFor(c *cluster.Cluster) []policy.Document {
	services := [][]string{{"ec2.amazonaws.com"}}
	if c.Partition() == "aws-cn" {
		services = [][]string{{"ec2.amazonaws.com.cn"}, {"ec2.amazonaws.com"}, {"ec2.amazonaws.com", "ec2.amazonaws.com.cn"}}
	}
	forms := make([]policy.Document, len(services))
	for i, service := range services {
		var principal any = service
		if len(service) == 1 {
			principal = service[0]
		}
		forms[i], _ = policy.New(policy.Statement{Effect: "Allow", Principal: map[string]any{"Service": principal}, Action: "sts:AssumeRole"})
	}
	return forms
}

// needs lists what must be in place before the role is given anything. The boundary comes first, since it caps the rest.
func (r *roleDiffer) needs() []finding.Subject {
	needs := []finding.Subject{r.resource.Part("")}
	if r.Cluster.IAM.Boundary != "" {
		needs = append(needs, r.resource.Part("permissions boundary"))
	}
	return needs
}

func (r *roleDiffer) add(change plan.Change) { r.Add(change, r.foreign) }

func (r *roleDiffer) diff() error {
	c := r.Cluster
	r.Covered = append(r.Covered, r.resource)
	if r.exists {
		r.DiffTags(r.resource, r.name, r.role.tags, r.tagCommand("tag-role", "--role-name", r.name), setTagsOn(r.resource))
	} else {
		fields := statementFields(policy.Document{}, r.role.trust)
		if c.IAM.Boundary != "" {
			fields = append(fields, plan.Field{Name: "permissionsBoundary", After: string(c.IAM.Boundary)})
		}
		r.Add(r.Create(r.resource, r.name, groupsField, "The role is missing.", createRole{name: r.name, trust: r.role.trust}, fields...), r.unusable(c.IAM.Boundary))
	}
	r.diffBoundary()
	r.diffTrust()
	r.diffForeignInline()
	first := len(r.Changes)
	r.diffMain()
	r.diffAdditional()
	if err := r.checkSize(r.Changes[first:]); err != nil {
		return err
	}
	return r.diffAttached()
}

// unusable says why a managed policy that the spec names cannot be used, or is empty.
func (r *roleDiffer) unusable(arn cluster.PolicyARN) string {
	if _, exists := r.live.managed[arn]; exists || arn == "" {
		return ""
	}
	return fmt.Sprintf("the policy %s does not exist", arn)
}

// mayDeny is true unless a managed policy has been read, and holds no Deny.
func (r *roleDiffer) mayDeny(arn cluster.PolicyARN) bool {
	document, read := r.live.managed[arn]
	return !read || document.Beyond().Denies()
}

func (r *roleDiffer) diffBoundary() {
	want, have := r.Cluster.IAM.Boundary, r.role.boundary
	change := plan.Change{
		Subject: r.resource.Part("permissions boundary"), Class: plan.Tighten, Action: plan.Update, Severity: finding.High, SpecField: boundaryField,
		Summary: "It has another permissions boundary than the spec's.", Op: setBoundary{role: r.name, arn: want},
		Fields: []plan.Field{{Name: "permissionsBoundary", Before: string(have), After: string(want)}},
		Effect: plan.Effect{Disputed: have != "" && have == r.edit.Boundary},
	}
	if want != "" {
		change.Puts = r.Put(r.exists && have == want, r.resource, "boundary", string(want))
	}
	switch {
	case have == want:
		return
	case have == "":
		change.Action, change.Summary = plan.Add, "Its permissions boundary is gone."
	case want == "":
		change.Class, change.Action, change.Severity = plan.Risky, plan.Remove, finding.Low
		change.Summary = "It has a permissions boundary that the spec lacks. Removing that can only widen its access."
	case r.mayDeny(have):
		change.Class = plan.Risky
		change.Summary += denyWarning
	}
	r.Add(change, r.foreign, r.unusable(want))
}

// document is a policy that the spec gives a role.
type document struct {
	part, specField string
	// forms holds the policy to write, which may be none, and then any other that is as good.
	forms  []policy.Document
	live   policy.Document
	edited policy.Document
	op     any
}

// diffDocument returns the change, if any, that gives the role the document.
//
//	live policy                          class
//	none                                 restore
//	holds a Deny that the spec does not  risky
//	none is wanted                       risky
//	anything else                        tighten
func (r *roleDiffer) diffDocument(doc document) (plan.Change, bool) {
	want := doc.forms[0]
	inPlace := slices.ContainsFunc(doc.forms, doc.live.Equal)
	change := plan.Change{
		Subject: r.resource.Part(doc.part), Class: plan.Tighten, Action: plan.Update, Severity: finding.High, SpecField: doc.specField,
		Summary: fmt.Sprintf("Against the spec, its %s has %s.", doc.part, effectOf(doc.live, want)),
		Fields:  statementFields(doc.live, want), Op: doc.op, Effect: plan.Effect{Needs: r.needs()},
	}
	// Writing a document that the live one wholly contains only takes away.
	if want.Exists() {
		puts := r.Put(r.exists && doc.live.Equal(want), r.resource, doc.part, want.Digest())
		if len(want.Beyond(doc.live)) > 0 {
			change.Puts = puts
		}
	}
	extra := doc.live.Beyond(want)
	change.Disputed = len(doc.live.Beyond(want, doc.edited)) < len(extra)
	switch {
	case !doc.live.Exists():
		change.Class, change.Action, change.Severity, change.Summary = plan.Restore, plan.Add, finding.Medium, fmt.Sprintf("Its %s is missing.", doc.part)
	case !want.Exists():
		change.Class, change.Action, change.Needs = plan.Risky, plan.Remove, nil
		change.Summary = fmt.Sprintf("It has an %s, which the spec does not. A workload may rely on it.", doc.part)
	case extra.Denies():
		change.Class = plan.Risky
		change.Summary += denyWarning
	case len(extra) == 0 && !want.Beyond(doc.live).Denies():
		change.Severity = finding.Medium
	}
	if doc.live.AllowsAllOfIAM() && !want.AllowsAllOfIAM() {
		change.Severity = finding.Critical
	}
	return change, !inPlace
}

func (r *roleDiffer) diffTrust() {
	forms := trustFor(r.Cluster)
	// Keep the form that is in place, so that a repair adds no principal.
	if i := slices.IndexFunc(forms, func(form policy.Document) bool { return len(form.Beyond(r.role.trust)) == 0 }); i > 0 {
		forms[0], forms[i] = forms[i], forms[0]
	}
	change, differs := r.diffDocument(document{
		part: "trust policy", specField: groupsField, forms: forms, live: r.role.trust, op: setTrust{role: r.name, document: forms[0]},
	})
	if r.role.trust.Beyond(forms...).Allows() {
		change.Severity = finding.Critical
	} else if change.Class == plan.Tighten {
		change.Class = plan.Restore
	}
	if differs {
		r.add(change)
	}
}

// inline returns an inline policy, under the name that it has. IAM ignores the case of names.
func (r *roleDiffer) inline(name string) (string, policy.Document) {
	for found, document := range r.role.inline {
		if strings.EqualFold(found, name) {
			return found, document
		}
	}
	return name, policy.Document{}
}

func inlinePart(name string) string { return "inline policy " + name }

func (r *roleDiffer) diffAdditional() {
	wanted := r.Cluster.AdditionalPolicyName(r.kind)
	name, live := r.inline(wanted)
	forms := []policy.Document{r.Cluster.IAM.Additional[r.kind]}
	if trimmed := asKopsWritesIt(forms[0]); r.Cluster.Kops != nil && !trimmed.Equal(forms[0]) {
		forms = append(forms, trimmed)
		r.Notes = append(r.Notes, fmt.Sprintf("kOps drops NotAction and NotResource from %s, so it is accepted with or without them.", wanted))
	}
	if change, differs := r.diffDocument(document{
		part: inlinePart(wanted), specField: "spec.additionalPolicies." + r.kind.PolicyKey(), forms: forms, live: live,
		edited: r.edit.Additional[r.kind], op: putInline{role: r.name, name: name, document: forms[0]},
	}); differs {
		r.add(change)
	}
}

func asKopsWritesIt(d policy.Document) policy.Document {
	statements := slices.Clone(d.Statements)
	for i := range statements {
		statements[i].Sid, statements[i].NotAction, statements[i].NotResource = "", nil, nil
	}
	trimmed, _ := policy.New(statements...) // Leaving elements out makes nothing unreadable.
	return trimmed
}

func (r *roleDiffer) diffForeignInline() {
	for _, name := range slices.Sorted(maps.Keys(r.role.inline)) {
		if strings.EqualFold(name, r.name) || strings.EqualFold(name, r.Cluster.AdditionalPolicyName(r.kind)) {
			continue
		}
		found := r.role.inline[name]
		change := plan.Change{
			Subject: r.resource.Part(inlinePart(name)), Class: plan.Risky, Action: plan.Remove, Severity: finding.High,
			SpecField: "spec.additionalPolicies." + r.kind.PolicyKey(), Summary: "It has an inline policy that the spec does not.",
			Fields: statementFields(found, policy.Document{}), Op: putInline{role: r.name, name: name},
		}
		if found.AllowsAllOfIAM() {
			change.Class, change.Severity, change.Summary = plan.Tighten, finding.Critical, "It has an inline policy that makes it an administrator."
		} else if !found.Beyond().Allows() {
			change.Severity = finding.Low
		}
		if found.Beyond().Denies() {
			change.Class = plan.Risky
			change.Summary += denyWarning
		}
		r.add(change)
	}
}

// checkSize refuses a spec that cannot fit, and makes a write wait for the foreign policies that are in its way.
func (r *roleDiffer) checkSize(changes []plan.Change) error {
	sizes := map[string]int{}
	for name, document := range r.role.inline {
		sizes[name] = policy.Size(document.Text)
	}
	grows := false
	for _, change := range changes {
		put := change.Op.(putInline)
		grows = grows || policy.Size(put.document.Text) > sizes[put.name]
		sizes[put.name] = policy.Size(put.document.Text)
	}
	main, _ := r.inline(r.name)
	additional, _ := r.inline(r.Cluster.AdditionalPolicyName(r.kind))
	ours, total := sizes[main]+sizes[additional], 0
	for _, size := range sizes {
		total += size
	}
	if grows && ours > policy.MaxSize {
		err := fmt.Errorf("spec.additionalPolicies.%s: with the main policy, %s would have %d characters of inline policies, and IAM allows %d",
			r.kind.PolicyKey(), r.name, ours, policy.MaxSize)
		if !r.role.inline[main].AllowsAllOfIAM() { // An error would hide that finding.
			return err
		}
		for i := range changes {
			changes[i].Foreign = err.Error()
		}
	}
	for name := range sizes {
		for i := range changes {
			if grows && total > policy.MaxSize && name != main && name != additional {
				changes[i].Needs = append(changes[i].Needs, r.resource.Part(inlinePart(name)))
			}
		}
	}
	return nil
}

func (r *roleDiffer) diffAttached() error {
	field := "spec.externalPolicies." + r.kind.PolicyKey()
	wanted := slices.Compact(slices.Sorted(slices.Values(r.Cluster.IAM.External[r.kind])))
	if len(wanted) > maxAttached {
		return fmt.Errorf("%s: lists %d policies, and IAM attaches at most %d to a role", field, len(wanted), maxAttached)
	}
	for _, arn := range r.role.attached {
		if slices.Contains(wanted, arn) {
			continue
		}
		change := plan.Change{
			Subject: r.resource.Part("attached policy " + string(arn)), Class: plan.Tighten, Action: plan.Remove, Severity: finding.High, SpecField: field,
			Summary: "A policy that the spec does not list is attached.", Op: attach{role: r.name, arn: arn, detach: true},
			Fields: append([]plan.Field{{Name: "policy", Before: string(arn)}}, statementFields(r.live.managed[arn], policy.Document{})...),
			Effect: plan.Effect{Disputed: slices.Contains(r.edit.External[r.kind], arn)},
		}
		if r.live.managed[arn].AllowsAllOfIAM() {
			change.Severity = finding.Critical
		}
		if r.mayDeny(arn) {
			change.Class = plan.Risky
			change.Summary += denyWarning
		}
		r.add(change)
	}
	for _, arn := range wanted {
		inPlace := slices.Contains(r.role.attached, arn)
		change := plan.Change{
			Subject: r.resource.Part("attached policy " + string(arn)), Class: plan.Restore, Action: plan.Add, Severity: finding.Medium, SpecField: field,
			Summary: "A policy that the spec lists is not attached.", Fields: []plan.Field{{Name: "policy", After: string(arn)}},
			Op: attach{role: r.name, arn: arn}, Effect: plan.Effect{Puts: r.Put(inPlace, r.resource, "attached", string(arn)), Needs: r.needs()},
		}
		if !inPlace {
			r.Add(change, r.foreign, r.unusable(arn))
		}
	}
	return nil
}
