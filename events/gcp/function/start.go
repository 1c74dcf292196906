package function

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	"cloud.google.com/go/pubsub/v2"
	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/googleapi"
	"github.com/fleetward/fleetward/shared/identity/gcenode"
	"github.com/fleetward/fleetward/shared/source"
	"github.com/fleetward/fleetward/shared/source/gcsstore"
)

// Name is the function's entry point.
const Name = "VerifyGCE"

// New returns the function to register. It connects on its first event, and again after a failure.
func New() func(context.Context, event.Event) error {
	log := slog.New(slog.NewJSONHandler(os.Stdout, &slog.HandlerOptions{ReplaceAttr: forCloudLogging}))
	var mu sync.Mutex
	var connected *handler
	get := func() (_ *handler, err error) {
		mu.Lock()
		defer mu.Unlock()
		if connected == nil {
			connected, err = connect(context.Background(), log)
		}
		return connected, err
	}
	return func(ctx context.Context, e event.Event) error {
		h, err := get()
		if err != nil {
			log.ErrorContext(ctx, "cannot start", "error", err.Error())
			return errRedeliver
		}
		return h.handle(ctx, e.Data())
	}
}

// forCloudLogging renames the fields that Cloud Logging lifts out of a JSON line.
func forCloudLogging(groups []string, attr slog.Attr) slog.Attr {
	switch {
	case len(groups) > 0:
	case attr.Key == slog.MessageKey:
		attr.Key = "message"
	case attr.Key == slog.LevelKey:
		return slog.String("severity", strings.Replace(attr.Value.String(), "WARN", "WARNING", 1))
	}
	return attr
}

func connect(ctx context.Context, log *slog.Logger) (*handler, error) {
	topic := os.Getenv(config.TopicVariable)
	parts := strings.Split(topic, "/")
	if len(parts) != 4 || parts[0] != "projects" || parts[2] != "topics" {
		return nil, fmt.Errorf("%s must be projects/PROJECT/topics/TOPIC, and is %q", config.TopicVariable, topic)
	}
	settings, err := config.Load(os.Getenv(config.PathVariable))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", config.PathVariable, err)
	}
	api, err := gcenode.Connect(ctx)
	if err != nil {
		return nil, err
	}
	client, err := pubsub.NewClient(ctx, parts[1])
	if err != nil {
		return nil, googleapi.ExplainSignIn(err)
	}
	publisher := client.Publisher(topic)
	publisher.PublishSettings.CountThreshold, publisher.PublishSettings.Timeout = 1, 20*time.Second
	return &handler{
		clusters: settings.Clusters, api: api, log: log, loader: source.NewLoader(map[string]source.Store{"gs": gcsstore.New()}),
		publish: func(ctx context.Context, f finding.Finding) error {
			data, err := json.Marshal(f)
			if err == nil {
				_, err = publisher.Publish(ctx, &pubsub.Message{Data: data, Attributes: f.Attributes()}).Get(ctx)
			}
			return err
		},
	}, nil
}
