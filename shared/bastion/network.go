package bastion

import (
	"cmp"
	"errors"
	"slices"

	"github.com/fleetward/fleetward/shared/account"
	"github.com/fleetward/fleetward/shared/cluster"
)

type subnet = account.Subnet

// network is what the spec's subnets mean for the bastion.
type network struct {
	// ranges are the IPv4 CIDRs of every eligible subnet: health checks come from there.
	ranges []string
	// chosen holds the load balancer's subnet in each zone, sorted by zone.
	chosen []subnet
}

func eligible(c *cluster.Cluster, s cluster.Subnet) bool {
	private := s.Type == cluster.PrivateSubnet || s.Type == cluster.DualStackSubnet
	return hasBastion(c) && private == c.Bastion.Internal
}

// needsLookup reports whether the spec leaves an eligible subnet's range to the cloud.
func needsLookup(c *cluster.Cluster) bool {
	return c != nil && slices.ContainsFunc(c.Subnets, func(s cluster.Subnet) bool { return eligible(c, s) && s.CIDR == "" })
}

// resolveNetwork joins the spec's subnets with the live ones. The rules need
// only ranges, so subnets are chosen, and must exist, only when choose is set.
func resolveNetwork(c *cluster.Cluster, live []subnet, choose bool) (network, error) {
	var n network
	candidates, err := eligibleSubnets(c)
	if err != nil {
		return n, err
	}
	for i, s := range candidates {
		if s.CIDR == "" || s.Zone == "" && choose {
			found, err := account.FindSubnet(c, s, live)
			if err != nil {
				return n, err
			}
			s.CIDR, candidates[i].Zone = cmp.Or(s.CIDR, cluster.IPv4Range(found.CIDR)), cmp.Or(s.Zone, found.Zone)
		}
		if s.CIDR != "" { // An IPv6-only subnet has none.
			n.ranges = append(n.ranges, string(s.CIDR))
		}
	}
	if !choose {
		return n, nil
	}
	for _, s := range bestPerZone(c, candidates) {
		found, err := account.FindSubnet(c, s, live)
		if err != nil {
			return n, err
		}
		n.chosen = append(n.chosen, found)
	}
	return n, nil
}

func eligibleSubnets(c *cluster.Cluster) ([]cluster.Subnet, error) {
	switch candidates := slices.DeleteFunc(slices.Clone(c.Subnets), func(s cluster.Subnet) bool { return !eligible(c, s) }); {
	case len(candidates) > 0 || !hasBastion(c):
		return candidates, nil
	case c.Bastion.Internal:
		return nil, errors.New("spec.subnets: an Internal bastion load balancer needs a subnet of type Private or DualStack")
	default:
		return nil, errors.New("spec.subnets: a Public bastion load balancer needs a subnet of type Public or Utility")
	}
}

// bestPerZone returns the load balancer's subnets, sorted by zone.
func bestPerZone(c *cluster.Cluster, candidates []cluster.Subnet) []cluster.Subnet {
	sorted := slices.SortedFunc(slices.Values(candidates), func(a, b cluster.Subnet) int {
		return cmp.Or(cmp.Compare(a.Zone, b.Zone), score(c, b)-score(c, a), cmp.Compare(a.Name, b.Name))
	})
	return slices.CompactFunc(sorted, func(a, b cluster.Subnet) bool { return a.Zone == b.Zone && a.Zone != "" })
}

// score ranks the subnets of a zone as kOps does.
func score(c *cluster.Cluster, s cluster.Subnet) int {
	score := map[cluster.SubnetType]int{cluster.UtilitySubnet: 3, cluster.DualStackSubnet: 2}[s.Type]
	if usedBy(c.GroupsOf(cluster.ControlPlane), s) {
		score++
	}
	return score
}

func usedBy(groups []cluster.InstanceGroup, s cluster.Subnet) bool {
	return slices.ContainsFunc(groups, func(g cluster.InstanceGroup) bool { return slices.Contains(g.Subnets, s.Name) })
}

func addressType(c *cluster.Cluster) string {
	if slices.ContainsFunc(c.Subnets, func(s cluster.Subnet) bool { return s.IPv6CIDR != "" && usedBy(c.Groups, s) }) {
		return dualStack
	}
	return ipv4
}
