package ec2node

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/node/nodeip"
)

func readSubnets(ctx context.Context, site *account.Site) ([]account.Subnet, error) {
	subnets, err := site.Subnets(ctx)
	if err == nil && len(subnets) == 0 {
		err = errors.New("reading the subnets: EC2 listed none")
	}
	return subnets, err
}

// findSubnet returns the live subnet that one of the spec's stands for. Anyone can move a Name tag, so that comes last.
func (e *evidence) findSubnet(c *kops.Cluster, s kops.Subnet) (account.Subnet, error) {
	live := e.subnets.Value
	if s.ID == "" && s.CIDR == "" {
		for _, block := range ipv6RangesOf(s, e.vpcRanges) {
			if index := slices.IndexFunc(live, func(l account.Subnet) bool { return slices.Contains(l.IPv6, block.String()) }); index >= 0 {
				return live[index], nil
			}
		}
	}
	found, err := account.FindSubnet(c, s, live)
	if err == nil && s.ID == "" && s.CIDR != "" && found.CIDR != string(s.CIDR) {
		return account.Subnet{}, fmt.Errorf("the VPC has no subnet %s", s.CIDR)
	}
	return found, err
}

// ipv6RangesOf returns what a subnet's ipv6CIDR can mean. In kOps, /64#a is the range number 0xa of that size in the VPC's block.
func ipv6RangesOf(s kops.Subnet, vpc []netip.Prefix) (ranges nodeip.Ranges) {
	var size int
	var number uint64
	if _, err := fmt.Sscanf(s.IPv6CIDR, "/%d#%x", &size, &number); err != nil || size < 0 || size > 64 {
		ranges.Add(s.IPv6CIDR)
		return ranges
	}
	for _, block := range vpc {
		if block.Addr().Is6() && size >= block.Bits() && number>>(size-block.Bits()) == 0 {
			address := block.Addr().As16()
			binary.BigEndian.PutUint64(address[:], binary.BigEndian.Uint64(address[:])|number<<(64-size))
			ranges = append(ranges, netip.PrefixFrom(netip.AddrFrom16(address), size))
		}
	}
	return ranges
}

func (j *judgement) checkAddresses() {
	if !j.readable(j.e.subnets.Err) {
		return
	}
	var ranges nodeip.Ranges
	var unfound error
	for _, s := range j.c.Subnets {
		found, err := j.e.findSubnet(j.c, s)
		if err != nil {
			ranges.Add(string(s.CIDR), s.IPv6CIDR)
			if s.ID == "" && s.CIDR == "" { // Only its tag names it. Any other is gone, and holds no instance.
				unfound = err
			}
		}
		ranges.Add(append(found.IPv6, found.CIDR)...)
	}
	for _, address := range j.i.primary {
		if unfound != nil && !ranges.Contain(address) {
			j.Doubt(codeSubnetsUnknown, "Its address %s may be in a subnet that could not be found: %v.", address, unfound)
			return
		}
	}
	j.CheckAddresses(j.now, j.i.primary, ranges, "the cluster's subnets")
}
