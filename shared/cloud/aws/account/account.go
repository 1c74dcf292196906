// Package account finds a cluster in its AWS account.
package account

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/fleetward/fleetward/shared/kops"
)

// Site is a cluster that has been found in the account that the credentials belong to.
type Site struct {
	Cluster *kops.Cluster
	AWS     aws.Config // set to the cluster's region
	EC2     *ec2.Client
	VPC     string
	// Ranges are the VPC's addresses, of both families.
	Ranges []netip.Prefix

	liveGroups atomic.Pointer[int] // how many the last read of Groups found
}

// Find looks for the cluster's VPC. Without that proof, credentials for the
// wrong account would make every resource look missing.
func Find(ctx context.Context, config aws.Config, c *kops.Cluster) (*Site, error) {
	config.Region = c.Region
	site := &Site{Cluster: c, AWS: config, EC2: ec2.NewFromConfig(config)}
	filter, wanted := Filter("tag:"+kops.NameTag, c.Name), "VPC tagged Name="+c.Name
	if c.NetworkID != "" {
		filter, wanted = Filter("vpc-id", c.NetworkID), "VPC "+c.NetworkID
	}
	vpcs, err := All(ctx, ec2.NewDescribeVpcsPaginator(site.EC2, &ec2.DescribeVpcsInput{Filters: []types.Filter{filter}}),
		func(page *ec2.DescribeVpcsOutput) []types.Vpc { return page.Vpcs })
	switch {
	case err != nil:
		return nil, fmt.Errorf("looking for the VPC: %w", err)
	case len(vpcs) == 0:
		return nil, fmt.Errorf("this account has no %s in %s: use credentials for the cluster's account (AWS_PROFILE or --profile)", wanted, c.Region)
	case len(vpcs) > 1:
		vpcs, err = site.narrow(ctx, vpcs)
	}
	if err != nil {
		return nil, fmt.Errorf("telling which %s is the cluster's: %w", wanted, err)
	}
	if len(vpcs) != 1 {
		return nil, fmt.Errorf("this account has more than one %s in %s: rename the others, or set spec.networkID", wanted, c.Region)
	}
	site.VPC, site.Ranges = aws.ToString(vpcs[0].VpcId), rangesOf(vpcs[0])
	return site, nil
}

// narrow keeps the VPC that the control plane runs in, since anyone can copy tags to another.
// A cluster that has no control plane yet has only the tags to go by.
func (s *Site) narrow(ctx context.Context, vpcs []types.Vpc) ([]types.Vpc, error) {
	var names []string
	for _, group := range s.Cluster.GroupsOf(kops.ControlPlane) {
		names = append(names, s.Cluster.AutoScalingGroupName(group))
	}
	groups, err := s.GroupsNamed(ctx, names)
	if err != nil || len(groups) == 0 {
		return slices.DeleteFunc(vpcs, func(vpc types.Vpc) bool { return !s.Cluster.Owns(Tags(vpc.Tags)) }), err
	}
	id, _, _ := strings.Cut(aws.ToString(groups[0].VPCZoneIdentifier), ",")
	reply, err := s.EC2.DescribeSubnets(ctx, &ec2.DescribeSubnetsInput{Filters: []types.Filter{Filter("subnet-id", id)}})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(vpcs, func(vpc types.Vpc) bool {
		return !slices.ContainsFunc(reply.Subnets, func(subnet types.Subnet) bool { return aws.ToString(subnet.VpcId) == aws.ToString(vpc.VpcId) })
	}), nil
}

// IsLike reports whether two finds of a cluster gave the same network.
func (s *Site) IsLike(other *Site) bool {
	return s.VPC == other.VPC && slices.Equal(s.Ranges, other.Ranges)
}

// Again returns the site for a newer read of the same cluster's spec, without a call, unless kOps may have moved it.
func (s *Site) Again(c *kops.Cluster) (*Site, bool) {
	was := s.Cluster
	same := c.NetworkID == was.NetworkID && c.Region == was.Region && (c.Kops == nil || was.Kops != nil && c.Kops.Stamp == was.Kops.Stamp)
	return &Site{Cluster: c, AWS: s.AWS, EC2: s.EC2, VPC: s.VPC, Ranges: s.Ranges}, same
}

