package ec2node

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/node"
)

// Only Karpenter or Spotinst has the template of its nodes. So the ledger notes what such a node had when the spec
// allowed it, and that note explains the node after the spec has changed, as a template version does for other nodes.

// settings are what a launcher gave a node. They are noted once, so that a profile that is swapped in later never becomes an excuse.
// A node whose first were wrong has only its group noted.
type settings struct {
	Group   string `json:"group"`
	Profile string `json:"profile,omitempty"`
	// Role is set for a profile that Karpenter made, which is right only for the role that it holds.
	Role string `json:"role,omitempty"`
	Key  string `json:"key,omitempty"`
	// Outdated settings excuse no other node, or a retired profile could be handed down for ever.
	Outdated bool `json:"outdated,omitempty"`
}

func (s settings) exist() bool { return s.Group != "" }

// firstSeen returns the node's note, which this judgement may be the first to give.
func (j *judgement) firstSeen() settings {
	isDue := j.origin().Launch != nil || j.now.Sub(j.i.made) >= node.LaunchGrace // It can share the write of the launch.
	isWrong := j.Has(codeWrongProfile) || j.Has(codeOtherRole) || j.Has(codeWrongKey)
	switch noted := j.origin().FirstSeen; {
	case noted.exist(), j.launcher == noLauncher, !isDue, j.Err != nil, j.isSetAside:
		return noted
	case isWrong && j.Verdict == node.Rejected:
		return settings{Group: j.InstanceGroup}
	case isWrong, j.Verdict == node.Rejected:
		return noted
	}
	seen := settings{Group: j.InstanceGroup, Profile: j.i.profile, Key: j.i.key, Outdated: len(j.Excused) > 0}
	if group, _ := j.c.Group(j.InstanceGroup); !strings.EqualFold(j.i.profile, j.c.ProfileName(group)) {
		seen.Role = j.e.roles[j.i.profile].Value
	}
	return seen
}

// wasGiven goes by the node's own note. One without, whose launcher may not have known of a change, may have what its elders have.
func (j *judgement) wasGiven(group kops.InstanceGroup, mayHaveMissedChange bool, has func(settings) bool) bool {
	explains := func(s settings) bool { return s.Group == group.Name && has(s) }
	switch own := j.origin().FirstSeen; {
	case j.launcher == noLauncher:
		return false
	case own.exist():
		return explains(own)
	default:
		return mayHaveMissedChange && slices.ContainsFunc(j.e.elders, explains)
	}
}

func (j *judgement) wasGivenProfile(group kops.InstanceGroup) bool {
	isUnapplied := j.c.Kops != nil && j.c.Kops.AppliedAt.Before(group.EditedAt)
	return j.wasGiven(group, isUnapplied || !j.madeLongAfterApply(), func(s settings) bool {
		return strings.EqualFold(s.Profile, j.i.profile) && (s.Role == "" || strings.EqualFold(s.Role, j.e.roles[j.i.profile].Value))
	})
}

func (j *judgement) wasGivenKey(group kops.InstanceGroup) bool {
	return j.wasGiven(group, !j.tooLateForAnOldKey(), func(s settings) bool { return s.Key == j.i.key })
}

// readElders finds the notes on the launchers' other nodes. It reads nothing unless an instance may need them.
func (v *Verifier) readElders(ctx context.Context, e *evidence, instances []*instance) {
	if e.originsUnread != nil || !slices.ContainsFunc(instances, func(i *instance) bool { return e.needsElders(v.Site.Cluster, i) }) {
		return
	}
	texts := v.stored
	if !e.isSweep {
		var err error
		if texts, err = v.Known.ReadDossiers(ctx, config.Instance); err != nil {
			e.eldersUnread = node.Doubt(err, err.Error())
		}
	}
	distinct := map[settings]bool{}
	for _, text := range texts {
		var o origin
		if json.Unmarshal([]byte(text), &o) == nil && !o.FirstSeen.Outdated && o.Unlisted.IsZero() {
			distinct[o.FirstSeen] = true
		}
	}
	e.elders = slices.Collect(maps.Keys(distinct))
}

func (e *evidence) needsElders(c *kops.Cluster, i *instance) bool {
	if i.launcher() == noLauncher || e.origins[i.id].FirstSeen.exist() { // That is nearly all, and saves a search of the groups.
		return false
	}
	group, isLaunchers := e.launchedFor(c, i)
	if !isLaunchers {
		return false
	}
	key, known := specKey(c)
	hasOtherKey := known && i.key != "" && i.key != key
	return hasOtherKey || !strings.EqualFold(i.profile, c.ProfileName(group)) && !e.hasKarpentersProfile(c, group, i)
}
