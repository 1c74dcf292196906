package bastion

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	dnstypes "github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/cloud/aws/awsapi"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
)

// The operations here run only when the latest read has shown what they need: see Needs in the diff.

func elbTags(tags kops.Tags) []types.Tag {
	return account.TagList(tags, func(key, value *string) types.Tag { return types.Tag{Key: key, Value: value} })
}

func (s *session) targetsARN() *string { return &s.live.currentTargets(s.site.Cluster).arn }

type createBalancer struct {
	subnets, groups []string
	addressType     string
}

func (op createBalancer) run(ctx context.Context, s *session, labels kops.Tags) error {
	c := s.site.Cluster
	input := &elb.CreateLoadBalancerInput{
		Name:          new(c.BalancerName("")),
		Type:          types.LoadBalancerTypeEnumNetwork,
		Scheme:        types.LoadBalancerSchemeEnum(scheme(c.Bastion.Internal)),
		IpAddressType: types.IpAddressType(op.addressType),
		Subnets:       op.subnets,
		Tags:          elbTags(kops.Merge(labels, c.IdentityTags(c.BalancerTagName()))),
	}
	for _, key := range op.groups {
		id, err := s.groupID(key)
		if err != nil {
			return err
		}
		input.SecurityGroups = append(input.SecurityGroups, id)
	}
	_, err := s.elb.CreateLoadBalancer(ctx, input)
	return err
}

type deleteBalancer struct{ arn string }

func (op deleteBalancer) run(ctx context.Context, s *session, _ kops.Tags) error {
	s.live.outdated = true
	_, err := s.elb.DeleteLoadBalancer(ctx, &elb.DeleteLoadBalancerInput{LoadBalancerArn: &op.arn})
	return err
}

// setBalancerGroup attaches or detaches one group.
type setBalancerGroup struct {
	key    string
	attach bool
	// along holds the operations of the changes that the same call may make.
	along map[finding.Subject]setBalancerGroup
}

// with returns the one call that makes this change and the allowed others.
func (op setBalancerGroup) with(allowed []finding.Subject) setBalancerGroups {
	all := setBalancerGroups{op}
	for _, subject := range allowed {
		all = append(all, op.along[subject])
	}
	return all
}

// setBalancerGroups and setSubnet must send the whole list, so they keep it up to date for the next change.
type setBalancerGroups []setBalancerGroup

func (ops setBalancerGroups) run(ctx context.Context, s *session, _ kops.Tags) error {
	b := s.live.current()
	groups := slices.Clone(b.groups)
	for _, op := range ops {
		if !op.attach {
			groups = slices.DeleteFunc(groups, func(id string) bool { return id == op.key })
			continue
		}
		id, err := s.groupID(op.key)
		if err != nil {
			return err
		}
		groups = append(groups, id)
	}
	_, err := s.elb.SetSecurityGroups(ctx, &elb.SetSecurityGroupsInput{LoadBalancerArn: &b.arn, SecurityGroups: groups})
	if err == nil {
		b.groups = groups
	}
	return err
}

type setSubnet struct {
	subnet subnet
	attach bool
}

func (op setSubnet) run(ctx context.Context, s *session, _ kops.Tags) error {
	b := s.live.current()
	subnets := slices.DeleteFunc(slices.Clone(b.subnets), func(live subnet) bool { return live.ID == op.subnet.ID })
	if op.attach {
		subnets = append(subnets, op.subnet)
	}
	_, err := s.elb.SetSubnets(ctx, &elb.SetSubnetsInput{LoadBalancerArn: &b.arn, Subnets: subnetIDs(subnets)})
	refused := awsapi.HasCode(err, "ValidationError", "InvalidConfigurationRequest")
	switch {
	case err == nil:
		b.subnets = subnets
		s.leftZone = s.leftZone || !op.attach
	case refused && (s.leftZone || strings.Contains(err.Error(), "already associated")):
		// Reads may stop showing a subnet before its removal has ended.
		return fmt.Errorf("%w: the load balancer may take three minutes to leave a subnet: %w", engine.ErrNotYet, err)
	}
	return err
}

type setAddressType types.IpAddressType

func (op setAddressType) run(ctx context.Context, s *session, _ kops.Tags) error {
	_, err := s.elb.SetIpAddressType(ctx, &elb.SetIpAddressTypeInput{
		LoadBalancerArn: &s.live.current().arn,
		IpAddressType:   types.IpAddressType(op),
	})
	return err
}

// putListener creates the listener for SSH, or corrects the one with that ARN.
type putListener struct{ arn string }

func (op putListener) run(ctx context.Context, s *session, _ kops.Tags) (err error) {
	b := s.live.current()
	forward := []types.Action{{Type: types.ActionTypeEnumForward, TargetGroupArn: s.targetsARN()}}
	switch {
	case b.state == string(types.LoadBalancerStateEnumProvisioning):
		err = fmt.Errorf("%w: the load balancer is still being provisioned", engine.ErrNotYet)
	case op.arn == "":
		_, err = s.elb.CreateListener(ctx, &elb.CreateListenerInput{
			LoadBalancerArn: &b.arn,
			Protocol:        types.ProtocolEnumTcp,
			Port:            new(int32(sshPort)),
			DefaultActions:  forward,
		})
	default:
		_, err = s.elb.ModifyListener(ctx, &elb.ModifyListenerInput{
			ListenerArn:    &op.arn,
			Protocol:       types.ProtocolEnumTcp,
			DefaultActions: forward,
		})
	}
	return err
}

