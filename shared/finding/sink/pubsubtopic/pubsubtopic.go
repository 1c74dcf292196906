// Package pubsubtopic announces findings on a Pub/Sub topic.
package pubsubtopic

import (
	"context"
	"fmt"
	"strings"
	"time"

	"cloud.google.com/go/pubsub/v2"

	"github.com/fleetward/fleetward/shared/cloud/gcp/googleapi"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/text/printable"
)

// Topic publishes each finding as one JSON message.
type Topic struct{ publisher *pubsub.Publisher }

// New returns the topic of that name, with the caller's default credentials.
func New(ctx context.Context, name string) (*Topic, error) {
	parts := strings.Split(name, "/")
	if len(parts) != 4 || parts[0] != "projects" || parts[2] != "topics" {
		return nil, fmt.Errorf("must be projects/PROJECT/topics/TOPIC, and is %q", name)
	}
	client, err := pubsub.NewClient(ctx, parts[1])
	if err != nil {
		return nil, googleapi.ExplainSignIn(err)
	}
	publisher := client.Publisher(name)
	publisher.PublishSettings.CountThreshold = 1 // Each is awaited, so a batch would only add its delay.
	publisher.PublishSettings.Timeout = 20 * time.Second
	return &Topic{publisher}, nil
}

// Announce publishes f.
func (t *Topic) Announce(ctx context.Context, f finding.Finding) error {
	data, err := printable.CompactJSON(f)
	if err != nil {
		return err
	}
	_, err = t.publisher.Publish(ctx, &pubsub.Message{Data: data, Attributes: f.Attributes()}).Get(ctx)
	if err != nil {
		return fmt.Errorf("announcing finding %s: %w", f.ID, err)
	}
	return nil
}
