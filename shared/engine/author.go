package engine

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/ledger"
)

// author writes the findings of one kind and cluster. Its methods are pure.
type author struct {
	entry config.Cluster
	spec  *kops.Cluster // nil until it is read, and for a cluster that has none
	kind  config.Kind
	hints []Hint
	ids   map[string]finding.Resource
}

// describe completes what a kind found.
func (a author) describe(f finding.Finding) finding.Finding {
	f.Remedy = cmp.Or(f.Remedy, a.check(f.Subject))
	return f.In(a.entry.Name, string(a.kind))
}

func (a author) describeChange(change plan.Change) finding.Finding {
	f := change.Finding()
	switch {
	case change.Foreign != "":
	case change.Class == plan.Risky:
		f.Remedy = a.command("apply", f.Subject, "--force")
	default:
		f.Remedy = a.command("apply", f.Subject)
	}
	return a.describe(f)
}

func (a author) exemptions(now time.Time) exemptions {
	return exemptions{all: a.entry.Exemptions, spec: a.spec, kind: a.kind, now: now}
}

// describeFindings returns the findings that no change can mend, and apart from them those that are exempt.
func (a author) describeFindings(survey plan.Survey, now time.Time) (findings, exempt []finding.Finding) {
	exemptions := a.exemptions(now)
	facts := plan.Facts{Now: now, Exemptions: exemptions.inForce()}
	for _, f := range survey.Findings {
		if facts.Exemption(f.Resource, "") != nil {
			exempt = append(exempt, f)
		} else {
			findings = append(findings, a.describe(f))
		}
	}
	for _, f := range exemptions.findings() {
		findings = append(findings, a.describe(f))
	}
	return findings, exempt
}

func exemptNote(f finding.Finding, hold *plan.Hold) string {
	return fmt.Sprintf("%s: %s It is %s.", f.Title(), f.Summary, hold.Reason)
}

// update returns the entry for a finding that holds now, given the stored one, if any.
func (a author) update(stored ledger.Entry, f finding.Finding, class plan.Class, now time.Time, ids ...string) ledger.Entry {
	now = now.UTC().Truncate(time.Millisecond)
	entry, old := stored, stored.Finding
	if entry.Since.IsZero() || entry.Class != class {
		entry.Since, entry.Class = now, class
	}
	f.OpenedAt = cmp.Or(old.OpenedAt, now.Truncate(time.Second))
	f.Instances = slices.Compact(slices.Sorted(slices.Values(slices.Concat(old.Instances, f.Instances))))

	// The blame for a state stays with the first call that can have caused it.
	unchanged := old.ID != "" && maps.Equal(old.Before, f.Before)
	hint, found := a.blame(f.Resource, ids)
	switch {
	case f.Type == exemptionType: // No call to the cloud edits the configuration.
	case unchanged && (old.Actor != "" || !found || hint.Event.Time.After(entry.Since)):
		f.Actor, f.Event = old.Actor, old.Event
	case found:
		f.Actor, f.Event = hint.Actor, &hint.Event
	}
	entry.Finding = f
	return entry
}

// blame returns the latest call that names the subject by one of its own ids,
// or else its resource, or else the latest that names nothing.
func (a author) blame(resource finding.Resource, ids []string) (Hint, bool) {
	isSubject := func(name string) bool { return slices.Contains(ids, name) }
	isSibling := func(name string) bool { // Another rule of the same group, say.
		prefix, _, _ := strings.Cut(name, "-")
		return len(ids) > 0 && strings.HasPrefix(ids[0], prefix+"-")
	}
	isResource := func(name string) bool {
		return strings.EqualFold(strings.TrimSuffix(name, "."), resource.Name) || a.ids[name] == resource
	}
	var best Hint
	bestRank := 0
	for _, hint := range a.hints {
		rank := 0
		switch {
		case hint.Actor == "":
		case slices.ContainsFunc(hint.Names, isSubject):
			rank = 3
		case slices.ContainsFunc(hint.Names, isSibling):
		case slices.ContainsFunc(hint.Names, isResource):
			rank = 2
		case len(hint.Names) == 0:
			rank = 1
		}
		if rank > bestRank || (rank == bestRank && !hint.Event.Time.Before(best.Event.Time)) {
			best, bestRank = hint, rank
		}
	}
	return best, bestRank > 0
}

// closed returns the last word on an entry whose drift is gone.
func (a author) closed(entry ledger.Entry, reason string, now time.Time) finding.Finding {
	f := entry.Finding
	f.Status = finding.Resolved
	if entry.Attempt != nil && reason == "" {
		f = entry.Attempt.Finding
		f.Status, f.Instances = finding.Repaired, entry.Finding.Instances
	}
	f.Reason, f.Remedy, f.ClosedAt = reason, a.check(f.Subject), now.UTC().Truncate(time.Second)
	if len(f.Instances) > 0 {
		f.Remedy = a.replacement(f.Instances)
	}
	return f
}

// news stands for what is worth announcing about an open finding: its state, and that its repair fails.
func news(f finding.Finding, failing bool) string {
	text := fmt.Appendf(nil, "%s %q %t", f.Severity, f.Before, failing)
	if config.Kind(f.Kind).Verifies() { // A launch is heard of before the call that names who made it.
		text = append(text, f.Actor...)
	}
	sum := sha256.Sum256(text)
	return fmt.Sprintf("%x", sum[:8])
}

// interrupted reports whether a replacement has removed the old and not yet added the new.
func interrupted(entry ledger.Entry) bool {
	return entry.Attempt != nil && entry.Attempt.Class == plan.Tighten && entry.Class == plan.Restore
}

func byAge(a, b ledger.Entry) int {
	return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Finding.ID, b.Finding.ID))
}
