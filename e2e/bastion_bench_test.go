package e2e

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	classic "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	classictypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	dnstypes "github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/fleetward/fleetward/scripts/localcloud"
	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
	"github.com/fleetward/fleetward/shared/cloud/aws/account"
)

// Ways to tamper with a bastion. All of them are the intruder's calls.

const (
	authorize = "ec2:AuthorizeSecurityGroupIngress"
	revoke    = "ec2:RevokeSecurityGroupIngress"
	world     = "0.0.0.0/0"
	front     = "bastion-elb"
)

func ingress(group *string, protocol string, from, to int32, peer string) types.SecurityGroupRule {
	rule := types.SecurityGroupRule{GroupId: group, IpProtocol: &protocol, FromPort: &from, ToPort: &to}
	switch {
	case strings.Contains(peer, ":"):
		rule.CidrIpv6 = &peer
	case strings.Contains(peer, "/"):
		rule.CidrIpv4 = &peer
	case strings.HasPrefix(peer, "pl-"):
		rule.PrefixListId = &peer
	default:
		rule.ReferencedGroupInfo = &types.ReferencedSecurityGroup{GroupId: &peer}
	}
	return rule
}

// group returns the id that a group of the cluster has now. An id stands for itself.
func (b *bench) group(prefix string) *string {
	if strings.HasPrefix(prefix, "sg-") {
		return &prefix
	}
	return Must(b.quiet.EC2.DescribeSecurityGroups(b.t.Context(), &ec2.DescribeSecurityGroupsInput{
		Filters: []types.Filter{account.Filter("group-name", prefix+"."+b.Cluster)},
	}))(b.t).SecurityGroups[0].GroupId
}

func (b *bench) allow(group, protocol string, from, to int32, peer string, description ...string) {
	rule := ingress(b.group(group), protocol, from, to, peer)
	if len(description) > 0 {
		rule.Description = &description[0]
	}
	Check(b.t, b.intruder.Authorize(b.t.Context(), rule))
}

// findRules returns the ids of a group's rules whose "ingress tcp 22 PEER" has the text.
func (b *bench) findRules(group, text string) (ids []string) {
	for _, r := range Must(b.quiet.EC2.DescribeSecurityGroupRules(b.t.Context(), &ec2.DescribeSecurityGroupRulesInput{
		Filters: []types.Filter{account.Filter("group-id", *b.group(group))},
	}))(b.t).SecurityGroupRules {
		peer := aws.ToString(r.CidrIpv4) + aws.ToString(r.CidrIpv6) + aws.ToString(r.PrefixListId)
		if r.ReferencedGroupInfo != nil {
			peer = *r.ReferencedGroupInfo.GroupId
		}
		if strings.Contains(fmt.Sprintln(map[bool]string{true: "egress", false: "ingress"}[*r.IsEgress], *r.IpProtocol, *r.FromPort, peer), text) {
			ids = append(ids, *r.SecurityGroupRuleId)
		}
	}
	return ids
}

func (b *bench) rules(group, text string) []string {
	ids := b.findRules(group, text)
	if len(ids) == 0 {
		b.t.Fatalf("%s has no rule like %q", group, text)
	}
	return ids
}

func (b *bench) revoke(group, text string) {
	if strings.HasPrefix(text, "egress") {
		Must(b.intruder.EC2.RevokeSecurityGroupEgress(b.t.Context(), &ec2.RevokeSecurityGroupEgressInput{GroupId: b.group(group), SecurityGroupRuleIds: b.rules(group, text)}))(b.t)
		return
	}
	Must(b.intruder.EC2.RevokeSecurityGroupIngress(b.t.Context(), &ec2.RevokeSecurityGroupIngressInput{GroupId: b.group(group), SecurityGroupRuleIds: b.rules(group, text)}))(b.t)
}

func (b *bench) openInPlace(group, text string) { b.openInPlaceTo(group, text, 22) }

func (b *bench) openInPlaceTo(group, text string, port int32) {
	Must(b.intruder.EC2.ModifySecurityGroupRules(b.t.Context(), &ec2.ModifySecurityGroupRulesInput{
		GroupId: b.group(group), SecurityGroupRules: []types.SecurityGroupRuleUpdate{{
			SecurityGroupRuleId: &b.rules(group, text)[0],
			SecurityGroupRule:   &types.SecurityGroupRuleRequest{IpProtocol: new("tcp"), FromPort: &port, ToPort: &port, CidrIpv4: new(world)},
		}},
	}))(b.t)
}

