package verification

import (
	"context"
	"slices"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/ledger"
	"github.com/fleetward/fleetward/shared/node"
	"github.com/fleetward/fleetward/shared/node/kube"
)

// waivers are those in force for a cluster's nodes.
type waivers []plan.Waiver

// readWaivers makes no call for a cluster with nothing to exempt. A failure is a note, since it leaves every verdict standing.
func (r Run) readWaivers(ctx context.Context, entry config.Cluster, v *Verdicts) (all waivers) {
	isUnverified := func(result node.Result) bool { return result.Verdict != node.Verified && result.Err == nil }
	if r.identifying || len(v.Findings) == 0 && !slices.ContainsFunc(v.Results, isUnverified) {
		return nil
	}
	var found *ledger.Ledger
	var err error
	name, kinds := entry.Name, []config.Kind{config.Instance}
	if v.instancePage != nil {
		all, kinds = v.instancePage.Waivers.InForce(r.Now), nil
	}
	switch {
	case entry.EKS != nil:
		kinds = append(kinds, config.Hybrid)
		found, err = r.Ledger(ctx, entry.EKS.Region)
	case v.spec == nil:
	case v.spec.Provider == kops.AWS:
		name = v.spec.Name
		found, err = r.Ledger(ctx, v.spec.Region)
	case r.GoogleLedger != nil:
		name = v.spec.Name
		found, err = r.GoogleLedger(ctx, v.spec)
	}
	for i := 0; i < len(kinds) && found != nil && err == nil; i++ {
		var page *ledger.Page
		if page, err = found.ReadHead(ctx, ledger.Unit{Cluster: name, Kind: string(kinds[i])}); err == nil {
			all = append(all, page.Waivers.InForce(r.Now)...)
		}
	}
	if err != nil {
		v.Notes = append(v.Notes, engine.UnreadWaiversNote(err))
	}
	return all
}

func (all waivers) termsWhere(covers func(plan.Waiver) bool) string {
	if i := slices.IndexFunc(all, covers); i >= 0 {
		return all[i].Terms()
	}
	return ""
}

// termsFor returns those on which all that speaks against a node is waived. The functions report an instance and its Node apart.
func (all waivers) termsFor(result node.Result) string {
	asInstance := func(r node.Result) string {
		r.ID = r.Instance
		return all.termsWhere(func(w plan.Waiver) bool { return w.Covers(r.Finding(finding.InstanceType)) })
	}
	asNode := func(r node.Result) string {
		return all.termsWhere(func(w plan.Waiver) bool { return w.Covers(r.Finding(finding.NodeType)) })
	}
	instance, own := result.Only(isInstances), result.Only(kube.IsOwn)
	switch {
	case result.IsOnlyUnproven():
		group := finding.Resource{Type: node.GroupType, Name: result.InstanceGroup}
		return all.termsWhere(func(w plan.Waiver) bool { return w.Finding.Resource == group })
	case asNode(result) != "":
		return asNode(result)
	case own.Verdict != node.Verified && asNode(own) == "":
		return ""
	case instance.Verdict == node.Verified:
		return asNode(own)
	default:
		return asInstance(instance)
	}
}
