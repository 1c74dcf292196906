package engine

import (
	"context"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/fleetward/fleetward/scripts/property"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
)

// focused drives a world for one finding.
type focused struct {
	*world
	focus *focus
}

func focusedOn(name string, w *world) focused {
	f, _ := focusOn(finding.ID(change(name).ID("cluster", "kind")), "cluster")
	return focused{w, f}
}

func (f focused) decide(ctx context.Context, survey plan.Survey) []plan.Decision {
	decisions := f.world.decide(ctx, survey)
	f.focus.narrow(decisions)
	return decisions
}

func TestAFindingWritesExactlyWhatItNeedsOrNothing(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		names := strings.Fields("a b c d e f g")
		needs, isRisky := map[string][]string{}, map[string]bool{}
		w := &world{apply: (*world).mend}
		for i, name := range names {
			for _, earlier := range names[:i] {
				if rapid.IntRange(0, 3).Draw(t, "needs") == 0 {
					needs[name] = append(needs[name], earlier)
				}
			}
			c := change(name, needs[name]...)
			isRisky[name] = rapid.IntRange(0, 9).Draw(t, "risky") == 9
			if isRisky[name] {
				c.Class = plan.Risky
			}
			w.drift = append(w.drift, c)
		}
		asked := rapid.SampledFrom(append(names, "unknown")).Draw(t, "asked")
		want := []string{asked}
		for i := 0; i < len(want); i++ {
			want = append(want, needs[want[i]]...)
		}
		if asked == "unknown" || slices.ContainsFunc(want, func(name string) bool { return isRisky[name] }) {
			want = nil
		}
		slices.Sort(want)
		_, _, err := convergeFromStart(t.Context(), w, focusedOn(asked, w))
		slices.Sort(w.writes)
		if err != nil || !slices.Equal(w.writes, slices.Compact(want)) {
			t.Fatalf("wrote %v, want %v (%v)", w.writes, want, err)
		}
	})
}

func TestOnlyWhatFinishesAReplacementFollowsIt(t *testing.T) {
	replace, risky, surplus, untidy := change("replace"), change("risky"), change("surplus"), change("untidy")
	risky.Class, surplus.Class, untidy.Severity = plan.Risky, plan.Tighten, finding.Low
	replace.Then = []finding.Resource{{Name: "new"}, {Name: "missing"}, risky.Resource, surplus.Resource, untidy.Resource}
	w := &world{drift: []plan.Change{replace, surplus, untidy, change("missing"), change("needed")}, apply: func(w *world, name string) error {
		if name == "replace" {
			w.drift = append(w.drift, change("new", "needed"), risky, change("elsewhere"))
		}
		return w.mend(name)
	}}
	_, _, err := convergeFromStart(t.Context(), w, focusedOn("replace", w))
	if got := strings.Join(w.writes, " "); err != nil || got != "replace missing needed new" {
		t.Errorf("wrote %s (%v)", got, err)
	}
}
