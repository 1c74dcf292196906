// Package edge holds what the kinds bastion and network have in common beside security groups (secgroup) and load
// balancers (nlb): the survey that they write, tags, the parameters of calls, openings and permissions.
package edge

import (
	"slices"

	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
)

// Place is the cluster's VPC, with what earlier surveys saw.
type Place struct {
	VPC     string
	VPCTags kops.Tags
	Earlier Earlier
}

// Earlier is what earlier surveys saw.
type Earlier struct {
	IDs  map[string]finding.Resource
	Open map[finding.Subject]finding.Finding
	VPC  string // the one that the cluster's security groups were in
}

// VPCPin names the pin that holds the id of the VPC in which the cluster's security groups were last seen.
const VPCPin = "vpc"

// PlaceOf returns where a session works.
func PlaceOf(site *account.Site, known engine.Known) Place {
	return Place{VPC: site.VPC, VPCTags: site.VPCTags, Earlier: Earlier{IDs: known.IDs, Open: known.Open, VPC: known.Pins[VPCPin]}}
}

// Draft is a survey that several comparisons write together. It is pure.
type Draft struct {
	plan.Draft
	Place
	// doubted lists the resources of which some part was not compared.
	doubted []finding.Resource
	// lost holds the ids that rules and listeners had, which are now missing.
	lost map[string]finding.Resource
}

// NewDraft starts a survey. It is partial if some read failed, or not everything was read.
func NewDraft(c *kops.Cluster, p Place, scope Scope, unread error) *Draft {
	d := &Draft{Draft: plan.Draft{Cluster: c}, Place: p, lost: map[string]finding.Resource{}}
	d.Incomplete, d.Partial = unread, scope != Everything || unread != nil
	return d
}

// Finish returns the survey.
func (d *Draft) Finish() plan.Survey {
	d.Covered = slices.DeleteFunc(d.Covered, func(r finding.Resource) bool { return slices.Contains(d.doubted, r) })
	for id, resource := range d.lost {
		d.Identify(id, resource)
	}
	return d.Survey
}

// Doubt keeps a resource's findings from closing merely because a part of it was not compared.
func (d *Draft) Doubt(resource finding.Resource) {
	d.Partial = true
	d.doubted = append(d.doubted, resource)
}

// KeepID remembers the id of something that is gone. The event that tells who did it may still be on its way, and may hold only that.
func (d *Draft) KeepID(id string) { d.lost[id] = d.Earlier.IDs[id] }

// FormerIDs returns the ids that earlier surveys saw for something that is now missing, and keeps them.
func (d *Draft) FormerIDs(resource finding.Resource) (ids []string) {
	for id, was := range d.Earlier.IDs {
		if was == resource {
			d.lost[id] = resource
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// WasReported reports whether the subject has an open finding.
func (d *Draft) WasReported(subject finding.Subject) bool {
	_, open := d.Earlier.Open[subject]
	return open
}

// IsNew reports whether no earlier survey saw the resource with that id, so that nothing is known of its past.
func (d *Draft) IsNew(id string) bool { return d.Earlier.IDs[id] == finding.Resource{} }

// Pin stores a text for later surveys. An empty one is forgotten.
func (d *Draft) Pin(name, text string) {
	if d.Pins == nil {
		d.Pins = map[string]string{}
	}
	d.Pins[name] = text
}

// FieldResource stands for a field of the spec.
func FieldResource(field string) finding.Resource {
	return finding.Resource{Type: string(config.SpecField), Name: field}
}

// ReportMismatch reports that the account lacks something that the spec refers to. No retry would change that.
func (d *Draft) ReportMismatch(field finding.Resource, unchecked string, cause error) {
	d.Findings = append(d.Findings, finding.Finding{
		Subject: field.Part(""), Severity: finding.Medium, SpecField: field.Name, Remedy: d.Cluster.UpdateCommand(),
		Summary: unchecked + " cannot be checked: " + cause.Error() + ".",
	})
}

// Existence is the content of the item that stands for a whole resource.
const Existence = "exists"

// Making completes the change that makes a resource. Its item tells one that was deleted from one that kOps has yet to make.
func (d *Draft) Making(change plan.Change, causes ...finding.Footprint) plan.Change {
	change.Puts = d.Put(false, change.Resource, Existence)
	change.Causes = causes
	return change
}
