package bastion

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
)

// openings replays each call on a copy of what was read, and returns the access beyond the spec that it gave there.
// Where an event leaves in doubt what the call did, or whether the spec of that time allowed it, there is none.
func openings(c *kops.Cluster, l *live, scope scope, hints []engine.Hint) (all []plan.Opening) {
	for _, call := range hints {
		if call.Actor == "" {
			continue
		}
		r := replay{c: c, before: l, after: l.clone(), hints: hints, undo: map[string][]finding.Footprint{}}
		r.run(call)
		if len(r.undo) == 0 {
			continue
		}
		did := footprints(call)
		for _, change := range diff(c, r.after, scope).Changes {
			serious := change.Severity == finding.High || change.Severity == finding.Critical
			undoneBy, replayed := r.undo[change.Part]
			if serious && replayed && !change.Disputed && !change.LeftByKops && finding.Overlap(change.Causes, did) {
				change.IDs = nil // The event may have none, and nothing is written for it.
				all = append(all, plan.Opening{Change: change, UndoneBy: undoneBy})
			}
		}
	}
	return all
}

// clone copies all that a replay writes.
func (l *live) clone() *live {
	copied := *l
	copied.records = slices.Clone(l.records)
	copied.groups = slices.Clone(l.groups)
	copied.balancers = slices.Clone(l.balancers)
	if l.current() != nil {
		copied.balancers[0] = new(*l.current())
	}
	return &copied
}

// replay makes one call in memory.
type replay struct {
	c             *kops.Cluster
	before, after *live
	hints         []engine.Hint
	// undo holds, for each part that the call set, the footprints of the calls that would take it away.
	undo map[string][]finding.Footprint
}

func (r replay) run(call engine.Hint) {
	switch call.Event.Name {
	case "AuthorizeSecurityGroupIngress", "ModifySecurityGroupRules":
		r.putRules(call)
	case "CreateListener", "ModifyListener":
		r.putListener(call)
	case "SetSecurityGroups":
		r.setGroups(call)
	case "ChangeResourceRecordSets":
		r.putRecords(call)
	}
}

// predatesSpec reports whether kOps has applied a spec since the call, which an earlier one may then explain.
func (r replay) predatesSpec(call engine.Hint) bool {
	return r.c.Kops != nil && call.Event.Time.Before(r.c.Kops.TouchedAt.Truncate(time.Second))
}

func (r replay) putRules(call engine.Hint) {
	c := readRuleCall(call)
	original := r.before.groups.find(c.group)
	if original == nil {
		return
	}
	group := new(*original)
	r.after.groups[slices.Index(r.before.groups, original)] = group
	for _, put := range c.rules {
		source := r.before.groups.of(put.peer)
		if source != nil {
			put.peer = groupPeer(source.id)
		}
		switch {
		case put.peer.isGroup() && source == nil: // It is gone, and its tags, which may have excused the rule, with it.
			continue
		case call.Event.Name == "ModifySecurityGroupRules" && !r.isIngress(original, put.id):
			continue
		case r.c.Owns(put.tags) && r.predatesSpec(call):
			continue
		}
		group.rules = slices.DeleteFunc(slices.Clone(group.rules), func(other liveRule) bool { return other.rule == put.rule })
		group.rules = append(group.rules, put)
		r.undo[put.String()] = r.ruleUndoings(original, put)
	}
}

// isIngress reports whether the rule with that id is known to be for ingress. A call that modifies it does not say.
func (r replay) isIngress(group *securityGroup, id string) bool {
	if i := slices.IndexFunc(group.rules, func(found liveRule) bool { return found.id == id }); i >= 0 {
		return !group.rules[i].egress
	}
	if seen := r.before.earlier.ids[id]; seen.Type == ruleType {
		return strings.HasPrefix(seen.Name, rule{}.direction())
	}
	return slices.ContainsFunc(r.hints, func(other engine.Hint) bool {
		return strings.HasSuffix(other.Event.Name, "Ingress") && slices.Contains(readRuleCall(other).ids, id)
	})
}

func (r replay) ruleUndoings(group *securityGroup, put liveRule) []finding.Footprint {
	all := append(r.before.onLiveRule(revoking, group, put.rule), onRuleID(revoking, put.id))
	for _, now := range group.rules {
		if now.id == put.id && now.rule != put.rule {
			all = append(all, modifiedTo(now.id, now.rule))
		}
	}
	return all
}

func (r replay) putListener(call engine.Hint) {
	b, put := r.after.current(), readListener(call)
	if b == nil || !slices.Contains(call.Values("loadBalancerArn"), b.arn) && nameInARN(put.arn) != b.name {
		return
	}
	undo := []finding.Footprint{deleted(listenerType, put.arn)}
	if i := slices.IndexFunc(b.listeners, func(l listener) bool { return l.arn == put.arn }); i >= 0 {
		now := b.listeners[i]
		if put.port != 0 && put.port != now.port {
			undo = append(undo, settingSet(now.arn, listenerSettings, "port", fmt.Sprint(now.port)))
		}
		if len(put.targets) == 0 {
			put.targets = now.targets
		} else if !slices.Equal(put.targets, now.targets) {
			undo = append(undo, settingSet(now.arn, listenerSettings, "targets", strings.Join(now.targets, " ")))
		}
		put.port, put.protocol = cmp.Or(put.port, now.port), cmp.Or(put.protocol, now.protocol)
	}
	isBastions := func(arn string) bool { return r.c.MayNameBalancer(nameInARN(arn)) } // It may have been made anew since.
	if put.port == 0 || put.port == sshPort && (len(put.targets) == 0 || slices.ContainsFunc(put.targets, isBastions)) {
		return
	}
	b.listeners = slices.DeleteFunc(slices.Clone(b.listeners), func(l listener) bool { return l.port == put.port })
	b.listeners = append(b.listeners, put)
	r.undo["listener "+fmt.Sprint(put.port)] = undo
}

func (r replay) setGroups(call engine.Hint) {
	b, groups := r.after.current(), texts(call.Request, "securityGroups")
	if b == nil || b.groupless() || len(groups) == 0 || text(call.Request, "loadBalancerArn") != b.arn || r.predatesSpec(call) {
		return
	}
	for _, id := range groups {
		r.undo["security group "+id] = []finding.Footprint{listSet(b.arn, groupList, b.groups)}
	}
	b.groups = groups
}

func (r replay) putRecords(call engine.Hint) {
	if r.predatesSpec(call) {
		return
	}
	for _, change := range readRecordChanges(call) {
		put, zone := change.record, r.before.zoneID
		switch {
		case change.deletes, zone == "", change.zone != "" && change.zone != zone, *put.Name != r.c.Bastion.PublicName:
			continue
		case describeRecord(put) == "":
			continue
		case put.AliasTarget != nil && r.c.MayNameBalancer(strings.TrimPrefix(describeRecord(put), aliasTo(""))):
			continue // It may be the bastion's own load balancer, made anew since.
		}
		undo := missingRecordCauses(zone, *put.Name, put.Type)
		isSame := func(record types.ResourceRecordSet) bool { return recordPart(record) == recordPart(put) }
		if i := slices.IndexFunc(r.before.records, isSame); i >= 0 && describeRecord(r.before.records[i]) != describeRecord(put) {
			undo = append(undo, recordCauses(zone, r.before.records[i])...)
		}
		r.after.records = append(slices.DeleteFunc(r.after.records, isSame), put)
		r.undo[recordPart(put)] = undo
	}
}

func recordPart(record types.ResourceRecordSet) string {
	return strings.TrimSpace(string(record.Type) + " " + aws.ToString(record.SetIdentifier))
}
