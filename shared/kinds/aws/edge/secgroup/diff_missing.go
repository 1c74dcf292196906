package secgroup

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kinds/aws/edge"
	"github.com/fleetward/fleetward/shared/kops"
)

// missingRules returns the grants to make.
func (d *Differ) missingRules(key string, group *Group, live map[Rule][]LiveRule) (all []plan.Change) {
	for g := range d.policy.Unsure {
		if g.Group == key && live[d.live.Resolve(g).Rule] == nil {
			d.Doubt(Resource(key))
		}
	}
	for _, g := range d.policy.Wanted.Sorted() {
		if g.Group != key || IsOwnGroup(g.Peer.Group) && d.live.Groups.Of(g.Peer) == nil {
			continue
		}
		if change, missing := d.diffGrant(g, d.policy.Wanted[g], group, live[d.live.Resolve(g).Rule]); missing {
			all = append(all, change)
		}
	}
	return all
}

// diffGrant returns the change for a wanted rule that is missing. For one that is there, it compares the tags.
func (d *Differ) diffGrant(g Grant, field string, group *Group, found []LiveRule) (plan.Change, bool) {
	resource := Resource(g.Group)
	puts := d.Put(len(found) > 0, resource, g.String())
	op := Authorize{Grant: g}
	if name, tagged := g.tagName(d.c); tagged && len(found) > 0 {
		d.diffRuleTags(g, name, found[0], puts)
		if group.Fresh && len(found[0].Tags) == 0 {
			op.replaces = found[0].ID // EC2 gave the new group this rule, without kOps's tags.
		}
	}
	if len(found) > 0 && op.replaces == "" {
		return plan.Change{}, false
	}

	change := ruleChange(resource, g.Rule, d.live.Resolve(g).Peer, plan.Add)
	change.Class, change.Severity, change.SpecField, change.Op = plan.Restore, finding.Low, field, op
	change.Summary = fmt.Sprintf("The rule for %s is missing.", g.Traffic())
	change.Puts, change.Labels, change.Needs = puts, d.c.Labels, []finding.Subject{resource.Part("")}
	change.Causes = d.missingRuleCauses(g, group)
	if op.replaces != "" {
		change.Takes = puts
	}
	if !g.IsPathMTU() {
		change.Severity = finding.Medium
	}
	if g.Peer.IsGroup() {
		change.Needs, change.Foreign = append(change.Needs, Resource(g.Peer.Group).Part("")), d.ForeignGroup(g.Peer.Group)
	}
	d.policy.Amend(g, &change)
	return change, true
}

// ruleLabelItem stands for a cloud label on all of a group's rules. kOps labels them one by one, after the
// group itself, so a label that has been seen on the group or on some rules may not have reached the others yet.
func ruleLabelItem(resource finding.Resource, key, value string) plan.Item {
	return plan.NewItem(resource, "tag of the rules", key, value)
}

func (d *Differ) wantRuleLabels(key string, group *Group, live map[Rule][]LiveRule) {
	var tags []kops.Tags
	for g := range d.policy.Wanted {
		found := live[d.live.Resolve(g).Rule]
		_, tagged := g.tagName(d.c)
		if g.Group == key && tagged && len(found) > 0 && d.c.Owns(found[0].Tags) {
			tags = append(tags, found[0].Tags)
		}
	}
	for label, value := range d.c.Labels {
		has := func(tags kops.Tags) bool {
			found, exists := tags[label]
			return exists && found == value
		}
		inPlace := len(tags) > 0 && !slices.ContainsFunc(tags, func(tags kops.Tags) bool { return !has(tags) })
		if d.followsFirstRelease() { // That had one item for the label on a group and on its rules.
			inPlace = has(group.Tags) || slices.ContainsFunc(tags, has)
		}
		d.Want(ruleLabelItem(Resource(key), label, value), inPlace)
	}
}

// followsFirstRelease reports whether the earlier surveys were those of the first release, which pinned no VPC.
func (d *Differ) followsFirstRelease() bool {
	return d.c.Kops != nil && d.Earlier.VPC == "" && len(d.Earlier.IDs) > 0
}

// diffRuleTags leaves a rule that has no cluster tag: the same rule made by hand is no drift.
func (d *Differ) diffRuleTags(g Grant, name string, found LiveRule, ruleItem []plan.Item) {
	resource, tags := Resource(g.Group), d.c.OwnedTags(cmp.Or(found.Tags[kops.NameTag], name))
	d.WantTags(resource, d.c.ClusterTags(), found.Tags)
	if !d.c.Owns(found.Tags) {
		return
	}
	for _, change := range plan.TagChanges(d.c, resource, tags, found.Tags) {
		key := edge.TagKeyOf(change)
		_, isLabel := d.c.Labels[key]
		switch {
		case key == kops.NameTag:
			change.Puts = ruleItem
		case isLabel:
			change.Puts = []plan.Item{ruleLabelItem(resource, key, tags[key])}
		}
		if isLabel && change.Action == plan.Update {
			change.Takes = []plan.Item{ruleLabelItem(resource, key, found.Tags[key])}
		}
		change.Part += " of " + g.String()
		change.Op = setTags{id: found.ID, tags: kops.Tags{key: tags[key]}}
		change.Causes = edge.TagCauses(found.ID, key, found.Tags)
		d.Add(change, d.ForeignGroup(g.Group))
	}
}
