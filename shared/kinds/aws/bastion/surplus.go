package bastion

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
)

// verdict is what becomes of an ingress rule that the spec does not give. A rule without a class is left.
type verdict struct {
	class plan.Class
	why   string
}

// judge decides on a rule of the group with that key. The bastion's groups are for SSH alone.
func (d *differ) judge(key string, r liveRule) verdict {
	if isBastionsGroup(d.c, key) {
		return verdict{class: plan.Tighten}
	}
	return d.judgeOnMachines(r)
}

// judgeOnMachines decides on the groups of the control plane and the nodes, which carry much besides SSH.
//
//	source                                looks like a controller's   otherwise
//	one of kOps's groups                  left                        left
//	another, only on load balancers       left                        risky
//	another, on anything else             risky                       risky
//	private CIDR, exactly tcp 22          left                        tighten
//	private CIDR, wider                   left                        risky
//	public CIDR                           risky                       tighten
//	prefix list (may be public)           risky                       risky
func (d *differ) judgeOnMachines(r liveRule) verdict {
	public, byController := r.peer.isPublic(d.live.vpcRanges), d.live.looksLikeAControllers(d.c, r)
	switch holder := d.live.holders[r.peer.group]; {
	case !r.admitsSSH(), d.live.isKopsGroup(d.c, r.peer):
		return verdict{}
	case d.live.isFormerBastions(d.c, r.peer) && holder != "":
		return verdict{plan.Risky, fmt.Sprintf(" The spec has no bastion in that group, yet %s has it.", holder)}
	case d.live.isFormerBastions(d.c, r.peer):
		return verdict{}
	case byController && (public || r.peer.isPrefixList()):
		return verdict{plan.Risky, " Its description is a Kubernetes controller's, but anyone can type that."}
	case byController && holder != "":
		return verdict{plan.Risky, fmt.Sprintf(" It looks like a Kubernetes controller's, but %s has that group, "+
			"and is no load balancer.", holder)}
	case byController:
		return verdict{}
	case public || r.peer.isCIDR() && r.isSSH():
		return verdict{class: plan.Tighten}
	default:
		return verdict{plan.Risky, " A workload may rely on it."}
	}
}

const controllerMark = "elbv2.k8s.aws/"

// looksLikeAControllers goes by what anyone can set. The load balancer controller describes its rules.
// The cloud controller tags its groups instead, and never admits SSH alone from one.
func (l *live) looksLikeAControllers(c *kops.Cluster, r liveRule) bool {
	if strings.Contains(r.description, controllerMark) || strings.Contains(r.description, "kubernetes.io/rule/") {
		return true
	}
	source := l.groups.of(r.peer)
	return source != nil && c.Marks(source.tags) && !r.isSSH()
}

// isKopsGroup goes by names, which are unique in a VPC. A role's group that overrides have replaced also needs
// the cluster's tags: its instances keep it until they are rolled.
func (l *live) isKopsGroup(c *kops.Cluster, p peer) bool {
	source := l.groups.of(p)
	if source == nil {
		return false
	}
	isSource := func(key string) bool { return l.groups.find(key) == source }
	isRoles := slices.ContainsFunc(c.Groups, func(g kops.InstanceGroup) bool { return isSource(c.SecurityGroupName(g.Role)) })
	return isOverride(c, source) || slices.ContainsFunc(guardedKeys(c), isSource) || isRoles && c.Marks(source.tags)
}

// isFormerBastions reports whether the peer looks like the group that kOps leaves behind when the bastion goes.
// Anyone can make such a group.
func (l *live) isFormerBastions(c *kops.Cluster, p peer) bool {
	source := l.groups.of(p)
	return source != nil && !hasBastion(c) && c.Marks(source.tags) && source == l.groups.find(c.SecurityGroupName(kops.Bastion))
}

// isDeletedGroup reports whether the peer is one of the cluster's groups that is gone. A rule from it admits nobody.
func (l *live) isDeletedGroup(p peer) bool {
	return p.isGroup() && l.groups.of(p) == nil && l.earlier.ids[p.group].Type == groupType
}

// unprovenSources returns the ids of the groups from which SSH is excused only while load balancers alone hold them.
func (l *live) unprovenSources(c *kops.Cluster) (ids []string) {
	for _, key := range guardedKeys(c) {
		group := l.groups.find(key)
		if group == nil || isBastionsGroup(c, key) {
			continue
		}
		for _, r := range group.rules {
			isSpecs := r.peer.group == string(c.Services.BalancerGroup)
			isExcused := l.looksLikeAControllers(c, r) || l.isFormerBastions(c, r.peer)
			if r.peer.isGroup() && r.admitsSSH() && isExcused && !isSpecs && !l.isKopsGroup(c, r.peer) {
				ids = append(ids, r.peer.group)
			}
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// revocation returns the change that removes every copy of a rule.
func (d *differ) revocation(key string, group *securityGroup, copies []liveRule, v verdict) plan.Change {
	r := copies[0]
	change := ruleChange(groupResource(key), r.rule, r.peer, plan.Remove)
	change.Class, change.Severity, change.SpecField = v.class, finding.High, accessField
	change.Summary = fmt.Sprintf("It admits %s, which the spec does not.%s", r.traffic(), v.why)
	switch {
	case r.admitsSSH() && r.peer.isPublic(d.live.vpcRanges):
		change.Severity = finding.Critical
	case r.isPathMTU(): // It lets nobody in, and kOps leaves one behind for each source that it drops.
		change.Severity = finding.Low
	}
	change.Takes = []plan.Item{d.ruleItem(key, r.rule)}
	change.LeftByKops = isLeftByKops(d.c, key, r)
	change.Causes = d.surplusRuleCauses(key, group, copies)
	if r.description != "" {
		change.Fields = append(change.Fields, plan.Field{Name: "description", Before: r.description})
	}
	for _, r := range copies {
		change.IDs = append(change.IDs, r.id)
	}
	change.Op = revoke{groupID: group.id, ruleIDs: change.IDs}
	return change
}
