package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/ledger"
)

// Acceptable returns the changes of the named resources that new pins would make needless. It writes nothing.
// Only a state that was announced can be accepted, so nothing is pinned that only one person has seen.
func (r Review) Acceptable(ctx context.Context, page ledger.Page, names []string) ([]plan.Change, error) {
	survey, err := surveyOf(ctx, r.Kind.Open(r.Site, knownFrom(page, nil, r.Now())))
	if err != nil {
		return nil, err
	}
	changes, err := acceptable(survey.Changes, page, names)
	if err != nil {
		return nil, cmp.Or(survey.Incomplete, err) // What was not read may be what is asked for.
	}
	return changes, nil
}

// Accept pins what a person was shown, if a fresh read still shows just that.
func (r Review) Accept(ctx context.Context, lease *ledger.Lease, shown []plan.Change) error {
	page, err := lease.Read(ctx)
	if err != nil {
		return err
	}
	current, err := r.Acceptable(ctx, page, resourceNames(shown))
	if err != nil {
		return err
	}
	if !slices.EqualFunc(shown, current, func(a, b plan.Change) bool { return maps.Equal(a.Pins, b.Pins) }) {
		return errors.New("the policy has changed since it was shown, so nothing was pinned: run this again")
	}
	for _, change := range shown {
		maps.Copy(page.Memory.Pins, change.Pins)
	}
	return lease.SaveMemory(ctx, page.Memory)
}

func resourceNames(changes []plan.Change) []string {
	var names []string
	for _, change := range changes {
		names = append(names, change.Name)
	}
	return names
}

func acceptable(changes []plan.Change, page ledger.Page, names []string) ([]plan.Change, error) {
	changes = slices.DeleteFunc(changes, func(c plan.Change) bool { return c.Pins == nil })
	differing := resourceNames(changes)
	unknown := slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(differing, name) })
	switch {
	case len(changes) == 0:
		return nil, errors.New("no pinned policy differs in a way that can be accepted: one that makes its role an administrator never is")
	case unknown || len(names) == 0 && len(changes) > 1:
		return nil, fmt.Errorf("name the roles to accept, out of %s", strings.Join(differing, ", "))
	}
	changes = slices.DeleteFunc(changes, func(c plan.Change) bool { return len(names) > 0 && !slices.Contains(names, c.Name) })
	for _, change := range changes {
		entry, now := page.Entries[change.Subject], change.Finding()
		if entry.Announced != news(now, false) || !maps.Equal(entry.Finding.After, now.After) {
			return nil, fmt.Errorf("%s has changed since it was last announced: read its next finding, then accept", change.Title())
		}
	}
	return changes, nil
}
