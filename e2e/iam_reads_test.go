package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/fleetward/fleetward/scripts/localcloud"
	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/finding"
)

// emptyResult is a reply that says nothing, in a form that the SDK takes.
func emptyResult(call localcloud.Call) []byte {
	return []byte(strings.ReplaceAll("<XResponse><XResult></XResult></XResponse>", "X", call.Action))
}

func TestAFailedReadOfIAMHidesNoOtherDrift(t *testing.T) {
	b := newBench(t)
	b.deploy(autoIAM, config.IAM)
	b.sweep().told()
	junk := func(localcloud.Call) []byte {
		const result = "<GetRolePolicyResult><PolicyDocument>junk</PolicyDocument></GetRolePolicyResult>"
		return []byte("<GetRolePolicyResponse>" + result + "</GetRolePolicyResponse>")
	}
	for _, fault := range []localcloud.Fault{
		{Call: "iam:ListAttachedRolePolicies", Answer: emptyResult},
		{Call: "iam:ListRolePolicies", Answer: emptyResult},
		{Call: "iam:GetRolePolicy", Status: 403, Code: "AccessDenied"},
		{Call: "iam:GetRolePolicy", Answer: junk},
		{Call: "iam:GetInstanceProfile", Answer: emptyResult},
	} {
		b.forgetRepairs(config.IAM)
		remove := b.cloud.Inject(fault)
		b.trust(b.named("masters"), trustsEC2, trustsThem)
		b.deliver().comesBack().wrote("iam:UpdateAssumeRolePolicy")
		remove()
		b.retry().done().wrote()
		b.wantRestored(onlyIAM)
	}
}

func TestAnEmptyReplyFromIAMIsNoChangeAndNoPass(t *testing.T) {
	b := newBench(t)
	b.deploy(autoIAM, config.IAM)
	b.sweep().told()
	b.attach(b.named("masters"), b.managed("admin", admin))
	for _, call := range []string{"iam:GetRole", "iam:GetPolicy", "iam:GetPolicyVersion"} {
		remove := b.cloud.Inject(localcloud.Fault{Call: call, Answer: emptyResult})
		b.retry().comesBack().wrote()
		if log := b.stack.Functions[config.IAM].Log(); strings.Contains(log, "panic") {
			t.Fatalf("%s: %s", call, log)
		}
		remove()
	}
	b.retry().done().wrote("iam:DetachRolePolicy")
	b.wantRestored(onlyIAM)
}

func TestARepairIsNotConfirmedByAReadThatFailed(t *testing.T) {
	b := newBench(t)
	b.deploy(autoIAM, config.IAM)
	b.sweep().told()
	b.trust(b.named("masters"), trustsThem)
	var removeRead func()
	removeWrite := b.cloud.Inject(localcloud.Fault{Call: "iam:UpdateAssumeRolePolicy", Times: 1, Status: 403, Code: "AccessDenied", After: func() {
		removeRead = b.cloud.Inject(localcloud.Fault{Call: "iam:GetRole", Status: 403, Code: "AccessDenied"})
	}})
	if out := b.cli(1, "apply", "--yes", onlyIAM).stdout; strings.Contains(out, "✓") {
		t.Errorf("got %s", out)
	}
	removeWrite()
	removeRead()
	b.cli(0, "apply", "--yes", onlyIAM)
	b.wantRestored(onlyIAM)
}

func TestAnUnreadableZoneCostsOnlyTheControlPlanesOwnPolicy(t *testing.T) {
	b := onlyTheNetwork(t)
	b.cli(0, "apply", "--yes", onlyIAM)
	b.deployAsConfigured(config.IAM)
	b.sweep().told()
	remove := b.cloud.Inject(localcloud.Fault{Call: "route53:*", Status: 403, Code: "AccessDenied"})
	b.trust(b.named("masters"), trustsThem)
	if f := b.deliver().comesBack().told(open); f.Part != "trust policy" {
		t.Errorf("got %+v", f)
	}
	remove()
	b.cli(0, "apply", "--yes", onlyIAM)
	b.wantEmptyPlan(onlyIAM)
}

func TestARoleUnderAPathIsReadAndReportedAndNotWritten(t *testing.T) {
	b := newBench(t, func(a *fixture.Account) {
		a.Roles[2].Path, a.InstanceProfiles[1].Path = new("/team/a/"), new("/other/")
		a.Roles[2].InlinePolicies["helper"] = json.RawMessage(*document(admin))
	})
	b.deploy(autoIAM, config.IAM)
	findings := b.sweep().done().wrote().findings
	for _, want := range []string{"role/team/a/nodes.", "instance-profile/other/masters.", "Allow * on *"} {
		if !slices.ContainsFunc(findings, func(f finding.Finding) bool {
			return strings.Contains(f.Before["arn"]+f.Before["statement 1"], want)
		}) {
			t.Errorf("no finding shows %s: %+v", want, findings)
		}
	}
}

func TestARoleMadeAgainInAnotherCaseIsReported(t *testing.T) {
	b := newBench(t)
	ctx, client, name := t.Context(), b.intruder.IAM, b.named("bastions")
	b.emptyProfile(name)
	Must(client.DeleteRole(ctx, &iam.DeleteRoleInput{RoleName: name}))(t)
	twin := &iam.CreateRoleInput{RoleName: b.named("Bastions"), AssumeRolePolicyDocument: document(trustsEC2), Tags: b.Roles[0].Tags}
	Must(client.CreateRole(ctx, twin))(t)
	Must(client.AddRoleToInstanceProfile(ctx, &iam.AddRoleToInstanceProfileInput{InstanceProfileName: name, RoleName: twin.RoleName}))(t)
	b.cli(2, "plan", onlyIAM).says("role/Bastions.")
}
