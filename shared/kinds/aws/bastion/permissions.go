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

// policyBuilder collects what a function needs for one cluster.
type policyBuilder struct {
	c     *kops.Cluster
	scope permission.Scope
	// creates is set where the function may make whole resources, and risks where it may make risky changes.
	creates, risks bool
	statements     []policy.Statement
}

func permissions(c *kops.Cluster, scope permission.Scope, access awskind.Access) []policy.Statement {
	b := &policyBuilder{c: c, scope: scope, risks: access == awskind.ByHand, creates: access == awskind.ByHand || c.Kops == nil}
	// A bastion can be added without a deploy, and is then at least reported on.
	b.statements = []policy.Statement{permission.Describe(
		"ec2:DescribeNetworkInterfaces", "ec2:DescribeSecurityGroupRules", "ec2:DescribeSecurityGroups", "ec2:DescribeSubnets",
		"elasticloadbalancing:DescribeListeners", "elasticloadbalancing:DescribeLoadBalancers", "elasticloadbalancing:DescribeTags",
		"elasticloadbalancing:DescribeTargetGroupAttributes", "elasticloadbalancing:DescribeTargetGroups", "route53:ListHostedZones",
	)}
	b.allow(b.zone(), nil, "route53:GetHostedZone", "route53:ListResourceRecordSets")
	if access == awskind.ReadOnly {
		return b.statements
	}
	b.securityGroups()
	if hasBastion(c) {
		b.balancing()
		b.records()
	}
	return b.statements
}

func (b *policyBuilder) allow(resources []string, conditions policy.Conditions, actions ...string) {
	b.statements = append(b.statements, policy.Statement{
		Actions: actions, Resources: resources, Conditions: conditions,
		Wildcard: "AWS chooses these resources' ids, so they are limited by name or by a condition.",
	})
}

func (b *policyBuilder) arns(service string, resources ...string) []string {
	for i, resource := range resources {
		resources[i] = b.scope.ARN(service, resource)
	}
	return resources
}

// ifOwned returns one condition for each cluster tag: either is enough, so that a lost one can be put back.
func (b *policyBuilder) ifOwned(also policy.Conditions) []policy.Conditions {
	var conditions []policy.Conditions
	tags := b.c.ClusterTags()
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		conditions = append(conditions, also.With("StringEquals", "aws:ResourceTag/"+key, tags[key]))
	}
	return conditions
}

func (b *policyBuilder) ifRequestedAsOurs(operator string) policy.Conditions {
	return policy.Conditions{}.With(operator, "aws:RequestTag/"+kops.ClusterTag, b.c.Name).
		With(operator, "aws:RequestTag/"+b.c.OwnershipTag(), kops.Owned)
}

// onlyOurTags limits tagging to the keys known at deploy, and the cluster tags to their values.
func (b *policyBuilder) onlyOurTags() policy.Conditions {
	keys := append(slices.Sorted(maps.Keys(b.c.OwnedTags(""))), kops.RevisionTag)
	return b.ifRequestedAsOurs("StringEqualsIfExists").With("ForAllValues:StringEquals", "aws:TagKeys", keys...)
}

func (b *policyBuilder) securityGroups() {
	groups, rules := b.arns("ec2", "security-group/*"), b.arns("ec2", "security-group-rule/*")
	grant := []string{"ec2:AuthorizeSecurityGroupEgress", "ec2:AuthorizeSecurityGroupIngress"}
	write := append(slices.Clone(grant), "ec2:RevokeSecurityGroupIngress")
	creations := []string{"AuthorizeSecurityGroupEgress", "AuthorizeSecurityGroupIngress"}
	if b.creates {
		write = append(write, "ec2:RevokeSecurityGroupEgress")
		creations = append(creations, "CreateSecurityGroup")
		b.allow(groups, b.ifRequestedAsOurs("StringEquals"), "ec2:CreateSecurityGroup")
		b.allow(b.arns("ec2", "vpc/"+cmp.Or(b.c.NetworkID, "*")), nil, "ec2:CreateSecurityGroup")
	}
	for _, owned := range b.ifOwned(nil) {
		b.allow(groups, owned, write...)
	}
	for _, key := range guardedKeys(b.c) {
		if !isOwnGroup(key) {
			continue
		}
		b.allow(b.arns("ec2", "security-group/"+key), nil, grant...)
		// A rule in the user's own group gets a name that holds the group's id, and none of the cluster's tags.
		b.allow(rules, policy.Conditions{}.With("ForAllValues:StringEquals", "aws:TagKeys", kops.NameTag).
			With("StringLike", "aws:RequestTag/"+kops.NameTag, "from-*"+key+"-*").
			With("StringEquals", "ec2:CreateAction", "AuthorizeSecurityGroupEgress", "AuthorizeSecurityGroupIngress"), "ec2:CreateTags")
	}
	// IfExists, because kOps leaves some rules without tags. The group's own statement still limits the call.
	b.allow(rules, b.ifRequestedAsOurs("StringEqualsIfExists"), grant...)
	onCreation := b.ifRequestedAsOurs("StringEquals").With("StringEquals", "ec2:CreateAction", creations...)
	b.allow(slices.Concat(groups, rules), onCreation, "ec2:CreateTags")
	for _, owned := range b.ifOwned(b.onlyOurTags()) {
		b.allow(slices.Concat(groups, rules), owned, "ec2:CreateTags")
	}
}

