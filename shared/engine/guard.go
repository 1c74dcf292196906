package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops/store"
	"github.com/fleetward/fleetward/shared/ledger"
)

// lookAgain is how long to leave a cloud that is catching up, or a writer that holds the lease.
const lookAgain = 10 * time.Second

// Announcer tells people of a finding.
type Announcer interface {
	Announce(ctx context.Context, f finding.Finding) error
}

// Guard guards one kind unattended.
type Guard struct {
	Kind      Kind
	AWS       aws.Config
	Loader    *store.Loader
	Ledger    *ledger.Ledger
	Announcer Announcer
	Now       Clock
	Log       *slog.Logger
	// Sites keeps where each cluster was last found, by its name, between invocations.
	Sites *sync.Map
}

// Again says when to check again: for every hint under "", and for those with a name under that name.
type Again map[string]time.Time

// Summary is what came of an unattended pass.
type Summary struct {
	Again Again
	// Done is false where the pass never ran to its end.
	Done, Tripped bool
	Open, Repairs int
	// Latencies holds the time from the event to the repair, for each repair that an event is blamed for.
	Latencies []time.Duration
}

// Check makes one pass over a cluster. It never sleeps: where work has to wait, it says for how long.
func (g *Guard) Check(ctx context.Context, entry config.Cluster, hints []Hint) (Summary, error) {
	if !g.Kind.Guards(entry) {
		return Summary{Done: true}, nil
	}
	p := &pass{Guard: g, entry: entry}
	survey, outcomes, err := p.runAndTell(ctx, hints, func(context.Context, string) bool { return false })
	if errors.Is(err, ledger.ErrBusy) || errors.Is(err, errOutOfTime) {
		return Summary{Again: Again{"": g.Now().Add(lookAgain)}}, nil
	}
	err = errors.Join(err, survey.Incomplete)
	summary, failures := Summary{Again: Again{}, Done: err == nil}, []error{err}
	if b := p.book; b != nil {
		summary.Tripped, summary.Open, summary.Repairs, summary.Latencies = b.memory.Breaker.Trip != nil, len(b.stored.Entries), b.repairs, b.latencies
	}
	maps.Copy(summary.Again, survey.Again)
	if next := nextCheck(outcomes, g.Now()); !next.IsZero() {
		summary.Again[""] = next
	}
	for _, outcome := range outcomes {
		if outcome.Status == Failed {
			failures = append(failures, fmt.Errorf("%s: %w", outcome.Title(), outcome.Err))
		}
	}
	return summary, errors.Join(failures...)
}

// Remediate makes one pass because a person asked a function to. Like an
// unattended pass, it announces what it did, and waits only for the lease.
func (g *Guard) Remediate(ctx context.Context, entry config.Cluster, request Request) (Report, error) {
	nothing := Report{Cluster: entry.Name, Kind: g.Kind.Name}
	focus, err := focusOn(request.Finding, entry.Name)
	if err != nil {
		return nothing, err
	}
	p := &pass{Guard: g, entry: entry, byHand: true, force: request.Force, focus: focus}
	patience := g.Now().Add(ledger.LeaseTime + lookAgain)
	survey, outcomes, err := p.runAndTell(ctx, nil, func(context.Context, string) bool {
		time.Sleep(time.Second)
		return g.Now().Before(patience)
	})
	if p.site == nil {
		return nothing, err
	}
	return Review{Kind: g.Kind, Entry: entry, Site: p.site, Now: g.Now}.report(survey, outcomes, focus), err
}

func nextCheck(outcomes []Outcome, now time.Time) time.Time {
	var times []time.Time
	for _, outcome := range outcomes {
		if outcome.Status == Waiting {
			times = append(times, now.Add(lookAgain))
		} else if outcome.Hold != nil && !outcome.Hold.Until.IsZero() {
			times = append(times, outcome.Hold.Until)
		}
	}
	if len(times) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(times, time.Time.Compare)
}
