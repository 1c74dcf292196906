package bastion

import (
	"slices"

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
}

// diff compares all that was read. What rests on a failed read is neither changed nor called sound.
func diff(c *kops.Cluster, l *live, scope scope) plan.Survey {
	d := &differ{c: c, live: l, Draft: plan.Draft{Cluster: c}}
	d.Incomplete = l.failed.join()
	d.Partial = scope != everything || d.Incomplete != nil

	if l.failed.groups == nil {
		d.diffGroups()
	}
	if scope == everything && hasBastion(c) {
		d.diffBalancing()
	}
	d.Covered = slices.DeleteFunc(d.Covered, func(r finding.Resource) bool { return slices.Contains(d.doubted, r) })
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
	d.DiffTags(resource, name, live, tagCommand(d.c, id), func(tags kops.Tags) any { return setTags{ids: []string{id}, tags: tags} })
}
