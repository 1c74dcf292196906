package bastion

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
)

// unlogged stands in a footprint for a detail that the event lacks.
const unlogged = "\x00"

// The things that a call does to a rule.
const (
	granting   = "grant"
	revoking   = "revoke"
	describing = "describe"
	modifying  = "modify"
)

// The lists that a call sets whole.
const (
	groupList  = "security groups"
	subnetList = "subnets"
	targetList = "target groups"
)

// The sets of settings that a call sets one by one.
const (
	addressSettings   = "addresses"
	listenerSettings  = "listener"
	healthSettings    = "health check"
	attributeSettings = "attributes"

	addressSetting = "ipAddressType"
)

var footprint = finding.NewFootprint

func created(id string) finding.Footprint { return footprint("create", id) }

// deleted takes a name where an ARN holds one, since nothing then needs to be remembered.
func deleted(resourceType, nameOrID string) finding.Footprint {
	return footprint("delete", resourceType, nameOrID)
}

func tagSet(id, key, value string) finding.Footprint { return footprint("tag", id, key, value) }

func tagDeleted(id, key string) finding.Footprint { return footprint("untag", id, key) }

// onRule is a call on a rule that is given by its content, and onRuleID on one that is given by its id.
func onRule(verb, group string, r rule) finding.Footprint {
	return footprint(verb, group, r.String(), r.peer.group) // The last tells a range from a group of that name.
}

func onRuleID(verb, id string) finding.Footprint { return footprint(verb, "rule", id) }

// onSomeRule is a call of whose rules nothing was logged.
func onSomeRule(verb, group string, egress bool) finding.Footprint {
	return footprint(verb, group, fmt.Sprint(egress), unlogged)
}

// modifiedTo leaves out the direction, which that call does not give.
func modifiedTo(id string, r rule) finding.Footprint {
	r.egress = false
	return onRule(modifying, id, r)
}

func modifiedSomehow(id string) finding.Footprint { return footprint(modifying, id, unlogged) }

func listSet(id, name string, members []string) finding.Footprint {
	return footprint(append([]string{"set list", id, name}, sortedSet(members)...)...)
}

func memberSet(id, name, member string) finding.Footprint {
	return footprint("set member", id, name, member)
}

func settingSet(id, settings, name, value string) finding.Footprint {
	return footprint("set", id, settings, name, value)
}

func listenerMade(balancer, what string) finding.Footprint {
	return footprint("listen", balancer, what)
}

func detached(group, arn string) finding.Footprint { return footprint("detach", group, arn) }

func recordSet(zone string, record types.ResourceRecordSet, answer string) finding.Footprint {
	return footprint("set record", zone, kops.DNSName(aws.ToString(record.Name)), string(record.Type),
		aws.ToString(record.SetIdentifier), answer)
}

func recordDeleted(zone, name string, recordType types.RRType) finding.Footprint {
	return footprint("delete record", zone, name, string(recordType))
}

func footprints(call engine.Hint) []finding.Footprint {
	switch call.Service {
	case "ec2":
		return groupFootprints(call)
	case "elasticloadbalancing":
		return balancerFootprints(call)
	case "autoscaling":
		return scalingFootprints(call)
	case "route53":
		return recordFootprints(call)
	default:
		return nil
	}
}

func groupFootprints(call engine.Hint) (all []finding.Footprint) {
	switch call.Event.Name {
	case "AuthorizeSecurityGroupIngress", "AuthorizeSecurityGroupEgress":
		return ruleFootprints(granting, readRuleCall(call))
	case "RevokeSecurityGroupIngress", "RevokeSecurityGroupEgress":
		return ruleFootprints(revoking, readRuleCall(call))
	case "UpdateSecurityGroupRuleDescriptionsIngress", "UpdateSecurityGroupRuleDescriptionsEgress":
		return ruleFootprints(describing, readRuleCall(call))
	case "ModifySecurityGroupRules":
		return modificationFootprints(readRuleCall(call))
	case "CreateSecurityGroup":
		for _, id := range call.Values("groupId") {
			all = append(all, created(id))
		}
	case "DeleteSecurityGroup":
		for _, group := range call.Values("groupId", "groupName") {
			all = append(all, deleted(groupType, strings.ToLower(group)))
		}
	case "CreateTags":
		return taggingFootprints(call.Values("resourceId"), tagsIn(list(call.Request, "tagSet", "tag")))
	case "DeleteTags":
		return untaggingFootprints(call.Values("resourceId"), call.Values("key"))
	}
	return all
}

