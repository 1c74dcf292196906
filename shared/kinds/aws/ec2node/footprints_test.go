package ec2node

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/finding"
)

func TestOnlyACallThatCouldHaveMadeAReasonIsItsCause(t *testing.T) {
	const masters, nodes = `"groupSet": {"items": [{"groupId": "sg-masters"}]}`, `"groupSet": {"items": [{"groupId": "sg-nodes"}]}`
	calls := map[string]string{
		"launch":           `RunInstances {"instancesSet": {"items": [{"instanceId": "i-1"}]}}`,
		"fleet":            `CreateFleet {"fleetInstanceSet": {"item": {"instanceIds": {"item": ["i-0", "i-1"]}}}}`,
		"another launch":   `RunInstances {"instanceId": "i-2"}`,
		"masters profile":  `AssociateIamInstanceProfile {"InstanceId": "i-1", "IamInstanceProfile": {"Name": "Masters.c"}}`,
		"nodes profile":    `ReplaceIamInstanceProfileAssociation {"instanceId": "i-1", "arn": "arn:aws:iam::1:instance-profile/nodes.c"}`,
		"some profile":     `AssociateIamInstanceProfile {"instanceId": "i-1"}`,
		"no profile":       `DisassociateIamInstanceProfile {"instanceId": "i-1", "arn": "arn:aws:iam::1:instance-profile/masters.c"}`,
		"masters group":    `ModifyInstanceAttribute {"instanceId": "i-1", ` + masters + `}`,
		"nodes group":      `ModifyInstanceAttribute {"instanceId": "i-1", ` + nodes + `}`,
		"other attribute":  `ModifyInstanceAttribute {"instanceId": "i-1", "sourceDestCheck": {"value": false}}`,
		"masters on eni-2": `ModifyNetworkInterfaceAttribute {"networkInterfaceId": "eni-2", ` + masters + `}`,
		"attach eni-2":     `AttachNetworkInterface {"instanceId": "i-1", "networkInterfaceId": "eni-2"}`,
		"attach eni-3":     `AttachNetworkInterface {"instanceId": "i-1", "networkInterfaceId": "eni-3"}`,
	}
	stranger := func(x *trial) { x.in("", ""); clear(x.i.tags) }
	for name, row := range map[string]struct {
		alter func(*trial)
		want  []string // beside the launches
	}{
		"a wrong key":            {func(x *trial) { x.i.key = "theirs" }, nil},
		"in no group":            {func(x *trial) { x.in("", "") }, nil},
		"another role's profile": {func(x *trial) { x.i.profile = "masters.c" }, []string{"masters profile", "some profile"}},
		"without a profile":      {func(x *trial) { x.i.profile = "" }, []string{"no profile"}},
		"claims by its profile":  {func(x *trial) { stranger(x); x.i.groups = nil }, []string{"nodes profile", "some profile"}},
		"claims by its group":    {func(x *trial) { stranger(x); x.i.profile = "" }, []string{"nodes group"}},
		"another role's group": {func(x *trial) {
			x.i.groups = append(x.i.groups, securityGroup{"sg-masters", "masters.c", "vpc"})
			x.i.interfaces = []networkInterface{{id: "eni-2", groups: []string{"sg-masters"}}, {id: "eni-3", groups: []string{"sg-nodes"}}}
		}, []string{"masters group", "masters on eni-2", "attach eni-2"}},
	} {
		x := newTrial()
		row.alter(x)
		causes := judge(x.c, x.i, x.e, now).Causes
		for _, call := range slices.Sorted(maps.Keys(calls)) {
			action, parameters, _ := strings.Cut(calls[call], " ")
			hint := engine.Hint{Event: finding.Event{Name: action}}
			if err := json.Unmarshal([]byte(parameters), &hint.Request); err != nil {
				t.Fatal(err)
			}
			want := call == "launch" || call == "fleet" || slices.Contains(row.want, call)
			if got := finding.Overlap(footprints(hint), causes); got != want {
				t.Errorf("%s, %s: got %t", name, call, got)
			}
		}
	}
}
