package iam

import (
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/kops"
)

// derives knows all four roles, whether or not a group uses them yet. A profile has its role's name.
func derives(cluster, name string) bool {
	c := kops.Cluster{Name: strings.ToLower(cluster)}
	return slices.ContainsFunc(kops.Roles, func(kind kops.Role) bool { return strings.EqualFold(name, c.RoleName(kind)) })
}

func names(c *kops.Cluster) []string { return c.SharedProfiles() }

// managedRole returns which of the cluster's roles has that name.
func managedRole(c *kops.Cluster, name string) (kops.Role, bool) {
	for _, kind := range c.ManagedRoles() {
		if strings.EqualFold(name, c.RoleName(kind)) {
			return kind, true
		}
	}
	return "", false
}

// managedByAWS returns the name of a policy that AWS manages, and that nobody in the account can change.
func managedByAWS(arn kops.PolicyARN) (name string, ok bool) {
	_, name, ok = strings.Cut(string(arn), ":iam::aws:policy/")
	return name, ok
}
