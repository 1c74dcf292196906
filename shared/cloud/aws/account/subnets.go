package account

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/fleetward/fleetward/shared/kops"
)

// Subnet is a subnet as EC2 holds it.
type Subnet struct {
	ID, NameTag, Zone, CIDR string
	IPv6                    []string
}

// Subnets returns all of the VPC's subnets.
func (s *Site) Subnets(ctx context.Context) ([]Subnet, error) {
	input := &ec2.DescribeSubnetsInput{Filters: []types.Filter{Filter("vpc-id", s.VPC)}, MaxResults: new(int32(1000))}
	subnets, err := All(ctx, ec2.NewDescribeSubnetsPaginator(s.EC2, input), func(page *ec2.DescribeSubnetsOutput) (subnets []Subnet) {
		for _, found := range page.Subnets {
			subnet := Subnet{
				ID: aws.ToString(found.SubnetId), NameTag: Tags(found.Tags)[kops.NameTag],
				Zone: aws.ToString(found.AvailabilityZone), CIDR: aws.ToString(found.CidrBlock),
			}
			for _, block := range found.Ipv6CidrBlockAssociationSet {
				if state := block.Ipv6CidrBlockState; state == nil || state.State != types.SubnetCidrBlockStateCodeDisassociated {
					subnet.IPv6 = append(subnet.IPv6, aws.ToString(block.Ipv6CidrBlock))
				}
			}
			subnet.IPv6 = slices.Clip(subnet.IPv6)
			subnets = append(subnets, subnet)
		}
		return subnets
	})
	if err != nil {
		return nil, fmt.Errorf("reading the subnets: %w", err)
	}
	return subnets, nil
}

// FindSubnet returns the live subnet that one of the spec's stands for: by its id, else by its range, else by its Name tag.
// Anyone can move a tag, and no two subnets of a VPC share a range.
func FindSubnet(c *kops.Cluster, s kops.Subnet, live []Subnet) (Subnet, error) {
	matchesByRange := func(l Subnet) bool { return s.ID == "" && s.CIDR != "" && l.CIDR == string(s.CIDR) }
	if i := slices.IndexFunc(live, matchesByRange); i >= 0 {
		return live[i], nil
	}
	nameTag := c.SubnetTagName(s)
	var found Subnet
	matches := 0
	for _, l := range live {
		if l.ID == s.ID || s.ID == "" && l.NameTag == nameTag {
			found, matches = l, matches+1
		}
	}
	if matches == 1 {
		return found, nil
	}
	field := fmt.Sprintf("spec.subnets[%d]", slices.IndexFunc(c.Subnets, func(other kops.Subnet) bool { return other.Name == s.Name }))
	if s.ID != "" {
		return Subnet{}, fmt.Errorf("%s.id: the VPC has no subnet %s", field, s.ID)
	}
	return Subnet{}, fmt.Errorf("%s: the VPC has %d subnets tagged Name=%s, and must have one", field, matches, nameTag)
}
