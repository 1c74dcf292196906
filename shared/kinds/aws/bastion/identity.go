package bastion

import (
	"cmp"
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/fleetward/fleetward/shared/kops"
)

// kOps finds the bastion's load balancer by its tags, which anyone can put on any other. A name cannot be
// changed, and a time of creation cannot be chosen, so those decide here.

// hasKopsName reports whether kOps could have given the bastion's load balancer that name.
func hasKopsName(c *kops.Cluster, b *balancer) bool {
	return b.name == c.BalancerName(revisionOf(c, b))
}

// revisionOf is empty for the first load balancer, whatever its tags say.
func revisionOf(c *kops.Cluster, b *balancer) string {
	if b == nil || b.name == c.BalancerName("") {
		return ""
	}
	return b.tags[kops.RevisionTag]
}

// identifyBalancers returns the bastion's load balancers, the current one first, and others that are tagged or named alike.
//
// kOps replaces a load balancer for one reason: to give it security groups. So there are at most two, the first
// one without groups and its successor with them, and a load balancer that has groups is never replaced.
func identifyBalancers(c *kops.Cluster, candidates []*balancer) (bastions, claimants []*balancer) {
	isFirst := func(b *balancer) bool { return b.name == c.BalancerName("") }
	// A successor counts for more than the first only if all about it fits.
	rank := func(b *balancer) int {
		switch {
		case !b.groupless() && (isFirst(b) || c.Owns(b.tags)):
			return 0
		case isFirst(b):
			return 1
		default:
			return 2
		}
	}
	sorted := slices.SortedFunc(slices.Values(candidates), func(a, b *balancer) int {
		return cmp.Or(rank(a)-rank(b), a.created.Compare(b.created), cmp.Compare(a.name, b.name))
	})
	for _, b := range sorted {
		switch {
		case !c.MayNameBalancer(b.name) && b.tags[kops.NameTag] != c.BalancerTagName():
		case hasKopsName(c, b) && len(bastions) == 0, isFirst(b) && b.groupless():
			bastions = append(bastions, b)
		default:
			claimants = append(claimants, b)
		}
	}
	return bastions, claimants
}

// weighUse corrects what names and tags have said by where the bastion's name and instances lead. It needs those reads done.
func (l *live) weighUse(c *kops.Cluster) {
	// Another cluster's bastion may have a name that begins alike.
	l.claimants = slices.DeleteFunc(l.claimants, func(b *balancer) bool {
		return b.tags[kops.NameTag] != c.BalancerTagName() && !c.Owns(b.tags) && !hasKopsName(c, b) && !l.isAliased(b)
	})
	if len(l.balancers) < 2 || l.isInService(c, l.current()) {
		return
	}
	if unread := cmp.Or(l.failed.records, l.failed.scalingGroups, l.failed.targetGroups); unread != nil {
		l.balancers, l.failed.balancers = nil, errors.New("which of two load balancers is the bastion's could not be told")
		return
	}
	// Until kOps has moved the bastion to a successor, the first stays the one to guard.
	l.balancers, l.claimants = l.balancers[1:], append(l.claimants, l.current())
}

func (l *live) isAliased(b *balancer) bool {
	return slices.ContainsFunc(l.records, func(record types.ResourceRecordSet) bool { return describeRecord(record) == aliasTo(b.dnsName) })
}

// isInService reports whether the bastion's name or its instances lead to a load balancer.
func (l *live) isInService(c *kops.Cluster, b *balancer) bool {
	targets := l.targetsOf(c, b)
	for _, group := range l.scalingGroups {
		if targets != nil && slices.Contains(group.targetGroups, targets.arn) {
			return true
		}
	}
	return l.isAliased(b)
}

func (l *live) currentTargets(c *kops.Cluster) *targetGroup { return l.targetsOf(c, l.current()) }

// targetsOf returns a load balancer's target group, or nil. It too is known by its name alone.
func (l *live) targetsOf(c *kops.Cluster, b *balancer) *targetGroup {
	revision := revisionOf(c, b)
	// Where a successor's target group was missing, fleetward 0.1.0 made it under the load balancer's own name.
	for _, name := range []string{c.TargetGroupName(revision), c.BalancerName(revision)} {
		if i := slices.IndexFunc(l.targetGroups, func(g *targetGroup) bool { return g.name == name }); i >= 0 {
			return l.targetGroups[i]
		}
	}
	return nil
}
