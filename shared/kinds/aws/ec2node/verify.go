package ec2node

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/cloud/aws/trail/eventhistory"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/kinds/aws/awskind"
	"github.com/fleetward/fleetward/shared/node"
)

// Verifier judges the instances of one cluster.
type Verifier struct {
	Site      *account.Site
	Inventory *Inventory
	Now       time.Time
	// Known gives it the events and the ledger, if there are any. It writes nothing.
	Known engine.Known
	// NodeClaims holds the ids of the instances that Karpenter has a NodeClaim for, where those could be read.
	NodeClaims map[string]bool

	// sort is nil for a cluster of kOps. Of any other, Site.Cluster holds only the name and the region.
	sort cluster
	// origins holds what it has learnt of the instances, and stored the dossiers as it read them.
	origins      map[string]origin
	stored       map[string]string
	ledgerUnread error
	// listed holds those that it has read, and that are not terminated.
	listed map[string]*instance
	// latest is the last evidence that has the cluster's groups.
	latest      *evidence
	quarantined *node.Answer[map[string]node.Quarantine]
	history     *eventhistory.History
	// members holds, by id, the cases of the instances that it has tied to an instance group.
	members map[string]*judgement
	// setAside holds the ids of those that a quarantine has changed.
	setAside map[string]bool
	// unsure is why there may be others.
	unsure error
}

func (v *Verifier) cluster() cluster {
	if v.sort != nil {
		return v.sort
	}
	return newKopsCluster(v.Site, v.Inventory)
}

// Verify implements node.Verifier. In a sweep it may return results together
// with an error: then some instances could not be read, or told to claim the cluster or not.
func (v *Verifier) Verify(ctx context.Context, refs []node.Ref) ([]node.Result, error) {
	c := v.Site.Cluster
	ids := make([]string, len(refs))
	for i, ref := range refs {
		ids[i] = ref.Name
	}
	instances, unread := v.Inventory.instances(ctx, v.Site.AWS, ids)
	v.unsure = cmp.Or(v.unsure, unread)
	if unread != nil && len(instances) == 0 {
		return nil, awskind.AsDoubt(unread)
	}
	existing := slices.DeleteFunc(slices.Clone(instances), func(i *instance) bool { return i.terminated })
	judged, undecided := v.judgeAll(ctx, existing, len(refs) == 0)
	v.unsure = cmp.Or(v.unsure, undecided.first())
	if len(refs) == 0 {
		var results []node.Result
		for _, i := range instances {
			if result, claims := judged[i.id]; claims {
				results = append(results, result)
			}
		}
		return results, cmp.Or(awskind.AsDoubt(unread), undecided.first())
	}
	listed := map[string]*instance{}
	for _, i := range instances {
		listed[i.id] = i
	}
	results := make([]node.Result, len(refs))
	for n, ref := range refs {
		result, claims := judged[ref.Name]
		if !claims {
			result = node.NewResult(c.Name, ref.Name)
		}
		switch i, err := listed[ref.Name], undecided[ref.Name]; {
		case claims && ref.Zone != "" && ref.Zone != result.Zone:
			result.Reasons = slices.Clone(result.Reasons)
			result.Reject("wrong-zone", "The instance is in %s, not in %s.", result.Zone, ref.Zone)
		case claims:
		case err != nil:
			result.Unreadable(awskind.AsDoubt(err))
		case i != nil && i.terminated:
			result.Terminated = true
			result.Doubt(node.CodeGone, "It has been terminated.")
		case i != nil:
			result.Reject(node.CodeNoClaim, "It has none of the tags, profiles or security groups of %s.", c.Name)
		case unread != nil:
			result.Unreadable(awskind.AsDoubt(unread))
		default:
			result.Doubt(node.CodeGone, "%s has no such instance: it is gone, or too new to be listed.", c.Region)
		}
		results[n] = result
	}
	return results, nil
}

// keep holds on to a member's case, for what that exposes, and to its settings, for its dossier.
func (v *Verifier) keep(j *judgement) node.Result {
	if o, seen := j.origin(), j.firstSeen(); v.sort == nil && seen != o.FirstSeen {
		o.FirstSeen = seen
		v.origins[j.i.id] = o
	}
	if v.members == nil {
		v.members, v.setAside = map[string]*judgement{}, map[string]bool{}
	}
	if j.isSetAside {
		v.setAside[j.i.id] = true
	}
	if j.InstanceGroup != "" && v.sort == nil && !j.isSetAside {
		v.members[j.i.id] = j
	} else {
		v.unsure = cmp.Or(v.unsure, j.Err)
	}
	return j.Result
}

// failures holds an error for each instance's id.
type failures map[string]error

func (f failures) first() error {
	for _, err := range f {
		return awskind.AsDoubt(fmt.Errorf("some instances may claim the cluster unseen: %w", err))
	}
	return nil
}
