package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
)

// SetTags is the Op of a change that sets tags on its resource.
type SetTags kops.Tags

// TagItem returns the item for one tag of a resource. Tags count as something
// put in, because IAM policies can grant access by them.
func TagItem(resource finding.Resource, key, value string) Item {
	return NewItem(resource, "tag", key, value)
}

// WantTags records the tags that a resource should have, and which of them are among live.
func (s *Survey) WantTags(resource finding.Resource, want, live kops.Tags) {
	for key, value := range want {
		found, ok := live[key]
		s.Want(TagItem(resource, key, value), ok && found == value)
	}
}

// TagChanges returns a change for each wanted tag that live lacks. Other people's tags are not drift.
func TagChanges(c *kops.Cluster, resource finding.Resource, want, live kops.Tags) []Change {
	var changes []Change
	for _, key := range slices.Sorted(maps.Keys(want)) {
		found, exists := live[key]
		if exists && found == want[key] {
			continue
		}
		change := Change{
			Subject: resource.Part("tag " + key), Class: Restore, Action: Add, Severity: finding.Low,
			Summary: fmt.Sprintf("The tag %s is missing.", key), SpecField: "metadata.name",
			Fields: []Field{TagField(key, want[key])},
			Effect: Effect{Puts: []Item{TagItem(resource, key, want[key])}},
			Op:     SetTags{key: want[key]},
		}
		if exists {
			change.Action, change.Summary = Update, fmt.Sprintf("The tag %s has another value.", key)
			change.Fields[0].Before = cmp.Or(found, `""`)
			change.Takes = []Item{TagItem(resource, key, found)}
		}
		if _, isLabel := c.Labels[key]; isLabel {
			change.SpecField = "spec.cloudLabels"
		}
		changes = append(changes, change)
	}
	return changes
}

// TagField shows a tag that is added.
func TagField(key, value string) Field {
	return Field{Name: "tags." + key, After: cmp.Or(value, `""`)}
}

// TagFields shows the tags of a resource that is made anew, beside those of the one that it replaces.
func TagFields(want, live kops.Tags) []Field {
	var fields []Field
	for _, key := range slices.Sorted(maps.Keys(kops.Merge(want, live))) {
		field := Field{Name: "tags." + key}
		if value, ok := want[key]; ok {
			field = TagField(key, value)
		}
		if value, ok := live[key]; ok {
			field.Before = cmp.Or(value, `""`)
		}
		if field.Before != field.After {
			fields = append(fields, field)
		}
	}
	return fields
}
