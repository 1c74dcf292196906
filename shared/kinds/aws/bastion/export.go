package bastion

import (
	"fmt"
	"slices"

	"github.com/fleetward/fleetward/shared/cloud/aws/dnszone"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/export/desired"
	"github.com/fleetward/fleetward/shared/kinds/aws/edge/nlb"
	"github.com/fleetward/fleetward/shared/kinds/aws/edge/secgroup"
	"github.com/fleetward/fleetward/shared/kops"
)

// export describes today's layout. Only a live load balancer could show that the older one is in use.
func export(c *kops.Cluster, r *desired.Resources) error {
	candidates, err := eligibleSubnets(c)
	if err != nil {
		return err
	}
	exportRules(c, candidates, r)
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
		Name: name, Scheme: nlb.Scheme(c.Bastion.Internal), AddressType: addressType(c), SecurityGroups: []string{c.BalancerGroupName()},
		Tags: c.OwnedTags(c.BalancerTagName()), Port: secgroup.SSHPort,
		TargetGroup: desired.TargetGroup{
			Name: name, CheckInterval: nlb.CheckInterval, CheckThreshold: nlb.CheckThreshold, Attributes: nlb.WantedAttributes,
			Tags: c.OwnedTags(name), AutoScalingGroups: bastionGroups(c),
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

func exportRules(c *kops.Cluster, candidates []kops.Subnet, r *desired.Resources) {
	var ranges []secgroup.Peer
	var lookedUp []desired.Rule
	for _, s := range candidates {
		if s.CIDR != "" {
			ranges = append(ranges, secgroup.CIDRPeer(string(s.CIDR)))
		} else if s.ID != "" { // Any other is IPv6 only.
			for _, each := range []secgroup.Rule{secgroup.SSHFrom(secgroup.Peer{}), secgroup.TooBigFrom(secgroup.Peer{})} {
				lookedUp = append(lookedUp, desired.Rule{
					Direction: each.Direction(), Protocol: each.Protocol, FromPort: each.From,
					ToPort: each.To, Subnet: referTo(c, s, r),
				})
			}
		}
	}
	wanted := desiredGrants(c, ranges, layoutsOf(c, &live{}).current)
	made := slices.DeleteFunc(secgroup.MachineKeys(c), secgroup.IsOwnGroup)
	if len(made) > 0 {
		r.Notes = append(r.Notes, secgroup.OnlySSHNote)
		for _, key := range made {
			wanted.Add("", key, secgroup.AllEgress...) // Terraform would leave them none.
		}
	}
	secgroup.Export(c, config.Bastion, wanted, r)
	if hasBastion(c) {
		front := secgroup.ExportedGroup(c, c.BalancerGroupName(), r)
		front.Rules = append(front.Rules, lookedUp...)
	}
}
