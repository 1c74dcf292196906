package secgroup

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/cloud/aws/awsapi"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/kinds/aws/edge"
	"github.com/fleetward/fleetward/shared/kops"
)

// groupOperation is the Op of a change. It refers to groups by name where it may be planned before they exist,
// and runs once a read has shown them.
type groupOperation interface {
	run(ctx context.Context, s *Client, labels kops.Tags) error
}

// Handles reports whether a change is one of this package's.
func Handles(change plan.Change) bool {
	_, ok := change.Op.(groupOperation)
	return ok
}

// Apply makes a change of the latest survey.
func (s *Client) Apply(ctx context.Context, change plan.Change) error {
	return edge.NotYet(change.Op.(groupOperation).run(ctx, s, change.Labels), "InvalidGroup.Duplicate", "InvalidGroup.NotFound",
		"InvalidPermission.Duplicate", "InvalidPermission.NotFound", "InvalidSecurityGroupRuleId.NotFound")
}

type setTags struct {
	id   string
	tags kops.Tags
}

func (op setTags) run(ctx context.Context, s *Client, _ kops.Tags) error {
	s.retagged = true
	_, err := s.site.EC2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: []string{op.id}, Tags: account.EC2Tags(op.tags)})
	return err
}

type createGroupOp struct{ name, description string }

func (op createGroupOp) run(ctx context.Context, s *Client, labels kops.Tags) error {
	_, err := s.site.EC2.CreateSecurityGroup(ctx, &ec2.CreateSecurityGroupInput{
		GroupName: &op.name, Description: &op.description, VpcId: &s.site.VPC,
		TagSpecifications: account.TagOnCreate(types.ResourceTypeSecurityGroup, kops.Merge(labels, s.site.Cluster.IdentityTags(op.name))),
	})
	s.made[op.name] = true // Also if only the reply was lost.
	return err
}

// Authorize grants a rule.
type Authorize struct {
	Grant
	// replaces is the id of a new group's default egress, which is made again to give it tags.
	replaces string
}

func (op Authorize) run(ctx context.Context, s *Client, labels kops.Tags) error {
	id, err := s.live.Groups.IDOf(op.Group)
	if err != nil {
		return err
	}
	if err := s.full[id]; err != nil {
		return err
	}
	permission, err := s.permission(op.Rule)
	if err != nil {
		return err
	}
	tags := account.TagOnCreate(types.ResourceTypeSecurityGroupRule, op.Tags(s.site.Cluster, labels))
	if op.replaces != "" {
		input := &ec2.RevokeSecurityGroupEgressInput{GroupId: &id, SecurityGroupRuleIds: []string{op.replaces}}
		if _, err := s.site.EC2.RevokeSecurityGroupEgress(ctx, input); err != nil {
			return err
		}
	}
	if op.Egress {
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
			"remove a rule by hand, or raise the quota", op.Group)
		return s.full[id]
	}
	return err
}

func (s *Client) permission(r Rule) ([]types.IpPermission, error) {
	permission := types.IpPermission{IpProtocol: new(r.apiProtocol())}
	if r.hasPorts() {
		permission.FromPort, permission.ToPort = &r.From, &r.To
	}
	switch {
	case r.Peer.isIPv4():
		permission.IpRanges = []types.IpRange{{CidrIp: new(r.Peer.String())}}
	case r.Peer.IsCIDR():
		permission.Ipv6Ranges = []types.Ipv6Range{{CidrIpv6: new(r.Peer.String())}}
	case r.Peer.IsPrefixList():
		permission.PrefixListIds = []types.PrefixListId{{PrefixListId: &r.Peer.PrefixList}}
	default:
		id, err := s.live.Groups.IDOf(r.Peer.Group)
		if err != nil {
			return nil, err
		}
		permission.UserIdGroupPairs = []types.UserIdGroupPair{{GroupId: &id}}
	}
	return []types.IpPermission{permission}, nil
}

// Revoke goes by id: a revocation by content that does not match can succeed without effect.
type Revoke struct {
	GroupID string
	RuleIDs []string
	Egress  bool
}

func (op Revoke) run(ctx context.Context, s *Client, _ kops.Tags) error {
	if err := s.full[op.GroupID]; err != nil {
		return err
	}
	if op.Egress {
		_, err := s.site.EC2.RevokeSecurityGroupEgress(ctx, &ec2.RevokeSecurityGroupEgressInput{
			GroupId:              &op.GroupID,
			SecurityGroupRuleIds: op.RuleIDs,
		})
		return err
	}
	_, err := s.site.EC2.RevokeSecurityGroupIngress(ctx, &ec2.RevokeSecurityGroupIngressInput{
		GroupId:              &op.GroupID,
		SecurityGroupRuleIds: op.RuleIDs,
	})
	return err
}
