package verification

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/ledger"
	"github.com/fleetward/fleetward/shared/node"
)

// addChangedUserData adds the findings about user data: of the named instances, or of all. Only an event tells of
// such a change, so no read of the cloud would find it, and the ledger is all that there is to ask.
func (r Run) addChangedUserData(ctx context.Context, v *Verdicts, region, cluster string, names []node.Name) {
	if r.identifying {
		return
	}
	stack, _ := r.Ledger(ctx, region) // Run.known has reported any failure.
	if stack == nil {
		return
	}
	page, err := stack.Read(ctx, ledger.Unit{Cluster: cluster, Kind: string(config.Instance)})
	if err != nil {
		r.doubt(fmt.Errorf("%s: changes to user data were not checked: %w", cluster, err))
		return
	}
	v.instancePage = page
	heardOf := page.Waivers.Findings() // An exemption closes the finding, and keeps a copy of it.
	open := page.Open()
	maps.Copy(heardOf, open)
	var changed []finding.Finding
	for _, f := range heardOf {
		if f.Type != string(config.UserData) {
			continue
		}
		_, isOpen := open[f.Subject]
		isJudged := slices.ContainsFunc(v.Results, func(result node.Result) bool { return result.Instance == f.Name })
		if isJudged || isOpen && len(names) == 0 {
			changed = append(changed, f)
		}
	}
	slices.SortFunc(changed, func(a, b finding.Finding) int { return cmp.Compare(a.Name, b.Name) })
	v.Findings = append(v.Findings, changed...)
}
