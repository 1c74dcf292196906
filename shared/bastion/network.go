package bastion

import (
	"cmp"
	"errors"
	"maps"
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
	candidates := map[string][]cluster.Subnet{}
	for _, s := range c.Subnets {
		if !eligible(c, s) {
			continue
		}
		if s.CIDR == "" || s.Zone == "" && choose {
			found, err := account.FindSubnet(c, s, live)
			if err != nil {
				return n, err
			}
			s.CIDR, s.Zone = cmp.Or(s.CIDR, cluster.IPv4Range(found.CIDR)), cmp.Or(s.Zone, found.Zone)
		}
		if s.CIDR != "" { // An IPv6-only subnet has none.
			n.ranges = append(n.ranges, string(s.CIDR))
		}
		candidates[s.Zone] = append(candidates[s.Zone], s)
	}
	if len(candidates) == 0 && hasBastion(c) {
		if c.Bastion.Internal {
			return n, errors.New("spec.subnets: an Internal bastion load balancer needs a subnet of type Private or DualStack")
		}
		return n, errors.New("spec.subnets: a Public bastion load balancer needs a subnet of type Public or Utility")
	}
	for _, zone := range slices.Sorted(maps.Keys(candidates)) {
		if !choose {
			break
		}
		best := slices.MinFunc(candidates[zone], func(a, b cluster.Subnet) int {
			return cmp.Or(score(c, b)-score(c, a), cmp.Compare(a.Name, b.Name))
		})
		found, err := account.FindSubnet(c, best, live)
		if err != nil {
			return n, err
		}
		n.chosen = append(n.chosen, found)
	}
	return n, nil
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

func wantsDualStack(c *cluster.Cluster) bool {
	return slices.ContainsFunc(c.Subnets, func(s cluster.Subnet) bool { return s.IPv6CIDR != "" && usedBy(c.Groups, s) })
}
