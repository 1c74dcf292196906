package engine

import (
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/kops"
)

func (r *roll) addIdentities(c *kops.Cluster) {
	for _, role := range c.ManagedRoles() {
		r.add(config.IAM, config.Role, c.RoleName(role))
		r.addPolicies(c.IAM.External[role]...)
	}
	for _, account := range c.ServiceAccountsWithRoles() {
		r.add(config.IAM, config.Role, c.ServiceAccountRoleName(account))
		r.addPolicies(account.Attached...)
	}
	if c.IAM.Boundary != "" {
		r.addPolicies(c.IAM.Boundary)
	}
	if len(c.ServiceAccounts.Audiences) > 0 {
		r.add(config.IAM, config.OIDCProvider, c.ServiceAccounts.Issuer)
	}
	for _, bucket := range c.Stores().Buckets() {
		r.add(config.IAM, config.StateStore, bucket)
	}
	for _, group := range c.Groups {
		r.add(config.IAM, config.InstanceProfile, c.ProfileName(group))
	}
}

func (r *roll) addPolicies(arns ...kops.PolicyARN) {
	for _, arn := range arns {
		r.add(config.IAM, config.Policy, string(arn))
	}
}
