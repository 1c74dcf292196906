package e2e

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/aws/aws-sdk-go-v2/service/route53"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/shared/cloud/aws/account"
)

// snapshot describes an account by names, so that it is the same after a resource is made anew.
// It shares no code with the product's comparison.
type snapshot map[string]string

// names maps ids and ARNs to names. One that it lacks stays as it is, and so shows up as a difference.
type names map[string]string

func (n names) of(ids ...string) []string {
	named := slices.Clone(ids)
	for i, id := range ids {
		if name, known := n[id]; known {
			named[i] = name
		}
	}
	slices.Sort(named)
	return named
}

func (b *bench) snapshot() snapshot {
	s, n := snapshot{}, names{}
	for _, key := range Must(b.quiet.EC2.DescribeKeyPairs(b.t.Context(), &ec2.DescribeKeyPairsInput{IncludePublicKey: new(true)}))(b.t).KeyPairs {
		s["key pair "+*key.KeyName] = fmt.Sprint(strings.TrimSpace(*key.PublicKey), account.Tags(key.Tags))
	}
	b.snapshotIAM(s)
	b.snapshotGroups(s, n)
	b.snapshotBalancers(s, n)
	for _, zone := range b.HostedZones {
		for _, record := range Must(b.quiet.DNS.ListResourceRecordSets(b.t.Context(), &route53.ListResourceRecordSetsInput{HostedZoneId: &zone.ID}))(b.t).ResourceRecordSets {
			s[fmt.Sprint("record ", *record.Name, record.Type)] = string(Must(json.Marshal(record))(b.t))
		}
	}
	return s
}

func (b *bench) snapshotIAM(s snapshot) {
	ctx, client := b.t.Context(), b.quiet.IAM
	document := func(encoded *string) string {
		var value any
		Check(b.t, json.Unmarshal([]byte(Must(url.PathUnescape(*encoded))(b.t)), &value))
		return fmt.Sprint(value)
	}
	tags := func(tags []iamtypes.Tag) any {
		return account.TagMap(tags, func(tag iamtypes.Tag) (_, _ *string) { return tag.Key, tag.Value })
	}
	for _, listed := range Must(client.ListRoles(ctx, nil))(b.t).Roles {
		name := listed.RoleName
		role := Must(client.GetRole(ctx, &iam.GetRoleInput{RoleName: name}))(b.t).Role
		s["role "+*name] = fmt.Sprint(document(role.AssumeRolePolicyDocument), tags(role.Tags))
		if role.PermissionsBoundary != nil {
			s["boundary of "+*name] = aws.ToString(role.PermissionsBoundary.PermissionsBoundaryArn)
		}
		for _, policy := range Must(client.ListRolePolicies(ctx, &iam.ListRolePoliciesInput{RoleName: name}))(b.t).PolicyNames {
			s[policy+" in "+*name] = document(Must(client.GetRolePolicy(ctx, &iam.GetRolePolicyInput{RoleName: name, PolicyName: &policy}))(b.t).PolicyDocument)
		}
		for _, policy := range Must(client.ListAttachedRolePolicies(ctx, &iam.ListAttachedRolePoliciesInput{RoleName: name}))(b.t).AttachedPolicies {
			s[*policy.PolicyArn+" on "+*name] = "attached"
		}
	}
	for _, listed := range Must(client.ListInstanceProfiles(ctx, nil))(b.t).InstanceProfiles {
		profile := Must(client.GetInstanceProfile(ctx, &iam.GetInstanceProfileInput{InstanceProfileName: listed.InstanceProfileName}))(b.t).InstanceProfile
		s["profile "+*profile.InstanceProfileName] = fmt.Sprint(tags(profile.Tags))
		for _, role := range profile.Roles {
			s["profile "+*profile.InstanceProfileName] += *role.RoleName
		}
	}
}

func (b *bench) snapshotGroups(s snapshot, n names) {
	ctx := b.t.Context()
	for _, group := range Must(b.quiet.EC2.DescribeSecurityGroups(ctx, &ec2.DescribeSecurityGroupsInput{}))(b.t).SecurityGroups {
		if n[*group.GroupId] = *group.GroupName; *group.GroupName != "default" {
			s["security group "+*group.GroupName] = fmt.Sprint(*group.Description, account.Tags(group.Tags))
		}
	}
	for _, r := range Must(b.quiet.EC2.DescribeSecurityGroupRules(ctx, &ec2.DescribeSecurityGroupRulesInput{}))(b.t).SecurityGroupRules {
		peer := aws.ToString(r.CidrIpv4) + aws.ToString(r.CidrIpv6) + aws.ToString(r.PrefixListId)
		if r.ReferencedGroupInfo != nil {
			peer = *r.ReferencedGroupInfo.GroupId
		}
		s[fmt.Sprintln("rule", n.of(*r.GroupId), *r.IsEgress, *r.IpProtocol, *r.FromPort, *r.ToPort, n.of(peer))] += fmt.Sprint(aws.ToString(r.Description), account.Tags(r.Tags))
	}
}

func (b *bench) snapshotBalancers(s snapshot, n names) {
	ctx, client := b.t.Context(), b.quiet.ELB
	tags := func(arn *string) any {
		return account.TagMap(Must(client.DescribeTags(ctx, &elb.DescribeTagsInput{ResourceArns: []string{*arn}}))(b.t).TagDescriptions[0].Tags,
			func(tag elbtypes.Tag) (_, _ *string) { return tag.Key, tag.Value })
	}
	for _, g := range Must(client.DescribeTargetGroups(ctx, nil))(b.t).TargetGroups {
		n[*g.TargetGroupArn] = *g.TargetGroupName
		attributes := account.TagMap(Must(client.DescribeTargetGroupAttributes(ctx, &elb.DescribeTargetGroupAttributesInput{TargetGroupArn: g.TargetGroupArn}))(b.t).Attributes,
			func(a elbtypes.TargetGroupAttribute) (_, _ *string) { return a.Key, a.Value })
		s["target group "+*g.TargetGroupName] = fmt.Sprintln(g.Protocol, *g.Port, g.TargetType, g.HealthCheckProtocol, aws.ToString(g.HealthCheckPort),
			*g.HealthCheckIntervalSeconds, *g.HealthyThresholdCount, *g.UnhealthyThresholdCount, attributes, tags(g.TargetGroupArn))
	}
	for _, lb := range Must(client.DescribeLoadBalancers(ctx, nil))(b.t).LoadBalancers {
		var subnets []string
		for _, zone := range lb.AvailabilityZones {
			subnets = append(subnets, *zone.SubnetId)
		}
		s["load balancer "+*lb.LoadBalancerName] += fmt.Sprintln(lb.Type, lb.Scheme, lb.IpAddressType, n.of(subnets...), n.of(lb.SecurityGroups...), tags(lb.LoadBalancerArn))
		for _, l := range Must(client.DescribeListeners(ctx, &elb.DescribeListenersInput{LoadBalancerArn: lb.LoadBalancerArn}))(b.t).Listeners {
			s[fmt.Sprint("listener ", *lb.LoadBalancerName, " ", *l.Port)] += fmt.Sprint(l.Protocol, n.of(aws.ToString(l.DefaultActions[0].TargetGroupArn)))
		}
	}
	for _, group := range Must(b.quiet.AutoScaling.DescribeAutoScalingGroups(ctx, nil))(b.t).AutoScalingGroups {
		s["Auto Scaling group "+*group.AutoScalingGroupName] = fmt.Sprint(n.of(group.TargetGroupARNs...))
	}
}
