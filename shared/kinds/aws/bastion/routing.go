package bastion

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/kops"
)

// derives knows the security groups, and the usual Auto Scaling group and DNS name of a bastion that the spec has only just gained.
func derives(cluster, name string) bool {
	if isARN(name) {
		c := kops.Cluster{Name: cluster}
		return c.MayNameBalancer(nameInARN(name))
	}
	// Not every name under the cluster's: its Services may have many DNS records there.
	label, rest, _ := strings.Cut(engine.RouteName(name), ".")
	return rest == cluster && slices.Contains([]string{"api-elb", "bastion", "bastion-elb", "bastions", "masters", "nodes"}, label)
}

// nameInARN returns the name of a target group, of a load balancer, or of a listener's load balancer.
func nameInARN(arn string) string {
	parts := strings.Split(arn, "/")
	switch {
	case len(parts) > 3: // loadbalancer/net/NAME/ID
		return parts[2]
	case len(parts) > 1: // targetgroup/NAME/ID
		return parts[1]
	default:
		return ""
	}
}

func names(c *kops.Cluster) []string {
	all := slices.Concat(guardedKeys(c), scalingGroupNames(c))
	if hasRecords(c) {
		all = append(all, c.Bastion.PublicName)
	}
	for _, id := range c.Bastion.AdditionalGroups {
		all = append(all, string(id))
	}
	return sortedSet(all)
}

func sortedSet(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }

var ec2ID = regexp.MustCompile(`^sgr?-[0-9a-f]+$`)

// toResolve returns the ids to look up. Each event adds to one of the lists at most, and so costs one call at most.
func toResolve(hints []engine.Hint) (groups, rules []string) {
	for _, hint := range hints {
		if hint.Service != "ec2" || text(requestOf(hint), "groupName") != "" {
			continue
		}
		ids := slices.DeleteFunc(slices.Clone(hint.Names), func(name string) bool { return !ec2ID.MatchString(name) })
		if slices.ContainsFunc(ids, isOwnGroup) {
			groups = append(groups, slices.DeleteFunc(ids, isRuleID)...)
		} else {
			rules = append(rules, ids...)
		}
	}
	return sortedSet(groups), sortedSet(rules)
}

// resolve asks by filter, so that an id which is gone fails no call.
func resolve(ctx context.Context, config aws.Config, hints []engine.Hint) (engine.Resolution, error) {
	client := ec2.NewFromConfig(config)
	found := engine.Resolution{Aliases: map[string][]string{}, Related: map[string][]string{}}
	groupIDs, ruleIDs := toResolve(hints)
	for ids := range slices.Chunk(groupIDs, filterValues) {
		input := &ec2.DescribeSecurityGroupsInput{Filters: []types.Filter{account.Filter("group-id", ids...)}}
		groups, err := account.All(ctx, ec2.NewDescribeSecurityGroupsPaginator(client, input),
			func(page *ec2.DescribeSecurityGroupsOutput) []types.SecurityGroup { return page.SecurityGroups })
		if err != nil {
			return engine.Resolution{}, fmt.Errorf("looking up security groups by id: %w", err)
		}
		for _, group := range groups {
			found.Aliases[aws.ToString(group.GroupId)] = []string{aws.ToString(group.GroupName)}
		}
	}
	for ids := range slices.Chunk(ruleIDs, filterValues) {
		input := &ec2.DescribeSecurityGroupRulesInput{Filters: []types.Filter{account.Filter("security-group-rule-id", ids...)}}
		rules, err := account.All(ctx, ec2.NewDescribeSecurityGroupRulesPaginator(client, input),
			func(page *ec2.DescribeSecurityGroupRulesOutput) []types.SecurityGroupRule {
				return page.SecurityGroupRules
			})
		if err != nil {
			return engine.Resolution{}, fmt.Errorf("looking up security group rules by id: %w", err)
		}
		for _, r := range rules {
			id, group := aws.ToString(r.SecurityGroupRuleId), aws.ToString(r.GroupId)
			found.Aliases[id] = append(claimedClusters(account.Tags(r.Tags)), group)
			found.Related[id] = []string{group}
		}
	}
	return found, nil
}

// claimedClusters returns the clusters that tags name.
func claimedClusters(tags kops.Tags) (clusters []string) {
	for key, value := range tags {
		switch {
		case key == kops.ClusterTag:
			clusters = append(clusters, value)
		case strings.HasPrefix(key, kops.OwnershipPrefix):
			clusters = append(clusters, strings.TrimPrefix(key, kops.OwnershipPrefix))
		}
	}
	return sortedSet(clusters)
}
