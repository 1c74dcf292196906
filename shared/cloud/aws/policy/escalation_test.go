package policy

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/fleetward/fleetward/scripts/property"
)

const inAccount = "arn:aws:iam::123456789012:"

var holder = Holder{
	Partition: "aws", Region: "eu-west-1", Account: "123456789012",
	Own: []string{inAccount + "role/nodes.c", inAccount + "policy/metrics"},
}

func allowing(t *testing.T, elements string) Document {
	t.Helper()
	document, err := Parse(`{"Version": "2012-10-17", "Statement": {"Effect": "Allow", ` + elements + `}}`)
	if err != nil {
		t.Fatal(err)
	}
	return document
}

func on(action, resource string) string {
	return `"Action": "` + action + `", "Resource": "` + resource + `"`
}

func TestWaysToAdministrator(t *testing.T) {
	for want, statements := range map[Reach][]string{
		Certain: {
			on("*", "*"), on("*:*", "*"), on("IAM:?*", "*"), on("iam:attachROLEpolicy", "*"), on("iam:Put*", "*"), on("iam:*Policy", "*"),
			on("iam:CreateAccess?ey", "arn:aws:iam::*:user/*"), on("iam:PassRole", inAccount+"role/*"), on("iam:AddUserToGroup", "arn:*"),
			on("iam:PutRolePolicy", inAccount+"role/nodes.c"), on("iam:CreatePolicyVersion", inAccount+"policy/m*"),
			on("iam:PutRolePolicy", "arn:aws:iam::${aws:PrincipalAccount}:role/${aws:PrincipalTag/Name}"),
			on("*", "*") + `, "Condition": {"StringEquals": {"iam:PermissionsBoundary": "cap"}}`,
			on("iam:AttachRolePolicy", "*") + `, "Condition": {"Bool": {"aws:SecureTransport": true}}`,
			on("iam:AttachRolePolicy", "*") + `, "Condition": {"ArnEquals": {"iam:PolicyARN": "arn:aws:iam::aws:policy/AdministratorAccess"}}`,
			on("iam:AttachRolePolicy", "*") + `, "Condition": {"ArnLike": {"iam:PolicyARN": "*"}}`,
			on("iam:AttachRolePolicy", "*") + `, "Condition": {"ArnLike": {"iam:PolicyARN": "arn:aws:iam::aws:policy/*"}}`,
			on("iam:PassRole", "*") + `, "Condition": {"StringEquals": {"iam:PassedToService": "ec2.amazonaws.com"}}`,
			`"NotAction": "s3:*", "Resource": "*"`, `"NotAction": "iam:*User*", "Resource": "*"`,
			`"Action": "iam:UpdateAssumeRolePolicy", "NotResource": "arn:aws:s3:::a"`,
		},
		Possible: {
			on("sts:AssumeRole", "*"), on("ssm:*", "*"), on("lambda:Update*", "arn:aws:lambda:*:*:function:*"),
			on("iam:AttachRolePolicy", inAccount+"role/app-*"), on("iam:CreateAccessKey", inAccount+"user/team/admin"),
			on("iam:AttachRolePolicy", "*") + `, "Condition": {"ArnEquals": {"iam:PolicyARN": "metrics"}}`,
			on("iam:AttachRolePolicy", "*") + `, "Condition": {"ArnLike": {"iam:PolicyARN": "arn:aws:iam::1:policy/app-*"}}`,
			on("iam:PassRole", "*") + `, "Condition": {"StringEquals": {"iam:PassedToService": "monitoring.rds.amazonaws.com"}}`,
			on("iam:CreateAccessKey", inAccount+"user/${aws:PrincipalTag/smtp-user}"), on("iam:PutRolePolicy", inAccount+"role/z*"),
			`"NotAction": "iam:*", "Resource": "*"`,
		},
		0: {
			on("s3:*", "*"), on("ec2:*", "*"), on("iam:Get*", "*"), on("iam:List*", "*"), on("iam:CreateServiceLinkedRole", "*"),
			on("*", "arn:aws:s3:::app/*"), on("iam:PassRole", inAccount+"role/nodes.c"), on("sts:AssumeRole", inAccount+"role/app-*"),
			on("iam:AttachRolePolicy", inAccount+"user/*"), on("iam:*", "arn:aws:iam::999999999999:role/*"), on("iam:[A-Z]*", "*"),
			on("iam:PassRole", inAccount+"role/${aws:PrincipalTag/job-role}"), on("iam:PassRole", inAccount+"role/z*"),
			`"NotAction": "s3:DeleteObject", "Resource": "arn:aws:s3:::app/*"`, `"Action": "iam:*", "NotResource": "arn:aws:iam::*"`,
		},
	} {
		for _, statement := range statements {
			found := append(allowing(t, statement).Escalations(holder), Escalation{})
			if found[0].Reach != want {
				t.Errorf("%s: got %v, want %v", statement, found, want)
			}
		}
	}
}

func TestOnlyANewWayCounts(t *testing.T) {
	all, some := allowing(t, on("iam:Attach*", "*")), allowing(t, on("iam:AttachRolePolicy", inAccount+"role/app"))
	if found := some.Escalations(holder, all); len(found) > 0 {
		t.Errorf("less access gives %v", found)
	}
	if found := all.Escalations(holder, some); len(found) != 3 {
		t.Errorf("more access gives %v", found)
	}
	denial, _ := New(Statement{Effect: deny, Actions: []string{"*"}, Resources: []string{"*"}})
	if found := denial.Escalations(holder); len(found) > 0 || denial.AllowsAllOfIAM() {
		t.Errorf("a Deny gives %v", found)
	}
}

func TestWildcardsMatchAsARegularExpressionDoes(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		pattern, text := rapid.StringMatching(`[ab/*?]{0,6}`).Draw(t, "pattern"), rapid.StringMatching(`[ab/*]{0,7}`).Draw(t, "text")
		want := regexp.MustCompile("^" + strings.NewReplacer("*", ".*", "?", ".").Replace(pattern) + "$").MatchString(text)
		if matches(pattern, text) != want {
			t.Fatalf("want %v", want)
		}
	})
}

func TestEveryWayIsDocumented(t *testing.T) {
	docs, err := os.ReadFile("../../../../docs/iam.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range escalationPaths {
		if !strings.Contains(string(docs), strings.TrimPrefix(path.action, "iam:")+"`") {
			t.Errorf("docs/iam.md lacks %s", path.action)
		}
	}
}
