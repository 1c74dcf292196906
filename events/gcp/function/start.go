package function

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"cloud.google.com/go/pubsub/v2"

	"github.com/fleetward/fleetward/shared/cloud/gcp/googleapi"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kinds/gcp/gcenode"
	"github.com/fleetward/fleetward/shared/kops/store"
	"github.com/fleetward/fleetward/shared/kops/store/gcsstore"
	"github.com/fleetward/fleetward/shared/text/printable"
)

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
		clusters: settings.Clusters, api: api, log: log, loader: store.NewLoader(map[string]store.Store{"gs": gcsstore.New()}),
		publish: func(ctx context.Context, f finding.Finding) error {
			data, err := printable.CompactJSON(f)
			if err == nil {
				_, err = publisher.Publish(ctx, &pubsub.Message{Data: data, Attributes: f.Attributes()}).Get(ctx)
			}
			return err
		},
	}, nil
}
