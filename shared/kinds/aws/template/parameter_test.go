package template

import (
	"testing"

	"github.com/fleetward/fleetward/shared/cloud/aws/permission"
)

func TestAParameterIsAllowedByItsOwnARN(t *testing.T) {
	scope := permission.Scope{Partition: "aws", Region: "eu-west-1", Account: "${Token[AWS.AccountId]}"}
	const own, shared = "arn:aws:ssm:eu-west-1:${Token[AWS.AccountId]}:parameter/", "arn:aws:ssm:eu-west-1:111122223333:parameter/"
	for name, want := range map[string]string{
		"/images/nodes":        own + "images/nodes",
		"nodes":                own + "nodes",
		"/images/nodes:stable": own + "images/nodes",
		"/*":                   own + "?",
		shared + "nodes:3":     shared + "nodes",
		shared + "*":           shared + "?",
	} {
		if got := parameterARN(scope, name); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
