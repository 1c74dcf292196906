package sshkey

import (
	"fmt"
	"maps"
	"slices"

	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/kops"
)

func intents(c *kops.Cluster) []plan.Intent {
	want := desire(c)
	switch {
	case want.name == "":
		return nil
	case want.key == nil:
		return []plan.Intent{{Resource: want.resource(), Text: "SSH with whichever key it holds", Access: true}}
	}
	all := []plan.Intent{{Resource: want.resource(), Text: "SSH with the key " + want.key.String(), Access: true}}
	for _, key := range slices.Sorted(maps.Keys(c.Labels)) {
		all = append(all, plan.Intent{Resource: want.resource(), Text: fmt.Sprintf("the tag %q = %q", key, c.Labels[key])})
	}
	return all
}
