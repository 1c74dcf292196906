package iam

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
)

// excess returns what a main policy allows beyond the role's ceiling.
func (r *roleDiffer) excess(main policy.Document) policy.Document {
	excess, _ := policy.New(ceilingOf(r.Cluster, r.wantedRole).Excess(main)...) // It is part of a policy.
	return excess
}

// unlikeKops matches what no release is expected to add: all of a service, or more of those that hold secrets and credentials.
var unlikeKops = regexp.MustCompile(`^all but |^[^:]*[*?]|:[*?]|^(s3|secretsmanager|ssm|sts):`)

// isNotKops reports whether some excess cannot be put down to a release that the ceiling does not know.
func (r *roleDiffer) isNotKops(excess policy.Permissions) bool {
	return len(excess) > 0 && (isTabled(r.Cluster) || slices.ContainsFunc(excess.Actions(), unlikeKops.MatchString))
}

// checkCeiling judges a main policy that has no pin, and reports whether it may become one.
//
//	beyond the ceiling                 with a ledger              without
//	nothing                            pinned                     a note
//	what another release might give    low, until it is accepted  a note
//	anything else                      high, until it is accepted high
func (r *roleDiffer) checkCeiling(live policy.Document) (within bool) {
	excess := r.excess(live)
	if !excess.Exists() || r.escalates(live) { // That has a finding of its own.
		return !excess.Exists()
	}
	name, _ := r.inline(r.name)
	change := plan.Change{
		Subject: r.resource.Part("excess in " + inlinePart(r.name)), Class: plan.Risky, Action: plan.Remove,
		Severity: finding.High, SpecField: r.field,
		Summary: "Its main policy allows more than kOps gives this role.", Fields: statementFields(excess, policy.Document{}),
		Op:     putInline{role: r.name, name: name, document: live},
		Effect: plan.Effect{Takes: r.items(inlinePart(r.name), live), Causes: r.inlineCauses(r.name, live)},
	}
	if !r.isNotKops(excess.Beyond()) {
		change.Severity = finding.Low
		change.Summary = fmt.Sprintf("Its main policy allows more than kOps %s gives this role, as the cluster's release (%.40q) may: %.500s.",
			strings.Join(tabledReleases, " or "), cmp.Or(r.Cluster.Kops.Version, "unknown"), strings.Join(excess.Beyond().Actions(), ", "))
		if r.known.Pins == nil {
			r.Notes = append(r.Notes, r.name+": "+change.Summary)
			return false
		}
	}
	change.Summary += " `kops update cluster --yes` writes it again."
	if r.mayPin(live) {
		change.Pins = map[string]string{r.name: r.newPin(live).text()}
		change.Summary += " With a stack, `fleetward accept` pins it as it is."
	}
	r.Add(change, "only kOps can generate this policy")
	return false
}

// waysOfKops returns a policy with the ways to administrator that kOps itself gives the role. Only Karpenter's has one.
func (r *roleDiffer) waysOfKops() policy.Document {
	var given []string
	for _, n := range needsOf(r.wantedRole) {
		given = append(given, actionsIn(n.anywhere)...)
	}
	document, _ := policy.New(policy.Statement{Actions: given, Resources: []string{"*"}}) // It is well-formed.
	return document
}
