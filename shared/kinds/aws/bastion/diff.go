package bastion

import (
	"maps"
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
)

// differ builds a survey. It is pure.
type differ struct {
	plan.Draft
	c    *kops.Cluster
	live *live
	// doubted lists the resources of which some part was not compared.
	doubted []finding.Resource
	// lost holds the ids that rules and listeners had, which are now missing.
	lost map[string]finding.Resource
}

// diff compares all that was read. What rests on a failed read is neither changed nor called sound.
func diff(c *kops.Cluster, l *live, scope scope) plan.Survey {
	d := &differ{c: c, live: l, Draft: plan.Draft{Cluster: c}, lost: map[string]finding.Resource{}}
	d.Incomplete = l.failed.join()
	d.Partial = scope != everything || d.Incomplete != nil

	d.diffVPC()
	comparesGroups := scope != nothing && l.failed.groups == nil
	if comparesGroups {
		d.diffGroups()
	}
	if scope == everything && hasBastion(c) {
		d.diffBalancing()
	}
	d.followVPC(comparesGroups)
	d.Covered = slices.DeleteFunc(d.Covered, func(r finding.Resource) bool { return slices.Contains(d.doubted, r) })
	// The event that tells who did it may still be on its way, and may hold only the id.
	for id, resource := range d.lost {
		d.Identify(id, resource)
	}
	return d.Survey
}

func (d *differ) diffBalancing() {
	d.reportClassic()
	if d.live.isClassic() || !d.live.knowsBalancer() {
		d.Partial = true
		return
	}
	d.reportClaimants()
	d.diffTargetGroup()
	d.diffBalancer()
	d.diffRecords()
	d.distrustIdleSuccessor()
}

// doubt keeps a resource's findings from closing merely because a part of it was not compared.
func (d *differ) doubt(resource finding.Resource) {
	d.Partial = true
	d.doubted = append(d.doubted, resource)
}

func fieldResource(field string) finding.Resource {
	return finding.Resource{Type: string(config.SpecField), Name: field}
}

// reportMismatch reports that the account lacks something that the spec refers to. No retry would change that.
func (d *differ) reportMismatch(field finding.Resource, unchecked string, cause error) {
	d.Findings = append(d.Findings, finding.Finding{
		Subject: field.Part(""), Severity: finding.Medium, SpecField: field.Name, Remedy: d.c.UpdateCommand(),
		Summary: unchecked + " cannot be checked: " + cause.Error() + ".",
	})
}

// diffTags compares the tags of a resource that exists.
func (d *differ) diffTags(resource finding.Resource, id, name string, live kops.Tags) {
	d.Identify(id, resource)
	d.Put(true, resource, existence)
	first := len(d.Changes)
	d.DiffTags(resource, name, live, tagCommand(d.c, id), func(tags kops.Tags) any { return setTags{ids: []string{id}, tags: tags} })
	for i := first; i < len(d.Changes); i++ {
		d.Changes[i].Causes = tagCauses(id, tagKeyOf(d.Changes[i]), live)
	}
	d.attributeOwnership(resource, id, live)
}

func tagKeyOf(change plan.Change) string { return strings.TrimPrefix(change.Fields[0].Name, "tags.") }

// attributeOwnership names the calls that could have left a resource without the cluster's tags.
func (d *differ) attributeOwnership(resource finding.Resource, id string, live kops.Tags) {
	if d.c.Owns(live) {
		return
	}
	want := d.c.ClusterTags()
	keys := slices.Sorted(maps.Keys(want))
	contradicting := slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		value, exists := live[key]
		return !exists || value == want[key]
	})
	if len(contradicting) > 0 {
		keys = contradicting
	}
	subject := resource.Part("ownership")
	d.Attribute(subject, created(id))
	for _, key := range keys {
		d.Attribute(subject, tagCauses(id, key, live)...)
	}
}

// existence is the content of the item that stands for a whole resource.
const existence = "exists"

// making completes the change that makes a resource. Its item tells one that was deleted from one that kOps has yet to make.
func (d *differ) making(change plan.Change, causes ...finding.Footprint) plan.Change {
	change.Puts = d.Put(false, change.Resource, existence)
	change.Causes = causes
	return change
}

// formerIDs returns the ids that earlier surveys saw for something that is now missing, and keeps them.
func (d *differ) formerIDs(resource finding.Resource) (ids []string) {
	for id, was := range d.live.earlier.ids {
		if was == resource {
			d.lost[id] = resource
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}
