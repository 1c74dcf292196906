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

// judgesAccounts is a key in that pin. Without it, the pin is from before service accounts' roles were guarded.
const judgesAccounts = "service accounts"

type policiesByRole map[string][]kops.PolicyARN

func (w wantedRole) judgedKey() string {
	if w.account == nil {
		return string(w.kind)
	}
	return w.name
}

// newlyListed returns the policies that the spec has gained for a role, and that have yet to be judged. At first sight there are none.
func newlyListed(c *kops.Cluster, w wantedRole, pins map[string]string) []kops.PolicyARN {
	var judged policiesByRole
	err := json.Unmarshal([]byte(pins[judgedPin]), &judged)
	if _, knowsAccounts := judged[judgesAccounts]; err != nil || c.Kops == nil || w.account != nil && !knowsAccounts {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(w.attached), func(arn kops.PolicyARN) bool {
		return slices.Contains(judged[w.judgedKey()], arn) || isKnownAdministrator(arn)
	})
}

// judgeListed raises the record of a change that lists a policy with a way to administrator. The spec shows only its name.
func (d *differ) judgeListed() {
	if d.Cluster.Kops == nil || d.known.Pins == nil {
		return
	}
	judged := policiesByRole{judgesAccounts: nil}
	for _, w := range wantedRoles(d.Cluster) {
		fresh := newlyListed(d.Cluster, w, d.known.Pins)
		for _, arn := range w.attached {
			if !slices.Contains(fresh, arn) || d.newRoleDiffer(w).judgeNew(arn) {
				judged[w.judgedKey()] = append(judged[w.judgedKey()], arn)
			}
		}
	}
	text, _ := json.Marshal(judged)
	d.setPin(judgedPin, string(text))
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
		Subject: r.resource.Part(attachedPart(arn)), Severity: finding.High, SpecField: r.attachedField,
		Summary: "The spec now lists " + string(arn) + "." + escalationWarning(ways), Fields: statementFields(policy.Document{}, found),
	}
	r.Notices = append(r.Notices, notice.Finding())
	if attached {
		r.Attribute(notice.Subject, policyAttached(r.name, arn).causes()...)
	}
	return true
}
