package awskind

import (
	"github.com/fleetward/fleetward/shared/cloud/aws/awsapi"
	"github.com/fleetward/fleetward/shared/node"
)

// AsDoubt marks a call that AWS refused or did not answer, which leaves a verdict unknown. Any other error is returned as it is.
func AsDoubt(err error) error {
	if awsapi.IsFailedCall(err) {
		return node.Doubt(err, awsapi.Explain(err))
	}
	return err
}
