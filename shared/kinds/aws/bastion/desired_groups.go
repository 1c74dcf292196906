package bastion

import (
	"github.com/fleetward/fleetward/shared/kinds/aws/edge/secgroup"
	"github.com/fleetward/fleetward/shared/kops"
)

const (
	accessField  = "spec.sshAccess"
	subnetsField = "spec.subnets"
	bastionField = "the Bastion instance group"
)

// desiredGrants returns the rules that kOps makes for a layout, given the ranges that health checks come from.
func desiredGrants(c *kops.Cluster, ranges []secgroup.Peer, layout layout) secgroup.Grants {
	g := secgroup.Grants{}
	if layout == direct {
		for _, machines := range secgroup.MachineKeys(c) {
			for _, source := range c.SSHAccess {
				g.Add(accessField, machines, secgroup.SSHFrom(secgroup.SpecPeer(source)))
			}
		}
		return g
	}

	admitSources := func(group string) {
		for _, source := range c.SSHAccess {
			g.Add(accessField, group, sourceRules(secgroup.SpecPeer(source), layout)...)
		}
		for _, source := range ranges {
			g.Add(subnetsField, group, sourceRules(source, layout)...)
		}
	}
	front := c.BalancerGroupName()
	for _, bastion := range secgroup.KeysOf(c, kops.Bastion) {
		switch layout {
		case guardedNLB:
			g.Add(bastionField, bastion, secgroup.AllEgress...)
			g.Add(bastionField, bastion, secgroup.SSHFrom(secgroup.GroupPeer(front)), secgroup.TooBigFrom(secgroup.GroupPeer(front)))
			g.Add(bastionField, front, secgroup.AllEgress...)
			g.Add(bastionField, front, secgroup.TooBigFrom(secgroup.GroupPeer(bastion)))
			admitSources(front)
		case grouplessNLB:
			g.Add(bastionField, bastion, secgroup.AllEgress...)
			admitSources(bastion)
		case classicELB: // Only what every kOps that built one has in common.
			g.Add(bastionField, bastion, secgroup.SSHFrom(secgroup.GroupPeer(front)))
			for _, source := range c.SSHAccess {
				g.Add(accessField, front, secgroup.SSHFrom(secgroup.SpecPeer(source)))
			}
		}
		for _, machines := range secgroup.MachineKeys(c) {
			g.Add(bastionField, machines, secgroup.SSHFrom(secgroup.GroupPeer(bastion)))
		}
	}
	return g
}

// sourceRules admits SSH and path MTU discovery from a source.
func sourceRules(source secgroup.Peer, layout layout) []secgroup.Rule {
	if layout == grouplessNLB && source.IsPrefixList() {
		return []secgroup.Rule{secgroup.SSHFrom(source)}
	}
	return append([]secgroup.Rule{secgroup.SSHFrom(source)}, secgroup.PathMTUFrom(source)...)
}

// serviceGrants returns the rules for Kubernetes Services that follow from the spec and may include tcp 22.
// They are never surplus. They are not for SSH either, so this kind puts none back.
func serviceGrants(c *kops.Cluster) secgroup.Grants {
	all := secgroup.Grants{}
	for _, g := range secgroup.NodePortGrants(c) {
		if g.Protocol == secgroup.TCP {
			all.Add("", g.Group, g.Rule)
		}
	}
	if balancers := string(c.Services.BalancerGroup); balancers != "" {
		for _, machines := range secgroup.MachineKeys(c) {
			all.Add("", machines, secgroup.AllFrom(secgroup.GroupPeer(balancers)))
		}
	}
	return all
}
