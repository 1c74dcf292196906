package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fleetward/fleetward/shared/finding"
)

// The limits past which something is fighting back, or the spec is wrong.
const (
	RepairsPerHour = 3
	MostRestores   = 25
)

// Pause stops unattended repair. Its JSON is stored in the ledger, and shown by status.
type Pause struct {
	Since time.Time `json:"since"`
	// Until is zero for a pause that lasts until it is resumed.
	Until  time.Time `json:"until,omitzero"`
	Reason string    `json:"reason,omitempty"`
}

// Holds reports whether there is a pause, and it has not run out.
func (p *Pause) Holds(now time.Time) bool {
	return p != nil && (p.Until.IsZero() || now.Before(p.Until))
}

func (p *Pause) String() string {
	until := "`fleetward resume`"
	if !p.Until.IsZero() {
		until = p.Until.UTC().Format(time.RFC3339)
	}
	return fmt.Sprintf("paused until %s (%s)", until, cmp.Or(p.Reason, "no reason given"))
}

// Breaker stops unattended repair by itself. Its JSON is stored in the ledger.
type Breaker struct {
	// Repairs holds when each subject was repaired in the last hour, by its title.
	Repairs map[string][]time.Time `json:"repairs,omitempty"`
	// Trip is nil while the breaker is closed.
	Trip *Trip `json:"trip,omitempty"`
	// LargeUntil lets a plan that a person has looked at run, however large.
	LargeUntil time.Time `json:"largeUntil,omitzero"`
}

// Trip is why a breaker is open.
type Trip struct {
	Since  time.Time `json:"since"`
	Reason string    `json:"reason"`
	Large  bool      `json:"large,omitempty"`
}

func (b Breaker) recent(title string, now time.Time) []time.Time {
	return slices.DeleteFunc(slices.Clone(b.Repairs[title]), func(at time.Time) bool { return now.Sub(at) >= time.Hour })
}

// Count returns the breaker with more repairs, and without those that are an hour old.
func (b Breaker) Count(repaired []finding.Subject, now time.Time) Breaker {
	repairs := map[string][]time.Time{}
	for title := range b.Repairs {
		repairs[title] = b.recent(title, now)
	}
	for _, subject := range repaired {
		repairs[subject.Title()] = append(repairs[subject.Title()], now.UTC())
	}
	maps.DeleteFunc(repairs, func(_ string, times []time.Time) bool { return len(times) == 0 })
	if b.Repairs = repairs; len(repairs) == 0 {
		b.Repairs = nil
	}
	return b
}

// Test returns why the changes that are about to run must open the breaker, or nil.
func (b Breaker) Test(decisions []Decision, now time.Time) *Trip {
	restores, due := 0, false
	for _, d := range decisions {
		if d.Hold == nil && len(b.recent(d.Title(), now)) >= RepairsPerHour {
			return &Trip{Since: now.UTC(), Reason: fmt.Sprintf("%s needs its repair a fourth time in an hour, so something is undoing it", d.Title())}
		}
		if d.Class == Restore && (d.Hold == nil || d.Hold.Code == Settling) {
			restores, due = restores+1, due || d.Hold == nil
		}
	}
	if due && restores > MostRestores && now.After(b.LargeUntil) {
		return &Trip{Since: now.UTC(), Large: true, Reason: fmt.Sprintf("the plan would put back %d things at once, and the limit is %d", restores, MostRestores)}
	}
	return nil
}

// Resumed returns a closed breaker that has counted nothing.
func (b Breaker) Resumed(now time.Time) Breaker {
	if b.Trip != nil && b.Trip.Large {
		return Breaker{LargeUntil: now.UTC().Add(time.Hour)}
	}
	return Breaker{LargeUntil: b.LargeUntil}
}

// Both brakes let a replacement of fleetward's own end, so that they leave nothing worse than they found.
func braked(c Change, f Facts) bool { return !f.ByHand && !f.Drift[c.Subject].Interrupted }

func paused(c Change, f Facts) *Hold {
	if !braked(c, f) || !f.Pause.Holds(f.Now) {
		return nil
	}
	return &Hold{Code: Paused, Reason: "unattended repair is " + f.Pause.String()}
}

func tripped(c Change, f Facts) *Hold {
	return holdIf(braked(c, f) && f.Trip != nil, Tripped, "the breaker is open, until `fleetward resume`")
}
