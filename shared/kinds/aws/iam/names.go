package iam

import (
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/kinds/aws/statestore"
	"github.com/fleetward/fleetward/shared/kops"
)

// derives knows all four roles, whether or not a group uses them yet, and any service account's whose name is not cut.
// A profile has its role's name.
func derives(cluster, name string) bool {
	c := kops.Cluster{Name: strings.ToLower(cluster)}
	return strings.HasSuffix(strings.ToLower(name), c.ServiceAccountSuffix()) ||
		slices.ContainsFunc(kops.Roles, func(kind kops.Role) bool { return strings.EqualFold(name, c.RoleName(kind)) })
}

func names(c *kops.Cluster) []string {
	all := slices.Concat(c.SharedProfiles(), statestore.Names(c))
	for _, w := range accountRoles(c) {
		all = append(all, w.name)
	}
	return all
}

// managedByAWS returns the name of a policy that AWS manages, and that nobody in the account can change.
func managedByAWS(arn kops.PolicyARN) (name string, ok bool) {
	_, name, ok = strings.Cut(string(arn), ":iam::aws:policy/")
	return name, ok
}
