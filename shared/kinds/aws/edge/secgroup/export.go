package secgroup

import (
	"reflect"
	"slices"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/export/desired"
	"github.com/fleetward/fleetward/shared/kops"
)

// OnlySSHNote is for an export that holds the kind bastion's share of the machines' rules alone.
const OnlySSHNote = "The machines' security groups have only their rules for SSH and their egress. " +
	"The kind network adds those that let the machines reach each other."

// Export adds a kind's groups with those of their rules, beside what another kind has added.
func Export(c *kops.Cluster, kind config.Kind, wanted Grants, r *desired.Resources) {
	r.Network.VPC = &desired.VPC{ID: c.NetworkID}
	if c.NetworkID == "" {
		r.Network.VPC.NameTag = c.Name
	}
	for _, key := range KeysFor(c, kind) {
		group := ExportedGroup(c, key, r)
		for _, g := range wanted.Sorted() {
			rule := exportRule(c, g)
			isThere := slices.ContainsFunc(group.Rules, func(other desired.Rule) bool { return reflect.DeepEqual(other, rule) })
			if g.Group == key && !isThere && (!g.Egress || !group.Existing) { // The user's own has its egress, which must outlast a destroy.
				group.Rules = append(group.Rules, rule)
			}
		}
	}
}

// ExportedGroup returns a group of the export, which it adds if need be.
func ExportedGroup(c *kops.Cluster, key string, r *desired.Resources) *desired.SecurityGroup {
	if i := slices.IndexFunc(r.SecurityGroups, func(group desired.SecurityGroup) bool { return group.Name == key }); i >= 0 {
		return &r.SecurityGroups[i]
	}
	group := desired.SecurityGroup{Name: key, Existing: IsOwnGroup(key), Rules: []desired.Rule{}}
	if !group.Existing {
		group.Description, group.Tags = describeGroup(key), c.OwnedTags(key)
	}
	r.SecurityGroups = append(r.SecurityGroups, group)
	return &r.SecurityGroups[len(r.SecurityGroups)-1]
}

func exportRule(c *kops.Cluster, g Grant) desired.Rule {
	r := desired.Rule{Direction: g.Direction(), Protocol: g.apiProtocol(), FromPort: g.From, ToPort: g.To}
	r.Tags = g.Tags(c, c.Labels)
	switch {
	case g.Peer.isIPv4():
		r.IPv4 = g.Peer.String()
	case g.Peer.IsCIDR():
		r.IPv6 = g.Peer.String()
	default:
		r.PrefixList, r.Group = g.Peer.PrefixList, g.Peer.Group
	}
	return r
}
