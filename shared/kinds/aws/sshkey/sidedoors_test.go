package sshkey

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
)

func TestAnyOneSignMakesAnInstanceTheClusters(t *testing.T) {
	c := &kops.Cluster{Name: "c", Groups: []kops.InstanceGroup{
		{Name: "workers", Role: kops.Node},
		{Name: "own", Role: kops.Node, Profile: "arn:aws:iam::123456789012:instance-profile/shared", GroupOverride: "sg-own"},
	}}
	for _, row := range []struct {
		machine
		want bool
	}{
		{machine{clusters: []string{"c"}}, true},
		{machine{scalingGroup: "workers.c", clusters: []string{"other"}}, true},
		{machine{profile: "Nodes.c"}, true},
		{machine{vpc: "vpc", groups: []string{"nodes.c"}}, true},
		{machine{profile: "shared", groups: []string{"sg-own"}}, true},
		{machine{vpc: "other", groups: []string{"nodes.c"}}, false},
		{machine{vpc: "vpc", profile: "shared"}, false},
		{machine{vpc: "vpc", scalingGroup: "workers.sub.c", profile: "nodes.sub.c"}, false},
	} {
		if got := row.isOf(c, "vpc"); got != row.want {
			t.Errorf("%+v: got %t", row, got)
		}
	}
}

func TestWhichNodesAnExemptionLeavesToTellOf(t *testing.T) {
	const alice, one, two = "arn:aws:iam::123456789012:user/alice", "i-00000001", "i-00000002"
	c := &kops.Cluster{Name: "c", Groups: []kops.InstanceGroup{{Name: "jump", Role: kops.Bastion}}}
	nodes := []machine{{id: one, scalingGroup: "jump.c"}, {id: two}}
	for _, row := range []struct {
		e    config.Exemption
		want []string
	}{
		{config.Exemption{Actor: alice}, nil},
		{config.Exemption{Actor: alice, Resource: "c"}, nil},
		{config.Exemption{Actor: alice, Resource: one}, []string{two}},
		{config.Exemption{Actor: alice, Resource: "jump"}, []string{two}},
		{config.Exemption{Actor: alice, Resource: "jump.c"}, []string{two}},
		{config.Exemption{Actor: alice, Resource: "other"}, []string{one, two}},
		{config.Exemption{Actor: alice + "2"}, []string{one, two}},
		{config.Exemption{Resource: one}, []string{one, two}},
		{config.Exemption{Kind: "sshkey", Resource: one}, []string{two}},
		{config.Exemption{Kind: "sshkey", Resource: "c"}, []string{one, two}}, // A key pair may have the cluster's name.
	} {
		got, e := withoutExempt(c, engine.Hint{Actor: alice}, nodes, []config.Exemption{row.e})
		if !slices.Equal(idsOf(got), row.want) || (e != nil) != (row.want == nil) {
			t.Errorf("%+v: got %v, %v", row.e, got, e)
		}
	}
}

func TestACommandForAllInstancesIsNotTakenForOneToThoseThatItNames(t *testing.T) {
	c, command := &kops.Cluster{Name: "c"}, call(commandCall)
	command.Request = map[string]any{"targets": []any{map[string]any{"key": "InstanceIds", "values": []any{"i-00000001", "*"}}}}
	v := visit{command, selectionOf(command, nil), []machine{{id: "i-00000001", clusters: []string{"c"}}}}
	if nodes := v.nodesOf(c, "vpc"); len(nodes) > 0 || !v.mayReach(c) {
		t.Errorf("got %v", nodes)
	}
}

func TestAPushedKeyIsToldHoweverItsRequestIsSpelt(t *testing.T) {
	for want, request := range map[string]map[string]any{
		"ubuntu ssh-ed25519": {"instanceOSUser": "ubuntu", "sSHPublicKey": fixture.StrangersKey + "\n"},
		"root ssh-ed25519":   {"osUser": "root", "SSHKey": map[string]any{"publicKey": fixture.StrangersKey}},
		"ubuntu unreadable":  {"InstanceOSUser": "ubuntu"},
	} {
		push := call(pushCall)
		push.Request = request
		f := describeVisit(&kops.Cluster{Name: "c"}, push, []string{"i-00000001"})
		if !strings.HasPrefix(f.Before["osUser"]+" "+f.Before["publicKey"], want) || f.Severity != finding.Critical {
			t.Errorf("%v: got %+v", request, f)
		}
	}
}

func TestOnlyARequestThatWasNotLoggedMayHaveReachedAnyNode(t *testing.T) {
	for _, row := range []struct {
		call engine.Hint
		want bool
	}{
		{call(commandCall, "omitted", "true"), true},
		{call(sessionCall, "omitted", "true"), true},
		{call(sessionCall, "target", "mi-0123456789abcdef0"), false},
		{call(resumeCall, "sessionId", "unknown"), false},
	} {
		if got := selectionOf(row.call, nil); got.anywhere != row.want || len(got.ids) > 0 {
			t.Errorf("%+v: got %+v", row.call, got)
		}
	}
}

func TestOnlyRecentSessionsAreRemembered(t *testing.T) {
	now := time.Date(2026, 11, 3, 9, 0, 0, 0, time.UTC)
	all := sessions{}
	for n := range 2 * mostSessions {
		all[fmt.Sprint(n)] = sessionOn{"i-00000001", now.Add(-time.Duration(n) * time.Second)}
	}
	var fresh, later plan.Survey
	all.store(&fresh, now)
	recallSessions(fresh.Pins).store(&later, now.Add(keepSessions))
	if len(fresh.IDs) != mostSessions || len(later.IDs) != 1 || later.IDs["0"].Name != "i-00000001" {
		t.Errorf("kept %d, and then %v", len(fresh.IDs), later.IDs)
	}
}
