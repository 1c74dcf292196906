package plan_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/fleetward/fleetward/scripts/property"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
)

var (
	now   = time.Date(2026, 11, 3, 9, 0, 0, 0, time.UTC)
	thing = finding.Resource{Type: "thing", Name: "one"}
)

func TestRules(t *testing.T) {
	type (
		C = *plan.Change
		F = *plan.Facts
	)
	fresh := func(f F) { f.Drift = nil }
	exemptUntil := func(f F, end time.Time, source config.Source) {
		f.Exemptions = []config.Exemption{{Resource: "one", Source: source, Until: config.Date{End: end}}}
	}
	// Each row starts from a settled restore of something seen in place, in auto mode.
	for name, row := range map[string]struct {
		alter func(C, F)
		want  plan.HoldCode
	}{
		"a settled restore runs":           {func(C, F) {}, ""},
		"report writes nothing":            {func(_ C, f F) { f.Mode = config.Report }, plan.ReportOnly},
		"manual writes nothing unattended": {func(_ C, f F) { f.Mode = config.Manual }, plan.ReportOnly},
		"risky is never unattended":        {func(c C, f F) { c.Class, f.Force = plan.Risky, true }, plan.NeedsForce},
		"risky by hand needs force":        {func(c C, f F) { c.Class, f.ByHand = plan.Risky, true }, plan.NeedsForce},
		"risky by hand with force runs":    {func(c C, f F) { c.Class, f.ByHand, f.Force = plan.Risky, true, true }, ""},
		"create is left to kOps":           {func(c C, _ F) { c.Class = plan.Create }, plan.KopsCreates},
		"on its own, fleetward creates":    {func(c C, f F) { c.Class, f.Kops = plan.Create, nil }, ""},
		"what was never seen stays out":    {func(_ C, f F) { f.Kops.Memory.Seen = nil }, plan.NeverSeen},
		"also as part of a tighten":        {func(c C, f F) { c.Class, f.Kops.Memory.Seen = plan.Tighten, nil }, plan.NeverSeen},
		"a pure removal needs no memory":   {func(c C, f F) { c.Class, c.Puts, f.Kops.Memory.Seen = plan.Tighten, nil, nil }, ""},
		"a restore waits to settle":        {func(_ C, f F) { fresh(f) }, plan.Settling},
		"unless settle is zero":            {func(_ C, f F) { fresh(f); f.Kops.Settle = 0 }, ""},
		"or a removal waits for it":        {func(c C, f F) { fresh(f); c.AtOnce = true }, ""},
		"a tighten runs at once":           {func(c C, f F) { fresh(f); c.Class, f.Kops.Deleting = plan.Tighten, "gone" }, ""},
		"a cluster being deleted is left":  {func(_ C, f F) { f.Kops.Deleting = "gone" }, plan.Deleting},
		"what a pending edit allows stays": {func(c C, f F) { c.Puts, c.Disputed, f.ByHand = nil, true, true }, plan.Unapplied},
		"what kOps leaves is left":         {func(c C, _ F) { c.Class, c.LeftByKops = plan.Tighten, true }, plan.Leftover},
		"but not by a person":              {func(c C, f F) { c.LeftByKops, f.ByHand = true, true }, ""},
		"what is new waits for kOps":       {func(_ C, f F) { f.Kops.Memory.Seen, f.Kops.Work = nil, &plan.Work{} }, plan.KopsAtWork},
		"what was seen does not":           {func(_ C, f F) { f.Kops.Work = &plan.Work{Creating: true} }, ""},
		"nor does a stranger's value":      {func(c C, f F) { c.Puts, c.Takes, f.Kops.Work = nil, []plan.Item{"x"}, &plan.Work{} }, ""},
		"a large plan holds a restore":     {func(_ C, f F) { f.Trips = []plan.Trip{{Large: true}} }, plan.Tripped},
		"and never a tighten":              {func(c C, f F) { c.Class, f.Trips = plan.Tighten, []plan.Trip{{Large: true}} }, ""},
		"another subject's breaker":        {func(_ C, f F) { f.Trips = []plan.Trip{{Subject: "thing two"}} }, ""},
		"the whole kind's breaker":         {func(_ C, f F) { f.Trips = []plan.Trip{{}} }, plan.Tripped},
		"an unapplied cluster is left":     {func(c C, f F) { c.Class, c.Puts, f.Kops.NeverApplied = plan.Tighten, nil, true }, plan.Unapplied},
		"a person skips memory and settle": {func(_ C, f F) { fresh(f); f.ByHand, f.Mode, f.Kops.Memory.Seen = true, "", nil }, ""},
		"a person may ask for manual":      {func(_ C, f F) { f.ByHand, f.Mode = true, config.Manual }, ""},
		"but not for report":               {func(_ C, f F) { f.ByHand, f.Mode = true, config.Report }, plan.ReportOnly},
		"nobody writes what is not ours":   {func(c C, f F) { c.Foreign, f.ByHand, f.Force = "shared", true, true }, plan.NotOurs},
		"an exemption holds":               {func(_ C, f F) { exemptUntil(f, now, "") }, plan.Exempt},
		"until it ends":                    {func(_ C, f F) { exemptUntil(f, now.Add(-time.Second), "") }, ""},
		"and only for its source":          {func(_ C, f F) { exemptUntil(f, now, "10.0.0.0/8") }, ""},
		"half a replacement is finished at once": {func(c C, f F) {
			f.Kops.Deleting, f.Drift[c.Subject] = "gone", plan.Drift{Since: now, Interrupted: true}
		}, ""},
	} {
		change := plan.Change{Subject: thing.Part(""), Class: plan.Restore, Effect: plan.Effect{Puts: []plan.Item{"a"}}}
		facts := plan.Facts{Now: now, Mode: config.Auto, Kops: &plan.KopsFacts{Memory: plan.Memory{Seen: []plan.Item{"a"}}, Settle: time.Minute}}
		facts.Drift = map[finding.Subject]plan.Drift{change.Subject: {Since: now.Add(-time.Minute)}}
		row.alter(&change, &facts)
		var got plan.HoldCode
		if hold := plan.Decide([]plan.Change{change}, facts)[0].Hold; hold != nil {
			got = hold.Code
		}
		if got != row.want {
			t.Errorf("%s: got %q, want %q", name, got, row.want)
		}
	}
}

