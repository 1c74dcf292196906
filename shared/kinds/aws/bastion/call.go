package bastion

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/kops"
)

// This file reads what a call asked for from its event. Anything may be absent, or of another type than expected.

// field returns the value under the first of the keys that an object has. CloudTrail's letter case differs from call to call.
func field(object any, keys ...string) any {
	fields, _ := object.(map[string]any)
	for _, wanted := range keys {
		for key, value := range fields {
			if strings.EqualFold(key, wanted) {
				return value
			}
		}
	}
	return nil
}

// text returns a field that is a string, a number or a boolean.
func text(object any, keys ...string) string {
	switch value := field(object, keys...).(type) {
	case string:
		return value
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	case bool:
		return strconv.FormatBool(value)
	default:
		return ""
	}
}

func number(object any, key string) int32 {
	n, _ := strconv.ParseInt(text(object, key), 10, 32)
	return int32(n)
}

// list returns a field that is a list. EC2 wraps some in "items", and logs others as their only member.
func list(object any, keys ...string) []any {
	switch value := field(object, keys...).(type) {
	case []any:
		return value
	case map[string]any:
		if len(value) == 0 || field(value, "items", "item") != nil {
			return list(value, "items", "item")
		}
		return []any{value}
	default:
		return nil
	}
}

// texts returns the strings under the keys at any depth, sorted.
func texts(object any, keys ...string) []string { return engine.Hint{Request: object}.Values(keys...) }

// requestOf takes off the wrapper that some of EC2's requests have.
func requestOf(call engine.Hint) any {
	wrapped := field(call.Request, call.Event.Name+"Request")
	if wrapped != nil {
		return wrapped
	}
	return call.Request
}

// tagsIn returns the tags in a list of keys and values.
func tagsIn(pairs []any) kops.Tags {
	tags := kops.Tags{}
	for _, pair := range pairs {
		key := text(pair, "key")
		if key != "" {
			tags[key] = text(pair, "value")
		}
	}
	return tags
}

// ruleCall is a call about the rules of one security group.
type ruleCall struct {
	// group is its id, or else its name in lower case.
	group  string
	egress bool
	// rules are those whose content was logged. A source group is given as the call gave it.
	rules []liveRule
	ids   []string
}

func readRuleCall(call engine.Hint) ruleCall {
	request := requestOf(call)
	c := ruleCall{
		group:  cmp.Or(text(request, "groupId"), strings.ToLower(text(request, "groupName"))),
		egress: strings.HasSuffix(call.Event.Name, "Egress"),
		ids:    call.Values("securityGroupRuleId", "securityGroupRuleIds"),
	}
	// The response has the ids, and is there even when the request was too large to log.
	for _, entry := range list(call.Response, "securityGroupRuleSet", "revokedSecurityGroupRuleSet") {
		c.group = cmp.Or(c.group, text(entry, "groupId"))
		c.add(entry, text(entry, "securityGroupRuleId"))
	}
	for _, entry := range list(request, "securityGroupRule", "securityGroupRules") {
		c.add(field(entry, "securityGroupRule"), text(entry, "securityGroupRuleId"))
	}
	for _, permission := range append(list(request, "ipPermissions"), request) {
		c.add(permission, "")
	}
	tags := kops.Tags{}
	for _, specification := range list(request, "tagSpecificationSet", "tagSpecification", "tagSpecifications") {
		tags = kops.Merge(tags, tagsIn(list(specification, "tags", "tag")))
	}
	for i := range c.rules {
		c.rules[i].tags = tags
	}
	if len(c.rules) == 1 && len(c.ids) == 1 {
		c.rules[0].id = c.ids[0]
	}
	return c
}

// add takes a rule for each source of a permission.
func (c *ruleCall) add(permission any, id string) {
	protocol := text(permission, "ipProtocol")
	if protocol == "" {
		return
	}
	from, to := number(permission, "fromPort"), number(permission, "toPort")
	if field(permission, "fromPort") == nil && newRule(false, protocol, 0, 0, peer{}).protocol == icmpv6 {
		from, to = -1, -1 // Only there may they be left out.
	}
	take := func(source any, p peer) {
		r := newRule(c.egress, protocol, from, to, p)
		i := slices.IndexFunc(c.rules, func(other liveRule) bool { return other.rule == r })
		switch {
		case p == peer{}:
		case i < 0:
			c.rules = append(c.rules, liveRule{rule: r, id: id, description: text(source, "description")})
		default:
			c.rules[i].description = cmp.Or(c.rules[i].description, text(source, "description"))
		}
	}
	sources := slices.Concat([]any{permission}, list(permission, "ipRanges"), list(permission, "ipv6Ranges"),
		list(permission, "prefixListIds"))
	for _, source := range sources {
		take(source, cidrPeer(text(source, "cidrIp", "cidrIpv4", "cidrIpv6")))
		take(source, peer{prefixList: text(source, "prefixListId")})
	}
	take(permission, groupPeer(cmp.Or(text(permission, "referencedGroupId"), text(field(permission, "referencedGroupInfo"), "groupId"))))
	for _, source := range list(permission, "groups", "userIdGroupPairs") {
		take(source, groupPeer(cmp.Or(text(source, "groupId"), strings.ToLower(text(source, "groupName")))))
	}
}

// readListener returns what a call to make or modify a listener set. The rest is empty.
func readListener(call engine.Hint) listener {
	return listener{
		arn: first(call.Values("listenerArn")), protocol: text(call.Request, "protocol"), port: number(call.Request, "port"),
		targets: texts(field(call.Request, "defaultActions"), "targetGroupArn"),
	}
}

func first(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return values[0]
}

// recordChange is one change of a call to Route 53.
type recordChange struct {
	zone    string // empty if it was not logged
	deletes bool
	record  types.ResourceRecordSet
}

func readRecordChanges(call engine.Hint) (all []recordChange) {
	zone := strings.TrimPrefix(text(call.Request, "hostedZoneId"), "/hostedzone/")
	for _, change := range list(field(call.Request, "changeBatch"), "changes") {
		set := field(change, "resourceRecordSet")
		record := types.ResourceRecordSet{Name: new(kops.DNSName(text(set, "name"))), Type: types.RRType(text(set, "type"))}
		if id := text(set, "setIdentifier"); id != "" {
			record.SetIdentifier = &id
		}
		if alias := field(set, "aliasTarget"); alias != nil {
			record.AliasTarget = &types.AliasTarget{
				DNSName: new(text(alias, "dnsName")), EvaluateTargetHealth: text(alias, "evaluateTargetHealth") == "true",
			}
		}
		for _, value := range texts(field(set, "resourceRecords"), "value") {
			record.ResourceRecords = append(record.ResourceRecords, types.ResourceRecord{Value: &value})
		}
		if *record.Name != "" {
			all = append(all, recordChange{zone: zone, deletes: text(change, "action") == "DELETE", record: record})
		}
	}
	return all
}