func (b *policyBuilder) balancing() {
	const service = "elasticloadbalancing"
	// ELB makes these reads itself, with its caller's credentials.
	b.statements = append(b.statements, permission.Describe("ec2:DescribeAccountAttributes", "ec2:DescribeAddresses",
		"ec2:DescribeAvailabilityZones", "ec2:DescribeInternetGateways", "ec2:GetSecurityGroupsForVpc"))

	name := b.c.BalancerName("")
	named := b.arns(service, "loadbalancer/net/"+name+"/*", "targetgroup/"+name+"/*")
	write := []string{
		service + ":CreateListener", service + ":ModifyTargetGroup", service + ":ModifyTargetGroupAttributes",
		service + ":SetIpAddressType", service + ":SetSecurityGroups", service + ":SetSubnets",
	}
	if b.risks {
		write = append(write, service+":DeleteLoadBalancer")
	}
	b.allow(named, nil, write...)
	b.allow(named, b.onlyOurTags(), service+":AddTags")
	b.allow(b.arns(service, "listener/net/"+name+"/*"), nil, service+":DeleteListener", service+":ModifyListener")

	// A replacement by kOps has another name, and the same tags.
	replaced := b.arns(service, "loadbalancer/net/bastion-*", "targetgroup/bastion-*")
	for _, owned := range b.ifOwned(b.onlyOurTags()) {
		b.allow(replaced, owned, append(write, service+":AddTags")...)
	}

	if b.creates {
		b.allow(named, b.ifRequestedAsOurs("StringEquals"), service+":CreateLoadBalancer", service+":CreateTargetGroup")
		b.allow([]string{b.scope.IAM("role/aws-service-role/elasticloadbalancing.amazonaws.com/AWSServiceRoleForElasticLoadBalancing")},
			policy.Conditions{}.With("StringEquals", "iam:AWSServiceName", "elasticloadbalancing.amazonaws.com"), "iam:CreateServiceLinkedRole")
	}
	var groups []string
	for _, group := range scalingGroupNames(b.c) {
		groups = append(groups, "autoScalingGroup:*:autoScalingGroupName/"+group)
	}
	b.allow(b.arns("autoscaling", groups...), policy.Conditions{}.With("ForAllValues:ArnLike", "autoscaling:TargetGroupARNs", replaced[1]),
		"autoscaling:AttachLoadBalancerTargetGroups", "autoscaling:DetachLoadBalancerTargetGroups")
}

func (b *policyBuilder) zone() []string { return []string{dnszone.Pattern(b.c, b.scope.Partition)} }

func (b *policyBuilder) records() {
	if !hasRecords(b.c) {
		return
	}
	types, actions := []string{"A", "AAAA"}, []string{"UPSERT"}
	if b.risks {
		types = append(types, "CNAME")
		actions = append(actions, "DELETE")
	}
	const all, key = "ForAllValues:StringEquals", "route53:ChangeResourceRecordSets"
	b.allow(b.zone(), policy.Conditions{}.With(all, key+"NormalizedRecordNames", b.c.Bastion.PublicName).
		With(all, key+"RecordTypes", types...).With(all, key+"Actions", actions...), key)
}
