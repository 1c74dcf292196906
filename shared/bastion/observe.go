package bastion

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"golang.org/x/sync/errgroup"

	"github.com/fleetward/fleetward/shared/account"
	"github.com/fleetward/fleetward/shared/cluster"
)

// read fills in its own part of live, so reads can run side by side.
type read func(context.Context, *live) error

func together(ctx context.Context, l *live, reads ...read) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, read := range reads {
		group.Go(func() error { return read(ctx, l) })
	}
	return group.Wait()
}

func inTurn(reads ...read) read {
	return func(ctx context.Context, l *live) error {
		for _, read := range reads {
			if err := read(ctx, l); err != nil {
				return err
			}
		}
		return nil
	}
}

// observe reads what is in focus, and widens the focus if that shows it to be too narrow.
func (s *session) observe(ctx context.Context) error {
	if s.focus.scope == securityGroups && s.live != nil {
		// In this scope, only rules and tags can have been written.
		if s.retagged {
			return inTurn(s.readGroups, s.readRules)(ctx, s.live)
		}
		return s.readRules(ctx, s.live)
	}
	l := &live{vpc: s.site.VPC, vpcRanges: s.site.Ranges}
	if s.focus.scope == securityGroups {
		if err := s.observeGroups(ctx, l); err != nil {
			return err
		}
	}
	if s.focus.scope == everything {
		l = &live{vpc: s.site.VPC, vpcRanges: s.site.Ranges}
		if err := s.observeEverything(ctx, l); err != nil {
			return err
		}
	}
	s.live = l
	return nil
}

func (s *session) observeGroups(ctx context.Context, l *live) error {
	c := s.site.Cluster
	if err := s.readGroups(ctx, l); err != nil {
		return err
	}
	if s.focus.scope = s.focus.narrow(c, l.groups); s.focus.scope != securityGroups {
		return nil
	}
	reads := []read{s.readRules}
	if hasBastion(c) {
		reads = append(reads, s.readBalancers, s.readClassic, s.readScalingGroups)
	}
	if needsLookup(c) || needsLookup(c.Edited()) {
		reads = append(reads, s.readSubnets)
	}
	err := together(ctx, l, reads...)
	if current, _ := layouts(c, l); current == guardedNLB && l.groups.find(c.BalancerGroupName()) == nil {
		s.focus.scope = everything
	}
	if err == nil && l.subnets == nil && mayBeHealthChecks(c, l) {
		return s.readSubnets(ctx, l)
	}
	return err
}

// mayBeHealthChecks reports whether a groupless load balancer may rely on a rule that the spec does not explain.
func mayBeHealthChecks(c *cluster.Cluster, l *live) bool {
	group := l.groups.find(c.SecurityGroupName(cluster.Bastion))
	n, _ := resolveNetwork(c, nil, false)
	return group != nil && slices.ContainsFunc(l.balancers, (*balancer).groupless) && slices.ContainsFunc(group.rules, func(r liveRule) bool {
		prefix, _ := r.prefix()
		inVPC := slices.ContainsFunc(l.vpcRanges, func(vpc netip.Prefix) bool { return vpc.Contains(prefix.Addr()) })
		return inVPC && !slices.Contains(n.ranges, r.peer)
	})
}

func (s *session) observeEverything(ctx context.Context, l *live) error {
	groups := inTurn(s.readGroups, s.readRules)
	if !hasBastion(s.site.Cluster) {
		return groups(ctx, l)
	}
	balancing := func(ctx context.Context, l *live) error {
		if err := together(ctx, l, s.readBalancers, s.readTargetGroups); err != nil {
			return err
		}
		return together(ctx, l, s.readListeners, s.readAttributes)
	}
	return together(ctx, l, groups, balancing, s.readClassic, s.readScalingGroups, s.readSubnets, s.readRecords)
}

func (s *session) inVPC() []types.Filter { return []types.Filter{account.Filter("vpc-id", s.site.VPC)} }

const ec2PageSize int32 = 1000

// readGroups reads all of the VPC's groups, because a rule's class depends on its source's tags.
func (s *session) readGroups(ctx context.Context, l *live) error {
	input := &ec2.DescribeSecurityGroupsInput{Filters: s.inVPC(), MaxResults: new(ec2PageSize)}
	groups, err := account.All(ctx, ec2.NewDescribeSecurityGroupsPaginator(s.site.EC2, input),
		func(page *ec2.DescribeSecurityGroupsOutput) []types.SecurityGroup { return page.SecurityGroups })
	if err != nil {
		return fmt.Errorf("reading the security groups: %w", err)
	}
	l.groups = nil
	for _, group := range groups {
		name := aws.ToString(group.GroupName)
		l.groups = append(l.groups, &securityGroup{id: aws.ToString(group.GroupId), name: name, tags: account.Tags(group.Tags), fresh: s.made[name]})
	}
	return nil
}

func (s *session) readRules(ctx context.Context, l *live) error {
	guarded := map[string]*securityGroup{}
	for _, key := range guardedKeys(s.site.Cluster) {
		if group := l.groups.find(key); group != nil {
			guarded[group.id], group.rules = group, nil
		}
	}
	if len(guarded) == 0 {
		return nil
	}
	input := &ec2.DescribeSecurityGroupRulesInput{
		Filters: []types.Filter{account.Filter("group-id", slices.Sorted(maps.Keys(guarded))...)}, MaxResults: new(ec2PageSize),
	}
	rules, err := account.All(ctx, ec2.NewDescribeSecurityGroupRulesPaginator(s.site.EC2, input),
		func(page *ec2.DescribeSecurityGroupRulesOutput) []types.SecurityGroupRule {
			return page.SecurityGroupRules
		})
	if err != nil {
		return fmt.Errorf("reading the security group rules: %w", err)
	}
	for _, r := range rules {
		peer := cmp.Or(aws.ToString(r.CidrIpv4), aws.ToString(r.CidrIpv6), aws.ToString(r.PrefixListId))
		if r.ReferencedGroupInfo != nil {
			peer = cmp.Or(peer, aws.ToString(r.ReferencedGroupInfo.GroupId))
		}
		if group := guarded[aws.ToString(r.GroupId)]; group != nil {
			group.rules = append(group.rules, liveRule{
				rule: newRule(aws.ToBool(r.IsEgress), aws.ToString(r.IpProtocol), aws.ToInt32(r.FromPort), aws.ToInt32(r.ToPort), peer),
				id:   aws.ToString(r.SecurityGroupRuleId), description: aws.ToString(r.Description), tags: account.Tags(r.Tags),
			})
		}
	}
	return nil
}

func (s *session) readSubnets(ctx context.Context, l *live) (err error) {
	l.subnets, err = s.site.Subnets(ctx)
	return err
}

func scalingGroupNames(c *cluster.Cluster) []string {
	var names []string
	for _, group := range c.GroupsOf(cluster.Bastion) {
		names = append(names, c.AutoScalingGroupName(group))
	}
	return names
}

func (s *session) readScalingGroups(ctx context.Context, l *live) error {
	groups, err := s.site.Groups(ctx)
	l.scalingGroups = map[string][]string{}
	for _, group := range groups {
		if name := aws.ToString(group.AutoScalingGroupName); slices.Contains(scalingGroupNames(s.site.Cluster), name) {
			l.scalingGroups[name] = group.TargetGroupARNs
		}
	}
	return err
}
