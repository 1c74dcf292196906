package iam

import (
	"fmt"
	"testing"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/kops"
)

func allowing(t *testing.T, elements string) policy.Document {
	return Must(policy.Parse(`{"Version": "2012-10-17", "Statement": {"Effect": "Allow", ` + elements + `}}`))(t)
}

func on(action, resource string) string {
	return fmt.Sprintf(`"Action": %q, "Resource": %q`, action, resource)
}

func TestEachRoleHasItsOwnCeiling(t *testing.T) {
	c, _ := inOrder()
	c.ConfigBase = "s3://b/c"
	node, server, plane := machineRole(c, kops.Node), machineRole(c, kops.APIServer), machineRole(c, kops.ControlPlane)
	const store, revoke = "arn:aws:s3:::b/c/", "ec2:RevokeSecurityGroupIngress"
	ifTagged := func(operator, value string) string {
		return fmt.Sprintf(`, "Condition": {%q: {"aws:resourcetag/KubernetesCluster": %s}}`, operator, value)
	}
	for _, row := range []struct {
		role     wantedRole
		elements string
		within   bool
	}{
		{node, on("ECR:batchgetimage", "*"), true},
		{node, on("ecr:*", "*"), false},
		{node, on("ecr:BatchGetImag?", "*"), false},
		{node, `"NotAction": "iam:*", "Resource": "*"`, false},
		{node, on("kms:Decrypt", "*"), false},
		{server, on("kms:Decrypt", "*"), true},
		{node, on("s3:Get*", store+"igconfig/node/*"), true},
		{node, on("s3:GetObject", store+"*"), false},
		{node, `"Action": "s3:GetObject", "NotResource": "` + store + `pki/*"`, false},
		{server, on("s3:Get*", store+"*"), true},
		{server, on("s3:Get*", "arn:aws:s3:::b/*"), false},
		{server, on("s3:PutObject", store+"backups/etcd/main/*"), false},
		{plane, on("s3:PutObject", store+"backups/etcd/main/*"), true},
		{plane, on("s3:PutObject", store+"*"), false},
		{plane, on("iam:PassRole", "*"), false},
		{plane, on(revoke, "*") + ifTagged("StringEquals", `"c"`), true},
		{plane, on(revoke, "*") + ifTagged("StringEquals", `["c", "d"]`), false},
		{plane, on(revoke, "*") + ifTagged("StringEqualsIfExists", `"c"`), false},
		{plane, on(revoke, "*"), false},
		{plane, on("route53:ChangeResourceRecordSets", "arn:aws:route53:::hostedzone/Z1"), true},
		{plane, on("route53:ChangeResourceRecordSets", "arn:aws:route53:::hostedzone/*"), false},
		{machineRole(c, kops.Bastion), on("ec2:DescribeInstances", "*"), false},
		{accountRole(c, kops.KarpenterAddon.ServiceAccount()), on("iam:PassRole", "*"), true},
		{accountRole(c, kops.Autoscaler.ServiceAccount()), on("ec2:RunInstances", "*"), false},
	} {
		if excess := ceilingOf(c, row.role).Excess(allowing(t, row.elements)); (excess == nil) != row.within {
			t.Errorf("%s with %s: got %v", row.role.name, row.elements, excess)
		}
	}
}

func TestWhatIsBeyondTheCeilingIsNeverPinnedInSilence(t *testing.T) {
	for _, row := range []struct{ version, action, withLedger, without string }{
		{"1.36.2", "ec2:DescribeRegions", "", ""},
		{"1.36.2", "ec2:DescribeNew", "high risky (held)", "high risky (held)"},
		{"1.99.0", "ec2:DescribeNew", "low risky (held)", ""},
		{"1.99.0", "ec2:*", "high risky (held)", "high risky (held)"},
		{"1.99.0", "S3:GetObject", "high risky (held)", "high risky (held)"},
		{"", "secretsmanager:GetSecretValue", "high risky (held)", "high risky (held)"},
	} {
		c, l := inOrder()
		c.Kops.Version, l.roles["nodes.c"].inline["nodes.c"] = row.version, says("Allow "+row.action)
		with, without := Must(diff(c, l, engine.Known{Pins: map[string]string{}}))(t), Must(diff(c, l, engine.Known{}))(t)
		if grades(with) != row.withLedger || grades(without) != row.without || (with.Pins["nodes.c"] == "") != (row.withLedger != "") {
			t.Errorf("%+v: got %q and %q, and the pins %v", row, grades(with), grades(without), with.Pins)
		}
	}
}

func TestAnUpdateMovesNoPinPastTheCeiling(t *testing.T) {
	for action, want := range map[string]string{"ecr:BatchGetImage": "notice pin", "ec2:RunInstances": "risky"} {
		c, l, known := furnished(t)
		c.Kops.Version, c.Kops.Stamp = "1.36.2", "second"
		l.roles["nodes.c"].inline["nodes.c"] = says("Allow " + action)
		if got := summary(look(t, c, l, known)); got != want {
			t.Errorf("%s: got %q", action, got)
		}
	}
}
