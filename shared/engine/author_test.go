package engine

import (
	"testing"
	"time"

	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/ledger"
)

func TestWhoIsBlamed(t *testing.T) {
	since := time.Date(2026, 11, 3, 9, 0, 0, 0, time.UTC)
	key := finding.Resource{Type: "key pair", Name: "ours"}
	call := func(actor string, minutes time.Duration, names ...string) Hint {
		return Hint{Actor: actor, Names: names, Event: finding.Event{Time: since.Add(minutes * time.Minute)}}
	}
	known := func(actor, state string) ledger.Entry {
		return ledger.Entry{Class: plan.Tighten, Since: since, Finding: finding.Finding{ID: "id", Actor: actor, Before: finding.State{"key": state}}}
	}
	for name, row := range map[string]struct {
		stored ledger.Entry
		hints  []Hint
		want   string
	}{
		"the latest call that names it":     {hints: []Hint{call("b", 2, "ours"), call("a", 1, "ours"), call("c", 3, "other")}, want: "b"},
		"also by its id":                    {hints: []Hint{call("a", 1, "key-1")}, want: "a"},
		"before one that names nothing":     {hints: []Hint{call("a", 1, "ours"), call("b", 2)}, want: "a"},
		"which is better than none":         {hints: []Hint{call("b", 2)}, want: "b"},
		"never a call about something else": {hints: []Hint{call("c", 3, "other")}},
		"never our own echo":                {hints: []Hint{call("a", 1, "ours"), call("", 2, "ours")}, want: "a"},
		"the first, while nothing changes":  {known("a", "now"), []Hint{call("b", 2, "ours")}, "a"},
		"the next, when it does":            {known("a", "earlier"), []Hint{call("b", 2, "ours")}, "b"},
		"nobody, when a sweep sees that":    {known("a", "earlier"), []Hint{{}}, ""},
		"an event that the sweep overtook":  {known("", "now"), []Hint{call("a", -1, "ours")}, "a"},
		"but not a call after the drift":    {known("", "now"), []Hint{call("b", 2, "ours")}, ""},
	} {
		a := author{hints: row.hints, ids: map[string]finding.Resource{"key-1": key}}
		found := finding.Finding{ID: "id", Subject: key.Part(""), Before: finding.State{"key": "now"}}
		if got := a.update(row.stored, found, plan.Tighten, since.Add(time.Hour)).Finding.Actor; got != row.want {
			t.Errorf("%s: got %q, want %q", name, got, row.want)
		}
	}
}

func TestTheSettleTimeStartsAgainWhenDriftChangesClass(t *testing.T) {
	now := time.Date(2026, 11, 3, 9, 0, 0, 0, time.UTC)
	swapped := author{}.update(ledger.Entry{}, finding.Finding{Instances: []string{"i-1"}}, plan.Tighten, now.Add(-time.Hour))
	deleted := author{}.update(swapped, finding.Finding{}, plan.Restore, now)
	if !deleted.Since.Equal(now) || !deleted.Finding.OpenedAt.Equal(swapped.Since) || len(deleted.Finding.Instances) != 1 {
		t.Errorf("got %+v", deleted)
	}
}
