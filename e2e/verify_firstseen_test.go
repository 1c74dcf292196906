package e2e

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/fleetward/fleetward/scripts/localcloud"
	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
	"github.com/fleetward/fleetward/shared/config"
)

// useOwnProfile makes a profile with a role of its own, and edits Karpenter's instance group to name it.
func (b *bench) useOwnProfile(name string) {
	ctx, trust := b.t.Context(), string(b.Roles[0].AssumeRolePolicyDocument)
	Must(b.quiet.IAM.CreateRole(ctx, &iam.CreateRoleInput{RoleName: &name, AssumeRolePolicyDocument: &trust}))(b.t)
	Must(b.quiet.IAM.CreateInstanceProfile(ctx, &iam.CreateInstanceProfileInput{InstanceProfileName: &name}))(b.t)
	Must(b.quiet.IAM.AddRoleToInstanceProfile(ctx, &iam.AddRoleToInstanceProfileInput{InstanceProfileName: &name, RoleName: &name}))(b.t)
	group := replaced(b.State[b.Cluster+"/instancegroup/workers"], "name: workers", "name: "+elastic)
	b.putState(b.Cluster+"/instancegroup/"+elastic,
		group+"  manager: Karpenter\n  iam: {profile: 'arn:aws:iam::"+localcloud.AccountID+":instance-profile/"+name+"'}\n")
}

func (b *bench) swapProfile(as fixture.Clients, id, name string) {
	ctx, filter := b.t.Context(), []types.Filter{{Name: new("instance-id"), Values: []string{id}}}
	input := &ec2.DescribeIamInstanceProfileAssociationsInput{Filters: filter}
	found := Must(b.quiet.EC2.DescribeIamInstanceProfileAssociations(ctx, input))(b.t)
	for _, association := range found.IamInstanceProfileAssociations {
		if *association.InstanceId == id {
			Must(as.EC2.DisassociateIamInstanceProfile(ctx, &ec2.DisassociateIamInstanceProfileInput{AssociationId: association.AssociationId}))(b.t)
		}
	}
	Must(as.EC2.AssociateIamInstanceProfile(ctx, &ec2.AssociateIamInstanceProfileInput{
		InstanceId: &id, IamInstanceProfile: &types.IamInstanceProfileSpecification{Name: &name},
	}))(b.t)
}

func TestKarpentersNodesAreOutdatedAfterAChangeOfProfileAndNoSwapIsExcused(t *testing.T) {
	b := guardWithKarpenter(t)
	Check(t, b.stack.Publish(t.Context(), config.Instance))
	launchWith := func(profile string) string {
		id := b.launchFleet(b.Karpenter(), 1)[0]
		b.swapProfile(b.quiet, id, profile)
		b.deliver().done().told()
		return id
	}
	b.useOwnProfile("first")
	old := launchWith("first")

	b.useOwnProfile("second")
	unaware := launchWith("first") // The edit has not reached Karpenter.
	current := launchWith("second")
	b.sweep().done().told()
	b.cli(0, "verify", "-o", "json", old, unaware, current).judged(map[string]string{
		old: "verified elastic outdated", unaware: "verified elastic outdated", current: "verified elastic",
	})

	b.terminate(old)
	b.sweep().done().told()
	b.sweep().done().told()

	b.swapProfile(b.intruder, current, "first")
	wantImpostor(t, b.deliver().done().told(open), current, "wrong-profile")

	// A node that was itself only excused hands nothing down.
	late := b.launchFleet(b.Karpenter(), 1)[0]
	b.swapProfile(b.quiet, late, "first")
	if f := b.deliver().done().told(open); f.Name != late || f.Before["wrong-profile"] == "" {
		t.Errorf("got %+v", f)
	}
}
