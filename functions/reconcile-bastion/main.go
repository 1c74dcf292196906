// Command reconcile-bastion is the Lambda function that guards the way in to the clusters by SSH.
package main

import (
	"github.com/fleetward/fleetward/events/intake"
	"github.com/fleetward/fleetward/shared/bastion"
)

func main() { intake.Reconcile(bastion.Kind) }
