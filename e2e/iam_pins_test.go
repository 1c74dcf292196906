package e2e

import (
	"testing"

	"github.com/fleetward/fleetward/shared/config"
)

func TestAMainPolicyThatLosesMoreIsAnnouncedAgain(t *testing.T) {
	const denial = `{"Effect": "Deny", "Action": "s3:DeleteBucket", "Resource": "*"}`
	const added = `{"Effect": "Allow", "Action": "sqs:ListQueues", "Resource": "*"}`
	describes := allowOnAll("ec2:DescribeRegions")
	b := newBench(t)
	role := b.named("masters")
	b.putPolicy(role, role, describes, denial)
	b.deploy("", config.IAM)
	b.sweep().told()

	b.putPolicy(role, role, describes, denial, added)
	b.deliver().told(open)
	b.putPolicy(role, role, describes, added)
	b.deliver().told(open)
	b.sweep().told()
}

func TestAGroupsEditMayChangeAMainPolicy(t *testing.T) {
	const pulls = `{"Effect": "Allow", "Action": ["ecr:BatchGetImage", "ecr:GetAuthorizationToken"], "Resource": "*"}`
	const hook = `{"Effect": "Allow", "Action": "autoscaling:CompleteLifecycleAction", "Resource": "*"}`
	b := newBench(t)
	b.deploy(autoIAM, config.IAM)
	b.sweep().told()

	group, role := b.Cluster+"/instancegroup/workers", b.named("nodes")
	b.putState(group, b.State[group]+"  warmPool: {enableLifecycleHook: true}\n")
	b.putPolicy(role, role, pulls, hook)
	if f := b.deliver().done().wrote().told(resolved); f.Severity != "medium" {
		t.Errorf("got %+v", f)
	}
	b.putPolicy(role, role, pulls, hook, readsAll)
	b.deliver().done().wrote().told(open)
}
