package bastion

import (
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/cluster"
)

// A security group's key is its name if kOps makes it, and its id if it is the user's own.

func isOwnGroup(key string) bool { return strings.HasPrefix(key, "sg-") }

// keysOf returns the security groups of the roles' instance groups.
func keysOf(c *cluster.Cluster, roles ...cluster.Role) []string {
	var keys []string
	for _, group := range c.GroupsOf(roles...) {
		if group.GroupOverride != "" {
			keys = append(keys, string(group.GroupOverride))
		} else {
			keys = append(keys, c.SecurityGroupName(group.Role))
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func machineKeys(c *cluster.Cluster) []string {
	return keysOf(c, cluster.ControlPlane, cluster.APIServer, cluster.Node)
}

// guardedKeys returns every group that may have rules of ours, from the outside in.
func guardedKeys(c *cluster.Cluster) []string {
	if !hasBastion(c) {
		return machineKeys(c)
	}
	bastions := keysOf(c, cluster.Bastion)
	machines := slices.DeleteFunc(machineKeys(c), func(key string) bool { return slices.Contains(bastions, key) })
	return slices.Concat([]string{c.BalancerGroupName()}, bastions, machines)
}

// grant is a rule in a group.
type grant struct {
	group string
	rule
}

// grants maps each grant to the spec field behind it.
type grants map[grant]string

func (g grants) add(field, group string, rules ...rule) {
	for _, r := range rules {
		if _, known := g[grant{group, r}]; !known {
			g[grant{group, r}] = field
		}
	}
}

const (
	accessField  = "spec.sshAccess"
	subnetsField = "spec.subnets"
	bastionField = "the Bastion instance group"
)

// layout is a way in which kOps lets SSH in.
type layout int

const (
	direct       layout = iota // no bastion
	guardedNLB                 // sources on the load balancer's own security group
	grouplessNLB               // sources on the bastion's, as kOps 1.26 to 1.28 built it
)

// desiredGrants returns the rules that kOps makes for a layout.
func desiredGrants(c *cluster.Cluster, n network, layout layout) grants {
	g := grants{}
	if layout == direct {
		for _, machines := range machineKeys(c) {
			for _, source := range c.SSHAccess {
				g.add(accessField, machines, sshFrom(string(source)))
			}
		}
		return g
	}
	admitSources := func(group string) {
		for _, source := range c.SSHAccess {
			g.add(accessField, group, sourceRules(string(source), layout)...)
		}
		for _, source := range n.ranges {
			g.add(subnetsField, group, sourceRules(source, layout)...)
		}
	}
	front := c.BalancerGroupName()
	if layout == guardedNLB {
		g.add(bastionField, front, allEgress...)
		admitSources(front)
	}
	for _, bastion := range keysOf(c, cluster.Bastion) {
		g.add(bastionField, bastion, allEgress...)
		if layout == guardedNLB {
			g.add(bastionField, front, tooBigFrom(bastion))
			g.add(bastionField, bastion, sshFrom(front), tooBigFrom(front))
		} else {
			admitSources(bastion)
		}
		for _, machines := range machineKeys(c) {
			g.add(bastionField, machines, sshFrom(bastion))
		}
	}
	return g
}

// sourceRules admits SSH and path MTU discovery from a source. A prefix list may be of either family.
func sourceRules(source string, layout layout) []rule {
	ssh := sshFrom(source)
	switch prefix, isCIDR := ssh.prefix(); {
	case isCIDR && prefix.Addr().Is4():
		return []rule{ssh, tooBigFrom(source)}
	case isCIDR:
		return []rule{ssh, icmpv6From(source)}
	case layout == grouplessNLB:
		return []rule{ssh}
	default:
		return []rule{ssh, tooBigFrom(source), icmpv6From(source)}
	}
}

// layouts returns the layout to guard, and those whose rules are no surplus
// because kOps may be part-way from one to another.
func layouts(c *cluster.Cluster, l *live) (current layout, tolerated []layout) {
	if !hasBastion(c) {
		return direct, nil
	}
	// Instance groups change before anything is applied, so only the cloud can say that the bastion is there.
	if len(l.balancers) == 0 || len(l.scalingGroups) == 0 {
		tolerated = append(tolerated, direct)
	}
	switch {
	case len(l.balancers) > 0 && l.balancers[0].groupless():
		return grouplessNLB, append(tolerated, guardedNLB)
	case slices.ContainsFunc(l.balancers, (*balancer).groupless):
		return guardedNLB, append(tolerated, grouplessNLB)
	default:
		return guardedNLB, tolerated
	}
}
