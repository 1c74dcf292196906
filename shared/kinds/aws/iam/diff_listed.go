package iam

import (
	"encoding/json"
	"slices"

	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
)

// judgedPin names the pin that holds, for each role, the policies of externalPolicies that are no longer new. No role has such a name.
const judgedPin = "external policies"

type policiesByRole map[kops.Role][]kops.PolicyARN

// newlyListed returns the policies that the spec has gained for a role, and that have yet to be judged. At first sight there are none.
func newlyListed(c *kops.Cluster, kind kops.Role, pins map[string]string) []kops.PolicyARN {
	var judged policiesByRole
	err := json.Unmarshal([]byte(pins[judgedPin]), &judged)
	if err != nil || c.Kops == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(c.IAM.External[kind]), func(arn kops.PolicyARN) bool {
		return slices.Contains(judged[kind], arn) || isKnownAdministrator(arn)
	})
}

// judgeListed raises the record of a change that lists a policy with a way to administrator. The spec shows only its name.
func (d *differ) judgeListed() {
	if d.Cluster.Kops == nil || d.known.Pins == nil {
		return
	}
	judged := policiesByRole{}
	for _, kind := range d.Cluster.ManagedRoles() {
		r, fresh := d.newRoleDiffer(kind), newlyListed(d.Cluster, kind, d.known.Pins)
		for _, arn := range d.Cluster.IAM.External[kind] {
			if !slices.Contains(fresh, arn) || r.judgeNew(arn) {
				judged[kind] = append(judged[kind], arn)
			}
		}
	}
	text, _ := json.Marshal(judged)
	if string(text) != d.known.Pins[judgedPin] {
		d.Pins[judgedPin] = string(text)
	}
}

// judgeNew reports whether the verdict is final. A harmless policy can still be rewritten before kOps attaches it.
func (r *roleDiffer) judgeNew(arn kops.PolicyARN) bool {
	if !r.exists || r.live.failed[managedRead(arn)] != nil {
		return false
	}
	found, attached := r.live.managed[arn], slices.Contains(r.role.attached, arn)
	ways := r.escalations(found)
	if len(ways) == 0 {
		return attached
	}
	notice := plan.Change{
		Subject: r.resource.Part(attachedPart(arn)), Severity: finding.High, SpecField: externalField(r.kind),
		Summary: "The spec now lists " + string(arn) + "." + escalationWarning(ways), Fields: statementFields(policy.Document{}, found),
	}
	r.Notices = append(r.Notices, notice.Finding())
	if attached {
		r.Attribute(notice.Subject, policyAttached(r.name, arn).causes()...)
	}
	return true
}
