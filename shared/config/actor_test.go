package config_test

import (
	"strings"
	"testing"

	"github.com/fleetward/fleetward/shared/config"
)

func TestWhomAnActorCovers(t *testing.T) {
	const iam, sts = "arn:aws:iam::123456789012:", "arn:aws:sts::123456789012:"
	for _, row := range []struct {
		actor, caller string
		want          bool
	}{
		{iam + "role/ops", sts + "assumed-role/ops/alice", true},
		{iam + "role/aws-reserved/sso.amazonaws.com/Ops", sts + "assumed-role/ops/alice@example.com", true},
		{iam + "role/ops", sts + "assumed-role/dev/ops", false},
		{iam + "role/ops", sts + "assumed-role/ops2/alice", false},
		{iam + "role/ops/dev", sts + "assumed-role/ops/dev", false},
		{iam + "role/ops", "arn:aws:sts::999999999999:assumed-role/ops/alice", false},
		{iam + "role/ops", iam + "user/ops", false},
		{iam + "user/alice", iam + "user/people/alice", true},
		{iam + "user/alice", sts + "federated-user/alice", false},
		{iam + "user/alice", sts + "assumed-role/alice/alice", false},
		{iam + "root", iam + "root", true},
		{iam + "root", iam + "user/alice", false},
		{sts + "assumed-role/ops/alice", sts + "assumed-role/ops/alice", true},
		{sts + "assumed-role/ops/alice", sts + "assumed-role/ops/bob", false},
		{sts + "assumed-role/ops/alice", sts + "assumed-role/dev/alice", false},
		{sts + "assumed-role/ops/*", sts + "assumed-role/ops/bob", true},
		{sts + "assumed-role/ops/*", sts + "assumed-role/dev/bob", false},
		{sts + "federated-user/alice", sts + "federated-user/alice", true},
		{"ssm.amazonaws.com", "ssm.amazonaws.com", true},
		{iam + "role/ops", "", false},
	} {
		var actor config.Actor
		if err := actor.UnmarshalText([]byte(row.actor)); err != nil || actor.Covers(row.caller) != row.want {
			t.Errorf("%+v: got %t, %v", row, actor.Covers(row.caller), err)
		}
	}
}

func TestMistakesInAnActorsExemption(t *testing.T) {
	const role = "actor: 'arn:aws:iam::123456789012:role/ops'"
	for keys, want := range map[string]string{
		"actor: 'arn:aws:sts::123456789012:assumed-role/ops/a*'": "not the ARN",
		"actor: 'arn:aws:iam::123456789012:role/*'":              "not the ARN",
		"resource: i-0123abcd, actor: ":                          "the value is missing",
		role + ", resource: ":                                    "the value is missing",
		role + ", kind: iam":                                     "only pushed keys",
		role + ", source: 10.0.0.0/8":                            "only pushed keys",
		"source: 10.0.0.0/8":                                     "resource: missing",
	} {
		text := "clusters: [{name: a, state: s, exemptions: [{until: 2027-02-28, " + keys + "}]}]"
		if _, err := config.Parse("f.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", keys, err)
		}
	}
}
