package bastion

import (
	"fmt"
	"slices"

	"github.com/fleetward/fleetward/shared/cluster"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/plan"
	"github.com/fleetward/fleetward/shared/printable"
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
}

func (d *differ) reportClaimants() {
	for _, b := range d.live.claimants {
		resource := finding.Resource{Type: balancerType, Name: b.name}
		d.Identify(b.arn, resource)
		d.Covered = append(d.Covered, resource)
		d.Findings = append(d.Findings, finding.Finding{
			Subject: resource.Part("claim"), Severity: finding.High, SpecField: bastionField,
			Summary: "It is tagged as the bastion's load balancer, but its name or its age shows that kOps did not make it for that. " +
				"fleetward never writes it. kOps goes by the tags, and may take it over or delete it: correct them before the next update.",
			Before: finding.State{"tags." + cluster.NameTag: b.tags[cluster.NameTag], "tags." + cluster.RevisionTag: b.tags[cluster.RevisionTag]},
			Remedy: printable.Command("aws", "elbv2", "describe-tags", "--region", d.c.Region, "--resource-arns", b.arn),
		})
	}
}

// unconfirmedSuccessor says why no load balancer may be made: one exists that may be the bastion's, with its revision tag altered.
func (d *differ) unconfirmedSuccessor() string {
	for _, b := range d.live.claimants {
		if d.c.MayNameBalancer(b.name) {
			return fmt.Sprintf("load balancer %s may be the bastion's, but its tag %s does not fit its name", b.name, cluster.RevisionTag)
		}
	}
	return ""
}

// unexpectedSuccessor says why a successor may not be written: only kOps makes one, and no kOps is at work here.
func (d *differ) unexpectedSuccessor() string {
	if d.c.Kops == nil && len(d.live.balancers) > 1 && !d.isInService() {
		return fmt.Sprintf("load balancer %s is named as the successor of %s, but nothing leads to it", d.live.balancers[0].name, d.live.balancers[1].name)
	}
	return ""
}

// sendingUsers returns the change, made risky if it would send people to a successor that may not be kOps's.
// Anyone can work out a successor's name. It is trusted only beside kOps, where nothing is put back that was
// never seen in place, and only once kOps has put it to use.
func (d *differ) sendingUsers(change plan.Change) plan.Change {
	isSuccessor := revisionOf(d.c, d.live.current()) != ""
	if isSuccessor && (d.c.Kops == nil || !d.isInService()) {
		change.Class = plan.Risky
		change.Summary += fmt.Sprintf(" Make sure that kOps made %s: anyone can give a load balancer such a name.", d.live.current().name)
	}
	return change
}

// isInService reports whether the bastion's name or its instances lead to the current load balancer.
func (d *differ) isInService() bool {
	for _, record := range d.live.records {
		if describeRecord(record) == aliasTo(d.live.current().dnsName) {
			return true
		}
	}
	targets := d.live.currentTargets(d.c)
	for _, group := range d.live.scalingGroups {
		if targets != nil && slices.Contains(group.targetGroups, targets.arn) {
			return true
		}
	}
	return false
}
