package bastion

import (
	"cmp"
	"errors"
	"slices"

	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/kinds/aws/edge/nlb"
	"github.com/fleetward/fleetward/shared/kinds/aws/edge/secgroup"
	"github.com/fleetward/fleetward/shared/kops"
)

type subnet = account.Subnet

func eligible(c *kops.Cluster, s kops.Subnet) bool {
	private := s.Type == kops.PrivateSubnet || s.Type == kops.DualStackSubnet
	return hasBastion(c) && private == c.Bastion.Internal
}

// needsLookup reports whether the spec leaves an eligible subnet's range to the cloud.
func needsLookup(c *kops.Cluster) bool {
	return c != nil && slices.ContainsFunc(c.Subnets, func(s kops.Subnet) bool { return eligible(c, s) && s.CIDR == "" })
}

// healthCheckRanges returns the IPv4 ranges of every eligible subnet: health checks come from there.
// With an error, it returns those that it could tell.
func healthCheckRanges(c *kops.Cluster, live []subnet) (ranges []secgroup.Peer, unknown error) {
	candidates, unknown := eligibleSubnets(c)
	for _, s := range candidates {
		cidr := string(s.CIDR)
		if cidr == "" {
			found, err := account.FindSubnet(c, s, live)
			cidr, unknown = found.CIDR, cmp.Or(unknown, err)
		}
		if cidr != "" { // An IPv6-only subnet has none.
			ranges = append(ranges, secgroup.CIDRPeer(cidr))
		}
	}
	return ranges, unknown
}

// missingSubnetError means that the VPC lacks one of the spec's subnets.
type missingSubnetError struct {
	error
	subnet kops.Subnet
}

// chooseSubnets returns the load balancer's subnet in each zone, sorted by zone.
func chooseSubnets(c *kops.Cluster, live []subnet) (chosen []subnet, err error) {
	candidates, err := eligibleSubnets(c)
	if err != nil {
		return nil, err
	}
	for i, s := range candidates {
		if s.CIDR == "" || s.Zone == "" {
			found, err := account.FindSubnet(c, s, live)
			if err != nil {
				return nil, missingSubnetError{err, s}
			}
			candidates[i].Zone = cmp.Or(s.Zone, found.Zone)
		}
	}
	for _, s := range bestPerZone(c, candidates) {
		found, err := account.FindSubnet(c, s, live)
		if err != nil {
			return nil, missingSubnetError{err, s}
		}
		chosen = append(chosen, found)
	}
	return chosen, nil
}

func eligibleSubnets(c *kops.Cluster) ([]kops.Subnet, error) {
	switch candidates := slices.DeleteFunc(slices.Clone(c.Subnets), func(s kops.Subnet) bool { return !eligible(c, s) }); {
	case len(candidates) > 0 || !hasBastion(c):
		return candidates, nil
	case c.Bastion.Internal:
		return nil, errors.New("spec.subnets: an Internal bastion load balancer needs a subnet of type Private or DualStack")
	default:
		return nil, errors.New("spec.subnets: a Public bastion load balancer needs a subnet of type Public or Utility")
	}
}

// bestPerZone returns the load balancer's subnets, sorted by zone.
func bestPerZone(c *kops.Cluster, candidates []kops.Subnet) []kops.Subnet {
	sorted := slices.SortedFunc(slices.Values(candidates), func(a, b kops.Subnet) int {
		return cmp.Or(cmp.Compare(a.Zone, b.Zone), score(c, b)-score(c, a), cmp.Compare(a.Name, b.Name))
	})
	return slices.CompactFunc(sorted, func(a, b kops.Subnet) bool { return a.Zone == b.Zone && a.Zone != "" })
}

// score ranks the subnets of a zone as kOps does.
func score(c *kops.Cluster, s kops.Subnet) int {
	score := map[kops.SubnetType]int{kops.UtilitySubnet: 3, kops.DualStackSubnet: 2}[s.Type]
	if usedBy(c.GroupsOf(kops.ControlPlane), s) {
		score++
	}
	return score
}

func usedBy(groups []kops.InstanceGroup, s kops.Subnet) bool {
	return slices.ContainsFunc(groups, func(g kops.InstanceGroup) bool { return slices.Contains(g.Subnets, s.Name) })
}

func addressType(c *kops.Cluster) string {
	if slices.ContainsFunc(c.Subnets, func(s kops.Subnet) bool { return s.IPv6CIDR != "" && usedBy(c.Groups, s) }) {
		return nlb.DualStack
	}
	return nlb.IPv4
}

// grouplessRanges returns the ranges of the subnets that groupless load balancers are in now.
// The bastion must admit those, even after the spec has moved on.
func (l *live) grouplessRanges() (ranges []secgroup.Peer) {
	for _, s := range l.subnets {
		isIn := func(b *nlb.Balancer) bool { return b.Groupless() && slices.Contains(nlb.SubnetIDs(b.Subnets), s.ID) }
		if s.CIDR != "" && slices.ContainsFunc(l.Balancers, isIn) {
			ranges = append(ranges, secgroup.CIDRPeer(s.CIDR))
		}
	}
	return ranges
}
