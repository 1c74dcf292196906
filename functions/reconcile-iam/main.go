// Command reconcile-iam is the Lambda function that guards the clusters' IAM roles and instance profiles.
package main

import (
	"github.com/fleetward/fleetward/events/aws/intake"
	"github.com/fleetward/fleetward/shared/kinds/aws/iam"
)

func main() { intake.Reconcile(iam.Kind) }
