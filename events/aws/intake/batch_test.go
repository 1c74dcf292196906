package intake_test

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	lambdaevents "github.com/aws/aws-lambda-go/events"
	"github.com/google/go-cmp/cmp"

	"github.com/fleetward/fleetward/events/aws/awsevent"
	"github.com/fleetward/fleetward/events/aws/intake"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine"
)

func TestABatchIsOnePassPerCluster(t *testing.T) {
	now, broken := time.Now(), errors.New("broken")
	type result struct {
		wait time.Duration
		err  error
	}
	type delays = map[string]time.Duration
	const sweep = `{"detail-type": "Scheduled Event"}`
	batch := lambdaevents.SQSEvent{Records: []lambdaevents.SQSMessage{
		{MessageId: "junk", Body: "}{"},
		{MessageId: "new", Body: sweep},
		{MessageId: "foreign", Body: `{"detail-type": "Something Else"}`},
		{MessageId: "worn", Body: sweep, Attributes: map[string]string{"ApproximateReceiveCount": "25"}},
		{MessageId: "stale", Body: sweep, Attributes: map[string]string{"SentTimestamp": "1000"}},
		{MessageId: "old", Body: sweep, Attributes: map[string]string{"ApproximateReceiveCount": "20"}},
	}}
	for name, row := range map[string]struct {
		a, b result
		want delays
	}{
		"all done":                        {want: delays{}},
		"a failure backs off":             {a: result{err: broken}, want: delays{"new": 10 * time.Second, "old": 5 * time.Minute, "worn": 5 * time.Minute, "stale": 10 * time.Second}},
		"the shorter wait decides":        {result{wait: time.Minute}, result{wait: 2 * time.Minute}, delays{"new": 61 * time.Second, "old": 61 * time.Second}},
		"a failure does not delay a wait": {result{wait: time.Minute}, result{err: broken}, delays{"new": 10 * time.Second, "old": 61 * time.Second, "worn": 5 * time.Minute, "stale": 10 * time.Second}},
		"a long wait is left to sweeps":   {a: result{wait: time.Hour}, want: delays{}},
	} {
		var passes atomic.Int32
		delayed := delays{}
		check := func(_ context.Context, cluster config.Cluster, hints []engine.Hint) (summary engine.Summary, _ error) {
			if len(hints) == 4 {
				passes.Add(1)
			}
			r := map[string]result{"a": row.a, "b": row.b}[cluster.Name]
			if r.wait > 0 {
				summary.Again = engine.Again{"": now.Add(r.wait)}
			}
			return summary, r.err
		}
		handler := intake.Handler{
			Clusters: []config.Cluster{{Name: "a"}, {Name: "b"}}, Now: func() time.Time { return now }, Log: slog.New(slog.DiscardHandler),
			Measure:  func(awsevent.Metrics) {},
			NewCheck: func() intake.Check { return check },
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
		if diff := cmp.Diff(row.want, returned); err != nil || diff != "" || passes.Load() != 2 {
			t.Errorf("%s: %d passes, %v\n%s", name, passes.Load(), err, diff)
		}
	}
}

func TestABareEventIsNotMistakenForAnEmptyBatch(t *testing.T) {
	if _, err := (&intake.Handler{}).Handle(t.Context(), lambdaevents.SQSEvent{}); err == nil {
		t.Error("no error")
	}
}

func TestAPanicFailsOnlyItsOwnClustersPass(t *testing.T) {
	var passes atomic.Int32
	check := func(ctx context.Context, cluster config.Cluster, _ []engine.Hint) (engine.Summary, error) {
		if cluster.Name == "a" {
			panic("an empty reply")
		}
		passes.Add(1)
		return engine.Summary{Done: true}, ctx.Err()
	}
	handler := intake.Handler{
		Clusters: []config.Cluster{{Name: "a"}, {Name: "b"}}, Now: time.Now, Log: slog.New(slog.DiscardHandler),
		Measure:  func(awsevent.Metrics) {},
		NewCheck: func() intake.Check { return check },
		Delay:    func(context.Context, lambdaevents.SQSMessage, time.Duration) error { return nil },
	}
	sweep := lambdaevents.SQSMessage{Body: `{"detail-type": "Scheduled Event"}`}
	response, err := handler.Handle(t.Context(), lambdaevents.SQSEvent{Records: []lambdaevents.SQSMessage{sweep}})
	if err != nil || passes.Load() != 1 || len(response.BatchItemFailures) != 1 {
		t.Errorf("%d passes, %+v, %v", passes.Load(), response, err)
	}
}
