package engine

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/ledger"
)

// This file has what a pass does about waivers, and their records. Waiving grants and ends them.

// waivers returns the kind's own.
func (p *pass) waivers() plan.Waivers { return p.page.Waivers.Of(p.Kind.Name) }

// openOrWaived keeps what a finding proved before its kind, which might otherwise forget it, or pin it as a first sight.
func (p *pass) openOrWaived() map[finding.Subject]finding.Finding {
	open := p.waivers().Findings()
	maps.Copy(open, p.page.Open())
	return open
}

// retireWaivers records the end of those that have run out, and forgets them once a whole sweep has looked without them.
func (p *pass) retireWaivers(update *ledger.Update, isWholeSweep bool) {
	update.Waivers = plan.Waivers{}
	for _, id := range slices.Sorted(maps.Keys(p.page.Waivers)) {
		w := p.page.Waivers[id]
		if w.Holds(p.began) || w.Holds(p.Now()) {
			continue
		}
		if !w.Ended && w.Finding.Kind == string(p.Kind.Name) {
			update.Transitions = append(update.Transitions, p.describer().endWaiver(&w, whyOver(w, p.Now()), "", p.Now()))
			update.Waivers[id] = w
		}
		if isWholeSweep {
			delete(update.Waivers, id)
			update.DroppedWaivers = append(update.DroppedWaivers, id)
		}
	}
}

// dropWaivers ends all of a page's, for a cluster that has gone. A later one of that name inherits none.
func (d describer) dropWaivers(update *ledger.Update, all plan.Waivers, reason string, now time.Time) {
	update.DroppedWaivers = slices.Sorted(maps.Keys(all))
	for _, id := range update.DroppedWaivers {
		if w := all[id]; !w.Ended && w.Finding.Kind == string(d.kind) {
			update.Transitions = append(update.Transitions, d.endWaiver(&w, "is over: "+reason, "", now))
		}
	}
}

// waiverNotes tells of the waivers that are in force, and cover nothing now.
func (p *pass) waiverNotes(survey plan.Survey, facts plan.Facts) (notes []string) {
	for _, w := range facts.Waivers {
		facts.Exemptions, facts.Waivers = nil, []plan.Waiver{w}
		isUsed := slices.ContainsFunc(survey.Changes, func(c plan.Change) bool { return facts.ExemptsChange(c) != nil }) ||
			slices.ContainsFunc(survey.Findings, w.Covers)
		if !isUsed && p.focus.includes(w.Finding.Subject) {
			notes = append(notes, fmt.Sprintf("%s is not in the state that the finding %s reported. If that state returns, it is %s.",
				w.Finding.Title(), w.Finding.ID, w.Terms()))
		}
	}
	return notes
}

// UnreadWaiversNote tells a person that what they are shown may be exempt.
func UnreadWaiversNote(err error) string {
	return fmt.Sprintf("The exemptions from `fleetward exempt` could not be read, so exempt drift is shown too: %s.", err)
}

// grantWaiver returns the record of a grant or a renewal. It is as grave as what it hides.
func (d describer) grantWaiver(w *plan.Waiver) finding.Transition {
	f := d.waiverRecord(w, w.By, w.Since)
	f.Severity, f.After = w.Finding.Severity, finding.State{finding.ExemptionField: finding.Granted}
	f.Summary = fmt.Sprintf("%s is %s. Until then it is neither reported nor repaired. The finding was: %s",
		w.Finding.Title(), w.Terms(), w.Finding.Summary)
	f.Remedy = d.command("exempt", w.Finding.Subject, "--end")
	return finding.Transition{Finding: f.Bounded()}
}

func whyOver(w plan.Waiver, now time.Time) string {
	if now.Before(w.End()) {
		return "is void: it is dated in the future, or its finding cannot be exempted"
	}
	return "ran out at " + w.End().UTC().Format(time.RFC3339)
}

// endWaiver returns the last record of a waiver. Unless a person has ended it, by is empty.
func (d describer) endWaiver(w *plan.Waiver, how, by string, now time.Time) finding.Transition {
	w.Ended = true
	f := d.waiverRecord(w, by, now)
	f.Severity, f.After = finding.Low, finding.State{finding.ExemptionField: finding.Ended}
	f.Summary = fmt.Sprintf("The exemption of %s %s. If the drift remains, fleetward reports it again.", w.Finding.Title(), how)
	f.Remedy = d.check(w.Finding.Subject)
	return finding.Transition{Finding: f.Bounded()}
}

// waiverRecord begins the waiver's next record.
func (d describer) waiverRecord(w *plan.Waiver, actor string, now time.Time) finding.Finding {
	hidden := w.Finding
	f := finding.Finding{
		Subject: finding.Resource{Type: finding.ExemptionType, Name: hidden.Title()}.Part(""),
		Place:   hidden.Place, ARN: hidden.ARN, URL: hidden.URL, SpecField: hidden.SpecField, Before: hidden.Before, Record: true,
		Details: finding.State{"finding": hidden.ID, "by": w.By, "reason": w.Reason, "until": w.End().UTC().Format(time.RFC3339)},
	}.In(d.entry.Name, string(d.kind))
	f = finding.Act(f, actor, now).Finding
	if w.Occurrence == "" {
		w.Occurrence = f.Occurrence
	}
	w.Sequence++
	f.Occurrence, f.Sequence = w.Occurrence, w.Sequence
	return f
}
