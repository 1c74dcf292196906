package engine

import (
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/kops"
)

func (r *roll) addIdentities(c *kops.Cluster) {
	for _, role := range c.ManagedRoles() {
		r.add(config.IAM, config.Role, c.RoleName(role))
	}
	for _, group := range c.Groups {
		r.add(config.IAM, config.InstanceProfile, c.ProfileName(group))
	}
}
