package guard

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/ledger"
	"github.com/fleetward/fleetward/shared/plan"
)

// BreakerType is the resource type of the finding for an open breaker.
const BreakerType = "breaker"

func (a author) breakerSubject() finding.Subject {
	return finding.Resource{Type: BreakerType, Name: a.entry.Name}.Part("")
}

func (a author) describeTrip(trip *plan.Trip) finding.Finding {
	return a.describe(finding.Finding{
		Subject: a.breakerSubject(), Severity: finding.High, SpecField: "repair in fleetward.yaml", Remedy: a.command("resume"),
		Summary: fmt.Sprintf("The breaker is open, and unattended repair has stopped: %s. Find the cause, then resume.", trip.Reason),
		Before:  finding.State{"breaker": "open since " + trip.Since.Format(time.RFC3339Nano)}, After: finding.State{"breaker": "closed"},
	})
}

// Accept pins what the cloud holds now, in place of what an open finding compares it with.
// Only a state that was announced can be accepted, so nothing is pinned unseen. It returns the changes that are now needless.
func (r Review) Accept(ctx context.Context, lease *ledger.Lease, names []string) ([]plan.Change, error) {
	page, err := lease.Read(ctx)
	if err != nil {
		return nil, err
	}
	survey, err := r.Kind.Open(r.Site, knownFrom(page, nil, r.Now())).Survey(ctx)
	if err != nil {
		return nil, err
	}
	accepted, err := acceptable(survey.Changes, page, names)
	if err != nil {
		return nil, err
	}
	for _, change := range accepted {
		maps.Copy(page.Memory.Pins, change.Pins)
	}
	return accepted, lease.SaveMemory(ctx, page.Memory)
}

func acceptable(changes []plan.Change, page ledger.Page, names []string) ([]plan.Change, error) {
	changes = slices.DeleteFunc(changes, func(c plan.Change) bool { return c.Pins == nil })
	var differing []string
	for _, change := range changes {
		differing = append(differing, change.Name)
	}
	unknown := slices.IndexFunc(names, func(name string) bool { return !slices.Contains(differing, name) })
	switch {
	case len(changes) == 0:
		return nil, errors.New("no pinned policy differs in a way that can be accepted: one that allows * or iam:* never is")
	case unknown >= 0 || len(names) == 0 && len(changes) > 1:
		return nil, fmt.Errorf("name the roles to accept, out of %s", strings.Join(differing, ", "))
	}
	changes = slices.DeleteFunc(changes, func(c plan.Change) bool { return len(names) > 0 && !slices.Contains(names, c.Name) })
	for _, change := range changes {
		if entry, now := page.Entries[change.Subject], change.Finding(); entry.Announced != news(now, false) || !maps.Equal(entry.Finding.After, now.After) {
			return nil, fmt.Errorf("%s has changed since it was last announced: read its next finding, then accept", change.Title())
		}
	}
	return changes, nil
}
