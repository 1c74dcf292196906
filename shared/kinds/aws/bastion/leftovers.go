package bastion

import (
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
)

// asInSpec spells a live rule as a spec does, which knows the groups that kOps makes by their names.
func (d *differ) asInSpec(r rule) rule {
	source := d.live.groups.of(r.peer)
	for _, key := range kopsKeys(d.c) {
		if source != nil && strings.EqualFold(source.name, key) {
			r.peer = groupPeer(key)
		}
	}
	return r
}

// ruleItem returns the item that a live rule is, or would be if a spec wanted it.
func (d *differ) ruleItem(key string, r rule) plan.Item {
	return plan.NewItem(groupResource(key), d.asInSpec(r).String())
}

// keepUnusedGroups remembers kOps's rules in groups that the spec has stopped using.
// Otherwise an edit that takes such a group into use again would have them revoked.
func (d *differ) keepUnusedGroups() {
	for _, key := range unusedKeys(d.c) {
		group := d.live.groups.find(key)
		if group == nil {
			continue
		}
		for _, r := range group.rules {
			if r.egress {
				continue
			}
			isKops := r.isPathMTU() || hasKopsTags(d.c, key, liveRule{rule: d.asInSpec(r.rule), tags: r.tags})
			wasThere := d.live.earlier.ids[r.id] == ruleResource(key, d.asInSpec(r.rule))
			d.Want(d.ruleItem(key, r.rule), isKops || wasThere && !d.wasReported(groupResource(key).Part(r.String())))
		}
	}
}

func (d *differ) wasReported(subject finding.Subject) bool {
	_, open := d.live.earlier.open[subject]
	return open
}

// isLeftByKops reports whether a rule is the direct SSH that kOps grants when an update leaves out the bastion's
// instance group, as the first step of `kops reconcile cluster` does.
func isLeftByKops(c *kops.Cluster, key string, r liveRule) bool {
	isSource := func(source config.Source) bool { return specPeer(source) == r.peer }
	isDirect := hasBastion(c) && r.isSSH() && slices.Contains(machineKeys(c), key)
	return isDirect && slices.ContainsFunc(c.SSHAccess, isSource) && hasKopsTags(c, key, r)
}

// hasKopsTags reports whether a rule has the tags that kOps gives that very rule. One that was altered in place keeps its old name.
func hasKopsTags(c *kops.Cluster, key string, r liveRule) bool {
	name := r.tags[kops.NameTag]
	// kOps spells a range as the spec does, perhaps with host bits.
	source, rest, _ := strings.Cut(strings.TrimPrefix(name, "from-"), "-")
	if r.peer.isCIDR() && cidrPeer(source) == r.peer {
		name = "from-" + r.peer.String() + "-" + rest
	}
	want, _ := grant{key, r.rule}.tagName(c)
	return c.Owns(r.tags) && name == want
}
