package bastion

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"

	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/cloud/aws/awsapi"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/kops"
)

// operation is the Op of every change of this kind. It refers to resources by
// name where it may be planned before they exist, and runs once a read has shown them.
type operation interface {
	run(ctx context.Context, s *session, labels kops.Tags) error
}

// readAgain lists the answers that mean that our last read is out of date, or that something new is not visible yet.
var readAgain = []string{
	"InvalidGroup.Duplicate", "InvalidGroup.NotFound", "InvalidPermission.Duplicate", "InvalidPermission.NotFound",
	"InvalidSecurityGroupRuleId.NotFound", "InvalidSecurityGroup",
	"DuplicateListener", "ListenerNotFound", "LoadBalancerNotFound", "TargetGroupNotFound", "TargetGroupAssociationLimit",
	"ResourceInUse", "PriorRequestNotComplete",
}

func (s *session) Apply(ctx context.Context, change plan.Change) error {
	if s.live.outdated {
		return fmt.Errorf("%w: it was planned for the load balancer that is being replaced", engine.ErrNotYet)
	}
	if op, ok := change.Op.(setBalancerGroup); ok {
		change.Op = op.with(change.Along)
	}
	err := change.Op.(operation).run(ctx, s, change.Labels)
	if awsapi.HasCode(err, readAgain...) {
		return fmt.Errorf("%w: %w", engine.ErrNotYet, err)
	}
	return err
}

// groupID returns the id of a group that the latest read has shown.
func (s *session) groupID(key string) (string, error) {
	if group := s.live.groups.find(key); group != nil {
		return group.id, nil
	}
	return "", fmt.Errorf("%w: security group %s is not visible", engine.ErrNotYet, key)
}

type setTags struct {
	ids  []string
	tags kops.Tags
}

func (op setTags) run(ctx context.Context, s *session, _ kops.Tags) (err error) {
	if isARN(op.ids[0]) {
		_, err = s.elb.AddTags(ctx, &elb.AddTagsInput{ResourceArns: op.ids, Tags: elbTags(op.tags)})
		return err
	}
	s.retagged = true
	_, err = s.site.EC2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: op.ids, Tags: account.EC2Tags(op.tags)})
	return err
}

type createGroup struct{ name, description string }

func (op createGroup) run(ctx context.Context, s *session, labels kops.Tags) error {
	_, err := s.site.EC2.CreateSecurityGroup(ctx, &ec2.CreateSecurityGroupInput{
		GroupName: &op.name, Description: &op.description, VpcId: &s.site.VPC,
		TagSpecifications: account.TagOnCreate(types.ResourceTypeSecurityGroup, kops.Merge(labels, s.site.Cluster.IdentityTags(op.name))),
	})
	s.made[op.name] = true // Also if only the reply was lost.
	return err
}

type authorize struct {
	grant
	// replaces is the id of a new group's default egress, which is made again to give it tags.
	replaces string
}

func (op authorize) run(ctx context.Context, s *session, labels kops.Tags) error {
	id, err := s.groupID(op.group)
	if err != nil {
		return err
	}
	if err := s.full[id]; err != nil {
		return err
	}
	permission, err := s.permission(op.rule)
	if err != nil {
		return err
	}
	tags := account.TagOnCreate(types.ResourceTypeSecurityGroupRule, op.tags(s.site.Cluster, labels))
	if op.replaces != "" {
		input := &ec2.RevokeSecurityGroupEgressInput{GroupId: &id, SecurityGroupRuleIds: []string{op.replaces}}
		if _, err := s.site.EC2.RevokeSecurityGroupEgress(ctx, input); err != nil {
			return err
		}
	}
	if op.egress {
		_, err = s.site.EC2.AuthorizeSecurityGroupEgress(ctx, &ec2.AuthorizeSecurityGroupEgressInput{
			GroupId:           &id,
			IpPermissions:     permission,
			TagSpecifications: tags,
		})
	} else {
		_, err = s.site.EC2.AuthorizeSecurityGroupIngress(ctx, &ec2.AuthorizeSecurityGroupIngressInput{
			GroupId:           &id,
			IpPermissions:     permission,
			TagSpecifications: tags,
		})
	}
	if awsapi.HasCode(err, "RulesPerSecurityGroupLimitExceeded") {
		// Making room by revoking first could lock people out.
		s.full[id] = fmt.Errorf("%s is at its quota of rules, so nothing more is granted or revoked there: "+
			"remove a rule by hand, or raise the quota", op.group)
		return s.full[id]
	}
	return err
}

func (s *session) permission(r rule) ([]types.IpPermission, error) {
	permission := types.IpPermission{IpProtocol: new("-1")}
	if r.protocol != allProtocols {
		permission = types.IpPermission{IpProtocol: &r.protocol, FromPort: &r.from, ToPort: &r.to}
	}
	switch {
	case r.peer.isIPv4():
		permission.IpRanges = []types.IpRange{{CidrIp: new(r.peer.String())}}
	case r.peer.isCIDR():
		permission.Ipv6Ranges = []types.Ipv6Range{{CidrIpv6: new(r.peer.String())}}
	case r.peer.isPrefixList():
		permission.PrefixListIds = []types.PrefixListId{{PrefixListId: &r.peer.prefixList}}
	default:
		id, err := s.groupID(r.peer.group)
		if err != nil {
			return nil, err
		}
		permission.UserIdGroupPairs = []types.UserIdGroupPair{{GroupId: &id}}
	}
	return []types.IpPermission{permission}, nil
}

// revoke goes by id: a revocation by content that does not match can succeed without effect.
type revoke struct {
	groupID string
	ruleIDs []string
}

func (op revoke) run(ctx context.Context, s *session, _ kops.Tags) error {
	if err := s.full[op.groupID]; err != nil {
		return err
	}
	_, err := s.site.EC2.RevokeSecurityGroupIngress(ctx, &ec2.RevokeSecurityGroupIngressInput{
		GroupId:              &op.groupID,
		SecurityGroupRuleIds: op.ruleIDs,
	})
	return err
}
