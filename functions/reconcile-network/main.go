// Command reconcile-network is the Lambda function that guards the way to the clusters' APIs, and the rules among their machines.
package main

import (
	"github.com/fleetward/fleetward/events/aws/intake"
	"github.com/fleetward/fleetward/shared/kinds/aws/network"
)

func main() { intake.Reconcile(network.Kind) }
