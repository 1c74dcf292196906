package nlb

import (
	"context"
	"fmt"
	"slices"
	"strings"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	dnstypes "github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/cloud/aws/awsapi"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kinds/aws/edge"
	"github.com/fleetward/fleetward/shared/kinds/aws/edge/secgroup"
	"github.com/fleetward/fleetward/shared/kops"
)

// balancerOperation is the Op of a change. It runs only when the latest read has shown what it needs: see Needs in the diff.
type balancerOperation interface {
	run(ctx context.Context, s writer, labels kops.Tags) error
}

// writer knows the security groups too, which a change may name before they exist.
type writer struct {
	*Client
	groups secgroup.Groups
}

// Apply makes a change of the latest survey.
func (s *Client) Apply(ctx context.Context, change plan.Change, groups secgroup.Groups) error {
	if op, ok := change.Op.(setBalancerGroup); ok {
		change.Op = op.with(change.Along)
	}
	return edge.NotYet(change.Op.(balancerOperation).run(ctx, writer{s, groups}, change.Labels), "InvalidSecurityGroup", "DuplicateListener",
		"ListenerNotFound", "LoadBalancerNotFound", "TargetGroupNotFound", "TargetGroupAssociationLimit", "ResourceInUse",
		"PriorRequestNotComplete")
}

func elbTags(tags kops.Tags) []types.Tag {
	return account.TagList(tags, func(key, value *string) types.Tag { return types.Tag{Key: key, Value: value} })
}

type addTags struct {
	arn  string
	tags kops.Tags
}

func (op addTags) run(ctx context.Context, s writer, _ kops.Tags) error {
	_, err := s.elb.AddTags(ctx, &elb.AddTagsInput{ResourceArns: []string{op.arn}, Tags: elbTags(op.tags)})
	return err
}

// CreateBalancer makes the load balancer. Its groups are given by their keys.
type CreateBalancer struct {
	Subnets, Groups     []string
	Scheme, AddressType string
}

func (op CreateBalancer) run(ctx context.Context, s writer, labels kops.Tags) error {
	c := s.site.Cluster
	input := &elb.CreateLoadBalancerInput{
		Name:          new(string(s.spec.Name)),
		Type:          types.LoadBalancerTypeEnumNetwork,
		Scheme:        types.LoadBalancerSchemeEnum(op.Scheme),
		IpAddressType: types.IpAddressType(op.AddressType),
		Subnets:       op.Subnets,
		Tags:          elbTags(kops.Merge(labels, c.IdentityTags(s.spec.TagName))),
	}
	for _, key := range op.Groups {
		id, err := s.groups.IDOf(key)
		if err != nil {
			return err
		}
		input.SecurityGroups = append(input.SecurityGroups, id)
	}
	_, err := s.elb.CreateLoadBalancer(ctx, input)
	return err
}

// DeleteBalancer is the first half of a replacement.
type DeleteBalancer struct{ ARN string }

func (op DeleteBalancer) run(ctx context.Context, s writer, _ kops.Tags) error {
	s.live.Outdated = true
	_, err := s.elb.DeleteLoadBalancer(ctx, &elb.DeleteLoadBalancerInput{LoadBalancerArn: &op.ARN})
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

func (ops setBalancerGroups) run(ctx context.Context, s writer, _ kops.Tags) error {
	b := s.live.Current()
	groups := slices.Clone(b.Groups)
	for _, op := range ops {
		if !op.attach {
			groups = slices.DeleteFunc(groups, func(id string) bool { return id == op.key })
			continue
		}
		id, err := s.groups.IDOf(op.key)
		if err != nil {
			return err
		}
		groups = append(groups, id)
	}
	_, err := s.elb.SetSecurityGroups(ctx, &elb.SetSecurityGroupsInput{LoadBalancerArn: &b.ARN, SecurityGroups: groups})
	if err == nil {
		b.Groups = groups
	}
	return err
}

// SetSubnet attaches or detaches one subnet.
type SetSubnet struct {
	Subnet account.Subnet
	Attach bool
}

func (op SetSubnet) run(ctx context.Context, s writer, _ kops.Tags) error {
	b := s.live.Current()
	subnets := slices.DeleteFunc(slices.Clone(b.Subnets), func(live account.Subnet) bool { return live.ID == op.Subnet.ID })
	if op.Attach {
		subnets = append(subnets, op.Subnet)
	}
	_, err := s.elb.SetSubnets(ctx, &elb.SetSubnetsInput{LoadBalancerArn: &b.ARN, Subnets: SubnetIDs(subnets)})
	refused := awsapi.HasCode(err, "ValidationError", "InvalidConfigurationRequest")
	switch {
	case err == nil:
		b.Subnets = subnets
		s.leftZone = s.leftZone || !op.Attach
	case refused && (s.leftZone || strings.Contains(err.Error(), "already associated")):
		// Reads may stop showing a subnet before its removal has ended.
		return fmt.Errorf("%w: the load balancer may take three minutes to leave a subnet: %w", engine.ErrNotYet, err)
	}
	return err
}

// SetAddressType gives the load balancer IPv6 addresses, or takes them away.
type SetAddressType types.IpAddressType

func (op SetAddressType) run(ctx context.Context, s writer, _ kops.Tags) error {
	_, err := s.elb.SetIpAddressType(ctx, &elb.SetIpAddressTypeInput{
		LoadBalancerArn: &s.live.Current().ARN,
		IpAddressType:   types.IpAddressType(op),
	})
	return err
}

type putAlias struct {
	name       string
	recordType dnstypes.RRType
}

func (op putAlias) run(ctx context.Context, s writer, _ kops.Tags) error {
	b := s.live.Current()
	return s.changeRecord(ctx, dnstypes.ChangeActionUpsert, dnstypes.ResourceRecordSet{
		Name: new(op.name + "."), Type: op.recordType,
		AliasTarget: &dnstypes.AliasTarget{DNSName: &b.DNSName, HostedZoneId: &b.ZoneID},
	})
}

type deleteRecord struct{ record dnstypes.ResourceRecordSet }

func (op deleteRecord) run(ctx context.Context, s writer, _ kops.Tags) error {
	return s.changeRecord(ctx, dnstypes.ChangeActionDelete, op.record)
}

func (s *Client) changeRecord(ctx context.Context, action dnstypes.ChangeAction, record dnstypes.ResourceRecordSet) error {
	_, err := s.dns.ChangeResourceRecordSets(ctx, &route53.ChangeResourceRecordSetsInput{
		HostedZoneId: &s.live.ZoneID,
		ChangeBatch:  &dnstypes.ChangeBatch{Changes: []dnstypes.Change{{Action: action, ResourceRecordSet: &record}}},
	})
	return err
}
