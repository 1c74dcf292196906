package secgroup

import (
	"slices"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/kops"
)

// Owner returns the one kind that compares a rule, which is spelt as in a spec.
//
//	in a group of the bastion's alone                                   bastion
//	in a group of the machines, and admits tcp 22
//	    from one of those groups, or as the spec's node ports           network
//	    from anywhere else                                              bastion
//	any other                                                           network
//
// Where the bastion shares a group with machines, its own rules for SSH and path MTU discovery stay its own.
func Owner(c *kops.Cluster, g Grant) config.Kind {
	bastions, isOnMachines := KeysOf(c, kops.Bastion), slices.Contains(MachineKeys(c), g.Group)
	isOnBastion := IsBastionsGroup(c, g.Group) || slices.Contains(bastions, g.Group)
	switch {
	case isOnBastion && (!isOnMachines || g.IsPathMTU() && g.Peer.Group != APIKey(c)):
		return config.Bastion
	case isOnMachines && g.IsSSH() && slices.Contains(bastions, g.Peer.Group):
		return config.Bastion
	case isOnMachines && g.AdmitsSSH() && !IsMachines(c, g.Peer) && !slices.Contains(NodePortGrants(c), g):
		return config.Bastion
	default:
		return config.Network
	}
}

// IsMachines reports whether the peer is a group of the control plane or the nodes, or was until overrides replaced it.
func IsMachines(c *kops.Cluster, p Peer) bool {
	roles := []string{c.SecurityGroupName(kops.ControlPlane), c.SecurityGroupName(kops.Node)}
	return slices.Contains(append(MachineKeys(c), roles...), p.Group)
}

// NodePortGrants returns the rules that follow from spec.nodePortAccess.
func NodePortGrants(c *kops.Cluster) (all []Grant) {
	ports := c.Services.NodePorts
	for _, nodes := range KeysOf(c, kops.Node) {
		for _, source := range c.Services.NodePortSources {
			for _, protocol := range []string{TCP, UDP} {
				all = append(all, Grant{Group: nodes, Rule: NewRule(false, protocol, ports.From, ports.To, SpecPeer(source))})
			}
		}
	}
	return all
}
