// Package intake connects a guard to its SQS queue, as a Lambda function.
package intake

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"time"

	lambdaevents "github.com/aws/aws-lambda-go/events"
	"golang.org/x/sync/errgroup"

	"github.com/fleetward/fleetward/events"
	"github.com/fleetward/fleetward/shared/awsapi"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/guard"
)

const (
	// parallelClusters keeps a slow cluster from holding up the rest, without a burst of API calls.
	parallelClusters = 8

	firstRetry, longestRetry = 10 * time.Second, 5 * time.Minute
)

// Handler answers SQS batches of EventBridge events.
type Handler struct {
	Clusters []config.Cluster
	Decoder  events.Decoder
	// Check makes one pass over a cluster, and returns when to check again, if at all.
	Check func(ctx context.Context, cluster config.Cluster, hints []guard.Hint) (time.Time, error)
	// Delay sets when a message that is reported as failed comes back.
	Delay func(ctx context.Context, message lambdaevents.SQSMessage, delay time.Duration) error
	Now   guard.Clock
	Log   *slog.Logger
}

// Handle merges a batch into one pass per cluster. It reports as failed the
// messages whose work is not done, so that the queue brings them back.
func (h *Handler) Handle(ctx context.Context, batch lambdaevents.SQSEvent) (lambdaevents.SQSEventResponse, error) {
	response := lambdaevents.SQSEventResponse{BatchItemFailures: []lambdaevents.SQSBatchItemFailure{}}
	if batch.Records == nil {
		// An empty answer to a bare event, sent by hand, would read as "all is well".
		return response, errors.New(`expected an SQS batch, such as {"Records":[{"messageId":"1","body":"{\"detail-type\":\"Scheduled Event\"}"}]}`)
	}
	messages, hints := h.decode(ctx, batch.Records)
	if len(hints) == 0 {
		return response, nil
	}
	wait, failed := h.checkAll(ctx, hints)
	if wait == 0 && !failed {
		return response, nil
	}
	for _, message := range messages {
		delay := wait
		if failed && (wait == 0 || backoff(message) < wait) {
			delay = backoff(message)
		}
		if err := h.Delay(ctx, message, delay); err != nil {
			h.Log.WarnContext(ctx, "the message comes back after the queue's own timeout", "message", message.MessageId, "error", awsapi.Explain(err))
		}
		response.BatchItemFailures = append(response.BatchItemFailures, lambdaevents.SQSBatchItemFailure{ItemIdentifier: message.MessageId})
	}
	return response, nil
}

// decode returns the messages that call for a look, and their hints. No retry would mend the others.
func (h *Handler) decode(ctx context.Context, records []lambdaevents.SQSMessage) (messages []lambdaevents.SQSMessage, hints []guard.Hint) {
	for _, message := range records {
		switch hint, err := h.Decoder.Decode([]byte(message.Body)); {
		case errors.Is(err, events.ErrIrrelevant):
			h.Log.InfoContext(ctx, "ignoring an event", "message", message.MessageId, "reason", err.Error())
		case err != nil:
			h.Log.WarnContext(ctx, "dropping a malformed message", "message", message.MessageId, "error", err.Error())
		default:
			hint.Repeated = receives(message) > 1
			messages, hints = append(messages, message), append(hints, hint)
		}
	}
	return messages, hints
}

// checkAll returns the shortest wait that any cluster asks for, and whether any failed.
func (h *Handler) checkAll(ctx context.Context, hints []guard.Hint) (wait time.Duration, failed bool) {
	ctx, cancel := WindDown(ctx)
	defer cancel()
	again, errs := make([]time.Time, len(h.Clusters)), make([]error, len(h.Clusters))
	var passes errgroup.Group
	passes.SetLimit(parallelClusters)
	for i, cluster := range h.Clusters {
		passes.Go(func() error {
			if again[i], errs[i] = h.Check(ctx, cluster, hints); errs[i] != nil {
				h.Log.ErrorContext(ctx, "the pass failed", "cluster", cluster.Name, "error", awsapi.Explain(errs[i]))
			}
			return errs[i]
		})
	}
	failed = passes.Wait() != nil
	// A wait that outlasts the next sweep is left to the sweeps.
	again = slices.DeleteFunc(again, func(at time.Time) bool { return at.IsZero() || at.Sub(h.Now()) > events.SweepInterval })
	if len(again) > 0 {
		wait = max(slices.MinFunc(again, time.Time.Compare).Sub(h.Now()), 0).Truncate(time.Second) + time.Second
	}
	return wait, failed
}

// backoff doubles with each receive of the message.
func backoff(message lambdaevents.SQSMessage) time.Duration {
	return min(firstRetry<<min(receives(message)-1, 8), longestRetry)
}

func receives(message lambdaevents.SQSMessage) int {
	count, _ := strconv.Atoi(message.Attributes["ApproximateReceiveCount"])
	return max(count, 1)
}