func ruleFootprints(verb string, c ruleCall) (all []finding.Footprint) {
	for _, r := range c.rules {
		if c.group != "" {
			all = append(all, onRule(verb, c.group, r.rule))
		}
	}
	// A rule may have been modified since it was granted, so a grant's id says less than its content.
	if verb != granting || len(all) == 0 {
		for _, id := range c.ids {
			all = append(all, onRuleID(verb, id))
		}
	}
	if len(all) == 0 && c.group != "" {
		all = append(all, onSomeRule(verb, c.group, c.egress))
	}
	return all
}

func modificationFootprints(c ruleCall) (all []finding.Footprint) {
	for _, id := range c.ids {
		result := modifiedSomehow(id)
		if i := slices.IndexFunc(c.rules, func(r liveRule) bool { return r.id == id }); i >= 0 {
			result = modifiedTo(id, c.rules[i].rule)
		}
		all = append(all, onRuleID(modifying, id), result)
	}
	if len(all) == 0 && c.group != "" {
		all = append(all, modifiedSomehow(c.group))
	}
	return all
}

func taggingFootprints(ids []string, tags kops.Tags) (all []finding.Footprint) {
	if len(tags) == 0 {
		tags = kops.Tags{unlogged: unlogged}
	}
	for _, id := range ids {
		for _, key := range slices.Sorted(maps.Keys(tags)) {
			all = append(all, tagSet(id, key, tags[key]))
		}
	}
	return all
}

// untaggingFootprints also covers the call without keys, which deletes every tag.
func untaggingFootprints(ids, keys []string) (all []finding.Footprint) {
	if len(keys) == 0 {
		keys = []string{unlogged}
	}
	for _, id := range ids {
		for _, key := range keys {
			all = append(all, tagDeleted(id, key))
		}
	}
	return all
}

// newAttributes are those that ELB gives a new target group.
var newAttributes = settings{
	"deregistration_delay.timeout_seconds":                "300",
	"deregistration_delay.connection_termination.enabled": "false",
}

func balancerFootprints(call engine.Hint) []finding.Footprint {
	request := call.Request
	balancer, targets := first(call.Values("loadBalancerArn")), first(call.Values("targetGroupArn"))
	groups := listFootprints(balancer, groupList, texts(request, "securityGroups"))
	subnets := listFootprints(balancer, subnetList, texts(request, "subnets", "subnetId"))
	addresses := settings{addressSetting: text(request, addressSetting)}
	switch call.Event.Name {
	case "AddTags":
		return taggingFootprints(call.Values("resourceArns"), tagsIn(list(request, "tags")))
	case "RemoveTags":
		return untaggingFootprints(call.Values("resourceArns"), call.Values("tagKeys"))
	case "CreateLoadBalancer":
		if balancer == "" { // A classic one has only its name.
			name := text(request, "loadBalancerName")
			return about(name, created(name))
		}
		addresses[addressSetting] = cmp.Or(addresses[addressSetting], ipv4)
		return slices.Concat(about(balancer, created(balancer)), groups, subnets,
			settingFootprints(call, balancer, addressSettings, addresses))
	case "SetSecurityGroups":
		return groups
	case "SetSubnets":
		if addresses[addressSetting] == "" {
			return subnets
		}
		return append(subnets, settingFootprints(call, balancer, addressSettings, addresses)...)
	case "SetIpAddressType":
		return settingFootprints(call, balancer, addressSettings, addresses)
	case "DeleteLoadBalancer":
		return about(balancer, deleted(balancerType, nameInARN(balancer)))
	case "CreateListener":
		return about(balancer, listenerMade(balancer, describeLogged(readListener(call))))
	case "ModifyListener":
		l := readListener(call)
		set := settings{"port": text(request, "port"), "protocol": l.protocol, "targets": strings.Join(l.targets, " ")}
		return settingFootprints(call, l.arn, listenerSettings, set)
	case "DeleteListener":
		arn := readListener(call).arn
		return about(arn, deleted(listenerType, arn))
	case "CreateTargetGroup":
		return slices.Concat(about(targets, created(targets)),
			settingFootprints(call, targets, healthSettings, loggedHealth(append(list(call.Response, "targetGroups"), request)...)),
			settingFootprints(call, targets, attributeSettings, newAttributes))
	case "ModifyTargetGroup":
		return settingFootprints(call, targets, healthSettings, loggedHealth(request))
	case "ModifyTargetGroupAttributes":
		return settingFootprints(call, targets, attributeSettings, settings(tagsIn(list(request, "attributes"))))
	case "DeleteTargetGroup":
		return about(targets, deleted(targetGroupType, nameInARN(targets)))
	default:
		return nil
	}
}

