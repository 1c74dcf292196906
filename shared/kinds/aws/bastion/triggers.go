package bastion

import (
	"regexp"

	"github.com/fleetward/fleetward/shared/cloud/aws/trigger"
)

var triggers = []trigger.Trigger{{
	Service: "ec2",
	Calls: []string{
		"AuthorizeSecurityGroupEgress", "AuthorizeSecurityGroupIngress", "CreateSecurityGroup", "CreateTags", "DeleteSecurityGroup",
		"DeleteTags", "ModifySecurityGroupRules", "RevokeSecurityGroupEgress", "RevokeSecurityGroupIngress",
		"UpdateSecurityGroupRuleDescriptionsEgress", "UpdateSecurityGroupRuleDescriptionsIngress",
	},
	NameKeys: []string{"groupId", "groupName", "resourceId", "securityGroupRuleId"},
	// Only whole ids: a security group may be called nat-instances.
	Foreign:     regexp.MustCompile(`^((ami|eipalloc|eni|i|key|lt|nat|rtb|snap|subnet|vol)-[0-9a-f]{8,17}|fleet-[0-9a-f-]{36})$`),
	NameTagOnly: regexp.MustCompile(`^vpc-[0-9a-f]{8,17}$`),
}, {
	Service: "elasticloadbalancing",
	Calls: []string{
		"AddTags", "CreateListener", "CreateLoadBalancer", "CreateTargetGroup", "DeleteListener", "DeleteLoadBalancer",
		"DeleteTargetGroup", "ModifyListener", "ModifyTargetGroup", "ModifyTargetGroupAttributes", "RemoveTags",
		"SetIpAddressType", "SetSecurityGroups", "SetSubnets",
	},
	NameKeys: []string{"listenerArn", "loadBalancerArn", "resourceArns", "targetGroupArn"},
	Foreign:  regexp.MustCompile(`:(loadbalancer|listener|listener-rule)/(app|net)/k8s-|:targetgroup/k8s-`),
}, {
	Service: "autoscaling",
	Calls: []string{
		"AttachLoadBalancerTargetGroups", "AttachTrafficSources", "CreateAutoScalingGroup",
		"DetachLoadBalancerTargetGroups", "DetachTrafficSources",
	},
	NameKeys: []string{"autoScalingGroupName"},
}, {
	Service: "route53", Global: true,
	Calls:    []string{"ChangeResourceRecordSets"},
	NameKeys: []string{"name"},
}}
