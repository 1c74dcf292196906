package iam

import (
	"fmt"
	"maps"
	"slices"

	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/kops"
)

const (
	maxTags     = 50
	maxAttached = 25 // the most that the quota can be raised to
)

// checkCounts refuses a spec that gives a role more tags or policies than IAM takes.
func checkCounts(c *kops.Cluster) error {
	if count := len(c.OwnedTags("")); count > maxTags {
		return fmt.Errorf("spec.cloudLabels: makes %d tags, and IAM allows %d", count, maxTags)
	}
	for _, w := range wantedRoles(c) {
		if count := len(w.attached); count > maxAttached {
			return fmt.Errorf("%s: lists %d policies, and IAM attaches at most %d to a role", w.attachedField, count, maxAttached)
		}
	}
	return nil
}

// checkInlineSize is given the size of a role's main and additional policies together.
func checkInlineSize(w wantedRole, size int) error {
	if size <= policy.MaxSize {
		return nil
	}
	return fmt.Errorf("%s: with the main policy, %s would have %d characters of inline policies, and IAM allows %d",
		w.givenField, w.name, size, policy.MaxSize)
}

// makeRoom makes each write that needs more room wait for the policies that are in its way.
// It returns an error, and holds the write, where the main and the additional policy cannot fit together.
func (r *roleDiffer) makeRoom(changes []plan.Change) error {
	before := map[string]int{}
	for name, document := range r.role.inline {
		before[name] = policy.Size(document.Text)
	}
	after := maps.Clone(before)
	for _, change := range changes {
		put := change.Op.(putInline)
		after[put.name] = policy.Size(put.document.Text)
	}
	growth := func(change plan.Change) int {
		name := change.Op.(putInline).name
		return after[name] - before[name]
	}
	if !slices.ContainsFunc(changes, func(change plan.Change) bool { return growth(change) > 0 }) {
		return nil
	}
	own := 0
	for _, name := range r.ownInline() {
		own += after[name]
	}
	tooLarge := checkInlineSize(r.wantedRole, own)
	for i, change := range changes {
		if growth(change) <= 0 {
			continue
		}
		if tooLarge != nil {
			changes[i].Foreign = tooLarge.Error()
		}
		for _, name := range r.foreignInline() {
			if total(after) > policy.MaxSize {
				changes[i].Needs = append(changes[i].Needs, r.resource.Part(inlinePart(name)))
			}
		}
		for _, other := range changes {
			if growth(other) < 0 && total(before)+growth(change) > policy.MaxSize {
				changes[i].Needs = append(changes[i].Needs, other.Subject)
			}
		}
	}
	return tooLarge
}

func total(sizes map[string]int) (sum int) {
	for _, size := range sizes {
		sum += size
	}
	return sum
}
