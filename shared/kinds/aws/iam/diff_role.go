package iam

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/fleetward/fleetward/shared/cloud/aws/permission"
	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/text/printable"
)

const denyWarning = " It holds a Deny, which may be a response to an incident."

// roleDiffer compares one role.
type roleDiffer struct {
	*differ
	kind     kops.Role
	name     string
	resource finding.Resource
	role     *role // as it will be once it is created, if it is missing
	exists   bool
	foreign  string
	edit     kops.IAMSpec // what a pending `kops edit` says; otherwise empty
}

func (d *differ) newRoleDiffer(kind kops.Role) *roleDiffer {
	name := d.Cluster.RoleName(kind)
	r := &roleDiffer{differ: d, kind: kind, name: name, resource: finding.Resource{Type: "role", Name: name}}
	r.role, r.exists = d.live.roles[kind]
	if !r.exists {
		r.role = &role{trust: trustFor(d.Cluster)[0], boundary: d.Cluster.IAM.Boundary}
	}
	if edited := d.Cluster.Edited(); edited != nil {
		r.edit = edited.IAM
	}
	return r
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
	if !r.hasRead(roleRead(r.name), r.resource) {
		r.checkUnread()
		return nil
	}
	r.Covered = append(r.Covered, r.resource)
	if r.exists {
		r.checkOwnership()
	} else {
		r.create()
	}
	r.diffBoundary()
	if r.hasRead(trustRead(r.name), r.resource) {
		r.diffTrust()
	}
	var mistake error
	if r.hasRead(inlineListRead(r.name), r.resource) {
		mistake = r.diffInline()
	}
	if r.hasRead(attachedListRead(r.name), r.resource) {
		r.diffAttached()
	}
	return mistake
}

func (r *roleDiffer) showCommand() string {
	return printable.Command("aws", "iam", "get-role", "--role-name", r.name)
}

// checkUnread says what the profile shows of a role that could not be read. A function may not read one in another letter case.
func (r *roleDiffer) checkUnread() {
	r.foreign = r.resource.Title() + " could not be read"
	if found := r.live.profiles[r.name]; found != nil && len(found.roles) == 1 && r.is(found.roles[0]) {
		r.checkIdentity(r.resource, found.roles[0], r.showCommand())
	}
}

// is reports whether a role that a profile holds is this one.
func (r *roleDiffer) is(held identity) bool {
	if r.exists {
		return held.name == r.role.name
	}
	return strings.EqualFold(held.name, r.name)
}

func (r *roleDiffer) checkOwnership() {
	r.foreign = cmp.Or(r.checkIdentity(r.resource, r.role.identity, r.showCommand()), r.NotOurs(r.resource, r.role.tags))
	if r.role.isPlainly(r.name) {
		r.DiffTags(r.resource, r.name, r.role.tags, r.tagCommand("tag-role", "--role-name", r.name), setTagsOn(r.resource))
	}
}

func (r *roleDiffer) create() {
	boundary := r.Cluster.IAM.Boundary
	fields := statementFields(policy.Document{}, r.role.trust)
	if boundary != "" {
		fields = append(fields, plan.Field{Name: "permissionsBoundary", After: string(boundary)})
	}
	op := createRole{name: r.name, trust: r.role.trust}
	r.Add(r.Create(r.resource, r.name, groupsField, "The role is missing.", op, fields...), r.unusable(boundary))
}

// escalations returns the ways to administrator access that a policy gives this role, beyond those of the others.
func (r *roleDiffer) escalations(d policy.Document, others ...policy.Document) []policy.Escalation {
	c := r.Cluster
	own, _ := arn.Parse(r.role.arn) // A role that is missing has no policy to judge.
	holder := policy.Holder{Partition: c.Partition(), Region: c.Region, Account: own.AccountID}
	holder.Own = []string{r.role.arn, string(r.role.boundary)}
	for _, kind := range kops.Roles {
		holder.Own = append(holder.Own, permission.Scope{Partition: holder.Partition, Account: holder.Account}.IAM("role/"+c.RoleName(kind)))
	}
	for _, attached := range r.role.attached {
		holder.Own = append(holder.Own, string(attached))
	}
	return d.Escalations(holder, others...)
}

// escalate makes a change critical if its drift gives any of the ways.
func escalate(change *plan.Change, ways []policy.Escalation) {
	if len(ways) > 0 {
		change.Severity = finding.Critical
		change.Summary += escalationWarning(ways)
	}
}

// reportUnread tells of a foreign policy whose text could not be read, and so cannot be removed safely.
// A finding that is open already says more, and stays open.
func (r *roleDiffer) reportUnread(part, specField string) {
	subject := r.resource.Part(part)
	if r.known.Open[subject].ID == "" {
		r.Findings = append(r.Findings, finding.Finding{
			Subject: subject, Severity: finding.High, SpecField: specField,
			Summary: "It has a policy that the spec does not, and that could not be read.",
		})
	}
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
	extra, missing := doc.live.Beyond(want), want.Beyond(doc.live)
	change := plan.Change{
		Subject: r.resource.Part(doc.part), Class: plan.Tighten, Action: plan.Update, Severity: finding.High, SpecField: doc.specField,
		Summary: fmt.Sprintf("Against the spec, its %s has %s.", doc.part, effectOf(doc.live, want)),
		Fields:  statementFields(doc.live, want), Op: doc.op, Effect: plan.Effect{Needs: r.needs()},
	}
	// Writing a document that the live one wholly contains only takes away.
	if want.Exists() {
		puts := r.Put(r.exists && doc.live.Equal(want), r.resource, doc.part, want.Digest())
		if len(missing) > 0 {
			change.Puts = puts
		}
	}
	change.Disputed = doc.live.Beyond(want, doc.edited).Count() < extra.Count()
	switch {
	case !doc.live.Exists():
		change.Class, change.Action, change.Severity = plan.Restore, plan.Add, finding.Medium
		change.Summary = fmt.Sprintf("Its %s is missing.", doc.part)
	case !want.Exists():
		change.Class, change.Action, change.Needs = plan.Risky, plan.Remove, nil
		change.Summary = fmt.Sprintf("It has an %s, which the spec does not. A workload may rely on it.", doc.part)
	case len(extra) == 0:
		change.Severity = finding.Medium
	}
	if missing.Denies() { // To lose a Deny is to gain access.
		change.Severity = finding.High
	}
	escalate(&change, r.escalations(doc.live, want, doc.edited))
	if extra.Denies() {
		change.Class = plan.Risky
		change.Summary += denyWarning
	}
	return change, !slices.ContainsFunc(doc.forms, doc.live.Equal)
}
