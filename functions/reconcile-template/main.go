// Command reconcile-template is the Lambda function that guards the clusters' launch templates.
package main

import (
	"github.com/fleetward/fleetward/events/aws/intake"
	"github.com/fleetward/fleetward/shared/kinds/aws/template"
)

func main() { intake.Reconcile(template.Kind) }
