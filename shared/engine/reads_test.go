package engine

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
)

// dim is a world in which some read of the grant's resource fails.
type dim struct {
	*world
	// before and after are the failures on either side of the first write. Only "blind" hides the grant itself.
	before, after string
}

func (d dim) Survey(ctx context.Context) (plan.Survey, error) {
	survey, err := d.world.Survey(ctx)
	failure := d.before
	if len(d.writes) > 0 {
		failure = d.after
	}
	if failure != "" {
		survey.Incomplete = errors.New(failure)
		survey.Covered = []finding.Resource{{Name: "revoke"}, {Name: "other"}, {Name: "later"}}
	}
	survey.Changes = slices.DeleteFunc(survey.Changes, func(c plan.Change) bool { return failure == "blind" && c.Name == "grant" })
	return survey, err
}

func TestAFailedReadConfirmsNoRepair(t *testing.T) {
	const unconfirmed = "other applied, later applied, revoke held, grant waiting"
	for _, row := range []struct{ before, after, want string }{
		{"", "blind", unconfirmed},
		{"tags", "blind", unconfirmed},
		{"tags", "tags", "grant applied, other applied, revoke applied, later applied"},
	} {
		w := &world{apply: (*world).mend, waits: 5}
		w.drift = []plan.Change{change("revoke", "grant"), change("grant"), change("other"), change("later", "other")}
		_, outcomes, err := convergeFromStart(t.Context(), dim{w, row.before, row.after}, w)
		if got := describeOutcomes(outcomes); err != nil || got != row.want || w.waits != 5 {
			t.Errorf("%v: wrote %v, with %q, %d waits left, %v", row, w.writes, got, w.waits, err)
		}
	}
}
