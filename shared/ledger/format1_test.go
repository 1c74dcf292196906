package ledger_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/ledger"
	"github.com/fleetward/fleetward/shared/ledger/inmemory"
)

// testdata/format1.json is what deployed stacks hold. It must open whole in every release, so never edit it.
func format1OpensWhole(b *bench) {
	var stored map[string]json.RawMessage
	Check(b.t, json.Unmarshal(Must(os.ReadFile("testdata/format1.json"))(b.t), &stored))
	for name, data := range stored {
		b.put(name, 1, string(data))
	}
	nine, key := time.Date(2026, 11, 3, 9, 0, 0, 0, time.UTC), finding.Resource{Type: "key pair", Name: "ours"}
	id := key.Part("tag team").ID("c", "k")
	var entry struct{ Finding finding.Finding }
	Check(b.t, json.Unmarshal(stored["finding/"+id], &entry))

	lease := b.acquire(unit)
	for range 2 { // The second time, it has been written in the present format.
		page := b.page()
		b.wantEqual(page.Memory, plan.Memory{
			Seen: []plan.Item{plan.TagItem(key, "team", "a")}, Pins: map[string]string{"name": "text"},
			IDs: map[string]finding.Resource{"key-0a1b2c3d4e5f60718": key},
			Breakers: plan.Breakers{
				Repairs: map[string][]time.Time{"key pair ours": {nine}}, LargeUntil: nine,
				Trips: []plan.Trip{{Since: nine, Reason: "why", Large: true}},
			},
		})
		b.wantEqual(page.Times, ledger.Times{LookedAt: nine.Add(41*time.Minute + 8*time.Second), LastEvent: nine, LastSweep: nine})
		b.wantEqual(page.Pause, &plan.Pause{Since: nine, Until: nine, Reason: "why"})

		tracked, want := page.Findings[id], entry.Finding
		want.Occurrence = finding.NewOccurrence(id, want.OpenedAt.Unix())
		b.wantEqual([]any{tracked.Attempt.Class, tracked.Attempt.Finding}, []any{"restore", want})
		want.Sequence = 1
		b.wantEqual([]any{tracked.Class, tracked.Since, tracked.Finding}, []any{"restore", nine.Add(41*time.Minute + 9250*time.Millisecond), want})

		update := page.Unchanged()
		update.Saved = page.Findings
		Check(b.t, lease.Commit(b.t.Context(), page, update))
	}
}

// The fingerprints are those that format 1 holds for these findings.
func TestWhatFormat1AnnouncedIsNotAnnouncedAgain(t *testing.T) {
	long := strings.Repeat("x", 40_000)
	for name, row := range map[string]struct {
		kind, before, announced string
		stage                   finding.Stage
		wantNews                bool
	}{
		"a finding":               {kind: "iam", before: "wide", announced: "350eafaf4a61ffdd"},
		"whose repair fails":      {kind: "iam", before: "wide", announced: "9293bb54ade26351", stage: finding.Failing},
		"that is now cut":         {kind: "iam", before: long, announced: "ba706ea74cd28d5c"},
		"about a node":            {kind: "instance", before: "wide", announced: "50de5b4558814dd6"},
		"that was never told":     {kind: "iam", before: "wide", wantNews: true},
		"whose change was untold": {kind: "iam", before: "wider", announced: "350eafaf4a61ffdd", wantNews: true},
	} {
		b := &bench{t: t, store: &inmemory.Store{}}
		b.Ledger = ledger.New(b.store, time.Now)
		f := finding.Finding{Severity: finding.High, Before: finding.State{"policy": row.before}, Actor: "eve"}.In("c", row.kind)
		b.put("finding/"+f.ID, 1, string(Must(json.Marshal(map[string]any{"finding": f, "announced": row.announced}))(t)))
		step := finding.Next(b.page().Findings, finding.Result{Now: time.Now(), Observed: []finding.Observation{{Finding: f, Stage: row.stage}}})
		if (len(step.Transitions) > 0) != row.wantNews {
			t.Errorf("%s: %d transitions", name, len(step.Transitions))
		}
	}
}
