package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/fleetward/fleetward/scripts/localcloud"
	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/finding"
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

func TestExcessIsAFindingUnderEveryRelease(t *testing.T) {
	b := newBench(t)
	b.putPolicy(b.named("nodes"), b.named("nodes"), allowOnAll("dynamodb:Scan"))
	for _, version := range []string{"1.28.7", "1.37.0-alpha.1", "1.99.0", "unknown"} {
		b.putState(b.Cluster+"/kops-version.txt", version)
		b.cli(2, "plan", onlyIAM).says("dynamodb:scan")
	}
}

func (b *bench) deletePolicyVersion(arn, id string) {
	Must(b.quiet.IAM.DeletePolicyVersion(b.t.Context(), &iam.DeletePolicyVersionInput{PolicyArn: &arn, VersionId: &id}))(b.t)
}

func TestARewrittenPolicyIsFoundWithoutAPin(t *testing.T) {
	b := newBench(t)
	second := b.newVersion(b.quiet, metricsPolicy, true, admin)
	b.cli(2, "plan", onlyIAM).says("has been rewritten")
	b.cli(2, "plan", onlyIAM, "-f", b.write("cluster.yaml", b.manifestWithGroups())).says("has been rewritten")
	b.kopsUpdateBegins()
	b.cli(2, "plan", onlyIAM).says("has been rewritten")

	b.deletePolicyVersion(metricsPolicy, "v1")
	b.cli(2, "plan", onlyIAM).says("no longer has its first version")
	b.newVersion(b.quiet, metricsPolicy, true, admin, readsAll)
	b.deletePolicyVersion(metricsPolicy, second)
	b.deploy(autoIAM, config.IAM)
	b.sweep().done().wrote().told(open)
	b.sweep().done().wrote().told()
	b.accept(metricsPolicy)
	b.sweep().done().wrote()
	b.wantEmptyPlan(onlyIAM)
}

func TestAPolicyThatIsSetBackToAWideFirstVersionIsFoundWithoutAPin(t *testing.T) {
	b := newBench(t, func(a *fixture.Account) { a.Policies[0].Document = json.RawMessage(*document(admin)) })
	b.newVersion(b.quiet, metricsPolicy, true, readsAll)
	b.cli(0, "plan", onlyIAM)
	b.chooseVersion(metricsPolicy, "v1")
	b.cli(2, "plan", onlyIAM).says("has been rewritten")
}

func TestACallThatComesBeforeTheFirstSweepIsNotTakenForHowThingsWere(t *testing.T) {
	for name, damage := range map[string]func(*bench){
		"a new version": func(b *bench) { b.newVersion(b.intruder, metricsPolicy, true, admin) },
		"an outsider":   func(b *bench) { b.shareStore(onStore("111122223333", "s3:GetObject", "*")) },
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.deploy(autoIAM, config.IAM)
			damage(b)
			if f := b.deliver().done().told(open); f.Severity != finding.Critical || f.Actor != intruder.ARN() {
				t.Errorf("got %+v", f)
			}
			b.sweep().done().wrote().told()
		})
	}
}

func TestWhoCanGetAtTheStateStoreWithoutAStack(t *testing.T) {
	b := newBench(t)
	reading := func(who, condition string) string {
		const form = `{"Effect": "Allow", %s, "Action": "s3:GetObject", "Resource": "arn:aws:s3:::kops-state/*", "Condition": {%s}}`
		return strings.Replace(fmt.Sprintf(form, who, condition), `, "Condition": {}`, "", 1)
	}
	const anyone, public = `"Principal": "*"`, "The state store is public"
	const inOrganization = `"StringEquals": {"aws:PrincipalOrgID": "o-1"}`
	const itsOperators = inOrganization + `, "ArnLike": {"aws:PrincipalArn": "arn:aws:iam::*:role/ops"}`
	for _, row := range []struct {
		statement string
		exit      int
		says      string
	}{
		{reading(anyone, `"Bool": {"aws:SecureTransport": true}`), 2, public},
		{reading(anyone, `"StringLike": {"aws:Referer": ["https://example.com/*"]}`), 2, public},
		{reading(anyone, `"IpAddress": {"aws:SourceIp": ["192.0.2.0/24", "0.0.0.0/0"]}`), 2, public},
		{reading(`"NotPrincipal": {"AWS": "111122223333"}`, ""), 2, public},
		{reading(`"Principal": {"AWS": "arn:aws:iam::111122223333:root"}`, ""), 2, "the account 111122223333 can read its keys"},
		{reading(anyone, `"StringEquals": {"aws:PrincipalAccount": "111122223333"}`), 2, "the account 111122223333 can read its keys"},
		{reading(anyone, inOrganization), 2, "the cluster's workers or bastions can read its keys"},
		{reading(anyone, itsOperators), 0, "the organization o-1 can read its keys"},
	} {
		b.shareStore(row.statement)
		b.cli(row.exit, "plan", onlyIAM).says(row.says)
	}
	b.unshareStore()
	b.setStoreACL(s3types.BucketCannedACLPublicRead)
	b.cli(2, "plan", onlyIAM).says("everyone can list it")
	Must(b.quiet.S3.PutBucketAcl(t.Context(), &s3.PutBucketAclInput{Bucket: new(fixture.Bucket), GrantRead: new(`id="abc"`)}))(t)
	b.cli(2, "plan", onlyIAM).says("the canonical user abc can list it")
	b.setStoreACL(s3types.BucketCannedACLPrivate)
	b.wantEmptyPlan(onlyIAM)
}

func TestAListedPolicyIsTheUsersChoiceUntilItIsRewritten(t *testing.T) {
	passes := allowOnAll("iam:PassRole")
	b := newBench(t, func(a *fixture.Account) { a.Policies[0].Document = json.RawMessage(*document(passes)) })
	b.cli(0, "plan", onlyIAM).says("treats as intended", "iam:PassRole")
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
	b.cli(2, "plan", onlyIAM).says("the account 111122223333 can read its keys")
	b.configure(`exemptions: [{resource: "` + fixture.StateURL + `", until: 2999-01-01}]`)
	b.cli(0, "plan", onlyIAM).says("exempt until")
	b.deploy(autoIAM, config.IAM)
	b.sweep().done().wrote().told()

	b.shareStore(auditors, newcomers)
	if f := b.deliver().done().wrote().told(open); len(f.Before) != 1 || f.Before["the account 444455556666"] == "" {
		t.Errorf("got %+v", f)
	}
	remove := b.cloud.Inject(localcloud.Fault{Call: "s3:GetBucketPolicy", Status: 403, Code: "AccessDenied"})
	wantText(t, b.sweep().done().told(open).Summary, "is now denied the bucket's policy")
	b.cli(0, "plan", onlyIAM).says("The policy of s3://kops-state was not read")
	remove()
	b.sweep().done().told(resolved)
	b.accept(fixture.StateURL).says("444455556666")
	b.sweep().done().told(resolved)
	b.wantEmptyPlan(onlyIAM)
}

func TestAnOddReplyAboutTheBucketIsNoPass(t *testing.T) {
	b := newBench(t)
	for _, call := range []string{"s3:GetBucketPolicy", "s3:GetBucketAcl"} {
		for _, fault := range []localcloud.Fault{{Call: call, Answer: emptyResult}, {Call: call, Status: 501, Code: "NotImplemented"}} {
			remove := b.cloud.Inject(fault)
			b.cli(1, "plan", onlyIAM).says("of s3://kops-state")
			remove()
		}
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
