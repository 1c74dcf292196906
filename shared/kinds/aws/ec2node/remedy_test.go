package ec2node

import (
	"strings"
	"testing"

	"github.com/fleetward/fleetward/shared/kops"
)

func TestARemedyNeverLeadsToATerminationWithoutASnapshot(t *testing.T) {
	in := func(lifecycle string) answer[member] {
		return answer[member]{Value: member{group: "g", lifecycle: lifecycle}}
	}
	for name, row := range map[string]struct {
		instance
		membership answer[member]
		want       string
	}{
		"on its own":        {want: "stop-instances"},
		"a member":          {membership: in("InService"), want: "enter-standby stop-instances"},
		"in standby":        {membership: in("Standby"), want: "stop-instances"},
		"launching":         {membership: in("Pending:Wait"), want: "create-snapshots"},
		"warm":              {membership: in("Warmed:Running"), want: "create-snapshots"},
		"a Spot member":     {instance{unstoppable: true}, in("InService"), "enter-standby create-snapshots"},
		"Karpenter's":       {instance: instance{tags: kops.Tags{provisionerTag: "p"}}, want: "create-snapshots stop-instances"},
		"perhaps, a member": {membership: answer[member]{Err: errDenied}, want: "describe-auto-scaling-instances"},
	} {
		var actions []string
		for command := range strings.SplitSeq(remedy("r", &row.instance, row.membership), " && ") {
			actions = append(actions, strings.Fields(command)[2])
		}
		if got := strings.Join(actions, " "); got != row.want {
			t.Errorf("%s: got %q, want %q", name, got, row.want)
		}
	}
}

func TestAGroupsNameStaysTextInARemedy(t *testing.T) {
	got := remedy("r", &instance{id: "i-1"}, answer[member]{Value: member{group: "--debug; $(id)", lifecycle: "InService"}})
	if !strings.Contains(got, " '--auto-scaling-group-name=--debug; $(id)' ") {
		t.Errorf("got %s", got)
	}
}