func TestALabelThatWasNeverSeenIsLeftOff(t *testing.T) {
	labels := kops.Tags{"team": "a", "admin": "yes"}
	change := plan.Change{Subject: thing.Part(""), Class: plan.Tighten, Fields: plan.TagFields(labels, nil), Effect: plan.Effect{Labels: labels}}
	facts := plan.Facts{Mode: config.Auto, Kops: &plan.KopsFacts{Memory: plan.Memory{Seen: []plan.Item{plan.TagItem(thing, "team", "a")}}}}
	got := plan.Decide([]plan.Change{change}, facts)[0]
	if got.Hold != nil || !cmp.Equal(got.Labels, kops.Tags{"team": "a"}) || len(got.Fields) != 1 || len(labels) != 2 {
		t.Errorf("got %+v, from %v", got, labels)
	}
}

var items = rapid.SliceOfDistinct(rapid.SampledFrom([]plan.Item{"a", "b", "c"}), rapid.ID)

func TestNothingUnsafeIsEverAllowed(t *testing.T) {
	rarely := rapid.SampledFrom([]bool{false, false, false, true})
	property.Check(t, func(t *rapid.T) {
		beside := &plan.KopsFacts{
			Memory: plan.Memory{Seen: slices.Sorted(slices.Values(items.Draw(t, "seen"))), Leftovers: map[plan.Item]finding.Resource{"a": thing}},
			Settle: time.Minute, Deleting: rapid.SampledFrom([]string{"", "", "", "gone"}).Draw(t, "deleting"),
		}
		facts := plan.Facts{Now: now, Kops: beside, Mode: rapid.SampledFrom([]config.Mode{config.Auto, config.Auto, config.Report, config.Manual}).Draw(t, "mode")}
		facts.Drift = map[finding.Subject]plan.Drift{}
		part := func(i int) finding.Subject { return thing.Part(fmt.Sprint(i)) }
		changes := make([]plan.Change, 12)
		for i := range changes {
			changes[i] = plan.Change{
				Subject: part(i), Class: rapid.SampledFrom([]plan.Class{plan.Tighten, plan.Restore, plan.Create, plan.Risky}).Draw(t, "class"),
				Effect: plan.Effect{Puts: items.Draw(t, "puts"), Takes: items.Draw(t, "takes"), Disputed: rarely.Draw(t, "disputed")},
			}
			if rarely.Draw(t, "needs") {
				changes[i].Needs = []finding.Subject{part(rapid.IntRange(0, len(changes)-1).Draw(t, "need"))}
			}
			facts.Drift[part(i)] = plan.Drift{Since: now.Add(-time.Duration(rapid.IntRange(0, 120).Draw(t, "age")) * time.Second)}
		}
		decisions := plan.Decide(changes, facts)
		for _, d := range decisions {
			unsafe := facts.Mode != config.Auto || d.Class == plan.Risky || d.Class == plan.Create ||
				slices.ContainsFunc(d.Puts, func(item plan.Item) bool { return !slices.Contains(beside.Memory.Seen, item) }) ||
				d.Disputed || slices.Equal(d.Takes, []plan.Item{"a"}) ||
				d.Class == plan.Restore && (beside.Deleting != "" || now.Sub(facts.Drift[d.Subject].Since) < time.Minute)
			blocked := slices.ContainsFunc(decisions, func(other plan.Decision) bool { return other.Hold != nil && slices.Contains(d.Needs, other.Subject) })
			if held := d.Hold != nil; held != (unsafe || blocked) {
				t.Fatalf("%+v: held %v, unsafe %v, blocked %v", d, held, unsafe, blocked)
			}
		}
	})
}

