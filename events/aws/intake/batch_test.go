package intake_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"testing"
	"time"

	lambdaevents "github.com/aws/aws-lambda-go/events"
	"github.com/google/go-cmp/cmp"

	"github.com/fleetward/fleetward/events/aws/awsevent"
	"github.com/fleetward/fleetward/events/aws/intake"
	"github.com/fleetward/fleetward/events/route"
	"github.com/fleetward/fleetward/shared/engine"
)

const sweep = `{"detail-type": "Scheduled Event"}`

func TestWhenMessagesComeBack(t *testing.T) {
	now, broken := time.Now(), errors.New("broken")
	type delays = map[string]time.Duration
	batch := lambdaevents.SQSEvent{Records: []lambdaevents.SQSMessage{
		{MessageId: "junk", Body: "}{"},
		{MessageId: "new", Body: sweep},
		{MessageId: "foreign", Body: `{"detail-type": "Something Else"}`},
		{MessageId: "worn", Body: sweep, Attributes: map[string]string{"ApproximateReceiveCount": "25"}},
		{MessageId: "stale", Body: sweep, Attributes: map[string]string{"SentTimestamp": "1000"}},
		{MessageId: "old", Body: sweep, Attributes: map[string]string{"ApproximateReceiveCount": "20"}},
	}}
	for name, row := range map[string]struct {
		fate route.Fate
		want delays
	}{
		"all done":            {want: delays{}},
		"a failure backs off": {route.Fate{Failed: true}, delays{"new": 10 * time.Second, "old": 5 * time.Minute, "worn": 5 * time.Minute, "stale": 10 * time.Second}},
		"a wait is kept to":   {route.Fate{Again: now.Add(time.Minute)}, delays{"new": 61 * time.Second, "old": 61 * time.Second}},
		"a failure does not delay a wait": {
			route.Fate{Failed: true, Again: now.Add(time.Minute)},
			delays{"new": 10 * time.Second, "old": 61 * time.Second, "worn": 5 * time.Minute, "stale": 10 * time.Second},
		},
		"a long wait is left to sweeps": {route.Fate{Again: now.Add(time.Hour)}, delays{}},
	} {
		delayed := delays{}
		handler := intake.Handler{
			Now: func() time.Time { return now }, Log: slog.New(slog.DiscardHandler),
			Measure: func(awsevent.Metrics) {},
			Dispatch: func(_ context.Context, hints []engine.Hint) ([]route.Unit, []route.Fate) {
				return nil, slices.Repeat([]route.Fate{row.fate}, len(hints))
			},
			Delay: func(_ context.Context, message lambdaevents.SQSMessage, delay time.Duration) error {
				delayed[message.MessageId] = delay
				return broken // The message must come back all the same.
			},
		}
		response, err := handler.Handle(t.Context(), batch)
		returned := delays{}
		for _, failure := range response.BatchItemFailures {
			returned[failure.ItemIdentifier] = delayed[failure.ItemIdentifier]
		}
		if diff := cmp.Diff(row.want, returned); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestABareEventIsNotMistakenForAnEmptyBatch(t *testing.T) {
	if _, err := (&intake.Handler{}).Handle(t.Context(), lambdaevents.SQSEvent{}); err == nil {
		t.Error("no error")
	}
}

func TestTheMetricsFlowBesideAFailingCluster(t *testing.T) {
	var got awsevent.Metrics
	handler := intake.Handler{
		Now: time.Now, Log: slog.New(slog.DiscardHandler), Measure: func(metrics awsevent.Metrics) { got = metrics },
		Dispatch: func(context.Context, []engine.Hint) ([]route.Unit, []route.Fate) {
			return []route.Unit{
				{Report: engine.Report{Tally: engine.Tally{Done: true, Counted: true, Open: 2, Repairs: 1}}},
				{Report: engine.Report{Tally: engine.Tally{Counted: true, Open: 1}}, Err: errors.New("it is gone")},
			}, make([]route.Fate, 1)
		},
	}
	_, err := handler.Handle(t.Context(), lambdaevents.SQSEvent{Records: []lambdaevents.SQSMessage{{Body: sweep}}})
	want := awsevent.Metrics{awsevent.Sweeps: {1}, awsevent.FailedPasses: {1}, awsevent.OpenFindings: {3}, awsevent.OpenBreakers: {0}, awsevent.Repairs: {1}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}
