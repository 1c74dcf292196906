package iam

import (
	"slices"

	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
)

// trustFor returns the trust policy to write, and then any other that is as good.
func trustFor(c *kops.Cluster) []policy.Document {
	trusting := func(services ...string) policy.Document {
		statement := policy.Statement{Principals: policy.Principals{"Service": services}, Actions: []string{"sts:AssumeRole"}}
		document, _ := policy.New(statement.Unlisted(policy.Principal | policy.Action)) // It is well-formed.
		return document
	}
	services := c.EC2Principals()
	var forms []policy.Document
	for _, service := range services {
		forms = append(forms, trusting(service))
	}
	if len(services) > 1 {
		forms = append(forms, trusting(services...))
	}
	return forms
}

func (r *roleDiffer) diffTrust() {
	forms := trustFor(r.Cluster)
	// Keep the form that is in place, so that a repair adds no principal.
	if i := slices.IndexFunc(forms, func(form policy.Document) bool { return len(form.Beyond(r.role.trust)) == 0 }); i > 0 {
		forms[0], forms[i] = forms[i], forms[0]
	}
	change, differs := r.diffDocument(document{
		part: "trust policy", specField: groupsField, forms: forms, live: r.role.trust, op: setTrust{role: r.name, document: forms[0]},
		causes: trustSet(r.name, r.role.trust).causes(),
	})
	// A condition on EC2 admits nobody new, and to drop it takes nothing away.
	if r.role.trust.AtMost().Beyond(forms...).Allows() {
		change.Severity = finding.Critical
	} else if change.Class == plan.Tighten {
		change.Class, change.Severity = plan.Restore, finding.Medium
		change.Summary = "Its trust policy admits less than the spec's, so its instances may get no credentials."
	}
	if differs {
		r.add(change)
	}
}
