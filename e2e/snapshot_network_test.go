package e2e

import (
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/shared/cloud/aws/account"
)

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
			if l.Protocol != "TLS" {
				continue
			}
			offered := Must(client.DescribeListenerCertificates(ctx, &elb.DescribeListenerCertificatesInput{ListenerArn: l.ListenerArn}))(b.t)
			for _, certificate := range offered.Certificates {
				s[fmt.Sprint("listener ", *lb.LoadBalancerName, " ", *l.Port)] += fmt.Sprintln("", *l.SslPolicy, *certificate.CertificateArn)
			}
		}
	}
	for _, group := range Must(b.quiet.AutoScaling.DescribeAutoScalingGroups(ctx, nil))(b.t).AutoScalingGroups {
		s["Auto Scaling group "+*group.AutoScalingGroupName] = fmt.Sprint(n.of(group.TargetGroupARNs...))
	}
}
