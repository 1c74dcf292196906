package edge

import (
	"maps"
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/text/printable"
)

// CompareTags compares the tags of a resource that exists. Op sets some, and remedy is the command that tags it as the cluster's.
func (d *Draft) CompareTags(resource finding.Resource, id, name string, live kops.Tags, remedy string, op func(kops.Tags) any) {
	d.Identify(id, resource)
	d.Put(true, resource, Existence)
	first := len(d.Changes)
	d.DiffTags(resource, name, live, remedy, op)
	for i := first; i < len(d.Changes); i++ {
		d.Changes[i].Causes = TagCauses(id, TagKeyOf(d.Changes[i]), live)
	}
	d.AttributeOwnership(resource, id, live)
}

// TagKeyOf returns the key of the tag that a change sets.
func TagKeyOf(change plan.Change) string { return strings.TrimPrefix(change.Fields[0].Name, "tags.") }

// AttributeOwnership names the calls that could have left a resource without the cluster's tags.
func (d *Draft) AttributeOwnership(resource finding.Resource, id string, live kops.Tags) {
	if d.Cluster.Owns(live) {
		return
	}
	want := d.Cluster.ClusterTags()
	keys := slices.Sorted(maps.Keys(want))
	contradicting := slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		value, exists := live[key]
		return !exists || value == want[key]
	})
	if len(contradicting) > 0 {
		keys = contradicting
	}
	subject := resource.Part("ownership")
	d.Attribute(subject, Created(id))
	for _, key := range keys {
		d.Attribute(subject, TagCauses(id, key, live)...)
	}
}

// TagCommand completes a command of the AWS CLI with the region and the cluster's tags.
func TagCommand(c *kops.Cluster, words ...string) string {
	return printable.Command(slices.Concat([]string{"aws"}, words, []string{"--region", c.Region}, c.TagArguments())...)
}

// TagCauses are for a tag that has the value it has in live, or is missing there.
func TagCauses(id, key string, live kops.Tags) []finding.Footprint {
	value, exists := live[key]
	if exists {
		return []finding.Footprint{tagSet(id, key, value), tagSet(id, Unlogged, Unlogged)}
	}
	return []finding.Footprint{tagDeleted(id, key), tagDeleted(id, Unlogged)}
}

// TaggingFootprints are those of a call that sets tags.
func TaggingFootprints(ids []string, tags kops.Tags) (all []finding.Footprint) {
	if len(tags) == 0 {
		tags = kops.Tags{Unlogged: Unlogged}
	}
	for _, id := range ids {
		for _, key := range slices.Sorted(maps.Keys(tags)) {
			all = append(all, tagSet(id, key, tags[key]))
		}
	}
	return all
}

// UntaggingFootprints also covers the call without keys, which deletes every tag.
func UntaggingFootprints(ids, keys []string) (all []finding.Footprint) {
	if len(keys) == 0 {
		keys = []string{Unlogged}
	}
	for _, id := range ids {
		for _, key := range keys {
			all = append(all, tagDeleted(id, key))
		}
	}
	return all
}

func tagSet(id, key, value string) finding.Footprint {
	return finding.NewFootprint("tag", id, key, value)
}

func tagDeleted(id, key string) finding.Footprint { return finding.NewFootprint("untag", id, key) }
