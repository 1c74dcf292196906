package bastion

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fleetward/fleetward/shared/cloud/aws/dnszone"
	"github.com/fleetward/fleetward/shared/cloud/aws/permission"
	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/kinds/aws/awskind"
	"github.com/fleetward/fleetward/shared/kops"
)

// needs collects what a function needs for one cluster.
type needs struct {
	c     *kops.Cluster
	scope permission.Scope
	// creates is set where the function may make whole resources, and risks where it may make risky changes.
	creates, risks bool
	statements     []policy.Statement
}

func permissions(c *kops.Cluster, scope permission.Scope, access awskind.Access) []policy.Statement {
	n := &needs{c: c, scope: scope, risks: access == awskind.ByHand, creates: access == awskind.ByHand || c.Kops == nil}
	// A bastion can be added without a deploy, and is then at least reported on.
	n.statements = []policy.Statement{permission.Describe(
		"ec2:DescribeNetworkInterfaces", "ec2:DescribeSecurityGroupRules", "ec2:DescribeSecurityGroups", "ec2:DescribeSubnets",
		"elasticloadbalancing:DescribeListeners", "elasticloadbalancing:DescribeLoadBalancers", "elasticloadbalancing:DescribeTags",
		"elasticloadbalancing:DescribeTargetGroupAttributes", "elasticloadbalancing:DescribeTargetGroups", "route53:ListHostedZones",
	)}
	n.allow(n.zone(), nil, "route53:GetHostedZone", "route53:ListResourceRecordSets")
	if access == awskind.ReadOnly {
		return n.statements
	}
	n.securityGroups()
	if hasBastion(c) {
		n.balancing()
		n.records()
	}
	return n.statements
}

func (n *needs) allow(resources []string, conditions policy.Conditions, actions ...string) {
	n.statements = append(n.statements, policy.Statement{
		Actions: actions, Resources: resources, Conditions: conditions,
		Wildcard: "AWS chooses these resources' ids, so they are limited by name or by a condition.",
	})
}

func (n *needs) arns(service string, resources ...string) []string {
	for i, resource := range resources {
		resources[i] = n.scope.ARN(service, resource)
	}
	return resources
}

// ifOwned returns one condition for each cluster tag: either is enough, so that a lost one can be put back.
func (n *needs) ifOwned(also policy.Conditions) []policy.Conditions {
	var conditions []policy.Conditions
	tags := n.c.ClusterTags()
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		conditions = append(conditions, also.With("StringEquals", "aws:ResourceTag/"+key, tags[key]))
	}
	return conditions
}

func (n *needs) ifRequestedAsOurs(operator string) policy.Conditions {
	return policy.Conditions{}.With(operator, "aws:RequestTag/"+kops.ClusterTag, n.c.Name).
		With(operator, "aws:RequestTag/"+n.c.OwnershipTag(), kops.Owned)
}

// onlyOurTags limits tagging to the keys known at deploy, and the cluster tags to their values.
func (n *needs) onlyOurTags() policy.Conditions {
	keys := append(slices.Sorted(maps.Keys(n.c.OwnedTags(""))), kops.RevisionTag)
	return n.ifRequestedAsOurs("StringEqualsIfExists").With("ForAllValues:StringEquals", "aws:TagKeys", keys...)
}

