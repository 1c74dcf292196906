// Command verify-hybrid is the Lambda function that verifies the hybrid Nodes of EKS clusters.
package main

import (
	"github.com/fleetward/fleetward/events/intake"
	"github.com/fleetward/fleetward/shared/identity/hybridnode"
)

func main() { intake.Reconcile(hybridnode.Kind) }
