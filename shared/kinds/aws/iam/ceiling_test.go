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
		{node, on("s3:PutObject", store+"backups/etcd/main/*"), false},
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
		{accountRole(c, kops.KarpenterAddon.ServiceAccount()), on("ec2:RebootInstances", "*") + ifTagged("StringEquals", `"c"`), true},
		{accountRole(c, kops.Autoscaler.ServiceAccount()), on("ec2:RunInstances", "*"), false},
	} {
		if excess := ceilingOf(c, row.role).Excess(allowing(t, row.elements)); (excess == nil) != row.within {
			t.Errorf("%s with %s: got %v", row.role.name, row.elements, excess)
		}
	}
}

func TestWhatIsBeyondTheCeilingIsNeverPinnedInSilence(t *testing.T) {
	const high = "high risky (held)"
	for _, row := range []struct{ version, action, want string }{
		{"1.36.2", "ec2:DescribeRegions", ""},
		{"1.31.0", "ec2:DescribeVpcPeeringConnections", ""},
		{"1.26.6", "dynamodb:Scan", high},
		{"1.28.7", "dynamodb:Scan", high},
		{"1.37.0-alpha.1", "ec2:RunInstances", high},
		{"", "ec2:RunInstances", high},
		{"1.99.0", "ec2:RunInstances", "medium risky (held)"},
		{"1.99.0", "ec2:*", high},
		{"1.99.0", "S3:GetObject", high},
	} {
		c, l := inOrder()
		c.Kops.Version, l.roles["nodes.c"].inline["nodes.c"] = row.version, says("Allow "+row.action)
		with, without := Must(diff(c, l, engine.Known{Pins: map[string]string{}}))(t), Must(diff(c, l, engine.Known{}))(t)
		if grades(with) != row.want || grades(without) != row.want || (with.Pins["nodes.c"] == "") != (row.want != "") {
			t.Errorf("%+v: got %q and %q, and the pins %v", row, grades(with), grades(without), with.Pins)
		}
	}
}

func TestWhatOnlyAnEarlyReleaseGivesIsExcessUnderAnyOther(t *testing.T) {
	for version, within := range map[string]bool{"1.28.7": true, "1.29.0": false, "": false} {
		c, _ := inOrder()
		c.Kops.Version, c.ConfigBase = version, "s3://b/c"
		for kind, elements := range map[kops.Role]string{
			kops.ControlPlane: on("ec2:AuthorizeSecurityGroupIngress", "*"),
			kops.Node:         on("s3:Get*", "arn:aws:s3:::b/c/secrets/dockerconfig"),
		} {
			if excess := ceilingOf(c, machineRole(c, kind)).Excess(allowing(t, elements)); (excess == nil) != within {
				t.Errorf("%s under %q: got %v", kind, version, excess)
			}
		}
	}
}

func TestAnUpdateMovesNoPinToWhatIsUnlikeKops(t *testing.T) {
	for action, want := range map[string]string{"ecr:BatchGetImage": "notice pin", "ec2:DescribeNews": "notice pin", "ec2:*": "risky", "s3:GetObject": "risky"} {
		c, l, known := furnished(t)
		c.Kops.Version, c.Kops.Stamp = "1.36.2", "second"
		l.roles["nodes.c"].inline["nodes.c"] = says("Allow " + action)
		if got := summary(look(t, c, l, known)); got != want {
			t.Errorf("%s: got %q", action, got)
		}
	}
}
