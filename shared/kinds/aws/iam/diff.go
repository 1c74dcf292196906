package iam

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/text/printable"
)

const (
	groupsField   = "the instance groups"
	boundaryField = "spec.iam.permissionsBoundary"
)

func additionalField(kind kops.Role) string { return "spec.additionalPolicies." + kind.PolicyKey() }

func externalField(kind kops.Role) string { return "spec.externalPolicies." + kind.PolicyKey() }

// differ builds a survey. It is pure.
type differ struct {
	plan.Draft
	live  *live
	known engine.Known
	// unpinned lists the roles whose main policy had nothing to be compared with.
	unpinned []string
	// inDoubt lists the resources of which some part could not be compared.
	inDoubt []finding.Resource
}

func diff(c *kops.Cluster, l *live, known engine.Known) (plan.Survey, error) {
	d := &differ{Draft: plan.Draft{Cluster: c, Survey: plan.Survey{Pins: map[string]string{}}}, live: l, known: known}
	if err := checkCounts(c); err != nil {
		return plan.Survey{}, err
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
	d.noteUnpinned()
	d.Incomplete = l.failure()
	d.Partial = d.Incomplete != nil
	d.Covered = slices.DeleteFunc(d.Covered, func(resource finding.Resource) bool { return slices.Contains(d.inDoubt, resource) })
	return d.Survey, errors.Join(mistakes...)
}

// hasRead reports whether a read succeeded. If not, the survey no longer speaks for the whole of the resource that needs it.
func (d *differ) hasRead(what read, resource finding.Resource) bool {
	if d.live.failed[what] != nil {
		d.inDoubt = append(d.inDoubt, resource)
	}
	return d.live.failed[what] == nil
}

func (d *differ) noteUnpinned() {
	if len(d.unpinned) == 0 {
		return
	}
	for _, name := range d.unpinned {
		d.Uncompared = append(d.Uncompared, "the main policy of "+name)
	}
	why := "kOps generates it, and only a deployed stack's ledger holds a pin to compare it with"
	if d.known.Pins != nil {
		why = "it had no pin yet"
	}
	d.Notes = append(d.Notes, fmt.Sprintf("The main inline policy was not compared on %s: %s.", strings.Join(d.unpinned, ", "), why))
}

func setTagsOn(resource finding.Resource) func(kops.Tags) any {
	return func(tags kops.Tags) any { return setTags{resource: resource, tags: tags} }
}

func (d *differ) tagCommand(words ...string) string {
	return printable.Command(slices.Concat([]string{"aws", "iam"}, words, d.Cluster.TagArguments())...)
}

// checkIdentity reports a role or a profile that only shares the name of the cluster's, and says why it is not written.
// Its tags prove nothing: whoever made it chose them.
func (d *differ) checkIdentity(resource finding.Resource, found identity, remedy string) (foreign string) {
	if found.isPlainly(resource.Name) {
		return ""
	}
	how := "is under the path " + found.path
	if found.path == "/" {
		how = "is spelt " + found.name
	}
	d.Findings = append(d.Findings, finding.Finding{
		Subject: resource.Part("path"), Severity: finding.High, SpecField: "metadata.name", Remedy: remedy,
		Summary: "It " + how + ", so neither kOps nor fleetward made it, and fleetward repairs nothing on it. " +
			"Find out who did, then delete it and have it made again.",
		Before: finding.State{"arn": found.arn, "path": found.path, "name": found.name},
		After:  finding.State{"path": "/", "name": resource.Name},
	})
	return resource.Title() + " " + how
}
