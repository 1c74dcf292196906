package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
)

// world is a kind of resource that exists only here, and the driver for it.
type world struct {
	drift  []plan.Change
	apply  func(w *world, name string) error
	waits  int
	writes []string
}

func change(name string, needs ...string) plan.Change {
	c := plan.Change{Subject: finding.Resource{Name: name}.Part(""), Class: plan.Restore}
	for _, need := range needs {
		c.Needs = append(c.Needs, change(need).Subject)
	}
	return c
}

func (w *world) mend(name string) error {
	w.drift = slices.DeleteFunc(w.drift, func(c plan.Change) bool { return c.Name == name })
	return nil
}

func (w *world) Survey(context.Context) (plan.Survey, error) {
	return plan.Survey{Changes: slices.Clone(w.drift)}, nil
}

func (w *world) Apply(_ context.Context, c plan.Change) error {
	w.writes = append(w.writes, c.Name)
	return w.apply(w, c.Name)
}

func (w *world) decide(_ context.Context, survey plan.Survey) []plan.Decision {
	return plan.Decide(survey.Changes, plan.Facts{ByHand: true})
}

func (w *world) write(ctx context.Context, _ []plan.Change, apply func(context.Context) error) error {
	_ = apply(ctx)
	return nil
}

func (w *world) wait(context.Context) bool {
	w.waits--
	return w.waits >= 0
}

func convergeFromStart(ctx context.Context, session Session, d driver) (plan.Survey, []Outcome, error) {
	survey, _ := surveyOf(ctx, session)
	return converge(ctx, session, survey, d)
}

func TestConverge(t *testing.T) {
	refused := errors.New("refused")
	onGrant := func(grant func(*world) error) func(*world, string) error {
		return func(w *world, name string) error {
			if name == "grant" {
				return grant(w)
			}
			return w.mend(name)
		}
	}
	slow := onGrant(func(w *world) error {
		if len(w.writes) < 3 {
			return ErrNotYet
		}
		return w.mend("grant")
	})
	for name, row := range map[string]struct {
		apply          func(*world, string) error
		waits          int
		writes, result string
	}{
		"a change follows what it needs": {
			(*world).mend, 0, "grant other revoke", "grant applied, other applied, revoke applied",
		},
		"a failure stops what needs it, and nothing else": {
			onGrant(func(*world) error { return refused }), 5, "grant other", "other applied, revoke held, grant failed",
		},
		"a lost reply is no failure": {
			onGrant(func(w *world) error { return errors.Join(w.mend("grant"), refused) }), 0,
			"grant other revoke", "grant applied, other applied, revoke applied",
		},
		"a write without effect is neither done nor repeated": {
			onGrant(func(*world) error { return nil }), 5, "grant other", "other applied, revoke waiting, grant waiting",
		},
		"a slow cloud is left to the queue": {slow, 0, "grant other", "other applied, revoke waiting, grant waiting"},
		"or waited for":                     {slow, 1, "grant other grant revoke", "other applied, grant applied, revoke applied"},
	} {
		w := &world{drift: []plan.Change{change("revoke", "grant"), change("grant"), change("other")}, apply: row.apply, waits: row.waits}
		_, outcomes, err := convergeFromStart(t.Context(), w, w)
		result := describeOutcomes(outcomes)
		if err != nil || strings.Join(w.writes, " ") != row.writes || result != row.result {
			t.Errorf("%s: wrote %v, with %q, %v", name, w.writes, result, err)
		}
	}
}

func TestEndlessNewDriftEndsThePass(t *testing.T) {
	w := &world{drift: []plan.Change{change("x")}, waits: 5, apply: func(w *world, name string) error {
		w.drift = []plan.Change{change(name + "x")}
		return nil
	}}
	_, outcomes, err := convergeFromStart(t.Context(), w, w)
	if err != nil || len(w.writes) != maxRounds || outcomes[len(outcomes)-1].Status == Applied {
		t.Errorf("%d writes, %v", len(w.writes), err)
	}
}

func describeOutcomes(outcomes []Outcome) string {
	var words []string
	for _, outcome := range outcomes {
		words = append(words, fmt.Sprint(outcome.Name, " ", outcome.Status))
	}
	return strings.Join(words, ", ")
}

func TestAPanicInOneChangeStopsNoOther(t *testing.T) {
	w := &world{drift: []plan.Change{change("odd"), change("other")}, apply: func(w *world, name string) error {
		if name == "odd" {
			panic("an empty reply")
		}
		return w.mend(name)
	}}
	_, outcomes, err := convergeFromStart(t.Context(), w, w)
	if got := describeOutcomes(outcomes); err != nil || got != "other applied, odd failed" {
		t.Errorf("got %q, %v", got, err)
	}
}
