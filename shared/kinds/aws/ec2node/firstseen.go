package ec2node

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/node"
)

// Only Karpenter or Spotinst has the template of its nodes. So the ledger notes what such a node had when the spec
// allowed it, and that note explains the node after the spec has changed, as a template version does for other nodes.

// settings are what a launcher gave a node. Each is written once, so that a profile that is swapped in later never becomes an excuse.
type settings struct {
	Group   string `json:"group"`
	Profile string `json:"profile,omitempty"`
	Key     string `json:"key,omitempty"`
}

// firstSeen returns the node's settings, with those added that this judgement is the first to find in order.
func (j *judgement) firstSeen() settings {
	seen := j.origin().FirstSeen
	isDue := j.origin().Launch != nil || j.now.Sub(j.i.made) >= node.LaunchGrace // The launch's own write is worth waiting for.
	if j.launcher == noLauncher || !isDue || j.Err != nil || j.Verdict == node.Rejected || j.isSetAside {
		return seen
	}
	if seen.Group == "" {
		seen.Group = j.InstanceGroup
	}
	if seen.Profile == "" && !j.Has(codeWrongProfile) {
		seen.Profile = j.i.profile
	}
	if key, known := specKey(j.c); seen.Key == "" && known && key == j.i.key {
		seen.Key = key
	}
	return seen
}

func (s settings) hasProfile(group kops.InstanceGroup, profile string) bool {
	return s.Group == group.Name && strings.EqualFold(s.Profile, profile)
}

// wasGivenProfile goes by the node's own note. One that was launched between an edit and its apply has none, and has its elders' profile.
func (j *judgement) wasGivenProfile(group kops.InstanceGroup) bool {
	switch own := j.origin().FirstSeen; {
	case j.launcher == noLauncher:
		return false
	case own.Profile != "":
		return own.hasProfile(group, j.i.profile)
	default:
		return j.mayHaveMissedEdit(group) && j.e.elders[settings{Group: group.Name, Profile: strings.ToLower(j.i.profile)}]
	}
}

// mayHaveMissedEdit reports whether the launcher may not have known of the group's last edit when it launched the node.
func (j *judgement) mayHaveMissedEdit(group kops.InstanceGroup) bool {
	isUnapplied := j.c.Kops != nil && j.c.Kops.AppliedAt.Before(group.EditedAt)
	return isUnapplied || !j.madeLongAfterApply()
}

func (j *judgement) wasGivenKey() bool {
	return j.launcher != noLauncher && j.i.key != "" && j.origin().FirstSeen.Key == j.i.key
}

// readElders finds the profiles that the launchers' other nodes were given. It reads nothing unless an instance needs that excuse.
func (v *Verifier) readElders(ctx context.Context, e *evidence, instances []*instance) {
	c := v.Site.Cluster
	if e.originsUnread != nil || !slices.ContainsFunc(instances, func(i *instance) bool { return e.hasUnexplainedProfile(c, i) }) {
		return
	}
	texts, err := v.stored, error(nil)
	if !e.isSweep {
		texts, err = v.Known.ReadDossiers(ctx, config.Instance)
	}
	if err != nil {
		e.eldersUnread = node.Doubt(err, err.Error())
	}
	e.elders = map[settings]bool{}
	for _, text := range texts {
		var o origin
		if json.Unmarshal([]byte(text), &o) == nil {
			e.elders[settings{Group: o.FirstSeen.Group, Profile: strings.ToLower(o.FirstSeen.Profile)}] = true
		}
	}
}

func (e *evidence) hasUnexplainedProfile(c *kops.Cluster, i *instance) bool {
	group, isLaunchers := e.launchedFor(c, i)
	return isLaunchers && e.origins[i.id].FirstSeen.Profile == "" && !strings.EqualFold(i.profile, c.ProfileName(group)) &&
		!e.hasKarpentersProfile(c, group, i)
}
