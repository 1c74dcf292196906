package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/iam"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
	"github.com/fleetward/fleetward/shared/cloud/aws/awsapi"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/finding"
)

func allowOnAll(actions ...string) string {
	return `{"Effect": "Allow", "Resource": "*", "Action": ["` + strings.Join(actions, `", "`) + `"]}`
}

func TestALongChangeToAMainPolicyIsAnnouncedWhole(t *testing.T) {
	b := operate(t, "", config.IAM)
	main := b.named("masters")
	var actions []string
	for i := range 100 {
		actions = append(actions, fmt.Sprintf("ec2:DescribeSomethingHarmless%03d", i))
	}
	b.putPolicy(main, main, allowOnAll(actions...))
	b.deliver().told(open)
	b.putPolicy(main, main, allowOnAll(append(actions, "s3:*")...))
	wantText(t, fmt.Sprint(b.deliver().done().told(open).Before), "harmless000", "harmless099", "s3:*")

	// JSON spells this character with six, and the condition holds for every resource.
	for _, last := range []string{"a", "b"} {
		value := strings.Repeat("<", 9_800) + last
		b.putPolicy(main, main, `{"Effect": "Allow", "Action": "s3:*", "Resource": "*", "Condition": {"StringEquals": {"aws:userid": "`+value+`"}}}`)
		wantText(t, fmt.Sprint(b.deliver().done().told(open).Before), "<<<… [cut: ")
		b.cli(2, "plan", onlyIAM).says(value)
	}
}

func TestAWayToAdministratorIsCriticalAndRemoved(t *testing.T) {
	b := newBench(t)
	b.deploy(autoIAM, config.IAM)
	b.sweep().told()
	b.putPolicy(b.named("nodes"), new("helper"), allowOnAll("iam:AttachRolePolicy"))
	f := b.deliver().done().wrote("iam:DeleteRolePolicy").told(repaired)
	if f.Severity != finding.Critical || !strings.Contains(f.Summary, "iam:AttachRolePolicy") {
		t.Errorf("got %+v", f)
	}
	b.wantRestored(onlyIAM)
}

func TestAdditionalPoliciesAreWrittenAndExportedAsKopsWritesThem(t *testing.T) {
	const first = `{"Sid":"Same one","Effect":"Allow","Action":["sqs:SendMessage"],"Resource":["arn:aws:sqs:us-east-1:123456789012:orders"]}`
	b := newBench(t, inSpec(`'[{"Effect":"Allow",`, `'[`+first+`,{"Sid":"Same one","Effect":"Allow",`))
	b.wantEmptyPlan(onlyIAM)
	role, name := b.withAdditional()
	b.putPolicy(role, name, admin)
	b.cli(0, "apply", "--yes", onlyIAM)
	b.wantEmptyPlan(onlyIAM)
	for _, format := range []string{"json", "terraform", "cloudformation"} {
		if text := b.cli(0, "export", onlyIAM, "--format", format).says("sqs:SendMessage").stdout; strings.Contains(text, "Same one") {
			t.Errorf("%s holds the Sid:\n%s", format, text)
		}
	}
}

func TestWhatKopsPassesOverIsNoDifference(t *testing.T) {
	const arn = "    - arn:aws:iam::123456789012:policy/metrics\n"
	b := newBench(t, inSpec(`"Action":`, `"Comment":"for orders","Principal":{"AWS":"*"},"Conditions":{},"Action":`), inSpec(arn, arn+arn))
	b.wantEmptyPlan(onlyIAM)
	b.cli(0, "plan", onlyIAM).says("kOps ignores", "Conditions")
	if text := b.cli(0, "export", onlyIAM, "--format", "cloudformation").stdout; strings.Count(text, "policy/metrics") != 1 {
		t.Errorf("the attachment is not there once:\n%s", text)
	}
}

func TestTheLocalCloudRefusesWhatIAMDoes(t *testing.T) {
	b := newBench(t, func(a *fixture.Account) { a.LaunchTemplates, a.AutoScalingGroups = nil, nil })
	ctx, client, role := t.Context(), b.quiet.IAM, b.named("bastions")
	withSid := func(statement, sid string) string { return `{"Sid": "` + sid + `", ` + statement[1:] }
	sized := func(statement string, size int) *string {
		return document(withSid(statement, strings.Repeat("x", size)))
	}
	put := func(name string, document *string) error {
		_, err := client.PutRolePolicy(ctx, &iam.PutRolePolicyInput{RoleName: role, PolicyName: &name, PolicyDocument: document})
		return err
	}
	trust := func(document *string) error {
		_, err := client.UpdateAssumeRolePolicy(ctx, &iam.UpdateAssumeRolePolicyInput{RoleName: role, PolicyDocument: document})
		return err
	}
	Check(t, put("first", sized(readsAll, 6_000)))
	Check(t, put("first", sized(readsAll, 7_000)))
	_, managedErr := client.CreatePolicy(ctx, &iam.CreatePolicyInput{PolicyName: new("large"), PolicyDocument: sized(readsAll, 6_144)})
	_, twinErr := client.CreateRole(ctx, &iam.CreateRoleInput{RoleName: b.named("BASTIONS"), AssumeRolePolicyDocument: document(trustsEC2)})
	for code, failures := range map[string][]error{
		"LimitExceeded":       {put("second", sized(readsAll, 4_000)), trust(sized(trustsEC2, 2_048)), managedErr},
		"EntityAlreadyExists": {twinErr},
		"MalformedPolicyDocument": {
			put("second", document(withSid(readsAll, "two words"))),
			trust(document(withSid(trustsEC2, "Same"), withSid(trustsThem, "Same"))),
			trust(new("junk")),
		},
	} {
		for i, err := range failures {
			if !awsapi.HasCode(err, code) {
				t.Errorf("%s, case %d: got %v", code, i+1, err)
			}
		}
	}
}
