package bastion

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/safely"
)

// read fills in its own part of live, so reads can run side by side.
type read func(context.Context, *live) error

// step is one or more reads that keep their failures in live, and so stop no other.
type step func()

func together(steps ...step) {
	var running sync.WaitGroup
	for _, step := range steps {
		running.Go(step)
	}
	running.Wait()
}

// steps returns the steps that fill in l.
func (s *session) steps(ctx context.Context, l *live) func(failure *error, reads ...read) step {
	return func(failure *error, reads ...read) step {
		return func() {
			*failure = nil
			for i := 0; i < len(reads) && *failure == nil; i++ {
				*failure = safely.Do(func() error { return reads[i](ctx, l) })
			}
		}
	}
}

// observe reads what is in focus, and widens the focus if that shows it to be too narrow.
// It fails only if nothing in focus can be compared.
func (s *session) observe(ctx context.Context) error {
	if s.focus.scope == securityGroups && s.live != nil {
		return s.observeRulesAgain(ctx)
	}
	l := s.newLive()
	if s.focus.scope == securityGroups {
		if err := s.observeGroups(ctx, l); err != nil {
			return err
		}
	}
	if s.focus.scope == everything {
		l = s.newLive()
		s.observeEverything(ctx, l)
	}
	s.live = l
	if !hasBastion(s.site.Cluster) && l.failed.groups != nil {
		return l.failed.groups
	}
	return ctx.Err()
}

func (s *session) newLive() *live {
	return &live{
		vpc: s.site.VPC, vpcTags: s.site.VPCTags, vpcRanges: s.site.Ranges,
		earlier: earlier{ids: s.known.IDs, open: s.known.Open, vpc: s.known.Pins[vpcPin]},
	}
}

// observeRulesAgain is enough after writes to the security groups, which touch only rules and tags.
func (s *session) observeRulesAgain(ctx context.Context) error {
	if s.retagged {
		if err := s.readGroups(ctx, s.live); err != nil {
			return err
		}
	}
	return s.readRules(ctx, s.live)
}

func (s *session) observeGroups(ctx context.Context, l *live) error {
	c, reading := s.site.Cluster, s.steps(ctx, l)
	if err := s.readGroups(ctx, l); err != nil {
		return err
	}
	s.focus.scope = s.focus.narrow(c, l.groups)
	if s.focus.scope != securityGroups {
		return nil
	}

	steps := []step{reading(&l.failed.groups, s.readRules)}
	if hasBastion(c) {
		steps = append(steps, reading(&l.failed.balancers, s.readBalancers), reading(&l.failed.scalingGroups, s.readScalingGroups))
	}
	lookUp := needsLookup(c) || needsLookup(c.Edited())
	if lookUp {
		steps = append(steps, reading(&l.failed.subnets, s.readSubnets))
	}
	together(steps...)
	if l.failed.groups != nil {
		return l.failed.groups
	}

	lacksGroup := layoutsOf(c, l).current == guardedNLB && l.groups.find(c.BalancerGroupName()) == nil
	if lacksGroup || hasBastion(c) && l.failed.balancers == nil && len(l.balancers) != 1 {
		s.focus.scope = everything
		return nil
	}
	if !lookUp && mayBeHealthChecks(c, l) {
		l.failed.subnets = s.readSubnets(ctx, l)
	}
	l.failed.holders = s.readHolders(ctx, l)
	return nil
}

// mayBeHealthChecks reports whether a groupless load balancer may rely on a rule that the spec does not explain.
func mayBeHealthChecks(c *kops.Cluster, l *live) bool {
	group := l.groups.find(c.SecurityGroupName(kops.Bastion))
	ranges, _ := healthCheckRanges(c, nil)
	return group != nil && l.hasGroupless() && slices.ContainsFunc(group.rules, func(r liveRule) bool {
		return r.peer.isWithin(l.vpcRanges) && !slices.Contains(ranges, r.peer)
	})
}

func (s *session) observeEverything(ctx context.Context, l *live) {
	reading := s.steps(ctx, l)
	groups := func() {
		reading(&l.failed.groups, s.readGroups, s.readRules)()
		reading(&l.failed.holders, s.readHolders)()
	}
	if !hasBastion(s.site.Cluster) {
		groups()
		return
	}
	together(groups,
		reading(&l.failed.balancers, s.readBalancers), reading(&l.failed.targetGroups, s.readTargetGroups),
		reading(&l.failed.classic, s.readClassic), reading(&l.failed.scalingGroups, s.readScalingGroups),
		reading(&l.failed.subnets, s.readSubnets), reading(&l.failed.records, s.readRecords))
	l.weighUse(s.site.Cluster)
	together(reading(&l.failed.listeners, s.readListeners), reading(&l.failed.attributes, s.readAttributes))
}

func (s *session) inVPC() []types.Filter { return []types.Filter{account.Filter("vpc-id", s.site.VPC)} }

const ec2PageSize int32 = 1000

// filterValues is EC2's limit for a call.
const filterValues = 200

