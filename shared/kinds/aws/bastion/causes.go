package bastion

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
)

// This file lists, for each sort of drift, the footprints of the calls that could have made it.

// tagCauses are for a tag that has the value it has in live, or is missing there.
func tagCauses(id, key string, live kops.Tags) []finding.Footprint {
	value, exists := live[key]
	if exists {
		return []finding.Footprint{tagSet(id, key, value), tagSet(id, unlogged, unlogged)}
	}
	return []finding.Footprint{tagDeleted(id, key), tagDeleted(id, unlogged)}
}

// listCauses are for something that a list lacks. A call that set another list has been overwritten since.
func listCauses(id, name string, live []string) []finding.Footprint {
	return []finding.Footprint{listSet(id, name, live), listSet(id, name, []string{unlogged})}
}

func memberCauses(id, name, member string) []finding.Footprint {
	return []finding.Footprint{memberSet(id, name, member), memberSet(id, name, unlogged)}
}

func settingCauses(id, which, name, value string) []finding.Footprint {
	return []finding.Footprint{settingSet(id, which, name, value), settingSet(id, which, unlogged, unlogged)}
}

// spellings returns the ways in which a call can name the group.
func (g *securityGroup) spellings() []string { return []string{g.id, strings.ToLower(g.name)} }

// onLiveRule returns the footprints of a call on a rule, however it names the group and the source.
func (l *live) onLiveRule(verb string, group *securityGroup, r rule) (all []finding.Footprint) {
	rules := []rule{r}
	if source := l.groups.of(r.peer); source != nil {
		r.peer = groupPeer(strings.ToLower(source.name))
		rules = append(rules, r)
	}
	for _, name := range group.spellings() {
		all = append(all, onSomeRule(verb, name, r.egress))
		for _, r := range rules {
			all = append(all, onRule(verb, name, r))
		}
	}
	return all
}

func (d *differ) groupDeletions(key string) []finding.Footprint {
	all := []finding.Footprint{deleted(groupType, key)}
	for _, id := range d.formerIDs(groupResource(key)) {
		all = append(all, deleted(groupType, id))
	}
	return all
}

func (d *differ) missingRuleCauses(g grant, group *securityGroup) []finding.Footprint {
	if group.id == "" {
		return d.groupDeletions(g.group)
	}
	all := append(d.live.onLiveRule(revoking, group, d.resolve(g).rule), modifiedSomehow(group.id))
	for _, id := range d.formerIDs(ruleResource(g.group, d.asInSpec(g.rule))) {
		all = append(all, onRuleID(revoking, id), onRuleID(modifying, id))
	}
	if g.peer.isGroup() && d.live.groups.of(g.peer) == nil {
		all = append(all, d.groupDeletions(g.peer.group)...)
	}
	return all
}

func (d *differ) surplusRuleCauses(key string, group *securityGroup, copies []liveRule) []finding.Footprint {
	all := append(d.live.onLiveRule(granting, group, copies[0].rule), modifiedSomehow(group.id))
	for _, r := range copies {
		all = append(all, onRuleID(granting, r.id), modifiedTo(r.id, r.rule), modifiedSomehow(r.id))
		if d.wasExcusedByDescription(key, r) {
			all = append(all, onRuleID(describing, r.id))
			all = append(all, d.live.onLiveRule(describing, group, r.rule)...)
		}
	}
	return all
}

// wasExcusedByDescription reports whether an earlier survey saw this very rule and left it, as it would a controller's.
// Whoever describes any other rule has not made it surplus.
func (d *differ) wasExcusedByDescription(key string, r liveRule) bool {
	_, reported := d.live.earlier.open[groupResource(key).Part(r.String())]
	seen := d.live.earlier.ids[r.id] == ruleResource(key, d.asInSpec(r.rule))
	r.description = controllerMark
	return seen && !reported && d.judge(key, r).class == ""
}

// listenerCauses are for a listener that should not be there, or not be so.
func (d *differ) listenerCauses(l listener) []finding.Footprint {
	balancer, port := d.live.current().arn, fmt.Sprint(l.port)
	all := []finding.Footprint{listenerMade(balancer, l.String()), listenerMade(balancer, port), listenerMade(balancer, unlogged)}
	all = append(all, settingSet(l.arn, listenerSettings, unlogged, unlogged))
	if l.port != sshPort {
		return append(all, settingSet(l.arn, listenerSettings, "port", port))
	}
	if l.protocol != "TCP" {
		all = append(all, settingSet(l.arn, listenerSettings, "protocol", l.protocol))
	}
	if group := d.live.currentTargets(d.c); group == nil || !slices.Equal(l.targets, []string{group.arn}) {
		all = append(all, settingSet(l.arn, listenerSettings, "targets", strings.Join(l.targets, " ")))
	}
	return all
}

func (d *differ) missingListenerCauses(live []listener) []finding.Footprint {
	resource := d.balancerResource()
	all := []finding.Footprint{deleted(balancerType, resource.Name)}
	for _, arn := range d.formerIDs(listenerResource(resource, sshPort)) {
		all = append(all, deleted(listenerType, arn))
		if i := slices.IndexFunc(live, func(l listener) bool { return l.arn == arn }); i >= 0 {
			all = append(all, settingCauses(arn, listenerSettings, "port", fmt.Sprint(live[i].port))...)
		}
	}
	return all
}

func recordCauses(zone string, record types.ResourceRecordSet) (all []finding.Footprint) {
	for _, zone := range []string{zone, ""} {
		all = append(all, recordSet(zone, record, describeRecord(record)), recordSet(zone, record, unlogged))
	}
	return all
}

func missingRecordCauses(zone, name string, recordType types.RRType) []finding.Footprint {
	return []finding.Footprint{recordDeleted(zone, name, recordType), recordDeleted("", name, recordType)}
}