func rangesOf(vpc types.Vpc) (ranges []netip.Prefix) {
	add := func(block *string, state *types.VpcCidrBlockState) {
		associated := state == nil || state.State == types.VpcCidrBlockStateCodeAssociated
		if prefix, err := netip.ParsePrefix(aws.ToString(block)); err == nil && associated {
			ranges = append(ranges, prefix)
		}
	}
	for _, association := range vpc.CidrBlockAssociationSet {
		add(association.CidrBlock, association.CidrBlockState)
	}
	for _, association := range vpc.Ipv6CidrBlockAssociationSet {
		add(association.Ipv6CidrBlock, association.Ipv6CidrBlockState)
	}
	return ranges
}

// GroupTags converts tags from Auto Scaling's form.
func GroupTags(group asgtypes.AutoScalingGroup) kops.Tags {
	return TagMap(group.Tags, func(tag asgtypes.TagDescription) (key, value *string) { return tag.Key, tag.Value })
}

// HasLiveGroup reports whether the cluster has an Auto Scaling group. It costs no call if Groups has been read.
func (s *Site) HasLiveGroup(ctx context.Context) (bool, error) {
	if count := s.liveGroups.Load(); count != nil {
		return *count > 0, nil
	}
	groups, err := s.Groups(ctx)
	return len(groups) > 0, err
}

// Groups returns the cluster's Auto Scaling groups, apart from those that are being deleted.
func (s *Site) Groups(ctx context.Context) ([]asgtypes.AutoScalingGroup, error) {
	groups, err := s.readGroups(ctx, false)
	groups = slices.DeleteFunc(groups, func(group asgtypes.AutoScalingGroup) bool {
		return IsDeleting(group) || !s.Cluster.Owns(GroupTags(group))
	})
	if err == nil {
		s.liveGroups.Store(new(len(groups)))
	}
	return groups, err
}

// ClusterGroupsWithMembers returns the Auto Scaling groups that are tagged for any cluster, with their instances.
func (s *Site) ClusterGroupsWithMembers(ctx context.Context) ([]asgtypes.AutoScalingGroup, error) {
	return s.readGroups(ctx, true)
}

// GroupsNamed returns those of the Auto Scaling groups that exist and are not being deleted, whatever their tags.
func (s *Site) GroupsNamed(ctx context.Context, names []string) (groups []asgtypes.AutoScalingGroup, err error) {
	const namesPerCall = 50
	for some := range slices.Chunk(names, namesPerCall) {
		found, err := s.describeGroups(ctx, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: some, IncludeInstances: new(false)})
		if err != nil {
			return nil, err
		}
		groups = append(groups, slices.DeleteFunc(found, IsDeleting)...)
	}
	return groups, nil
}

// IsDeleting relies on a group having a status only while it is being deleted.
func IsDeleting(group asgtypes.AutoScalingGroup) bool { return aws.ToString(group.Status) != "" }

func (s *Site) readGroups(ctx context.Context, members bool) ([]asgtypes.AutoScalingGroup, error) {
	return s.describeGroups(ctx, &autoscaling.DescribeAutoScalingGroupsInput{
		Filters:          []asgtypes.Filter{{Name: new("tag-key"), Values: []string{s.Cluster.OwnershipTag(), kops.ClusterTag}}},
		IncludeInstances: &members, MaxRecords: new(int32(100)),
	})
}

func (s *Site) describeGroups(ctx context.Context, input *autoscaling.DescribeAutoScalingGroupsInput) ([]asgtypes.AutoScalingGroup, error) {
	groups, err := All(ctx, autoscaling.NewDescribeAutoScalingGroupsPaginator(autoscaling.NewFromConfig(s.AWS), input),
		func(page *autoscaling.DescribeAutoScalingGroupsOutput) []asgtypes.AutoScalingGroup {
			return page.AutoScalingGroups
		})
	if err != nil {
		return nil, fmt.Errorf("reading the Auto Scaling groups: %w", err)
	}
	return groups, nil
}
