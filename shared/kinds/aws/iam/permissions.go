package iam

import (
	"maps"
	"slices"

	"github.com/fleetward/fleetward/shared/cloud/aws/dnszone"
	"github.com/fleetward/fleetward/shared/cloud/aws/permission"
	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/kinds/aws/awskind"
	"github.com/fleetward/fleetward/shared/kops"
)

func permissions(c *kops.Cluster, scope permission.Scope, access awskind.Access) []policy.Statement {
	var statements []policy.Statement
	allow := func(resources []string, conditions policy.Conditions, words string) {
		if len(resources) > 0 {
			statements = append(statements, policy.Statement{
				Actions: actions("iam", words), Resources: resources, Conditions: conditions,
				Wildcard: "A role can be made again under any path, any profile shared, and any policy attached. They are only read.",
			})
		}
	}
	named := func(resource string, roles ...kops.Role) (arns []string) {
		for _, role := range roles {
			arns = append(arns, scope.IAM(resource+"/"+c.RoleName(role)))
		}
		return arns
	}
	// All four, so that a role that comes into use is at least reported on.
	readable := slices.Concat(named("role", kops.Roles...), named("role/*", kops.Roles...))
	allow(readable, nil, "GetRole GetRolePolicy ListAttachedRolePolicies ListRolePolicies")
	allow([]string{scope.IAM("instance-profile/*")}, nil, "GetInstanceProfile")
	allow([]string{scope.IAM("policy/*"), "arn:" + scope.Partition + ":iam::aws:policy/*"}, nil, "GetPolicy GetPolicyVersion")
	if c.Kops == nil {
		statements = append(statements, permission.Describe("route53:ListHostedZones"), policy.Statement{
			Actions: []string{"route53:GetHostedZone"}, Resources: []string{dnszone.Pattern(c, scope.Partition)},
			Wildcard: "The spec gives the zone by name.",
		})
	}
	if access == awskind.ReadOnly {
		return statements
	}

	// No condition can limit what a document says. A boundary caps it, so each call that sets a policy requires the spec's.
	// IAM has no such key for passing a role or filling a profile, and a removal must not wait for the boundary.
	var bounded policy.Conditions
	roles := named("role", c.ManagedRoles()...)
	if c.IAM.Boundary != "" {
		bounded = bounded.With("StringEquals", "iam:PermissionsBoundary", string(c.IAM.Boundary))
		allow(roles, bounded, "PutRolePermissionsBoundary")
	} else if access == awskind.ByHand {
		allow(roles, nil, "DeleteRolePermissionsBoundary")
	}
	allow(roles, bounded, "PutRolePolicy UpdateAssumeRolePolicy")
	allow(roles, nil, "DeleteRolePolicy DetachRolePolicy")
	var profiles, passed []string
	for _, role := range c.ManagedRoles() {
		var arns []string
		for _, arn := range c.IAM.External[role] {
			arns = append(arns, string(arn))
		}
		if len(arns) > 0 {
			allow(named("role", role), bounded.With("ArnEquals", "iam:PolicyARN", arns...), "AttachRolePolicy")
		}
		if !c.SharesProfile(c.RoleName(role)) {
			profiles = append(profiles, named("instance-profile", role)...)
			passed = append(passed, named("role", role)...)
		}
	}
	allow(passed, policy.Conditions{}.With("StringEquals", "iam:PassedToService", c.EC2Principals()...), "PassRole")
	ourTags := policy.Conditions{}.With("ForAllValues:StringEquals", "aws:TagKeys", slices.Sorted(maps.Keys(c.OwnedTags("")))...)
	allow(roles, ourTags, "TagRole")
	allow(profiles, ourTags, "TagInstanceProfile")
	allow(profiles, nil, "AddRoleToInstanceProfile RemoveRoleFromInstanceProfile")
	if access == awskind.ByHand || c.Kops == nil {
		allow(roles, bounded, "CreateRole")
		allow(profiles, nil, "CreateInstanceProfile")
	}
	return statements
}
