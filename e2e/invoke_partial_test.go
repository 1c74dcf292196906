package e2e

import (
	"testing"

	"github.com/fleetward/fleetward/scripts/localcloud"
	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/shared/config"
)

func TestInvokeAppliesNothingOfAKindWhosePlanFailed(t *testing.T) {
	b := newBench(t)
	b.deploy("repair: {sshkey: manual, bastion: manual}", config.SSHKey, config.Bastion)
	Check(t, b.stack.Publish(t.Context(), config.SSHKey))
	b.swapKey()
	b.allow(front, "tcp", 22, 22, world)
	b.cloud.Inject(localcloud.Fault{Call: "ec2:DescribeKeyPairs", Times: 1, Status: 403, Code: "UnauthorizedOperation"})
	b.cloud.TakeCalls()
	b.cli(1, "invoke", "apply", "--yes").says("ec2:DescribeKeyPairs was denied", "1 change applied and confirmed")
	wantWrites(t, b.cloud.TakeCalls().By(localcloud.Role(config.Remediate)), revoke)

	b.cli(0, "invoke", "apply", "--yes")
	b.wantRestored()
}
