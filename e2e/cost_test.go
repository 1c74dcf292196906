package e2e

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/google/go-cmp/cmp"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
)

func TestAPlanOfEveryKindTakesAtMost75Calls(t *testing.T) {
	eachRecordedAccount(t, func(b *bench, _ string) {
		b.cloud.TakeCalls()
		b.cli(0, "plan")
		if calls := b.cloud.TakeCalls(); len(calls) > 75 {
			b.t.Errorf("%d calls: %v", len(calls), calls.Names())
		}
	})
}

func TestSomebodyElsesProfileIsReadInCaseItHoldsTheClustersRole(t *testing.T) {
	b := guardInstances(t)
	Check(t, b.LaunchWithForeignProfile(t.Context(), b.intruder))
	p := b.deliver().done()
	p.told()
	if diff := cmp.Diff([]string{"ec2:DescribeInstances", "iam:GetInstanceProfile"}, p.calls.Names()); diff != "" {
		t.Errorf("calls (-want +got):\n%s", diff)
	}
}

func TestAWarmFunctionWritesNothingOnAnOldViewOfTheVPC(t *testing.T) {
	b := guardBastion(t, autoBastion)
	Must(b.quiet.EC2.AssociateVpcCidrBlock(t.Context(), &ec2.AssociateVpcCidrBlockInput{VpcId: b.Vpcs[0].VpcId, CidrBlock: new("198.19.0.0/16")}))(t)
	b.allow("nodes", "tcp", 0, 1024, "198.19.1.0/24") // It was a public source when the function last looked.
	wantText(t, b.deliver().done().wrote().told(open).Reason, "risky")
}