type deleteListener struct{ arn string }

func (op deleteListener) run(ctx context.Context, s *session, _ kops.Tags) error {
	_, err := s.elb.DeleteListener(ctx, &elb.DeleteListenerInput{ListenerArn: &op.arn})
	return err
}

type createTargetGroup struct{ name, revision string }

func (op createTargetGroup) run(ctx context.Context, s *session, labels kops.Tags) error {
	tags := kops.Merge(labels, s.site.Cluster.IdentityTags(s.site.Cluster.BalancerName("")))
	if op.revision != "" {
		tags[kops.RevisionTag] = op.revision
	}
	_, err := s.elb.CreateTargetGroup(ctx, &elb.CreateTargetGroupInput{
		Name:                       &op.name,
		VpcId:                      &s.site.VPC,
		Protocol:                   types.ProtocolEnumTcp,
		Port:                       new(int32(sshPort)),
		TargetType:                 types.TargetTypeEnumInstance,
		HealthCheckProtocol:        types.ProtocolEnumTcp,
		HealthCheckIntervalSeconds: new(int32(checkInterval)),
		HealthyThresholdCount:      new(int32(checkThreshold)),
		UnhealthyThresholdCount:    new(int32(checkThreshold)),
		Tags:                       elbTags(tags),
	})
	return err
}

type setHealthCheck struct{}

func (setHealthCheck) run(ctx context.Context, s *session, _ kops.Tags) error {
	_, err := s.elb.ModifyTargetGroup(ctx, &elb.ModifyTargetGroupInput{
		TargetGroupArn:             s.targetsARN(),
		HealthCheckProtocol:        types.ProtocolEnumTcp,
		HealthCheckPort:            new(trafficPort),
		HealthCheckTimeoutSeconds:  new(int32(checkTimeout)), // ELB refuses an interval that is shorter than the timeout.
		HealthCheckIntervalSeconds: new(int32(checkInterval)),
		HealthyThresholdCount:      new(int32(checkThreshold)),
		UnhealthyThresholdCount:    new(int32(checkThreshold)),
	})
	return err
}

type setAttributes struct{}

func (setAttributes) run(ctx context.Context, s *session, _ kops.Tags) error {
	attributes := account.TagList(kops.Tags(wantedAttributes), func(key, value *string) types.TargetGroupAttribute {
		return types.TargetGroupAttribute{Key: key, Value: value}
	})
	_, err := s.elb.ModifyTargetGroupAttributes(ctx, &elb.ModifyTargetGroupAttributesInput{
		TargetGroupArn: s.targetsARN(),
		Attributes:     attributes,
	})
	return err
}

type attachTargets struct{ group string }

func (op attachTargets) run(ctx context.Context, s *session, _ kops.Tags) error {
	_, err := autoscaling.NewFromConfig(s.site.AWS).AttachLoadBalancerTargetGroups(ctx,
		&autoscaling.AttachLoadBalancerTargetGroupsInput{AutoScalingGroupName: &op.group, TargetGroupARNs: []string{*s.targetsARN()}})
	return err
}

type detachTargets struct{ group, arn string }

func (op detachTargets) run(ctx context.Context, s *session, _ kops.Tags) error {
	_, err := autoscaling.NewFromConfig(s.site.AWS).DetachLoadBalancerTargetGroups(ctx,
		&autoscaling.DetachLoadBalancerTargetGroupsInput{AutoScalingGroupName: &op.group, TargetGroupARNs: []string{op.arn}})
	return err
}

type putAlias dnstypes.RRType

func (op putAlias) run(ctx context.Context, s *session, _ kops.Tags) error {
	b := s.live.current()
	return s.changeRecord(ctx, dnstypes.ChangeActionUpsert, dnstypes.ResourceRecordSet{
		Name: new(s.site.Cluster.Bastion.PublicName + "."), Type: dnstypes.RRType(op),
		AliasTarget: &dnstypes.AliasTarget{DNSName: &b.dnsName, HostedZoneId: &b.zoneID},
	})
}

type deleteRecord struct{ record dnstypes.ResourceRecordSet }

func (op deleteRecord) run(ctx context.Context, s *session, _ kops.Tags) error {
	return s.changeRecord(ctx, dnstypes.ChangeActionDelete, op.record)
}

func (s *session) changeRecord(ctx context.Context, action dnstypes.ChangeAction, record dnstypes.ResourceRecordSet) error {
	_, err := s.dns.ChangeResourceRecordSets(ctx, &route53.ChangeResourceRecordSetsInput{
		HostedZoneId: &s.live.zoneID,
		ChangeBatch:  &dnstypes.ChangeBatch{Changes: []dnstypes.Change{{Action: action, ResourceRecordSet: &record}}},
	})
	return err
}
