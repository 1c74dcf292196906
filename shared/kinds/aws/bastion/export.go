package bastion

import (
	"fmt"
	"maps"
	"slices"

	"github.com/fleetward/fleetward/shared/cloud/aws/dnszone"
	"github.com/fleetward/fleetward/shared/export/desired"
	"github.com/fleetward/fleetward/shared/kops"
)

// export describes today's layout. Only a live load balancer could show that the older one is in use.
func export(c *kops.Cluster, r *desired.Resources) error {
	candidates, err := eligibleSubnets(c)
	if err != nil {
		return err
	}
	r.Network.VPC = &desired.VPC{ID: c.NetworkID}
	if c.NetworkID == "" {
		r.Network.VPC.NameTag = c.Name
	}
	exportGroups(c, candidates, r)
	if !hasBastion(c) {
		return nil
	}
	zoneless := slices.IndexFunc(candidates, func(s kops.Subnet) bool { return s.Zone == "" })
	if zoneless >= 0 && len(candidates) > 1 {
		r.Notes = append(r.Notes, fmt.Sprintf("The subnet %s states no zone. A load balancer takes one subnet in each, "+
			"so state the zones if two share one.", candidates[zoneless].Name))
	}
	name := c.BalancerName("")
	r.Bastion = &desired.Bastion{
		Name: name, Scheme: scheme(c.Bastion.Internal), AddressType: addressType(c), SecurityGroups: []string{c.BalancerGroupName()},
		Tags: c.OwnedTags(c.BalancerTagName()), Port: sshPort,
		TargetGroup: desired.TargetGroup{
			Name: name, CheckInterval: checkInterval, CheckThreshold: checkThreshold, Attributes: wantedAttributes,
			Tags: c.OwnedTags(name), AutoScalingGroups: scalingGroupNames(c),
		},
	}
	for _, id := range c.Bastion.AdditionalGroups {
		r.Bastion.SecurityGroups = append(r.Bastion.SecurityGroups, string(id))
	}
	for _, s := range bestPerZone(c, candidates) {
		r.Bastion.Subnets = append(r.Bastion.Subnets, referTo(c, s, r))
	}
	r.Notes = append(r.Notes, "The bastions' Auto Scaling groups are not defined. Attach them once they exist: "+
		"Terraform does that at its next apply.")
	if hasRecords(c) {
		r.Bastion.DNSName, r.Network.Zone = c.Bastion.PublicName, dnszone.Reference(c)
	} else if c.Bastion.PublicName != "" {
		r.Notes = append(r.Notes, nameConflict(c))
	}
	return nil
}

func referTo(c *kops.Cluster, s kops.Subnet, r *desired.Resources) string {
	subnet := desired.Subnet{Name: s.Name, ID: s.ID, CIDR: string(s.CIDR)}
	if s.ID == "" {
		subnet.NameTag = c.SubnetTagName(s)
	}
	if !slices.Contains(r.Network.Subnets, subnet) {
		r.Network.Subnets = append(r.Network.Subnets, subnet)
	}
	return s.Name
}

func exportGroups(c *kops.Cluster, candidates []kops.Subnet, r *desired.Resources) {
	var ranges []peer
	var lookedUp []desired.Rule
	for _, s := range candidates {
		if s.CIDR != "" {
			ranges = append(ranges, cidrPeer(string(s.CIDR)))
		} else if s.ID != "" { // Any other is IPv6 only.
			for _, each := range []rule{sshFrom(peer{}), tooBigFrom(peer{})} {
				lookedUp = append(lookedUp, desired.Rule{
					Direction: each.direction(), Protocol: each.protocol, FromPort: each.from,
					ToPort: each.to, Subnet: referTo(c, s, r),
				})
			}
		}
	}
	wanted := desiredGrants(c, ranges, layoutsOf(c, &live{}).current)
	made := slices.DeleteFunc(machineKeys(c), isOwnGroup)
	if len(made) > 0 {
		r.Notes = append(r.Notes, "The machines' security groups have only their rules for SSH and their egress. "+
			"Add those that let the machines reach each other.")
		for _, key := range made {
			wanted.add("", key, allEgress...) // Terraform would leave them none.
		}
	}
	sorted := slices.SortedFunc(maps.Keys(wanted), func(a, b grant) int { return byPriority(a.rule, b.rule) })
	for _, key := range guardedKeys(c) {
		group := desired.SecurityGroup{Name: key, Existing: isOwnGroup(key), Rules: []desired.Rule{}}
		if !group.Existing {
			group.Description, group.Tags = describeGroup(key), c.OwnedTags(key)
		}
		for _, g := range sorted {
			if g.group == key && (!g.egress || !group.Existing) { // The user's own has its egress, which must outlast a destroy.
				group.Rules = append(group.Rules, exportRule(c, g))
			}
		}
		if key == c.BalancerGroupName() {
			group.Rules = append(group.Rules, lookedUp...)
		}
		r.SecurityGroups = append(r.SecurityGroups, group)
	}
}

func exportRule(c *kops.Cluster, g grant) desired.Rule {
	r := desired.Rule{Direction: g.direction(), Protocol: g.protocol, FromPort: g.from, ToPort: g.to}
	if g.protocol == allProtocols {
		r.Protocol = desired.AllProtocols
	}
	r.Tags = g.tags(c, c.Labels)
	switch {
	case g.peer.isIPv4():
		r.IPv4 = g.peer.String()
	case g.peer.isCIDR():
		r.IPv6 = g.peer.String()
	default:
		r.PrefixList, r.Group = g.peer.prefixList, g.peer.group
	}
	return r
}