func (b *bench) untag(id string, keys ...string) {
	if strings.HasPrefix(id, "arn:") {
		Must(b.intruder.ELB.RemoveTags(b.t.Context(), &elb.RemoveTagsInput{ResourceArns: []string{id}, TagKeys: keys}))(b.t)
		return
	}
	for _, key := range keys {
		Must(b.intruder.EC2.DeleteTags(b.t.Context(), &ec2.DeleteTagsInput{Resources: []string{id}, Tags: []types.Tag{{Key: &key}}}))(b.t)
	}
}

func (b *bench) clusterTags() []string {
	return []string{"KubernetesCluster", "kubernetes.io/cluster/" + b.Cluster}
}

// stranger makes a security group that has nothing to do with the cluster.
func (b *bench) stranger(name string) string {
	return *Must(b.intruder.EC2.CreateSecurityGroup(b.t.Context(), &ec2.CreateSecurityGroupInput{GroupName: &name, Description: &name, VpcId: b.Vpcs[0].VpcId}))(b.t).GroupId
}

func (b *bench) deleteGroup(id string) {
	Must(b.intruder.EC2.DeleteSecurityGroup(b.t.Context(), &ec2.DeleteSecurityGroupInput{GroupId: &id}))(b.t)
}

func (b *bench) balancerName() string {
	return *b.LoadBalancers[slices.IndexFunc(b.LoadBalancers, func(lb fixture.LoadBalancer) bool { return strings.HasPrefix(*lb.LoadBalancerName, "bastion") })].LoadBalancerName
}

func (b *bench) balancer() elbtypes.LoadBalancer {
	return Must(b.quiet.ELB.DescribeLoadBalancers(b.t.Context(), &elb.DescribeLoadBalancersInput{Names: []string{b.balancerName()}}))(b.t).LoadBalancers[0]
}

func (b *bench) targets() *string {
	ours := slices.IndexFunc(b.TargetGroups, func(g fixture.TargetGroup) bool { return strings.HasPrefix(*g.TargetGroupName, "bastion") })
	return Must(b.quiet.ELB.DescribeTargetGroups(b.t.Context(), &elb.DescribeTargetGroupsInput{Names: []string{*b.TargetGroups[ours].TargetGroupName}}))(b.t).TargetGroups[0].TargetGroupArn
}

func (b *bench) listener() *string {
	return Must(b.quiet.ELB.DescribeListeners(b.t.Context(), &elb.DescribeListenersInput{LoadBalancerArn: b.balancer().LoadBalancerArn}))(b.t).Listeners[0].ListenerArn
}

func forward(targets *string) []elbtypes.Action {
	return []elbtypes.Action{{Type: "forward", TargetGroupArn: targets}}
}

func (b *bench) listen(port int32) {
	Must(b.intruder.ELB.CreateListener(b.t.Context(), &elb.CreateListenerInput{
		LoadBalancerArn: b.balancer().LoadBalancerArn, Protocol: "TCP", Port: &port, DefaultActions: forward(b.targets()),
	}))(b.t)
}

func (b *bench) deleteListener() {
	Must(b.intruder.ELB.DeleteListener(b.t.Context(), &elb.DeleteListenerInput{ListenerArn: b.listener()}))(b.t)
}

func (b *bench) setGroups(ids ...string) {
	Must(b.intruder.ELB.SetSecurityGroups(b.t.Context(), &elb.SetSecurityGroupsInput{LoadBalancerArn: b.balancer().LoadBalancerArn, SecurityGroups: ids}))(b.t)
}

func (b *bench) deleteBalancer() {
	Must(b.intruder.ELB.DeleteLoadBalancer(b.t.Context(), &elb.DeleteLoadBalancerInput{LoadBalancerArn: b.balancer().LoadBalancerArn}))(b.t)
}

func (b *bench) deleteTargets() {
	Must(b.intruder.ELB.DeleteTargetGroup(b.t.Context(), &elb.DeleteTargetGroupInput{TargetGroupArn: b.targets()}))(b.t)
}

// alias returns the bastion's record of a type, as it was loaded.
func (b *bench) alias(recordType dnstypes.RRType) dnstypes.ResourceRecordSet {
	records := b.HostedZones[0].Records
	return records[slices.IndexFunc(records, func(r dnstypes.ResourceRecordSet) bool {
		return r.Type == recordType && r.AliasTarget != nil && strings.HasPrefix(*r.AliasTarget.DNSName, "bastion")
	})]
}

