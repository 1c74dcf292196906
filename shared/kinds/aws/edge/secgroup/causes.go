package secgroup

import (
	"strings"

	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kinds/aws/edge"
)

// This file lists, for each sort of drift, the footprints of the calls that could have made it.

// spellings returns the ways in which a call can name the group.
func (g *Group) spellings() []string { return []string{g.ID, strings.ToLower(g.Name)} }

// onLiveRule returns the footprints of a call on a rule, however it names the group and the source.
func (l *State) onLiveRule(verb string, group *Group, r Rule) (all []finding.Footprint) {
	rules := []Rule{r}
	if source := l.Groups.Of(r.Peer); source != nil {
		r.Peer = GroupPeer(strings.ToLower(source.Name))
		rules = append(rules, r)
	}
	for _, name := range group.spellings() {
		all = append(all, onSomeRule(verb, name, r.Egress))
		for _, r := range rules {
			all = append(all, onRule(verb, name, r))
		}
	}
	return all
}

func (d *Differ) groupDeletions(key string) []finding.Footprint {
	all := []finding.Footprint{edge.Deleted(groupType, key)}
	for _, id := range d.FormerIDs(Resource(key)) {
		all = append(all, edge.Deleted(groupType, id))
	}
	return all
}

func (d *Differ) missingRuleCauses(g Grant, group *Group) []finding.Footprint {
	if group.ID == "" {
		return d.groupDeletions(g.Group)
	}
	all := append(d.live.onLiveRule(revoking, group, d.live.Resolve(g).Rule), modifiedSomehow(group.ID))
	for _, id := range d.FormerIDs(ruleResource(g.Group, d.live.AsInSpec(d.c, g.Rule))) {
		all = append(all, onRuleID(revoking, id), onRuleID(modifying, id))
	}
	if g.Peer.IsGroup() && d.live.Groups.Of(g.Peer) == nil {
		all = append(all, d.groupDeletions(g.Peer.Group)...)
	}
	return all
}

func (d *Differ) surplusRuleCauses(key string, group *Group, copies []LiveRule) []finding.Footprint {
	all := append(d.live.onLiveRule(granting, group, copies[0].Rule), modifiedSomehow(group.ID))
	for _, r := range copies {
		all = append(all, onRuleID(granting, r.ID), modifiedTo(r.ID, r.Rule), modifiedSomehow(r.ID))
		if d.wasExcusedByDescription(key, r) {
			all = append(all, onRuleID(describing, r.ID))
			all = append(all, d.live.onLiveRule(describing, group, r.Rule)...)
		}
	}
	return all
}

// wasExcusedByDescription reports whether an earlier survey saw this very rule and left it, as it would a controller's.
// Whoever describes any other rule has not made it surplus.
func (d *Differ) wasExcusedByDescription(key string, r LiveRule) bool {
	reported := d.WasReported(Resource(key).Part(r.String()))
	seen := d.Earlier.IDs[r.ID] == ruleResource(key, d.live.AsInSpec(d.c, r.Rule))
	r.Description = controllerMark
	return seen && !reported && d.policy.Judge(key, r).Class == ""
}
