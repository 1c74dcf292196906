package e2e

import (
	"testing"

	"github.com/fleetward/fleetward/shared/config"
)

func TestAMainPolicyThatLosesMoreIsAnnouncedAgain(t *testing.T) {
	const denial = `{"Effect": "Deny", "Action": "s3:DeleteBucket", "Resource": "*"}`
	const added = `{"Effect": "Allow", "Action": "sqs:ListQueues", "Resource": "*"}`
	b := newBench(t)
	role := b.named("masters")
	b.putPolicy(role, role, readsAll, denial)
	b.deploy("", config.IAM)
	b.sweep().told()

	b.putPolicy(role, role, readsAll, denial, added)
	b.deliver().told(open)
	b.putPolicy(role, role, readsAll, added)
	b.deliver().told(open)
	b.sweep().told()
}