func (n *needs) securityGroups() {
	groups, rules := n.arns("ec2", "security-group/*"), n.arns("ec2", "security-group-rule/*")
	grant := []string{"ec2:AuthorizeSecurityGroupEgress", "ec2:AuthorizeSecurityGroupIngress"}
	write := append(slices.Clone(grant), "ec2:RevokeSecurityGroupIngress")
	creations := []string{"AuthorizeSecurityGroupEgress", "AuthorizeSecurityGroupIngress"}
	if n.creates {
		write = append(write, "ec2:RevokeSecurityGroupEgress")
		creations = append(creations, "CreateSecurityGroup")
		n.allow(groups, n.ifRequestedAsOurs("StringEquals"), "ec2:CreateSecurityGroup")
		n.allow(n.arns("ec2", "vpc/"+cmp.Or(n.c.NetworkID, "*")), nil, "ec2:CreateSecurityGroup")
	}
	for _, owned := range n.ifOwned(nil) {
		n.allow(groups, owned, write...)
	}
	for _, key := range guardedKeys(n.c) {
		if !isOwnGroup(key) {
			continue
		}
		n.allow(n.arns("ec2", "security-group/"+key), nil, grant...)
		// A rule in the user's own group gets a name that holds the group's id, and none of the cluster's tags.
		n.allow(rules, policy.Conditions{}.With("ForAllValues:StringEquals", "aws:TagKeys", kops.NameTag).
			With("StringLike", "aws:RequestTag/"+kops.NameTag, "from-*"+key+"-*").
			With("StringEquals", "ec2:CreateAction", "AuthorizeSecurityGroupEgress", "AuthorizeSecurityGroupIngress"), "ec2:CreateTags")
	}
	// IfExists, because kOps leaves some rules without tags. The group's own statement still limits the call.
	n.allow(rules, n.ifRequestedAsOurs("StringEqualsIfExists"), grant...)
	onCreation := n.ifRequestedAsOurs("StringEquals").With("StringEquals", "ec2:CreateAction", creations...)
	n.allow(slices.Concat(groups, rules), onCreation, "ec2:CreateTags")
	for _, owned := range n.ifOwned(n.onlyOurTags()) {
		n.allow(slices.Concat(groups, rules), owned, "ec2:CreateTags")
	}
}

func (n *needs) balancing() {
	const service = "elasticloadbalancing"
	// ELB makes these reads itself, with its caller's credentials.
	n.statements = append(n.statements, permission.Describe("ec2:DescribeAccountAttributes", "ec2:DescribeAddresses",
		"ec2:DescribeAvailabilityZones", "ec2:DescribeInternetGateways", "ec2:GetSecurityGroupsForVpc"))

	name := n.c.BalancerName("")
	named := n.arns(service, "loadbalancer/net/"+name+"/*", "targetgroup/"+name+"/*")
	write := []string{
		service + ":CreateListener", service + ":ModifyTargetGroup", service + ":ModifyTargetGroupAttributes",
		service + ":SetIpAddressType", service + ":SetSecurityGroups", service + ":SetSubnets",
	}
	if n.risks {
		write = append(write, service+":DeleteLoadBalancer")
	}
	n.allow(named, nil, write...)
	n.allow(named, n.onlyOurTags(), service+":AddTags")
	n.allow(n.arns(service, "listener/net/"+name+"/*"), nil, service+":DeleteListener", service+":ModifyListener")

	// A replacement by kOps has another name, and the same tags.
	replaced := n.arns(service, "loadbalancer/net/bastion-*", "targetgroup/bastion-*")
	for _, owned := range n.ifOwned(n.onlyOurTags()) {
		n.allow(replaced, owned, append(write, service+":AddTags")...)
	}

	if n.creates {
		n.allow(named, n.ifRequestedAsOurs("StringEquals"), service+":CreateLoadBalancer", service+":CreateTargetGroup")
		n.allow([]string{n.scope.IAM("role/aws-service-role/elasticloadbalancing.amazonaws.com/AWSServiceRoleForElasticLoadBalancing")},
			policy.Conditions{}.With("StringEquals", "iam:AWSServiceName", "elasticloadbalancing.amazonaws.com"), "iam:CreateServiceLinkedRole")
	}
	var groups []string
	for _, group := range scalingGroupNames(n.c) {
		groups = append(groups, "autoScalingGroup:*:autoScalingGroupName/"+group)
	}
	n.allow(n.arns("autoscaling", groups...), policy.Conditions{}.With("ForAllValues:ArnLike", "autoscaling:TargetGroupARNs", replaced[1]),
		"autoscaling:AttachLoadBalancerTargetGroups", "autoscaling:DetachLoadBalancerTargetGroups")
}

func (n *needs) zone() []string { return []string{dnszone.Pattern(n.c, n.scope.Partition)} }

func (n *needs) records() {
	if !hasRecords(n.c) {
		return
	}
	types, actions := []string{"A", "AAAA"}, []string{"UPSERT"}
	if n.risks {
		types = append(types, "CNAME")
		actions = append(actions, "DELETE")
	}
	const all, key = "ForAllValues:StringEquals", "route53:ChangeResourceRecordSets"
	n.allow(n.zone(), policy.Conditions{}.With(all, key+"NormalizedRecordNames", n.c.Bastion.PublicName).
		With(all, key+"RecordTypes", types...).With(all, key+"Actions", actions...), key)
}