// readGroups reads all of the VPC's groups, because a rule's class depends on its source's tags.
func (s *session) readGroups(ctx context.Context, l *live) error {
	input := &ec2.DescribeSecurityGroupsInput{Filters: s.inVPC(), MaxResults: new(ec2PageSize)}
	groups, err := account.All(ctx, ec2.NewDescribeSecurityGroupsPaginator(s.site.EC2, input),
		func(page *ec2.DescribeSecurityGroupsOutput) []types.SecurityGroup { return page.SecurityGroups })
	if err != nil {
		return fmt.Errorf("reading the security groups: %w", err)
	}
	if len(groups) == 0 {
		return errors.New("reading the security groups: EC2 listed none, though every VPC has its default one")
	}
	l.groups = nil
	for _, group := range groups {
		name := aws.ToString(group.GroupName)
		l.groups = append(l.groups, &securityGroup{
			id: aws.ToString(group.GroupId), name: name, tags: account.Tags(group.Tags),
			hasEgress: len(group.IpPermissionsEgress) > 0, fresh: s.made[name],
		})
	}
	return nil
}

func (s *session) readRules(ctx context.Context, l *live) error {
	guarded := map[string]*securityGroup{}
	for _, key := range slices.Concat(guardedKeys(s.site.Cluster), unusedKeys(s.site.Cluster)) {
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
	if len(rules) == 0 && slices.ContainsFunc(slices.Collect(maps.Values(guarded)), func(g *securityGroup) bool { return g.hasEgress }) {
		return errors.New("reading the security group rules: EC2 listed none, though it lists the groups with some")
	}
	for _, r := range rules {
		if group := guarded[aws.ToString(r.GroupId)]; group != nil {
			group.rules = append(group.rules, liveRule{
				rule: newRule(aws.ToBool(r.IsEgress), aws.ToString(r.IpProtocol), aws.ToInt32(r.FromPort), aws.ToInt32(r.ToPort),
					peerOf(r)),
				id: aws.ToString(r.SecurityGroupRuleId), description: aws.ToString(r.Description), tags: account.Tags(r.Tags),
			})
		}
	}
	return nil
}

func peerOf(r types.SecurityGroupRule) peer {
	switch {
	case r.ReferencedGroupInfo != nil && aws.ToString(r.ReferencedGroupInfo.GroupId) != "":
		return groupPeer(*r.ReferencedGroupInfo.GroupId)
	case aws.ToString(r.PrefixListId) != "":
		return peer{prefixList: *r.PrefixListId}
	default:
		return cidrPeer(cmp.Or(aws.ToString(r.CidrIpv4), aws.ToString(r.CidrIpv6)))
	}
}

// readHolders finds out whether the groups that look like a controller's are on load balancers alone.
func (s *session) readHolders(ctx context.Context, l *live) error {
	l.holders = map[string]string{}
	for ids := range slices.Chunk(l.unprovenSources(s.site.Cluster), filterValues) {
		input := &ec2.DescribeNetworkInterfacesInput{
			Filters:    []types.Filter{account.Filter("group-id", ids...)},
			MaxResults: new(ec2PageSize),
		}
		interfaces, err := account.All(ctx, ec2.NewDescribeNetworkInterfacesPaginator(s.site.EC2, input),
			func(page *ec2.DescribeNetworkInterfacesOutput) []types.NetworkInterface {
				return page.NetworkInterfaces
			})
		if err != nil {
			return fmt.Errorf("reading what holds the controllers' security groups: %w", err)
		}
		for _, found := range interfaces {
			for _, group := range found.Groups {
				id := aws.ToString(group.GroupId)
				l.holders[id] = max(l.holders[id], holderOf(found))
			}
		}
	}
	return nil
}

// holderOf names what an interface belongs to, or is empty for a load balancer's.
// Anyone can describe an interface of their own as ELB does, but can use it only on an instance.
func holderOf(found types.NetworkInterface) string {
	switch {
	case found.Attachment != nil && aws.ToString(found.Attachment.InstanceId) != "":
		return *found.Attachment.InstanceId
	case strings.HasPrefix(aws.ToString(found.Description), "ELB "):
		return ""
	default:
		return aws.ToString(found.NetworkInterfaceId)
	}
}

func (s *session) readSubnets(ctx context.Context, l *live) (err error) {
	l.subnets, err = s.site.Subnets(ctx)
	return err
}

func scalingGroupNames(c *kops.Cluster) []string {
	var names []string
	for _, group := range c.GroupsOf(kops.Bastion) {
		names = append(names, c.AutoScalingGroupName(group))
	}
	return names
}

// readScalingGroups goes by the names, so that a group cannot be hidden by taking its tags off.
func (s *session) readScalingGroups(ctx context.Context, l *live) error {
	names := scalingGroupNames(s.site.Cluster)
	groups, err := s.site.Groups(ctx)
	groups = slices.DeleteFunc(groups, func(g asgtypes.AutoScalingGroup) bool {
		return !slices.Contains(names, aws.ToString(g.AutoScalingGroupName))
	})
	if err == nil && len(groups) < len(names) {
		groups, err = s.site.GroupsNamed(ctx, names)
	}
	l.scalingGroups = map[string]scalingGroup{}
	for _, group := range groups {
		l.scalingGroups[aws.ToString(group.AutoScalingGroupName)] = scalingGroup{
			tags:         account.GroupTags(group),
			targetGroups: group.TargetGroupARNs,
		}
	}
	return err
}
