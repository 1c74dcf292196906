// Command cdk is a CDK app of your own, with fleetward as one of its constructs.
package main

import (
	"context"
	"log"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssnssubscriptions"

	"github.com/fleetward/fleetward/infra/stack"
)

func main() {
	app := awscdk.NewApp(nil)
	platform := awscdk.NewStack(app, new("platform"), &awscdk.StackProps{Env: &awscdk.Environment{Region: new("us-east-1")}})
	guard, err := stack.New(context.Background(), platform, "Fleetward", "fleetward.yaml")
	if err != nil {
		log.Fatal(err)
	}
	guard.Topic.AddSubscription(awssnssubscriptions.NewUrlSubscription(new("https://alerts.example.com/sns"), nil))
	app.Synth(nil)
}
