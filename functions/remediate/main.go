// Command remediate is the Lambda function that people invoke by hand, to plan, apply or verify.
package main

import (
	"github.com/fleetward/fleetward/events/aws/intake"
	"github.com/fleetward/fleetward/events/aws/remediate"
)

func main() {
	intake.Start(func(f intake.Function) any { return remediate.Handler{Function: f}.Handle })
}
