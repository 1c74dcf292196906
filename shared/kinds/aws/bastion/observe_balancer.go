package bastion

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	classic "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	classictypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/kops"
)

const (
	elbPageSize = int32(400)
	tagsPerCall = 20
)

// controllerMade matches the names that Kubernetes controllers give load
// balancers and target groups. A cluster can have hundreds, and their tags cost calls.
var controllerMade = regexp.MustCompile(`^(k8s-|a[0-9a-f]{31}$)`)

func (s *session) readBalancers(ctx context.Context, l *live) error {
	all, err := account.All(ctx, elb.NewDescribeLoadBalancersPaginator(s.elb, &elb.DescribeLoadBalancersInput{PageSize: new(elbPageSize)}),
		func(page *elb.DescribeLoadBalancersOutput) []types.LoadBalancer { return page.LoadBalancers })
	if err != nil {
		return fmt.Errorf("reading the load balancers: %w", err)
	}
	var candidates []*balancer
	var arns []string
	for _, found := range all {
		inVPC := aws.ToString(found.VpcId) == s.site.VPC
		name := aws.ToString(found.LoadBalancerName)
		if found.Type == types.LoadBalancerTypeEnumNetwork && inVPC && !controllerMade.MatchString(name) {
			candidates = append(candidates, newBalancer(found))
			arns = append(arns, aws.ToString(found.LoadBalancerArn))
		}
	}
	// The rules depend only on whether there is a load balancer, and a groupless one. Names can settle that.
	c := s.site.Cluster
	named := slices.IndexFunc(candidates, func(b *balancer) bool { return b.name == c.BalancerName("") })
	if s.focus.scope == securityGroups && named >= 0 && !slices.ContainsFunc(candidates, (*balancer).groupless) {
		l.balancers = candidates[named : named+1]
		return nil
	}
	tags, err := s.readTags(ctx, arns)
	if err != nil {
		return err
	}
	for _, b := range candidates {
		b.tags = tags[b.arn]
	}
	l.balancers, l.claimants = identifyBalancers(c, candidates)
	return nil
}

func newBalancer(found types.LoadBalancer) *balancer {
	b := &balancer{
		arn:         aws.ToString(found.LoadBalancerArn),
		name:        aws.ToString(found.LoadBalancerName),
		dnsName:     kops.DNSName(aws.ToString(found.DNSName)),
		zoneID:      aws.ToString(found.CanonicalHostedZoneId),
		internal:    found.Scheme == types.LoadBalancerSchemeEnumInternal,
		groups:      found.SecurityGroups,
		created:     aws.ToTime(found.CreatedTime),
		addressType: string(cmp.Or(found.IpAddressType, types.IpAddressTypeIpv4)),
	}
	if found.State != nil {
		b.state = string(found.State.Code)
	}
	for _, zone := range found.AvailabilityZones {
		b.subnets = append(b.subnets, subnet{ID: aws.ToString(zone.SubnetId), Zone: aws.ToString(zone.ZoneName)})
	}
	return b
}

func (s *session) readTags(ctx context.Context, arns []string) (map[string]kops.Tags, error) {
	tags := map[string]kops.Tags{}
	for some := range slices.Chunk(arns, tagsPerCall) {
		reply, err := s.elb.DescribeTags(ctx, &elb.DescribeTagsInput{ResourceArns: some})
		if err != nil {
			return nil, fmt.Errorf("reading the tags of load balancers and target groups: %w", err)
		}
		for _, found := range reply.TagDescriptions {
			keyAndValue := func(tag types.Tag) (key, value *string) { return tag.Key, tag.Value }
			tags[aws.ToString(found.ResourceArn)] = account.TagMap(found.Tags, keyAndValue)
		}
	}
	return tags, nil
}

func (s *session) readListeners(ctx context.Context, l *live) error {
	b := l.current()
	if b == nil {
		return nil
	}
	listeners, err := account.All(ctx, elb.NewDescribeListenersPaginator(s.elb, &elb.DescribeListenersInput{LoadBalancerArn: &b.arn}),
		func(page *elb.DescribeListenersOutput) []types.Listener { return page.Listeners })
	if err != nil {
		return fmt.Errorf("reading the listeners: %w", err)
	}
	for _, found := range listeners {
		var targets []string
		for _, action := range found.DefaultActions {
			if action.TargetGroupArn != nil {
				targets = append(targets, *action.TargetGroupArn)
			}
			if action.ForwardConfig != nil {
				for _, target := range action.ForwardConfig.TargetGroups {
					targets = append(targets, aws.ToString(target.TargetGroupArn))
				}
			}
		}
		slices.Sort(targets)
		b.listeners = append(b.listeners, listener{
			arn: aws.ToString(found.ListenerArn), protocol: string(found.Protocol), port: aws.ToInt32(found.Port), targets: slices.Compact(targets),
		})
	}
	slices.SortFunc(b.listeners, func(x, y listener) int { return cmp.Compare(x.port, y.port) })
	return nil
}

