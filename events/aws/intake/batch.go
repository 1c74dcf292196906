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

	"github.com/fleetward/fleetward/events/aws/awsevent"
	"github.com/fleetward/fleetward/shared/cloud/aws/awsapi"
	"github.com/fleetward/fleetward/shared/cloud/aws/trigger"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/safely"
)

const (
	// parallelClusters keeps a slow cluster from holding up the rest, without a burst of API calls.
	parallelClusters = 8

	// lastWait is the receive from which any wait is left to the sweeps, so that only failures make dead letters.
	lastWait = awsevent.MaxReceives - 5

	firstRetry, longestRetry = 10 * time.Second, 5 * time.Minute
)

// Check makes one pass over a cluster.
type Check func(ctx context.Context, cluster config.Cluster, hints []engine.Hint) (engine.Summary, error)

// Handler answers SQS batches of EventBridge events.
type Handler struct {
	Clusters []config.Cluster
	Decoder  awsevent.Decoder
	// NewCheck returns what makes the passes of one batch, which may share reads.
	NewCheck func() Check
	// Delay sets when a message that is reported as failed comes back.
	Delay func(ctx context.Context, message lambdaevents.SQSMessage, delay time.Duration) error
	// Beat sends a heartbeat, and Heard records one that has come back. Only one function of a stack has them.
	Beat, Heard func(ctx context.Context) error
	// Measure publishes a batch's metrics.
	Measure func(awsevent.Metrics)
	Now     engine.Clock
	Log     *slog.Logger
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
	sweep := slices.ContainsFunc(hints, engine.Hint.IsSweep)
	if sweep && h.Beat != nil {
		h.warnOf(ctx, "the heartbeat was not sent", h.Beat(ctx))
	}
	summaries, failures := h.checkAll(ctx, hints)
	h.Measure(metricsOf(summaries, failures, sweep))
	for i, message := range messages {
		delay := h.wait(summaries, hints[i])
		if receives(message) >= lastWait || h.age(message)+delay > awsevent.LongestWait {
			delay = 0
		}
		if failures > 0 && (delay == 0 || backoff(message) < delay) {
			delay = backoff(message)
		}
		if delay == 0 {
			continue
		}
		h.warnOf(ctx, "a message comes back after the queue's own timeout", h.Delay(ctx, message, delay))
		response.BatchItemFailures = append(response.BatchItemFailures, lambdaevents.SQSBatchItemFailure{ItemIdentifier: message.MessageId})
	}
	return response, nil
}

func (h *Handler) warnOf(ctx context.Context, what string, err error) {
	if err != nil {
		h.Log.WarnContext(ctx, what, "error", awsapi.Explain(err))
	}
}

// decode returns the messages that call for a look, and their hints. No retry would mend the others.
func (h *Handler) decode(ctx context.Context, records []lambdaevents.SQSMessage) (messages []lambdaevents.SQSMessage, hints []engine.Hint) {
	for _, message := range records {
		switch hint, err := h.Decoder.Decode([]byte(message.Body)); {
		case errors.Is(err, awsevent.ErrIrrelevant):
			h.Log.InfoContext(ctx, "ignoring an event", "message", message.MessageId, "reason", err.Error())
		case err != nil:
			h.Log.WarnContext(ctx, "dropping a malformed message", "message", message.MessageId, "error", err.Error())
		case hint.Service == trigger.Heartbeat.Service:
			h.Measure(awsevent.Metrics{awsevent.Heartbeats: {1}})
			h.warnOf(ctx, "the heartbeat was not recorded", h.Heard(ctx))
		default:
			_, redriven := message.MessageAttributes[config.RedrivenAttribute]
			hint.Repeated = receives(message) > 1 || redriven
			messages, hints = append(messages, message), append(hints, hint)
		}
	}
	return messages, hints
}

// checkAll returns what came of each cluster's pass, and how many failed.
func (h *Handler) checkAll(ctx context.Context, hints []engine.Hint) (summaries []engine.Summary, failures int) {
	ctx, cancel := WindDown(ctx)
	defer cancel()
	check, errs := h.NewCheck(), make([]error, len(h.Clusters))
	summaries = make([]engine.Summary, len(h.Clusters))
	var passes errgroup.Group
	passes.SetLimit(parallelClusters)
	for i, cluster := range h.Clusters {
		passes.Go(func() error {
			summaries[i], errs[i] = safely.Get(func() (engine.Summary, error) { return check(ctx, cluster, hints) })
			if errs[i] != nil {
				h.Log.ErrorContext(ctx, "the pass failed", "cluster", cluster.Name, "error", awsapi.Explain(errs[i]))
			}
			return nil
		})
	}
	_ = passes.Wait()
	return summaries, len(slices.DeleteFunc(errs, func(err error) bool { return err == nil }))
}

// wait returns the shortest wait that concerns a hint, or 0. One that outlasts the next sweep is left to the sweeps.
func (h *Handler) wait(summaries []engine.Summary, hint engine.Hint) (wait time.Duration) {
	for _, summary := range summaries {
		for _, name := range append([]string{""}, hint.Names...) {
			at, waits := summary.Again[name]
			delay := max(at.Sub(h.Now()), 0).Truncate(time.Second) + time.Second
			if waits && delay <= awsevent.SweepInterval && (wait == 0 || delay < wait) {
				wait = delay
			}
		}
	}
	return wait
}

func (h *Handler) age(message lambdaevents.SQSMessage) time.Duration {
	sent, err := strconv.ParseInt(message.Attributes["SentTimestamp"], 10, 64)
	if err != nil {
		return 0
	}
	return h.Now().Sub(time.UnixMilli(sent))
}

// backoff doubles with each receive of the message.
func backoff(message lambdaevents.SQSMessage) time.Duration {
	return min(firstRetry<<min(receives(message)-1, 8), longestRetry)
}

func receives(message lambdaevents.SQSMessage) int {
	count, _ := strconv.Atoi(message.Attributes["ApproximateReceiveCount"])
	return max(count, 1)
}
