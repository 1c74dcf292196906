package ec2node

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
)

// rule is an inbound rule of a security group. Its source is a CIDR, or the id of a prefix list or group.
type rule struct {
	id, protocol, source string
	from, to             int32
}

func (r rule) String() string {
	switch {
	case r.protocol == "-1":
		return "all traffic from " + r.source
	case r.protocol != "tcp" && r.protocol != "udp":
		return r.protocol + " from " + r.source
	case r.from == r.to:
		return fmt.Sprintf("%s %d from %s", r.protocol, r.from, r.source)
	default:
		return fmt.Sprintf("%s %d-%d from %s", r.protocol, r.from, r.to, r.source)
	}
}

var (
	// nodePorts are those of SSH and the kubelet.
	nodePorts = []int32{22, 10250, 10255}
	// controlPlanePorts adds those of the API, etcd and kops-controller.
	controlPlanePorts = append([]int32{443, 2379, 2380, 2381, 2382, 3988, 3996, 3997, 4001, 4002, 4003, 8443}, nodePorts...)

	privateRanges = []netip.Prefix{
		netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("172.16.0.0/12"),
		netip.MustParsePrefix("192.168.0.0/16"), netip.MustParsePrefix("fc00::/7"),
	}
)

func servesAPI(role kops.Role) bool { return role == kops.ControlPlane || role == kops.APIServer }

// givesControl reports whether the rule reaches something by which a node of that role is controlled.
func (r rule) givesControl(role kops.Role) bool {
	ports := nodePorts
	if servesAPI(role) {
		ports = controlPlanePorts
	}
	inRange := func(port int32) bool { return r.from <= port && port <= r.to }
	return r.protocol == "-1" || r.protocol == "tcp" && slices.ContainsFunc(ports, inRange)
}

// isPublic takes a prefix list to be so, since its entries are not read.
func (r rule) isPublic() bool {
	prefix, err := netip.ParsePrefix(r.source)
	if err != nil {
		return !strings.HasPrefix(r.source, "sg-")
	}
	return !slices.ContainsFunc(privateRanges, func(private netip.Prefix) bool {
		return private.Contains(prefix.Addr()) && prefix.Bits() >= private.Bits()
	})
}

// isWorld counts any block that is too large to be one organisation's, since 0.0.0.0/0 can be cut into halves.
func (r rule) isWorld() bool {
	prefix, err := netip.ParsePrefix(r.source)
	return err == nil && r.isPublic() && prefix.Bits() <= 8
}

// severity says what the rule exposes on a node of that role.
//
//	                  SSH, the kubelet, the API, etcd  anything else
//	from the world    critical                         high
//	a public source   high                             high
//	any other source  high                             medium
//
// ICMP reaches no service, and is low from anywhere.
func (r rule) severity(role kops.Role) finding.Severity {
	switch {
	case r.protocol == "icmp" || r.protocol == "icmpv6":
		return finding.Low
	case r.givesControl(role) && r.isWorld():
		return finding.Critical
	case r.givesControl(role) || r.isPublic():
		return finding.High
	default:
		return finding.Medium
	}
}

var protocolNames = map[string]string{"1": "icmp", "6": "tcp", "17": "udp", "58": "icmpv6"}

func newRule(found types.SecurityGroupRule) rule {
	protocol := aws.ToString(found.IpProtocol)
	r := rule{
		id: aws.ToString(found.SecurityGroupRuleId), protocol: cmp.Or(protocolNames[protocol], protocol),
		source: cmp.Or(aws.ToString(found.CidrIpv4), aws.ToString(found.CidrIpv6), aws.ToString(found.PrefixListId)),
		from:   aws.ToInt32(found.FromPort), to: aws.ToInt32(found.ToPort),
	}
	if found.ReferencedGroupInfo != nil {
		r.source = cmp.Or(r.source, aws.ToString(found.ReferencedGroupInfo.GroupId))
	}
	return r
}

// inboundRules returns the rules of each of the groups that could be read.
func (v *Inventory) inboundRules(ctx context.Context, site *account.Site, groups []string) (map[string][]rule, error) {
	read, err := readByID(v, "rules "+site.AWS.Region, groups, func(some []string) (map[string]*[]rule, error) {
		input := &ec2.DescribeSecurityGroupRulesInput{
			Filters: []types.Filter{account.Filter("group-id", some...)}, MaxResults: new(int32(1000)),
		}
		listed, err := account.All(ctx, ec2.NewDescribeSecurityGroupRulesPaginator(site.EC2, input),
			func(page *ec2.DescribeSecurityGroupRulesOutput) []types.SecurityGroupRule {
				return page.SecurityGroupRules
			})
		if err != nil {
			return nil, fmt.Errorf("reading the rules of the nodes' security groups: %w", err)
		}
		rules := map[string]*[]rule{}
		for _, id := range some {
			rules[id] = new([]rule)
		}
		for _, found := range listed {
			if own := rules[aws.ToString(found.GroupId)]; own != nil && !aws.ToBool(found.IsEgress) {
				*own = append(*own, newRule(found))
			}
		}
		return rules, nil
	})
	rules := map[string][]rule{}
	for id, own := range read {
		rules[id] = *own
	}
	return rules, err
}

// securityGroups returns those of the groups that exist.
func (v *Inventory) securityGroups(ctx context.Context, site *account.Site, ids []string) (map[string]securityGroup, error) {
	return readByID(v, "security groups "+site.AWS.Region, ids, func(some []string) (map[string]securityGroup, error) {
		input := &ec2.DescribeSecurityGroupsInput{Filters: []types.Filter{account.Filter("group-id", some...)}}
		listed, err := account.All(ctx, ec2.NewDescribeSecurityGroupsPaginator(site.EC2, input),
			func(page *ec2.DescribeSecurityGroupsOutput) []types.SecurityGroup { return page.SecurityGroups })
		if err != nil {
			return nil, fmt.Errorf("reading the security groups: %w", err)
		}
		groups := map[string]securityGroup{}
		for _, found := range listed {
			id := aws.ToString(found.GroupId)
			groups[id] = securityGroup{id: id, name: strings.ToLower(aws.ToString(found.GroupName)), vpc: aws.ToString(found.VpcId)}
		}
		return groups, nil
	})
}
