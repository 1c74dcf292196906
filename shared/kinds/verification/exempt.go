package verification

import (
	"fmt"
	"slices"
	"time"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/node"
)

// exempt accepts what the cluster's function would. An exempt node keeps its verdict, and an exempt finding becomes a note.
func (v *Verdicts) exempt(entry config.Cluster, now time.Time) {
	kind := config.Instance
	if entry.EKS != nil {
		kind = config.Hybrid
	}
	facts := plan.Facts{Now: now, Exemptions: engine.NodeExemptions(entry, v.spec, kind, now)}
	for i, result := range v.Results {
		resource := finding.Resource{Name: result.Instance} // A kubelet chooses its Node's name.
		if kind == config.Hybrid {
			resource.Name = result.ID
		}
		if hold := facts.Exemption(resource, ""); hold != nil && result.Verdict != node.Verified && result.Err == nil {
			v.Results[i].Exempt = hold.Reason
		}
	}
	v.Findings = slices.DeleteFunc(v.Findings, func(f finding.Finding) bool {
		hold := facts.Exemption(f.Resource, "")
		if hold != nil {
			v.Notes = append(v.Notes, fmt.Sprintf("%s: %s It is %s.", f.Title(), f.Summary, hold.Reason))
		}
		return hold != nil
	})
}
