// Package events says which events wake each function, and turns an event into a hint.
// The stack, the local cloud and the decoder all read the same triggers.
package events

import (
	"regexp"

	"github.com/fleetward/fleetward/shared/cluster"
	"github.com/fleetward/fleetward/shared/config"
)

// The detail types that functions handle.
const (
	APICall     = "AWS API Call via CloudTrail"
	StateChange = "EC2 Instance State-change Notification"
	Scheduled   = "Scheduled Event"
)

// Trigger is a set of API calls to one service, or of its own events. Each becomes an EventBridge rule.
type Trigger struct {
	// Service is as in ec2.amazonaws.com.
	Service string
	// Global is set for a service whose events appear only in one region of a partition.
	Global bool
	Calls  []string
	// DetailTypes are the service's own events. A trigger has these or Calls.
	DetailTypes []string
	// NameKeys are the keys, anywhere in a call's request or response and in
	// any letter case, whose values name or identify what it touched.
	NameKeys []string
	// FallbackKeys are read in the same way, where no name is found under NameKeys.
	FallbackKeys []string
	// Foreign matches the names of things that cannot concern the kind. A call
	// that names only those is dropped. The rule still passes it, because a
	// pattern on ids would also miss an event whose ids were too large to log.
	Foreign *regexp.Regexp
}

// Triggers lists the calls that can change each kind.
var Triggers = map[config.Kind][]Trigger{
	config.SSHKey: {{
		Service:  "ec2",
		Calls:    []string{"CreateKeyPair", "DeleteKeyPair", "ImportKeyPair"},
		NameKeys: []string{"keyName", "keyPairId"},
	}},
	config.Instance: {{
		Service: "ec2",
		Calls: []string{
			"AssociateIamInstanceProfile", "AttachNetworkInterface", "CreateFleet", "DisassociateIamInstanceProfile",
			"ModifyInstanceAttribute", "ModifyNetworkInterfaceAttribute", "ReplaceIamInstanceProfileAssociation", "RunInstances",
		},
		// A fleet that launched nothing still names itself, and so calls for no sweep.
		NameKeys: []string{"fleetId", "instanceId", "instanceIds"},
		// It takes a read to find an interface's instance.
		FallbackKeys: []string{"networkInterfaceId"},
	}, {
		Service: "ec2", DetailTypes: []string{StateChange}, NameKeys: []string{"instance-id"},
	}, {
		Service:     "autoscaling",
		DetailTypes: []string{"EC2 Instance Launch Successful", "EC2 Instance Launch Unsuccessful", "EC2 Instance-launch Lifecycle Action"},
		NameKeys:    []string{"AutoScalingGroupName", "EC2InstanceId", "LifecycleHookName"},
	}},
	config.Hybrid: {{
		Service: "ssm", Calls: []string{"DeregisterManagedInstance", "RegisterManagedInstance", "UpdateManagedInstanceRole"}, NameKeys: []string{"instanceId"},
	}, {
		Service: "eks", Calls: []string{"UpdateClusterConfig"}, NameKeys: []string{"id", "name"},
	}},
	config.IAM: {{
		Service: "iam", Global: true,
		Calls: []string{
			"AddRoleToInstanceProfile", "AttachRolePolicy", "CreateInstanceProfile", "CreatePolicyVersion", "CreateRole", "DeleteInstanceProfile",
			"DeleteRole", "DeleteRolePermissionsBoundary", "DeleteRolePolicy", "DetachRolePolicy", "PutRolePermissionsBoundary", "PutRolePolicy",
			"RemoveRoleFromInstanceProfile", "SetDefaultPolicyVersion", "TagInstanceProfile", "TagRole", "UntagInstanceProfile", "UntagRole",
			"UpdateAssumeRolePolicy", "UpdateRole",
		},
		NameKeys: []string{"instanceProfileName", "policyArn", "roleName"},
	}},
	config.Bastion: {{
		Service: "ec2",
		Calls: []string{
			"AuthorizeSecurityGroupEgress", "AuthorizeSecurityGroupIngress", "CreateSecurityGroup", "CreateTags", "DeleteSecurityGroup",
			"DeleteTags", "ModifySecurityGroupRules", "RevokeSecurityGroupEgress", "RevokeSecurityGroupIngress",
			"UpdateSecurityGroupRuleDescriptionsEgress", "UpdateSecurityGroupRuleDescriptionsIngress",
		},
		NameKeys: []string{"groupId", "groupName", "resourceId", "securityGroupRuleId"},
		// Only whole ids: a security group may be called vpc-ssh.
		Foreign: regexp.MustCompile(`^((ami|eipalloc|eni|i|key|lt|nat|rtb|snap|subnet|vol|vpc)-[0-9a-f]{8,17}|fleet-[0-9a-f-]{36})$`),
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
		Service:  "autoscaling",
		Calls:    []string{"AttachLoadBalancerTargetGroups", "AttachTrafficSources", "CreateAutoScalingGroup", "DetachLoadBalancerTargetGroups", "DetachTrafficSources"},
		NameKeys: []string{"autoScalingGroupName"},
	}, {
		Service: "route53", Global: true,
		Calls:    []string{"ChangeResourceRecordSets"},
		NameKeys: []string{"name"},
	}},
}

// Heartbeat is the call that one function makes on the stack's topic at each sweep. It comes back only where a trail is logging.
var Heartbeat = Trigger{Service: "sns", Calls: []string{"TagResource"}}

// HeartbeatPattern matches the heartbeats of one role.
func HeartbeatPattern(role string) map[string]any {
	pattern := Heartbeat.Pattern()
	pattern["detail"].(map[string]any)["userIdentity"] = map[string]any{"sessionContext": map[string]any{"sessionIssuer": map[string]any{"arn": []string{role}}}}
	return pattern
}

// GlobalRegion returns the region in which the global events of a region's partition appear, or "".
// China is left to the sweep: it is not known whether its regions can forward to each other.
func GlobalRegion(region string) string {
	return map[string]string{"aws": "us-east-1", "aws-us-gov": "us-gov-west-1", "aws-eusc": "eusc-de-east-1"}[cluster.Spec{Region: region}.Partition()]
}

// Name tells a function's triggers apart.
func (t Trigger) Name() string {
	if t.DetailTypes != nil {
		return t.Service + "-events"
	}
	return t.Service
}

// Pattern returns the rule's event pattern. A failed call changed nothing, so it is left out.
func (t Trigger) Pattern() map[string]any {
	if t.DetailTypes != nil {
		return map[string]any{"source": []string{"aws." + t.Service}, "detail-type": t.DetailTypes}
	}
	return map[string]any{
		"source":      []string{"aws." + t.Service},
		"detail-type": []string{APICall},
		"detail": map[string]any{
			"eventSource": []string{t.eventSource()},
			"eventName":   t.Calls,
			"errorCode":   []any{map[string]any{"exists": false}},
		},
	}
}

func (t Trigger) eventSource() string { return t.Service + ".amazonaws.com" }