func TestOnlyWhatWasHeldWhileWantedIsRemembered(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		var memory plan.Memory
		model := map[plan.Item]bool{}
		for range 8 {
			var survey plan.Survey
			wanted, held := items.Draw(t, "wanted"), items.Draw(t, "held")
			for _, item := range wanted {
				survey.Want(item, slices.Contains(held, item))
			}
			memory = memory.After(survey)
			seen := memory.Seen
			for _, item := range []plan.Item{"a", "b", "c"} {
				model[item] = slices.Contains(wanted, item) && (model[item] || slices.Contains(held, item))
				if slices.Contains(seen, item) != model[item] {
					t.Fatalf("remembers %v, want %v", seen, model)
				}
			}
		}
	})
}

func TestAPartialSurveyForgetsNothing(t *testing.T) {
	if got := (plan.Memory{Seen: []plan.Item{"a"}}).After(plan.Survey{Partial: true}).Seen; len(got) != 1 {
		t.Errorf("got %v", got)
	}
}

func TestNoRepairIsMadeMoreThanThreeTimesInAnyHour(t *testing.T) {
	change := plan.Change{Subject: finding.Resource{Type: "group", Name: "g"}.Part("rule"), Class: plan.Tighten}
	property.Check(t, func(t *rapid.T) {
		var breaker plan.Breakers
		var made []time.Time
		at := now
		for _, minutes := range rapid.SliceOf(rapid.IntRange(1, 40)).Draw(t, "gaps") {
			at = at.Add(time.Duration(minutes) * time.Minute)
			fourth := len(made) >= 3 && at.Sub(made[len(made)-3]) < time.Hour
			breaker.Trips = breaker.Test([]plan.Decision{{Change: change}}, at)
			if (breaker.Trips != nil) != fourth {
				t.Fatalf("after %v, at %s: %+v", made, at, breaker.Trips)
			}
			for _, byHand := range []bool{false, true} {
				if held := plan.Decide([]plan.Change{change}, plan.Facts{Now: at, Mode: config.Auto, Trips: breaker.Trips, ByHand: byHand})[0].Hold != nil; held != (fourth && !byHand) {
					t.Fatalf("by hand %v: held %v", byHand, held)
				}
			}
			if breaker, made = breaker.Count([]finding.Subject{change.Subject}, at), append(made, at); fourth {
				breaker, made = breaker.Resume(func(plan.Trip) bool { return true }, at), nil
			}
		}
	})
}
