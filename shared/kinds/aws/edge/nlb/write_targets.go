package nlb

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/kops"
)

type createTargetGroup struct {
	WantedTargets
	revision string
}

func (op createTargetGroup) run(ctx context.Context, s writer, labels kops.Tags) error {
	tags, check := kops.Merge(labels, s.site.Cluster.IdentityTags(string(op.Name))), op.HealthChecks[0]
	if op.revision != "" {
		tags[kops.RevisionTag] = op.revision
	}
	_, err := s.elb.CreateTargetGroup(ctx, &elb.CreateTargetGroupInput{
		Name:                       new(op.Name.TargetGroup(op.revision)),
		VpcId:                      &s.site.VPC,
		Protocol:                   types.ProtocolEnum(op.Protocol),
		Port:                       &op.Port,
		TargetType:                 types.TargetTypeEnumInstance,
		HealthCheckProtocol:        types.ProtocolEnum(check["protocol"]),
		HealthCheckPath:            check.optional("path"),
		HealthCheckIntervalSeconds: new(int32(CheckInterval)),
		HealthyThresholdCount:      new(int32(CheckThreshold)),
		UnhealthyThresholdCount:    new(int32(CheckThreshold)),
		Tags:                       elbTags(tags),
	})
	return err
}

// optional returns a setting as the SDK takes one that may be left out.
func (wanted Settings) optional(name string) *string {
	if value, ok := wanted[name]; ok {
		return &value
	}
	return nil
}

type setHealthCheck struct{ WantedTargets }

func (op setHealthCheck) run(ctx context.Context, s writer, _ kops.Tags) error {
	arn, err := s.targetsARN(op.Name)
	if err != nil {
		return err
	}
	check := op.HealthChecks[0]
	_, err = s.elb.ModifyTargetGroup(ctx, &elb.ModifyTargetGroupInput{
		TargetGroupArn:             arn,
		HealthCheckProtocol:        types.ProtocolEnum(check["protocol"]),
		HealthCheckPath:            check.optional("path"),
		HealthCheckPort:            new(trafficPort),
		HealthCheckTimeoutSeconds:  new(int32(checkTimeout)), // ELB refuses an interval that is shorter than the timeout.
		HealthCheckIntervalSeconds: new(int32(CheckInterval)),
		HealthyThresholdCount:      new(int32(CheckThreshold)),
		UnhealthyThresholdCount:    new(int32(CheckThreshold)),
	})
	return err
}

type setAttributes struct{ targets kops.ELBName }

func (op setAttributes) run(ctx context.Context, s writer, _ kops.Tags) error {
	arn, err := s.targetsARN(op.targets)
	if err != nil {
		return err
	}
	attributes := account.TagList(kops.Tags(WantedAttributes), func(key, value *string) types.TargetGroupAttribute {
		return types.TargetGroupAttribute{Key: key, Value: value}
	})
	_, err = s.elb.ModifyTargetGroupAttributes(ctx, &elb.ModifyTargetGroupAttributesInput{TargetGroupArn: arn, Attributes: attributes})
	return err
}

type attachTargets struct {
	group   string
	targets kops.ELBName
}

func (op attachTargets) run(ctx context.Context, s writer, _ kops.Tags) error {
	arn, err := s.targetsARN(op.targets)
	if err != nil {
		return err
	}
	_, err = autoscaling.NewFromConfig(s.site.AWS).AttachLoadBalancerTargetGroups(ctx,
		&autoscaling.AttachLoadBalancerTargetGroupsInput{AutoScalingGroupName: &op.group, TargetGroupARNs: []string{*arn}})
	return err
}

type detachTargets struct{ group, arn string }

func (op detachTargets) run(ctx context.Context, s writer, _ kops.Tags) error {
	_, err := autoscaling.NewFromConfig(s.site.AWS).DetachLoadBalancerTargetGroups(ctx,
		&autoscaling.DetachLoadBalancerTargetGroupsInput{AutoScalingGroupName: &op.group, TargetGroupARNs: []string{op.arn}})
	return err
}

type deregister struct {
	Target
	arn string
}

func (op deregister) run(ctx context.Context, s writer, _ kops.Tags) error {
	_, err := s.elb.DeregisterTargets(ctx, &elb.DeregisterTargetsInput{
		TargetGroupArn: &op.arn, Targets: []types.TargetDescription{{Id: &op.id, Port: &op.port}},
	})
	return err
}
