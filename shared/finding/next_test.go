package finding_test

import (
	"maps"
	"testing"
	"time"

	"github.com/fleetward/fleetward/shared/finding"
)

// The stories of whole passes are in the engine's tests. This one needs all its steps to fall within one second.
func TestACallOfTheClosingsOwnSecondIsKeptForTheNextOccurrence(t *testing.T) {
	now, causes := time.Date(2026, 11, 3, 9, 0, 0, 0, time.UTC), []finding.Footprint{"delete"}
	missing := finding.Observation{Finding: finding.Finding{}.In("cluster", "kind"), Causes: causes}
	call := func(id string) []finding.Call {
		return []finding.Call{{Actor: "bob", Event: finding.Event{ID: id, Time: now}, Footprints: causes}}
	}
	tracked := map[string]finding.Tracked{}
	for _, result := range []finding.Result{
		{Calls: call("first"), Observed: []finding.Observation{missing}, Ended: map[string]finding.Closing{missing.Finding.ID: {}}},
		{Calls: call("second")}, // Its read has failed.
		{Calls: call("second"), Observed: []finding.Observation{missing}},
	} {
		result.Now = now
		maps.Copy(tracked, finding.Next(tracked, result).Saved)
	}
	if f := tracked[missing.Finding.ID].Finding; f.Status != finding.Open || f.Event == nil || f.Event.ID != "second" {
		t.Errorf("got %+v", f)
	}
}

func TestACallMadeAsANodesFindingClosesNamesNobodyElseOnIt(t *testing.T) {
	now, causes := time.Date(2026, 11, 3, 9, 0, 0, 0, time.UTC), []finding.Footprint{"set the ranges"}
	outside := finding.Observation{Finding: finding.Finding{}.In("cluster", "kind"), Causes: causes}
	by := func(actor string) []finding.Call {
		return []finding.Call{{Actor: actor, Event: finding.Event{ID: actor, Time: now}, Footprints: causes}}
	}
	tracked := finding.Next(nil, finding.Result{
		Now: now, Slow: true, Calls: by("alice"), Observed: []finding.Observation{outside}, Ended: map[string]finding.Closing{outside.Finding.ID: {}},
	}).Saved
	if told := finding.Next(tracked, finding.Result{Now: now, Slow: true, Calls: by("bob")}).Transitions; len(tracked) != 1 || len(told) > 0 {
		t.Errorf("tracked %+v, and then told %+v", tracked, told)
	}
}