func (b *bench) changeRecord(action dnstypes.ChangeAction, record dnstypes.ResourceRecordSet) {
	Must(b.intruder.DNS.ChangeResourceRecordSets(b.t.Context(), &route53.ChangeResourceRecordSetsInput{
		HostedZoneId: &b.HostedZones[0].ID, ChangeBatch: &dnstypes.ChangeBatch{Changes: []dnstypes.Change{{Action: action, ResourceRecordSet: &record}}},
	}))(b.t)
}

func (b *bench) deleteRecords() {
	b.changeRecord("DELETE", b.alias("A"))
	b.changeRecord("DELETE", b.alias("AAAA"))
}

func (b *bench) pointRecord(recordType dnstypes.RRType, value string) {
	b.changeRecord("UPSERT", dnstypes.ResourceRecordSet{
		Name: b.alias("A").Name, Type: recordType, TTL: new(int64(60)), ResourceRecords: []dnstypes.ResourceRecord{{Value: &value}},
	})
}

// classicBalancer makes a classic load balancer that is tagged as the bastion's.
func (b *bench) classicBalancer() {
	Must(classic.NewFromConfig(b.cloud.Config(localcloud.Setup)).CreateLoadBalancer(b.t.Context(), &classic.CreateLoadBalancerInput{
		LoadBalancerName: new("bastion-demo"), Subnets: []string{*b.Subnets[2].SubnetId}, SecurityGroups: []string{*b.group(front)},
		Listeners: []classictypes.Listener{{Protocol: new("TCP"), LoadBalancerPort: 22, InstancePort: new(int32(22))}},
		Tags:      []classictypes.Tag{{Key: new("Name"), Value: new("bastion." + b.Cluster)}},
	}))(b.t)
}

// demolish deletes the load balancer, target group, DNS records and the load balancer's group.
func (b *bench) demolish() {
	b.deleteRecords()
	b.deleteBalancer()
	b.deleteTargets()
	b.revoke("bastion", *b.group(front))
	b.deleteGroup(*b.group(front))
}

// olderLayout makes the example as kOps 1.26 to 1.28 built it.
func olderLayout(a *fixture.Account) {
	balancers, bastions := *a.GroupID(front), *a.GroupID("bastion")
	a.SecurityGroups = a.SecurityGroups[1:]
	a.LoadBalancers[0].SecurityGroups = nil
	a.SecurityGroupRules = slices.DeleteFunc(a.SecurityGroupRules, func(r types.SecurityGroupRule) bool {
		fromGroup := r.ReferencedGroupInfo != nil
		return *r.GroupId == balancers && (fromGroup || *r.IsEgress) || fromGroup && *r.ReferencedGroupInfo.GroupId == balancers
	})
	for i, r := range a.SecurityGroupRules {
		if *r.GroupId == balancers {
			a.SecurityGroupRules[i].GroupId = &bastions
			for j, tag := range r.Tags {
				r.Tags[j].Value = new(strings.Replace(*tag.Value, "bastion-elb.", "bastion.", 1))
			}
		}
	}
}

// The names that kOps gives the example's load balancer and target group when it replaces them.
const (
	successorRevision = "1700000000"
	successorBalancer = "bastion-demo-example-com--i0fbdf"
	successorTargets  = "bastion-demo-example-com--oln0rn"
)

// upgraded makes the example as it is after kOps has replaced a groupless load balancer, and before --prune.
func upgraded(a *fixture.Account) {
	old, _ := fixture.Example()
	olderLayout(old)
	for _, r := range old.SecurityGroupRules {
		if *r.GroupId == *a.GroupID("bastion") && !*r.IsEgress {
			a.SecurityGroupRules = append(a.SecurityGroupRules, r)
		}
	}
	revision := elbtypes.Tag{Key: new("kops.k8s.io/revision"), Value: new(successorRevision)}
	a.TargetGroups[0].TargetGroupName, a.TargetGroups[0].Tags = new(successorTargets), append(a.TargetGroups[0].Tags, revision)
	a.LoadBalancers[0].LoadBalancerName, a.LoadBalancers[0].Tags = new(successorBalancer), append(a.LoadBalancers[0].Tags, revision)
	targets, balancer := old.TargetGroups[0], old.LoadBalancers[0]
	targets.TargetGroupArn, balancer.LoadBalancerArn, balancer.DNSName = new("{{old targets}}"), new("{{old balancer}}"), new("{{old name}}")
	balancer.Listeners[0].DefaultActions = forward(targets.TargetGroupArn)
	a.TargetGroups, a.LoadBalancers = append(a.TargetGroups, targets), append(a.LoadBalancers, balancer)
}
