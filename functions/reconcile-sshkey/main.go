// Command reconcile-sshkey is the Lambda function that guards the clusters' EC2 key pairs.
package main

import (
	"github.com/fleetward/fleetward/events/aws/intake"
	"github.com/fleetward/fleetward/shared/kinds/aws/sshkey"
)

func main() { intake.Reconcile(sshkey.Kind) }