// about returns the footprints, unless the event names no resource.
func about(id string, all ...finding.Footprint) []finding.Footprint {
	if id == "" {
		return nil
	}
	return all
}

func describeLogged(l listener) string {
	switch {
	case l.port == 0:
		return unlogged
	case l.protocol == "" || len(l.targets) == 0:
		return fmt.Sprint(l.port)
	default:
		return l.String()
	}
}

// loggedHealth returns the settings of a health check, each from the first of the objects that has it.
func loggedHealth(objects ...any) settings {
	health := settings{}
	for name, key := range map[string]string{
		"protocol": "healthCheckProtocol", "port": "healthCheckPort", "intervalSeconds": "healthCheckIntervalSeconds",
		"healthyThreshold": "healthyThresholdCount", "unhealthyThreshold": "unhealthyThresholdCount",
	} {
		for _, object := range objects {
			health[name] = cmp.Or(health[name], text(object, key))
		}
	}
	return health
}

func settingFootprints(call engine.Hint, id, which string, set settings) (all []finding.Footprint) {
	for _, name := range slices.Sorted(maps.Keys(set)) {
		if set[name] != "" {
			all = append(all, settingSet(id, which, name, set[name]))
		}
	}
	// A request that holds more than the ARN was logged, and set only what is not compared.
	request, _ := call.Request.(map[string]any)
	if len(all) == 0 && (len(request) <= 1 || field(request, "omitted") != nil) {
		all = append(all, settingSet(id, which, unlogged, unlogged))
	}
	return about(id, all...)
}

func listFootprints(id, name string, members []string) []finding.Footprint {
	if len(members) == 0 {
		members = []string{unlogged}
	}
	all := []finding.Footprint{listSet(id, name, members)}
	for _, member := range members {
		all = append(all, memberSet(id, name, member))
	}
	return about(id, all...)
}

func scalingFootprints(call engine.Hint) (all []finding.Footprint) {
	group := first(call.Values("autoScalingGroupName"))
	arns := call.Values("targetGroupARNs", "identifier")
	if call.Event.Name == "CreateAutoScalingGroup" {
		return about(group, created(group), listSet(group, targetList, arns))
	}
	if len(arns) == 0 {
		arns = []string{unlogged}
	}
	for _, arn := range arns {
		if strings.HasPrefix(call.Event.Name, "Detach") {
			all = append(all, detached(group, arn))
		} else {
			all = append(all, memberSet(group, targetList, arn))
		}
	}
	return about(group, all...)
}

func recordFootprints(call engine.Hint) (all []finding.Footprint) {
	for _, change := range readRecordChanges(call) {
		if change.deletes {
			all = append(all, recordDeleted(change.zone, *change.record.Name, change.record.Type))
		} else {
			all = append(all, recordSet(change.zone, change.record, cmp.Or(describeRecord(change.record), unlogged)))
		}
	}
	return all
}
