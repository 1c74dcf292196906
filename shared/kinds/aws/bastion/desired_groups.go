package bastion

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/kops"
)

// A security group's key is its name if kOps makes it, and its id if it is the user's own.

func isOwnGroup(key string) bool { return strings.HasPrefix(key, "sg-") }

// keysOf returns the security groups of the roles' instance groups.
func keysOf(c *kops.Cluster, roles ...kops.Role) []string {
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

// machineKeys leaves out the API servers: they are in the control plane's group, and kOps gives their overrides no rules.
func machineKeys(c *kops.Cluster) []string {
	return keysOf(c, kops.ControlPlane, kops.Node)
}

// isBastionsGroup reports whether kOps makes that group for the bastion alone.
func isBastionsGroup(c *kops.Cluster, key string) bool {
	return key == c.BalancerGroupName() || key == c.SecurityGroupName(kops.Bastion)
}

// guardedKeys returns every group that may have rules of ours, from the outside in.
func guardedKeys(c *kops.Cluster) []string {
	if !hasBastion(c) {
		return machineKeys(c)
	}
	bastions := keysOf(c, kops.Bastion)
	machines := slices.DeleteFunc(machineKeys(c), func(key string) bool { return slices.Contains(bastions, key) })
	return slices.Concat([]string{c.BalancerGroupName()}, bastions, machines)
}

// kopsKeys returns the names of the groups that kOps may make for the cluster's machines and its bastion.
func kopsKeys(c *kops.Cluster) []string {
	return []string{
		c.BalancerGroupName(), c.SecurityGroupName(kops.Bastion), c.SecurityGroupName(kops.ControlPlane), c.SecurityGroupName(kops.Node),
	}
}

// unusedKeys returns those of them that the spec has no use for. kOps deletes none, so they may exist.
func unusedKeys(c *kops.Cluster) []string {
	guarded := guardedKeys(c)
	return slices.DeleteFunc(kopsKeys(c), func(key string) bool { return slices.Contains(guarded, key) })
}

// grant is a rule in a group.
type grant struct {
	group string
	rule
}

// tagName returns the Name tag that kOps gives the rule. It tags no ICMP rule for an address.
func (g grant) tagName(c *kops.Cluster) (name string, tagged bool) {
	source, target := g.peer.String(), nameInTags(c, g.group)
	switch {
	case g.peer.isGroup():
		source = nameInTags(c, g.peer.group)
	case g.peer.isPrefixList():
		source = "0.0.0.0/0" // kOps's default, when it has no CIDR.
	}
	if g.egress {
		source, target = target, source
	}
	tagged = g.peer.isGroup() || g.protocol != icmp && g.protocol != icmpv6
	return fmt.Sprintf("from-%s-%s-%s-%dto%d-%s", source, g.direction(), g.protocol, g.from, g.to, target), tagged
}

// nameInTags returns what kOps calls a group: for one of the user's own, its id and the role that uses it.
func nameInTags(c *kops.Cluster, key string) string {
	for _, group := range c.GroupsOf(kops.Bastion, kops.ControlPlane, kops.Node) {
		if string(group.GroupOverride) == key {
			return key + "-" + string(group.Role)
		}
	}
	return key
}

// tags returns the tags that kOps gives the rule. A rule inherits its group's, and the user's own group has none of kOps's.
func (g grant) tags(c *kops.Cluster, labels kops.Tags) kops.Tags {
	switch name, tagged := g.tagName(c); {
	case !tagged:
		return nil
	case isOwnGroup(g.group):
		return kops.Tags{kops.NameTag: name}
	default:
		return kops.Merge(labels, c.IdentityTags(name))
	}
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

// desiredGrants returns the rules that kOps makes for a layout, given the ranges that health checks come from.
func desiredGrants(c *kops.Cluster, ranges []peer, layout layout) grants {
	g := grants{}
	if layout == direct {
		for _, machines := range machineKeys(c) {
			for _, source := range c.SSHAccess {
				g.add(accessField, machines, sshFrom(specPeer(source)))
			}
		}
		return g
	}

	admitSources := func(group string) {
		for _, source := range c.SSHAccess {
			g.add(accessField, group, sourceRules(specPeer(source), layout)...)
		}
		for _, source := range ranges {
			g.add(subnetsField, group, sourceRules(source, layout)...)
		}
	}
	front := c.BalancerGroupName()
	for _, bastion := range keysOf(c, kops.Bastion) {
		switch layout {
		case guardedNLB:
			g.add(bastionField, bastion, allEgress...)
			g.add(bastionField, bastion, sshFrom(groupPeer(front)), tooBigFrom(groupPeer(front)))
			g.add(bastionField, front, allEgress...)
			g.add(bastionField, front, tooBigFrom(groupPeer(bastion)))
			admitSources(front)
		case grouplessNLB:
			g.add(bastionField, bastion, allEgress...)
			admitSources(bastion)
		case classicELB: // Only what every kOps that built one has in common.
			g.add(bastionField, bastion, sshFrom(groupPeer(front)))
			for _, source := range c.SSHAccess {
				g.add(accessField, front, sshFrom(specPeer(source)))
			}
		}
		for _, machines := range machineKeys(c) {
			g.add(bastionField, machines, sshFrom(groupPeer(bastion)))
		}
	}
	return g
}

// sourceRules admits SSH and path MTU discovery from a source. A prefix list may be of either family.
func sourceRules(source peer, layout layout) []rule {
	ssh := sshFrom(source)
	switch {
	case source.isIPv4():
		return []rule{ssh, tooBigFrom(source)}
	case source.isCIDR():
		return []rule{ssh, icmpv6From(source)}
	case layout == grouplessNLB:
		return []rule{ssh}
	default:
		return []rule{ssh, tooBigFrom(source), icmpv6From(source)}
	}
}

// serviceGrants returns the rules for Kubernetes Services that follow from the spec and may include tcp 22.
// They are never surplus. They are not for SSH either, so none is put back.
func serviceGrants(c *kops.Cluster) (all []grant) {
	ports := c.Services.NodePorts
	for _, nodes := range keysOf(c, kops.Node) {
		for _, source := range c.Services.NodePortSources {
			all = append(all, grant{nodes, rule{protocol: tcp, from: ports.From, to: ports.To, peer: specPeer(source)}})
		}
	}
	if balancers := string(c.Services.BalancerGroup); balancers != "" {
		for _, machines := range machineKeys(c) {
			all = append(all, grant{machines, rule{protocol: allProtocols, peer: groupPeer(balancers)}})
		}
	}
	return all
}
