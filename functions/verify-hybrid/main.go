// Command verify-hybrid is the Lambda function that verifies the hybrid Nodes of EKS clusters.
package main

import (
	"github.com/fleetward/fleetward/events/aws/intake"
	"github.com/fleetward/fleetward/shared/kinds/aws/hybridnode"
)

func main() { intake.Reconcile(hybridnode.Kind) }
