package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/fleetward/fleetward/scripts/localcloud"
	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
	"github.com/fleetward/fleetward/shared/config"
)

func (b *bench) accept(name string) run {
	b.env = append(b.env, config.TableVariable+"="+localcloud.Table)
	return b.cli(0, "accept", name, "--yes")
}

func TestAMainPolicyBeyondTheCeilingIsFoundWithoutAPin(t *testing.T) {
	b := newBench(t)
	nodes := b.named("nodes")
	b.putPolicy(nodes, nodes, `{"Effect": "Allow", "Action": "s3:Get*", "Resource": "arn:aws:s3:::kops-state/demo.example.com/*"}`)
	b.cloud.TakeCalls()
	b.cli(2, "apply", "--yes", "--force", onlyIAM).says("allows more than kOps gives this role", "s3:get*")
	wantWrites(t, b.cloud.TakeCalls())

	b.deploy(autoIAM, config.IAM)
	b.sweep().done().wrote().told(open)
	b.sweep().done().wrote().told()
	b.accept(*nodes)
	b.sweep().done().wrote().told(resolved)
	b.wantEmptyPlan(onlyIAM)
}

func TestAListedPolicyIsTheUsersChoiceUntilItIsRewritten(t *testing.T) {
	passes := allowOnAll("iam:PassRole")
	b := newBench(t, func(a *fixture.Account) { a.Policies[0].Document = json.RawMessage(*document(passes)) })
	b.cli(0, "plan", onlyIAM).says("taken as meant", "iam:PassRole")
	b.newVersion(b.quiet, metricsPolicy, true, passes, allowOnAll("iam:CreateAccessKey"))
	b.cli(2, "plan", onlyIAM).says("has been rewritten", "through iam:CreateAccessKey.")

	b.deploy(autoIAM, config.IAM)
	b.sweep().done().wrote().told(open)
	attachedDrifts[0].damage(b)
	wantText(t, b.deliver().done().wrote().told(open).Reason, "has been rewritten")
	b.accept(metricsPolicy).says("iam:CreateAccessKey")
	b.sweep().done().wrote("iam:AttachRolePolicy")
	b.wantEmptyPlan(onlyIAM)
}

func TestOutsidersOnTheStateStoreArePinnedAtFirstSight(t *testing.T) {
	b := newBench(t)
	auditors, newcomers := onStore("111122223333", "s3:GetObject", "*"), onStore("444455556666", "s3:GetObject", "*")
	b.shareStore(auditors)
	b.cli(0, "plan", onlyIAM).says("the account 111122223333 can read its keys")
	b.deploy(autoIAM, config.IAM)
	b.sweep().done().wrote().told()

	b.shareStore(auditors, newcomers)
	if f := b.deliver().done().wrote().told(open); len(f.Before) != 1 || f.Before["the account 444455556666"] == "" {
		t.Errorf("got %+v", f)
	}
	remove := b.cloud.Inject(localcloud.Fault{Call: "s3:GetBucketPolicy", Status: 403, Code: "AccessDenied"})
	b.sweep().done().told()
	b.cli(0, "plan", onlyIAM).says("The policy of s3://kops-state was not read")
	remove()
	b.accept(fixture.StateURL).says("444455556666")
	b.sweep().done().told(resolved)
	b.wantEmptyPlan(onlyIAM)
}

func TestAnOddReplyAboutTheBucketIsNoPass(t *testing.T) {
	b := newBench(t)
	for _, call := range []string{"s3:GetBucketPolicy", "s3:GetBucketAcl"} {
		remove := b.cloud.Inject(localcloud.Fault{Call: call, Answer: emptyResult})
		b.cli(1, "plan", onlyIAM).says("of s3://kops-state")
		remove()
	}
}

func TestASecretStoreInAnotherRegionIsJudgedAndNoSecretIsRead(t *testing.T) {
	b := newBench(t, inSpec("  sshAccess:\n", "  secretStore: s3://elsewhere/demo\n  sshAccess:\n"))
	bucket, there := new("elsewhere"), func(o *s3.Options) { o.Region = "eu-west-1" }
	place := &s3types.CreateBucketConfiguration{LocationConstraint: "eu-west-1"}
	Must(b.quiet.S3.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: bucket, CreateBucketConfiguration: place}, there))(t)
	public := document(replaced(onStore("*", "s3:GetObject", "demo/*"), fixture.Bucket, *bucket))
	Must(b.quiet.S3.PutBucketPolicy(t.Context(), &s3.PutBucketPolicyInput{Bucket: bucket, Policy: public}, there))(t)
	b.cloud.TakeCalls()
	b.cli(2, "plan", onlyIAM).says("s3://elsewhere", "everyone can read its keys or secrets")
	for _, call := range b.cloud.TakeCalls() {
		if strings.Contains(call.Path, "/pki/private") || strings.HasPrefix(call.Path, "/elsewhere/demo") {
			t.Errorf("read %s", call.Path)
		}
	}
}
