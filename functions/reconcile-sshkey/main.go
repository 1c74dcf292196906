// Command reconcile-sshkey is the Lambda function that guards the clusters' EC2 key pairs.
package main

import (
	"github.com/fleetward/fleetward/events/intake"
	"github.com/fleetward/fleetward/shared/sshkey"
)

func main() { intake.Reconcile(sshkey.Kind) }
