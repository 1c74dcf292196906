package ec2node

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/kinds/aws/awskind"
	"github.com/fleetward/fleetward/shared/node"
)

// Verifier judges the instances of one cluster.
type Verifier struct {
	Site      *account.Site
	Inventory *Inventory
	Now       time.Time

	// members holds, by id, the cases of the instances that it has tied to an instance group.
	members map[string]*judgement
	// unsure is why there may be others.
	unsure error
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
	judged, undecided := v.judgeAll(ctx, slices.DeleteFunc(slices.Clone(instances), func(i *instance) bool { return i.terminated }))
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

// keep holds on to a member's case, for what that exposes.
func (v *Verifier) keep(j *judgement) node.Result {
	if v.members == nil {
		v.members = map[string]*judgement{}
	}
	if j.InstanceGroup != "" {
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

// judgeAll returns the verdicts on those instances that claim the cluster.
func (v *Verifier) judgeAll(ctx context.Context, instances []*instance) (map[string]node.Result, failures) {
	c := v.Site.Cluster
	var strange []string
	for _, i := range instances {
		if _, _, known := roleOfProfile(c, i.profile); !known && i.profile != "" {
			strange = append(strange, i.profile)
		}
	}
	if len(strange) > 0 {
		strange = append(strange, c.SharedProfiles()...)
	}
	roles := v.Inventory.rolesIn(ctx, v.Site.AWS, strange)

	var claimants []*instance
	undecided := failures{}
	for _, i := range instances {
		if claimOf(c, v.Site.VPC, i, roles) != noClaim {
			claimants = append(claimants, i)
		} else if err := unreadRole(c, i.profile, roles); err != nil {
			undecided[i.id] = err
		}
	}
	judged := make(map[string]node.Result, len(claimants))
	if len(claimants) == 0 {
		return judged, undecided
	}
	e := gather(ctx, v.Site, claimants, roles)
	for _, i := range claimants {
		if err := cmp.Or(e.members[i.id].Err, e.groups.Err); claimOf(c, v.Site.VPC, i, roles) == outright {
			judged[i.id] = v.keep(judge(c, i, e, v.Now))
		} else if err != nil {
			undecided[i.id] = err
		} else if !isAnothers(c, i, e, v.Inventory.Clusters) {
			judged[i.id] = v.keep(judge(c, i, e, v.Now))
		}
	}
	return judged, undecided
}
