package engine

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/fleetward/fleetward/shared/cloud/aws/awsapi"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/ledger"
)

// uncheckedGrace is how long passes may fail before people are told. It is
// longer than an outage that retries ride out, or a role's first minutes.
const uncheckedGrace = 10 * time.Minute

// book keeps one page of the ledger in step with a pass, and announces what is new.
// It stores before it announces, and forgets only after, so nothing goes untold.
type book struct {
	*Guard
	author
	lease  *ledger.Lease
	stored ledger.Page
	memory ledger.Memory
	began  time.Time
	// retried holds the subjects that an earlier pass had already tried to repair.
	retried map[finding.Subject]bool

	repairs   int
	latencies []time.Duration
}

func newBook(g *Guard, entry config.Cluster, lease *ledger.Lease, page ledger.Page, hints []Hint) *book {
	b := &book{Guard: g, lease: lease, stored: page, memory: page.Memory, began: g.Now().UTC(), retried: map[finding.Subject]bool{}}
	b.author = author{entry: entry, kind: g.Kind.Name, hints: hints, ids: map[string]finding.Resource{}}
	maps.Copy(b.ids, page.Memory.IDs)
	for subject, stored := range page.Entries {
		b.retried[subject] = stored.Attempt != nil
	}
	return b
}

// observe takes in what a survey saw in place.
func (b *book) observe(survey plan.Survey) {
	maps.Copy(b.ids, survey.IDs)
	// A deleted resource keeps its id until it has a new one: the event may come after the sweep.
	renewed := map[finding.Resource]bool{}
	for _, resource := range survey.IDs {
		renewed[resource] = true
	}
	missing := map[finding.Resource]bool{}
	for _, change := range survey.Changes {
		missing[change.Resource] = !renewed[change.Resource]
	}
	ids := maps.Clone(b.ids)
	maps.DeleteFunc(ids, func(id string, resource finding.Resource) bool {
		_, live := survey.IDs[id]
		return !live && !missing[resource] && survey.Covers(resource)
	})
	b.memory.Seen, b.memory.IDs = survey.Remember(b.memory.Seen), ids
}

// drift returns what the ledger knows about each change.
func (b *book) drift(changes []plan.Change) map[finding.Subject]plan.Drift {
	drift := map[finding.Subject]plan.Drift{}
	for _, change := range changes {
		if _, known := b.stored.Entries[change.Subject]; known {
			entry := b.entryFor(change)
			drift[change.Subject] = plan.Drift{Since: entry.Since, Interrupted: interrupted(entry)}
		}
	}
	return drift
}

func (b *book) entryFor(change plan.Change) ledger.Entry {
	stored := b.stored.Entries[change.Subject]
	entry := b.update(stored, b.describeChange(change), change.Class, b.Now(), change.IDs...)
	// What a pinned policy has lost, a Deny perhaps, shows only in what would be put back.
	if change.Pins != nil && !maps.Equal(stored.Finding.After, entry.Finding.After) {
		entry.Announced = ""
	}
	return entry
}

// begin records that a repair is about to write.
func (b *book) begin(ctx context.Context, change plan.Change) error {
	entry := b.entryFor(change)
	if !interrupted(entry) {
		entry.Attempt = &ledger.Attempt{Class: change.Class, Finding: entry.Finding}
	}
	return b.save(ctx, entry)
}

// tell brings the ledger and the topic up to date with the end of a pass.
func (b *book) tell(ctx context.Context, survey plan.Survey, outcomes []Outcome) error {
	// A notice is stored before its pin, and announced below with the findings that have closed.
	for _, notice := range survey.Notices {
		if err := b.save(ctx, b.update(ledger.Entry{}, b.describe(notice), "", b.Now())); err != nil {
			return err
		}
	}
	b.memory.Pins = maps.Clone(b.memory.Pins)
	for name, pin := range survey.Pins {
		if b.memory.Pins == nil {
			b.memory.Pins = map[string]string{}
		}
		b.memory.Pins[name] = pin
	}
	var failures []error
	open, applied := map[finding.Subject]bool{}, map[finding.Subject]bool{}
	for _, outcome := range outcomes {
		applied[outcome.Subject] = outcome.Status == Applied
		if outcome.Status == Applied || outcome.Exempt() {
			continue
		}
		entry := b.entryFor(outcome.Change)
		entry.Finding.Reason = outcome.Reason()
		if outcome.Status != Waiting && !interrupted(entry) {
			entry.Attempt = nil // It changed nothing, so whoever mends this later is not us.
		}
		if outcome.Written && interrupted(entry) { // The cloud took the second half, so a new loss is not our doing.
			entry.Attempt = &ledger.Attempt{Finding: entry.Attempt.Finding}
		}
		// A repair that only has to show up is announced once, when it has.
		tell := news(entry.Finding, outcome.Status == Failed)
		if outcome.Status == Waiting && (!b.retried[outcome.Subject] || entry.Announced != "") {
			tell = entry.Announced
		}
		open[outcome.Subject] = true
		failures = append(failures, b.keepOpen(ctx, entry, tell))
	}
	findings, _ := b.describeFindings(survey, b.Now())
	if trip := b.memory.Breaker.Trip; trip != nil {
		findings = append(findings, b.describeTrip(trip))
	}
	for _, f := range findings {
		open[f.Subject] = true
		entry := b.update(b.stored.Entries[f.Subject], f, "", b.Now())
		failures = append(failures, b.keepOpen(ctx, entry, news(entry.Finding, false)))
	}
	for _, entry := range slices.SortedFunc(maps.Values(b.stored.Entries), byAge) {
		subject := entry.Finding.Subject
		checked := survey.Covers(subject.Resource) || applied[subject] || b.isOwn(subject)
		if subject == b.wholeCluster() { // Only a pass that would have met the failure shows that it is over.
			checked = survey.Incomplete == nil && (!survey.Partial || slices.ContainsFunc(b.hints, func(h Hint) bool { return len(h.Names) == 0 }))
		}
		if !open[subject] && checked {
			failures = append(failures, b.close(ctx, entry, b.whyUnchecked(entry, survey, outcomes)))
		}
	}
	if errors.Join(failures...) == nil && survey.Incomplete == nil {
		b.stamp(survey)
	}
	return errors.Join(append(failures, b.saveMemory(ctx))...)
}

