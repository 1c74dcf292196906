package bastion

import (
	"fmt"
	"time"

	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/text/printable"
)

func classicResource(name string) finding.Resource {
	return finding.Resource{Type: "classic load balancer", Name: name}
}

const classicUnsupported = "the bastion is behind a classic load balancer, from kOps 1.25 or earlier, which is unsupported"

func (d *differ) reportClassic() {
	name := d.live.classic
	if name == "" {
		return
	}
	f := finding.Finding{
		Subject: classicResource(name).Part(""), Severity: finding.Medium, SpecField: "spec.topology.bastion", Remedy: d.c.UpdateCommand(),
		Summary: "Only the bastion's security groups are checked, and they are not written: " + classicUnsupported + ".",
	}
	if !d.live.isClassic() {
		f.Summary = "It is tagged as the bastion's, but the bastion is behind a network load balancer. " +
			"A classic one is unsupported, and is not checked. An upgrade from kOps 1.25 leaves one behind: delete it."
		f.Remedy = printable.Command("aws", "elb", "describe-load-balancers", "--region", d.c.Region, "--load-balancer-names", name)
	}
	d.Covered = append(d.Covered, f.Resource)
	d.Findings = append(d.Findings, f)
	d.Attribute(f.Subject, created(name))
}

func (d *differ) reportClaimants() {
	for _, b := range d.live.claimants {
		resource := finding.Resource{Type: balancerType, Name: b.name}
		d.Identify(b.arn, resource)
		d.Covered = append(d.Covered, resource)
		d.Findings = append(d.Findings, finding.Finding{
			Subject: resource.Part("claim"), Severity: finding.High, SpecField: bastionField,
			Summary: "It is tagged or named as the bastion's load balancer, but its name, age and use do not show " +
				"that kOps made it for that. fleetward does not write it. " +
				"kOps goes by the tags, and may take it over or delete it: correct them before the next update.",
			Before: finding.State{"tags." + kops.NameTag: b.tags[kops.NameTag], "tags." + kops.RevisionTag: b.tags[kops.RevisionTag]},
			Remedy: printable.Command("aws", "elbv2", "describe-tags", "--region", d.c.Region, "--resource-arns", b.arn),
		})
		d.Attribute(resource.Part("claim"), created(b.arn))
		if b.tags[kops.NameTag] == d.c.BalancerTagName() {
			d.Attribute(resource.Part("claim"), tagCauses(b.arn, kops.NameTag, b.tags)...)
		}
		if d.c.MayNameBalancer(b.name) {
			d.Attribute(resource.Part("claim"), tagCauses(b.arn, kops.RevisionTag, b.tags)...)
		}
	}
}

// rival says why a load balancer that was made at that time, or is still to be made, may not be the bastion's:
// an older one has such a name too, and may have had its tags altered. Neither is then written.
func (d *differ) rival(created time.Time) string {
	for _, b := range d.live.claimants {
		if d.c.MayNameBalancer(b.name) && (created.IsZero() || b.created.Before(created)) {
			return fmt.Sprintf("load balancer %s may be the bastion's own: correct its tags, or delete it", b.name)
		}
	}
	return ""
}

// distrustIdleSuccessor leaves to a person every change to a successor that nothing leads to, where no kOps is at work to have made it.
func (d *differ) distrustIdleSuccessor() {
	b := d.live.current()
	if d.c.Kops != nil || revisionOf(d.c, b) == "" || d.live.isInService(d.c, b) {
		return
	}
	for i, change := range d.Changes {
		if change.Resource == d.balancerResource() || change.Resource == d.targetsResource() {
			d.Changes[i].Class = plan.Risky
		}
	}
}

// sendingUsers returns the change, made risky if it would send people to a successor that may not be kOps's.
// Anyone can work out a successor's name. It is trusted only beside kOps, where nothing is put back that was
// never seen in place, and only once kOps has put it to use.
func (d *differ) sendingUsers(change plan.Change) plan.Change {
	isSuccessor := revisionOf(d.c, d.live.current()) != ""
	if isSuccessor && (d.c.Kops == nil || !d.live.isInService(d.c, d.live.current())) {
		change.Class = plan.Risky
		change.Summary += fmt.Sprintf(" Make sure that kOps made %s: anyone can give a load balancer such a name.", d.live.current().name)
	}
	return change
}
