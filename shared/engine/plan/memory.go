package plan

import (
	"maps"
	"slices"

	"github.com/fleetward/fleetward/shared/finding"
)

// Memory is what earlier passes have seen of one kind of one cluster. Its JSON is stored in the ledger.
type Memory struct {
	// Seen holds each item from when the cloud first holds it until the spec stops wanting it. It is sorted.
	Seen []Item `json:"seen,omitempty"`
	// Leftovers holds, from then on, those that have stood without a break.
	Leftovers map[Item]finding.Resource   `json:"leftovers,omitempty"`
	IDs       map[string]finding.Resource `json:"ids,omitempty"`
	Pins      map[string]string           `json:"pins,omitempty"`
	// Network is the id of the cluster's VPC.
	Network string `json:"network,omitempty"`
	// Groups names the Auto Scaling groups of the spec that have been seen.
	Groups   []string `json:"groups,omitempty"`
	Work     Work     `json:"work,omitzero"`
	Breakers Breakers `json:"breakers,omitzero"`
}

// HasSeen reports whether the cloud has held an item while the spec wanted it.
func (m Memory) HasSeen(item Item) bool {
	_, seen := slices.BinarySearch(m.Seen, item)
	return seen
}

// IsLeftover reports whether all that a change takes away is kOps's to remove.
func (m Memory) IsLeftover(c Change) bool {
	isDrift := func(item Item) bool {
		_, left := m.Leftovers[item]
		return !left
	}
	return c.LeftByKops || len(c.Takes) > 0 && !slices.ContainsFunc(c.Takes, isDrift)
}

// After returns the memory with what a survey saw.
func (m Memory) After(survey Survey) Memory {
	covers := survey.Coverage()
	m.Leftovers = m.leftoversAfter(survey, covers)
	m.Seen = m.seenAfter(survey)
	m.IDs = m.idsAfter(survey, covers)
	return m
}

func (m Memory) leftoversAfter(survey Survey, covers func(finding.Resource) bool) map[Item]finding.Resource {
	leftovers := map[Item]finding.Resource{}
	for item, resource := range m.Leftovers {
		if !covers(resource) {
			leftovers[item] = resource
		}
	}
	for _, change := range survey.Changes {
		for _, item := range change.Takes {
			_, left := m.Leftovers[item]
			_, wanted := survey.Wanted[item]
			if left || change.LeftByKops || m.HasSeen(item) && !wanted {
				leftovers[item] = change.Resource
			}
		}
	}
	return leftovers
}

func (m Memory) seenAfter(survey Survey) []Item {
	seen := slices.DeleteFunc(slices.Clone(m.Seen), func(item Item) bool {
		_, wanted := survey.Wanted[item]
		_, left := m.Leftovers[item]
		return !wanted && (left || !survey.Partial)
	})
	for item, inPlace := range survey.Wanted {
		if inPlace {
			seen = append(seen, item)
		}
	}
	slices.Sort(seen)
	return slices.Compact(seen)
}

// idsAfter lets a deleted resource keep its id until it has a new one: the event may come after the sweep.
func (m Memory) idsAfter(survey Survey, covers func(finding.Resource) bool) map[string]finding.Resource {
	missing := map[finding.Resource]bool{}
	for _, change := range survey.Changes {
		missing[change.Resource] = true
	}
	for _, resource := range survey.IDs {
		delete(missing, resource)
	}
	ids := map[string]finding.Resource{}
	for id, resource := range m.IDs {
		if missing[resource] || !covers(resource) {
			ids[id] = resource
		}
	}
	maps.Copy(ids, survey.IDs)
	return ids
}