// stamp records that a pass has run to its end.
func (b *book) stamp(survey plan.Survey) {
	if !survey.Partial {
		b.memory.LookedAt = b.began
	}
	for _, hint := range b.hints {
		if hint.IsSweep() {
			b.memory.LastSweep = b.began
		} else {
			b.memory.LastEvent = b.began
		}
	}
}

// whyUnchecked keeps a finding that closes while its drift may remain from reading as a fix.
func (b *book) whyUnchecked(entry ledger.Entry, survey plan.Survey, outcomes []Outcome) string {
	f := entry.Finding
	for _, outcome := range outcomes {
		if outcome.Subject == f.Subject && outcome.Exempt() {
			return "the drift remains, and is " + outcome.Hold.Reason
		}
	}
	if b.isOwn(f.Subject) {
		return ""
	}
	if hold := b.exemptions(b.Now()).holdFor(f.Resource); hold != nil {
		return "it is " + hold.Reason
	}
	if entry.Attempt == nil && !slices.Contains(survey.Covered, f.Resource) {
		return "fleetward no longer checks this resource: it is gone, or the spec has stopped naming it"
	}
	return ""
}

// tellUnchecked keeps a cluster that cannot be checked from passing for one in order.
func (b *book) tellUnchecked(ctx context.Context, cause error) error {
	if errors.Is(cause, ledger.ErrLeaseLost) || ctx.Err() != nil {
		return nil
	}
	f := b.describe(finding.Finding{
		Subject: b.wholeCluster(), Severity: finding.High, Reason: awsapi.Explain(cause),
		Summary: "fleetward cannot check this cluster, so drift would go unnoticed.",
	})
	entry := b.update(b.stored.Entries[f.Subject], f, "", b.Now())
	entry.Finding.Actor, entry.Finding.Event = "", nil
	tell := entry.Announced
	if b.Now().Sub(entry.Since) >= uncheckedGrace {
		tell = news(f, false)
	}
	return errors.Join(b.saveMemory(ctx), b.keepOpen(ctx, entry, tell))
}

// clusterSubject is what the finding for a cluster that cannot be checked is about.
func clusterSubject(cluster string) finding.Subject {
	return finding.Resource{Type: "cluster", Name: cluster}.Part("")
}

func (b *book) wholeCluster() finding.Subject { return clusterSubject(b.entry.Name) }

// isOwn reports whether a subject is a part of fleetward, and so in no survey.
func (b *book) isOwn(subject finding.Subject) bool {
	return subject == b.wholeCluster() || subject == BreakerSubject(b.entry.Name) || subject.Type == exemptionType
}

// keepOpen stores an entry, and announces it unless people have had that news.
func (b *book) keepOpen(ctx context.Context, entry ledger.Entry, news string) error {
	if err := b.save(ctx, entry); err != nil || news == entry.Announced {
		return err
	}
	if err := b.announce(ctx, entry.Finding); err != nil {
		return err
	}
	entry.Announced = news
	return b.save(ctx, entry)
}

func (b *book) close(ctx context.Context, entry ledger.Entry, reason string) error {
	// A failure that passed within its grace is not news. Drift that came and went is.
	if entry.Finding.Subject != b.wholeCluster() || entry.Announced != "" {
		if err := b.announce(ctx, b.closed(entry, reason, b.Now())); err != nil {
			if entry.Attempt != nil { // It is over: a later loss is not the middle of our replacement.
				entry.Attempt = &ledger.Attempt{Finding: entry.Attempt.Finding}
			}
			return errors.Join(err, b.save(ctx, entry))
		}
	}
	delete(b.stored.Entries, entry.Finding.Subject)
	return b.lease.DeleteEntry(ctx, entry.Finding.ID)
}

func (b *book) announce(ctx context.Context, f finding.Finding) error {
	return b.lease.Do(ctx, func(ctx context.Context) error {
		b.Log.InfoContext(ctx, "finding", "finding", f)
		err := b.Announcer.Announce(ctx, f)
		if err == nil && f.Status == finding.Repaired {
			if b.repairs++; f.Event != nil && !f.Event.Time.IsZero() {
				b.latencies = append(b.latencies, b.Now().Sub(f.Event.Time))
			}
		}
		return err
	})
}

func (b *book) save(ctx context.Context, entry ledger.Entry) error {
	if reflect.DeepEqual(entry, b.stored.Entries[entry.Finding.Subject]) {
		return nil
	}
	err := b.lease.SaveEntry(ctx, entry)
	if err == nil {
		b.stored.Entries[entry.Finding.Subject] = entry
	}
	return err
}

func (b *book) saveMemory(ctx context.Context) error {
	return b.lease.SaveMemory(ctx, b.memory)
}
