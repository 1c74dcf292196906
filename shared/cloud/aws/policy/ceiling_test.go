package policy_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/fleetward/fleetward/scripts/property"
	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
)

func TestWhatIsWithinACeilingAllowsNothingThatTheCeilingDoesNot(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		draw := func(pattern, label string) []string { return []string{rapid.StringMatching(pattern).Draw(t, label)} }
		most := policy.Statement{Actions: draw(`s:[a*]{1,2}`, "most actions"), Resources: draw(`[a*]{1,2}`, "most resources")}
		s := policy.Statement{Effect: "Allow", Actions: draw(`s:[aAb*?]{1,3}`, "actions"), Resources: draw(`[ab*?]{1,3}`, "resources")}
		if rapid.Bool().Draw(t, "not") {
			s.Resources, s.NotResources = nil, s.Resources
		}
		ceiling := policy.Ceiling{{Actions: most.Actions, Resources: most.Resources}}
		if ceiling.Excess(policy.Document{Statements: []policy.Statement{s}}) != nil {
			return
		}
		words := []string{"a", "b", "aa", "ab", "ba", "bb", "aba", "bab"}
		for _, action := range words {
			for _, resource := range words {
				if s.Covers("s:"+action, resource) && !most.Covers("s:"+action, resource) {
					t.Fatalf("%s on %s gets through", action, resource)
				}
			}
		}
	})
}
