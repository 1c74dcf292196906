// Command reconcile-bastion is the Lambda function that guards the way in to the clusters by SSH.
package main

import (
	"github.com/fleetward/fleetward/events/aws/intake"
	"github.com/fleetward/fleetward/shared/kinds/aws/bastion"
)

func main() { intake.Reconcile(bastion.Kind) }
