package ec2node

import (
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/cluster"
)

// claim is how an instance presents itself as one of the cluster's.
type claim int

const (
	noClaim claim = iota
	// bySharedProfile may as well be a claim on another cluster that shares the profile.
	bySharedProfile
	outright
)

// roleOfProfile returns the cluster's role that a profile stands for by its name, and whether it is a shared one.
func roleOfProfile(c *cluster.Cluster, profile string) (role cluster.Role, shared, known bool) {
	for _, group := range c.Groups {
		if strings.EqualFold(profile, c.ProfileName(group)) {
			return group.Role, group.Profile != "", true
		}
	}
	return "", false, false
}

// roleNamed returns the cluster's role whose IAM role has that name.
func roleNamed(c *cluster.Cluster, name string) (cluster.Role, bool) {
	index := slices.IndexFunc(cluster.Roles, func(role cluster.Role) bool { return strings.EqualFold(name, c.RoleName(role)) })
	return cluster.Roles[max(index, 0)], index >= 0
}

func claimOf(c *cluster.Cluster, vpc string, i *instance, roles lookup[string]) claim {
	_, shared, known := roleOfProfile(c, i.profile)
	_, holdsOurRole := roleNamed(c, roles[i.profile].Value)
	inOurGroup := i.vpc == vpc && slices.ContainsFunc(cluster.Roles, func(role cluster.Role) bool { return slices.Contains(i.groups, c.SecurityGroupName(role)) })
	_, namesAGroup := i.tags[cluster.GroupTag]
	switch {
	case c.Marks(i.tags) || known && !shared || holdsOurRole || inOurGroup:
		return outright
	case shared && namesAGroup:
		return bySharedProfile
	default:
		return noClaim
	}
}

// isAnothers reports whether an instance that only has a shared profile is another cluster's business:
// one that is guarded too, and so judges it, or one whose own Auto Scaling group lists it.
func isAnothers(c *cluster.Cluster, i *instance, e *evidence, guarded []string) bool {
	other := &cluster.Cluster{Name: i.tags[cluster.ClusterTag]}
	return other.Name != "" && other.Name != c.Name && (slices.Contains(guarded, other.Name) ||
		slices.ContainsFunc(cluster.Roles, func(role cluster.Role) bool {
			return e.members[i.id].Value.group == other.AutoScalingGroupName(cluster.InstanceGroup{Name: i.tags[cluster.GroupTag], Role: role})
		}))
}
