package intake

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	lambdaevents "github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/fleetward/fleetward/events/aws/awsevent"
	"github.com/fleetward/fleetward/shared/cloud/aws/awsapi"
	"github.com/fleetward/fleetward/shared/cloud/aws/trigger"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/finding/sink/snstopic"
	"github.com/fleetward/fleetward/shared/kops/store"
	"github.com/fleetward/fleetward/shared/kops/store/s3store"
	"github.com/fleetward/fleetward/shared/ledger"
	"github.com/fleetward/fleetward/shared/text/printable"
)

// Start runs a Lambda function, whose handler is made from its surroundings. It does not return.
// The guard has no kind yet.
func Start(newHandler func(settings *config.Config, g engine.Guard) any) {
	log := slog.New(slog.NewJSONHandler(printable.JSONLines{To: os.Stdout}, nil))
	settings, g, err := connect(context.Background(), log)
	if err != nil {
		log.Error("cannot start", "error", err.Error())
		os.Exit(1)
	}
	lambda.Start(newHandler(settings, g))
}

// Reconcile runs the function that guards a kind.
func Reconcile(kind engine.Kind) { Serve(func(*config.Config) engine.Kind { return kind }) }

// Serve is Reconcile for a kind that is made anew for each batch.
func Serve(newKind func(*config.Config) engine.Kind) {
	Start(func(settings *config.Config, g engine.Guard) any {
		kind := newKind(settings)
		handler := &Handler{
			Clusters: settings.Clusters,
			Decoder:  awsevent.Decoder{Triggers: kind.Triggers, OwnRole: os.Getenv(config.RoleVariable)},
			Delay:    (&queue{client: sqs.NewFromConfig(g.AWS)}).delay, Now: g.Now, Log: g.Log,
			Measure: func(metrics awsevent.Metrics) {
				_ = metrics.Write(os.Stdout, os.Getenv("AWS_LAMBDA_FUNCTION_NAME"), g.Now())
			},
			NewCheck: func() Check {
				batch := g
				batch.Kind = newKind(settings)
				return batch.Check
			},
		}
		if os.Getenv(config.HeartbeatVariable) == "true" {
			handler.Decoder.Triggers = append(slices.Clone(handler.Decoder.Triggers), trigger.Heartbeat)
			handler.Beat = snstopic.New(g.AWS, os.Getenv(config.TopicVariable)).Beat
			handler.Heard = func(ctx context.Context) error { return g.Ledger.SetHeartbeat(ctx, string(kind.Name)) }
		}
		return handler.Handle
	})
}

func connect(ctx context.Context, log *slog.Logger) (*config.Config, engine.Guard, error) {
	for _, name := range []string{config.PathVariable, config.TableVariable, config.TopicVariable} {
		if os.Getenv(name) == "" {
			return nil, engine.Guard{}, fmt.Errorf("%s is not set", name)
		}
	}
	settings, err := config.Load(os.Getenv(config.PathVariable))
	if err != nil {
		return nil, engine.Guard{}, err
	}
	aws, err := awsapi.Load(ctx, "")
	return settings, engine.Guard{
		AWS: aws, Now: time.Now, Log: log, Sites: new(sync.Map),
		Loader:    store.NewLoader(map[string]store.Store{"s3": s3store.New(aws)}),
		Ledger:    ledger.New(aws, os.Getenv(config.TableVariable), time.Now),
		Announcer: snstopic.New(aws, os.Getenv(config.TopicVariable)),
	}, err
}

// WindDown returns a context that ends a little before the function's time does, to give up leases and answer.
func WindDown(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, ok := ctx.Deadline()
	if !ok {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, deadline.Add(-min(5*time.Second, time.Until(deadline)/4)))
}

// queue is the function's one SQS queue.
type queue struct {
	client *sqs.Client
	url    *string
}

func (q *queue) delay(ctx context.Context, message lambdaevents.SQSMessage, delay time.Duration) error {
	if q.url == nil {
		source, err := arn.Parse(message.EventSourceARN)
		if err != nil {
			return fmt.Errorf("the message names no queue: %w", err)
		}
		reply, err := q.client.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: &source.Resource})
		if err != nil {
			return err
		}
		q.url = reply.QueueUrl
	}
	_, err := q.client.ChangeMessageVisibility(ctx, &sqs.ChangeMessageVisibilityInput{
		QueueUrl: q.url, ReceiptHandle: &message.ReceiptHandle, VisibilityTimeout: int32(delay.Seconds()),
	})
	return err
}
