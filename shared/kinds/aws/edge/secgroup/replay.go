package secgroup

import (
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kinds/aws/edge"
)

// Replayed returns the state as it was right after a call, and notes what would undo that. It copies all that it writes.
func (l *State) Replayed(r edge.Replay) State {
	after, name := *l, r.Call.Event.Name
	if name != "AuthorizeSecurityGroupIngress" && name != "ModifySecurityGroupRules" {
		return after
	}
	c := ReadRuleCall(r.Call)
	original := l.Groups.Find(c.Group)
	if original == nil {
		return after
	}
	group := new(*original)
	after.Groups = slices.Clone(l.Groups)
	after.Groups[slices.Index(l.Groups, original)] = group
	for _, put := range c.Rules {
		source := l.Groups.Of(put.Peer)
		if source != nil {
			put.Peer = GroupPeer(source.ID)
		}
		switch {
		case put.Peer.IsGroup() && source == nil: // It is gone, and its tags, which may have excused the rule, with it.
			continue
		case name == "ModifySecurityGroupRules" && !isIngress(r, original, put.ID):
			continue
		case (r.Cluster.Owns(put.Tags) || r.Call.MayBeKops) && r.PredatesSpec():
			continue
		}
		group.Rules = slices.DeleteFunc(slices.Clone(group.Rules), func(other LiveRule) bool { return other.Rule == put.Rule })
		group.Rules = append(group.Rules, put)
		r.Undo[put.String()] = l.ruleUndoings(original, put)
	}
	return after
}

// isIngress reports whether the rule with that id is known to be for ingress. A call that modifies it does not say.
func isIngress(r edge.Replay, group *Group, id string) bool {
	if i := slices.IndexFunc(group.Rules, func(found LiveRule) bool { return found.ID == id }); i >= 0 {
		return !group.Rules[i].Egress
	}
	if seen := r.Earlier.IDs[id]; seen.Type == ruleType {
		return strings.HasPrefix(seen.Name, Rule{}.Direction())
	}
	return slices.ContainsFunc(r.Hints, func(other engine.Hint) bool {
		return strings.HasSuffix(other.Event.Name, "Ingress") && slices.Contains(ReadRuleCall(other).IDs, id)
	})
}

func (l *State) ruleUndoings(group *Group, put LiveRule) []finding.Footprint {
	all := append(l.onLiveRule(revoking, group, put.Rule), onRuleID(revoking, put.ID))
	for _, now := range group.Rules {
		if now.ID == put.ID && now.Rule != put.Rule {
			all = append(all, modifiedTo(now.ID, now.Rule))
		}
	}
	return all
}
