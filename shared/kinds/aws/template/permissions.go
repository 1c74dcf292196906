package template

import (
	"slices"

	"github.com/fleetward/fleetward/shared/cloud/aws/permission"
	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/kinds/aws/awskind"
	"github.com/fleetward/fleetward/shared/kops"
)

func permissions(c *kops.Cluster, scope permission.Scope, access awskind.Access) []policy.Statement {
	statements := []policy.Statement{permission.Describe(
		"autoscaling:DescribeAutoScalingGroups", "ec2:DescribeImages", "ec2:DescribeInstances", "ec2:DescribeLaunchTemplateVersions",
		"ec2:DescribeLaunchTemplates", "ec2:DescribeSecurityGroups", "ec2:DescribeSubnets",
	)}
	for _, group := range c.Groups {
		if name, isUsers := usersParameter(group.Template.Image); isUsers {
			statements = append(statements, permission.On(parameterARN(scope, name), "ssm:GetParameter"))
		}
	}
	if access == awskind.ReadOnly {
		return statements
	}
	templates := scope.ARN("ec2", "launch-template/*")
	tagged := policy.Conditions{}.With("StringEquals", "aws:ResourceTag/"+kops.ClusterTag, c.Name)
	const byTag = "An ARN holds an id that is not known in advance, so the cluster's tag limits it."
	// PassRole is checked only when a group is created or updated, and EC2 has no condition on what a version holds.
	statements = append(statements, policy.Statement{
		Actions: []string{"ec2:CreateLaunchTemplateVersion", "ec2:ModifyLaunchTemplate"}, Resources: []string{templates},
		Conditions: tagged, Wildcard: byTag,
	})
	if access != awskind.ByHand {
		return statements
	}

	// Auto Scaling lets only someone who could launch from a template point a group at it.
	const forLaunch = "What a launch makes has no id yet. It needs a template, and that must be the cluster's."
	launched := []string{scope.ARN("ec2", "instance/*"), scope.ARN("ec2", "network-interface/*"), scope.ARN("ec2", "volume/*")}
	spot := []string{scope.ARN("ec2", "spot-instances-request/*")} // It has no key for the template. Its instance has.
	used := []string{
		permission.Scope{Partition: scope.Partition, Region: scope.Region}.ARN("ec2", "image/*"),
		scope.ARN("ec2", "key-pair/*"), scope.ARN("ec2", "subnet/*"),
	}
	// Clusters share subnets and keys. A launch may not join another's security group, or bear its name.
	fromTemplate := policy.Conditions{}.With("ArnLike", "ec2:LaunchTemplate", templates)
	notAnothers := fromTemplate.With("StringEqualsIfExists", "aws:ResourceTag/"+kops.ClusterTag, c.Name)
	statements = append(statements,
		policy.Statement{
			Actions:    []string{"autoscaling:UpdateAutoScalingGroup"},
			Resources:  []string{scope.ARN("autoscaling", "autoScalingGroup:*:autoScalingGroupName/*")},
			Conditions: tagged, Wildcard: byTag,
		},
		policy.Statement{Actions: []string{"ec2:RunInstances"}, Resources: []string{templates}, Conditions: tagged, Wildcard: byTag},
		policy.Statement{
			Actions: []string{"ec2:RunInstances"}, Resources: slices.Concat(used, launched), Conditions: fromTemplate, Wildcard: forLaunch,
		},
		policy.Statement{Actions: []string{"ec2:RunInstances"}, Resources: spot, Wildcard: forLaunch},
		policy.Statement{
			Actions: []string{"ec2:RunInstances"}, Resources: []string{scope.ARN("ec2", "security-group/*")},
			Conditions: notAnothers, Wildcard: forLaunch,
		},
		policy.Statement{
			Actions: []string{"ec2:CreateTags"}, Resources: slices.Concat(launched, spot), Wildcard: forLaunch,
			Conditions: policy.Conditions{}.With("StringEquals", "ec2:CreateAction", "RunInstances").
				With("StringEqualsIfExists", "aws:RequestTag/"+kops.ClusterTag, c.Name),
		})
	var roles []string
	for _, role := range c.ManagedRoles() {
		roles = append(roles, scope.IAM("role/"+c.RoleName(role)))
	}
	if len(roles) == 0 {
		return statements
	}
	return append(statements, policy.Statement{
		Actions: []string{"iam:PassRole"}, Resources: roles,
		Conditions: policy.Conditions{}.With("StringEquals", "iam:PassedToService", c.EC2Principals()...),
	})
}
