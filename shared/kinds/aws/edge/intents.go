package edge

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
)

// Intent describes one thing that the spec asks of a resource.
func Intent(resource finding.Resource, format string, args ...any) plan.Intent {
	return plan.Intent{Resource: resource, Text: fmt.Sprintf(format, args...)}
}

// Access is Intent for something that lets someone in.
func Access(resource finding.Resource, format string, args ...any) plan.Intent {
	i := Intent(resource, format, args...)
	i.Access = true
	return i
}

// CompleteIntents adds what the spec asks of all resources, and sorts the list.
func CompleteIntents(c *kops.Cluster, all []plan.Intent) []plan.Intent {
	all = append(all, Intent(VPCResource(c), "is %s", cmp.Or(c.NetworkID, "made by kOps")))
	// Every resource gets every label, and an auditor needs to read that once.
	for key, value := range c.Labels {
		all = append(all, Intent(FieldResource("spec.cloudLabels"), "the tag %q = %q", key, value))
	}
	slices.SortFunc(all, func(a, b plan.Intent) int {
		return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Text, b.Text))
	})
	return slices.Compact(all)
}

// VPCResource stands for the cluster's VPC.
func VPCResource(c *kops.Cluster) finding.Resource {
	return finding.Resource{Type: "VPC", Name: c.Name}
}