func (s *session) readTargetGroups(ctx context.Context, l *live) error {
	all, err := account.All(ctx, elb.NewDescribeTargetGroupsPaginator(s.elb, &elb.DescribeTargetGroupsInput{PageSize: new(elbPageSize)}),
		func(page *elb.DescribeTargetGroupsOutput) []types.TargetGroup { return page.TargetGroups })
	if err != nil {
		return fmt.Errorf("reading the target groups: %w", err)
	}
	l.targetGroupARNs = map[string]bool{}
	var arns []string
	for _, found := range all {
		arn := aws.ToString(found.TargetGroupArn)
		l.targetGroupARNs[arn] = true
		if s.site.Cluster.MayNameBalancer(aws.ToString(found.TargetGroupName)) {
			arns = append(arns, arn)
		}
	}
	tags, err := s.readTags(ctx, arns)
	if err != nil {
		return err
	}
	for _, found := range all {
		if arn := aws.ToString(found.TargetGroupArn); slices.Contains(arns, arn) {
			l.targetGroups = append(l.targetGroups, newTargetGroup(found, tags[arn]))
		}
	}
	return nil
}

func newTargetGroup(found types.TargetGroup, tags kops.Tags) *targetGroup {
	number := func(n *int32) string { return strconv.Itoa(int(aws.ToInt32(n))) }
	checkPort := aws.ToString(found.HealthCheckPort)
	if checkPort == "" || checkPort == number(found.Port) {
		checkPort = trafficPort
	}
	return &targetGroup{
		arn:  aws.ToString(found.TargetGroupArn),
		name: aws.ToString(found.TargetGroupName),
		tags: tags,
		fixed: settings{
			"protocol":   string(found.Protocol),
			"port":       number(found.Port),
			"targetType": string(found.TargetType),
			"vpc":        aws.ToString(found.VpcId),
		},
		health: settings{
			"protocol":           string(found.HealthCheckProtocol),
			"port":               checkPort,
			"intervalSeconds":    number(found.HealthCheckIntervalSeconds),
			"healthyThreshold":   number(found.HealthyThresholdCount),
			"unhealthyThreshold": number(found.UnhealthyThresholdCount),
		},
	}
}

func (s *session) readAttributes(ctx context.Context, l *live) error {
	group := l.currentTargets(s.site.Cluster)
	if group == nil || l.failed.balancers != nil {
		return nil
	}
	reply, err := s.elb.DescribeTargetGroupAttributes(ctx, &elb.DescribeTargetGroupAttributesInput{TargetGroupArn: &group.arn})
	if err != nil {
		return fmt.Errorf("reading the target group's attributes: %w", err)
	}
	keyAndValue := func(a types.TargetGroupAttribute) (key, value *string) { return a.Key, a.Value }
	group.attributes = settings(account.TagMap(reply.Attributes, keyAndValue))
	return nil
}

func (s *session) readClassic(ctx context.Context, l *live) error {
	c, client := s.site.Cluster, classic.NewFromConfig(s.site.AWS)
	pages := classic.NewDescribeLoadBalancersPaginator(client, &classic.DescribeLoadBalancersInput{PageSize: new(elbPageSize)})
	all, err := account.All(ctx, pages, func(page *classic.DescribeLoadBalancersOutput) []classictypes.LoadBalancerDescription {
		return page.LoadBalancerDescriptions
	})
	if err != nil {
		return fmt.Errorf("looking for a classic load balancer: %w", err)
	}
	var names []string
	for _, found := range all {
		name := aws.ToString(found.LoadBalancerName)
		inVPC := cmp.Or(aws.ToString(found.VPCId), s.site.VPC) == s.site.VPC
		// Every kOps that made one began its name this way.
		if strings.HasPrefix(name, "bastion") && inVPC {
			names = append(names, name)
		}
	}
	if slices.Contains(names, c.BalancerName("")) {
		l.classic = c.BalancerName("")
		return nil
	}
	for some := range slices.Chunk(names, tagsPerCall) {
		reply, err := client.DescribeTags(ctx, &classic.DescribeTagsInput{LoadBalancerNames: some})
		if err != nil {
			return fmt.Errorf("looking for a classic load balancer: %w", err)
		}
		for _, found := range reply.TagDescriptions {
			tags := account.TagMap(found.Tags, func(tag classictypes.Tag) (key, value *string) { return tag.Key, tag.Value })
			if tags[kops.NameTag] == c.BalancerTagName() {
				l.classic = aws.ToString(found.LoadBalancerName)
			}
		}
	}
	return nil
}
