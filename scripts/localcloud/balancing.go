package localcloud

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var balancingCorrections = corrections{
	"autoscaling:AttachTrafficSources":          asTargetGroups,
	"autoscaling:DetachTrafficSources":          asTargetGroups,
	"elasticloadbalancing:CreateListener":       refuseASecondListener,
	"elasticloadbalancing:CreateTargetGroup":    allowDoubleDashes,
	"elasticloadbalancing:DescribeTargetGroups": allowDoubleDashes,
	"elasticloadbalancing:ModifyTargetGroup":    keepTimeoutWithinInterval,
	"elasticloadbalancing:SetSecurityGroups":    limitBalancerGroups,
	"elasticloadbalancing:SetSubnets":           takeTimeOverRemovals,
}

// readsOfEC2 lists what ELB reads with its caller's credentials, by the call that it is serving.
// ELB's guide lists most. The two others are in the policy of AWS's own load balancer controller.
var readsOfEC2 = map[string][]string{
	"CreateLoadBalancer": {
		"DescribeAccountAttributes", "DescribeAddresses", "DescribeAvailabilityZones", "DescribeInternetGateways",
		"DescribeSecurityGroups", "DescribeSubnets", "DescribeVpcs", "GetSecurityGroupsForVpc",
	},
	"CreateTargetGroup": {"DescribeInternetGateways", "DescribeVpcs"},
	"SetIpAddressType":  {"DescribeSubnets"},
	"SetSecurityGroups": {"DescribeSecurityGroups", "GetSecurityGroupsForVpc"},
	"SetSubnets":        {"DescribeAvailabilityZones", "DescribeSubnets"},
}

func (e *exchange) describeBalancer() (reply, error) {
	return e.ask("DescribeLoadBalancers", "LoadBalancerArns.member.1", e.Params.Get("LoadBalancerArn"))
}

// asTargetGroups: moto has only the older calls that do the same.
func asTargetGroups(e *exchange) (reply, error) {
	older := strings.Replace(e.Action, "TrafficSources", "LoadBalancerTargetGroups", 1)
	pairs := []string{"AutoScalingGroupName", e.Params.Get("AutoScalingGroupName")}
	for key := range e.Params {
		if source, isID := strings.CutSuffix(key, ".Identifier"); isID {
			pairs = append(pairs, strings.Replace(source, "TrafficSources", "TargetGroupARNs", 1), e.Params.Get(key))
		}
	}
	answer, err := e.ask(older, pairs...)
	answer.body = bytes.ReplaceAll(answer.body, []byte(older), []byte(e.Action))
	return answer, err
}

// refuseASecondListener: moto puts any number of listeners on one port.
func refuseASecondListener(e *exchange) (reply, error) {
	listeners, err := e.ask("DescribeListeners", "LoadBalancerArn", e.Params.Get("LoadBalancerArn"))
	if err == nil && strings.Contains(string(listeners.body), "<Port>"+e.Params.Get("Port")+"</Port>") {
		return refuse(e.Call, 0, "DuplicateListener", "A listener already exists on this port."), nil
	}
	return e.send()
}

var targetGroupName = regexp.MustCompile(`<TargetGroupName>[^<]*<`)

// allowDoubleDashes: moto refuses a target group's name that has two dashes in a row, as kOps's cut names may.
func allowDoubleDashes(e *exchange) (reply, error) {
	const dashes, disguise = "--", "-Q"
	for key := range e.Params {
		if key == "Name" || strings.HasPrefix(key, "Names.") {
			e.Params.Set(key, strings.ReplaceAll(e.Params.Get(key), dashes, disguise))
		}
	}
	answer, err := e.send()
	answer.body = targetGroupName.ReplaceAllFunc(answer.body, func(name []byte) []byte {
		return bytes.ReplaceAll(name, []byte(disguise), []byte(dashes))
	})
	return answer, err
}

// limitBalancerGroups: moto takes any number of groups, even for a load balancer that was made without.
func limitBalancerGroups(e *exchange) (reply, error) {
	balancer, err := e.describeBalancer()
	switch {
	case err == nil && balancer.ok() && !strings.Contains(string(balancer.body), ">sg-"):
		return refuse(e.Call, 0, "InvalidConfigurationRequest", "This load balancer was made without security groups."), nil
	case e.Params.Has("SecurityGroups.member.6"):
		return refuse(e.Call, 0, "InvalidConfigurationRequest", "A load balancer takes five security groups at most."), nil
	default:
		return e.send()
	}
}

// keepTimeoutWithinInterval: moto checks that only when it makes a target group.
func keepTimeoutWithinInterval(e *exchange) (reply, error) {
	group, err := e.ask("DescribeTargetGroups", "TargetGroupArns.member.1", e.Params.Get("TargetGroupArn"))
	if err != nil {
		return group, err
	}
	seconds := func(name string) int {
		n, _ := strconv.Atoi(cmp.Or(e.Params.Get(name), element(group.body, name)))
		return n
	}
	if seconds("HealthCheckTimeoutSeconds") > seconds("HealthCheckIntervalSeconds") {
		return refuse(e.Call, 0, "ValidationError", "The health check's timeout is longer than its interval."), nil
	}
	return e.send()
}

var zoneName = regexp.MustCompile(`<ZoneName>([^<]*)<`)

func zonesIn(body []byte) (zones []string) {
	for _, match := range zoneName.FindAllSubmatch(body, -1) {
		zones = append(zones, string(match[1]))
	}
	return zones
}

// takeTimeOverRemovals: ELB needs up to three minutes to leave a zone, and takes no other subnet there until it has.
// Here that lasts for one more call that adds a subnet.
func takeTimeOverRemovals(e *exchange) (reply, error) {
	before, err := e.describeBalancer()
	if err != nil {
		return before, err
	}
	arn, zones := e.Params.Get("LoadBalancerArn"), zonesIn(before.body)
	if e.Params.Has("Subnets.member." + strconv.Itoa(len(zones)+1)) {
		if zone, leaving := e.leavingZones.LoadAndDelete(arn); leaving {
			return refuse(e.Call, 0, "ValidationError", "The zone "+zone.(string)+" is already associated with the load balancer."), nil
		}
	}
	answer, err := e.send()
	for _, zone := range zones {
		if answer.ok() && !slices.Contains(zonesIn(answer.body), zone) {
			e.leavingZones.Store(arn, zone)
		}
	}
	return answer, err
}
