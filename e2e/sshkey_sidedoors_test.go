package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2instanceconnect"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	ssmtypes "github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"github.com/fleetward/fleetward/scripts/localcloud"
	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
	"github.com/fleetward/fleetward/shared/cloud/aws/trigger"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/finding"
)

var sideDoors = []nodeOpening{
	{"a key by Instance Connect", finding.Critical, func(b *bench, id string) func() {
		Check(b.t, b.pushKey(intruder, id))
		return nil
	}},
	{"a key for the serial console", finding.Critical, func(b *bench, id string) func() {
		input := &ec2instanceconnect.SendSerialConsoleSSHPublicKeyInput{InstanceId: &id, SSHPublicKey: new(fixture.StrangersKey)}
		Must(ec2instanceconnect.NewFromConfig(b.cloud.Config(intruder)).SendSerialConsoleSSHPublicKey(b.t.Context(), input))(b.t)
		return nil
	}},
	{"an SSM session", finding.Low, func(b *bench, id string) func() {
		b.startSession(intruder, id)
		return nil
	}},
	{"an SSM command", finding.Low, func(b *bench, id string) func() {
		b.sendCommand(intruder, &ssm.SendCommandInput{InstanceIds: []string{id}})
		return nil
	}},
}

func (b *bench) pushKey(caller localcloud.Caller, id string) error {
	client := ec2instanceconnect.NewFromConfig(b.cloud.Config(caller))
	_, err := client.SendSSHPublicKey(b.t.Context(), &ec2instanceconnect.SendSSHPublicKeyInput{
		InstanceId: &id, InstanceOSUser: new("ubuntu"), SSHPublicKey: new(fixture.StrangersKey),
	})
	return err
}

func (b *bench) startSession(caller localcloud.Caller, id string) *string {
	return Must(ssm.NewFromConfig(b.cloud.Config(caller)).StartSession(b.t.Context(), &ssm.StartSessionInput{Target: &id}))(b.t).SessionId
}

func (b *bench) sendCommand(caller localcloud.Caller, input *ssm.SendCommandInput) {
	input.DocumentName, input.Comment = new("AWS-RunShellScript"), new("hunter2")
	input.Parameters = map[string][]string{"commands": {"echo hunter2"}}
	Must(ssm.NewFromConfig(b.cloud.Config(caller)).SendCommand(b.t.Context(), input))(b.t)
}

func selecting(key string, values ...string) *ssm.SendCommandInput {
	return &ssm.SendCommandInput{Targets: []ssmtypes.Target{{Key: &key, Values: values}}}
}

func guardSideDoors(t *testing.T, keys string) (b *bench, worker string) {
	b = newBench(t)
	b.deploy(keys, config.SSHKey)
	b.sweep().done().told()
	return b, b.Instances[fixture.Workers][0]
}

func TestEachPushedKeyIsToldOnce(t *testing.T) {
	b, id := guardSideDoors(t, "")
	var event []byte
	stop := b.cloud.WatchEvents(func(_ localcloud.Call, detail []byte) { event = detail })
	Check(t, b.pushKey(intruder, id))
	stop()
	remove := b.cloud.Inject(localcloud.Fault{Call: "ec2:DescribeInstances", Status: 403, Code: "AccessDenied"})
	b.deliver().comesBack().told()
	remove()
	remove = b.cloud.Inject(localcloud.Fault{Call: "ec2:DescribeKeyPairs", Status: 403, Code: "AccessDenied"})
	first := b.retry().comesBack().told(resolved)
	wantText(t, first.Summary+first.Remedy, id, "ubuntu", "SHA256:", "kops delete instance "+id)
	remove()
	b.retry().done().told()
	Check(t, b.cloud.PutEvent(t.Context(), localcloud.Region, "aws.ec2-instance-connect", trigger.APICall, event))
	b.sweep().done().told()

	Check(t, b.pushKey(operator, id))
	if second := b.deliver().done().told(resolved); second.Actor != operator.ARN() || second.Occurrence == first.Occurrence {
		t.Errorf("got %+v", second)
	}
	b.cloud.Inject(localcloud.Fault{Call: "ec2-instance-connect:*", Status: 403, Code: "AccessDeniedException"})
	if b.pushKey(intruder, id) == nil {
		t.Fatal("the push did not fail")
	}
	b.sweep().done().told()
	b.wantEmptyPlan("--only=sshkey")
}

func TestASideDoorIsToldOfWithoutTheTagsOrWithoutTheInstance(t *testing.T) {
	b, id := guardSideDoors(t, "")
	b.untag(id, b.clusterTags()...)
	Check(t, b.pushKey(intruder, id))
	b.deliver().done().told(resolved)

	gone := Must(b.Launch(t.Context(), fixture.Workers))(t)
	b.startSession(intruder, gone)
	b.retire(gone)
	if f := b.deliver().done().told(resolved); f.Name != gone {
		t.Errorf("got %+v", f)
	}
}

func TestACommandByTagsAndAResumedSessionFindTheirNodes(t *testing.T) {
	b, id := guardSideDoors(t, "")
	for nodes, input := range map[int]*ssm.SendCommandInput{
		0: selecting("InstanceIds", "*"),
		1: selecting("tag:kops.k8s.io/instancegroup", "workers"),
		3: selecting("tag-key", "KubernetesCluster"),
	} {
		b.sendCommand(intruder, input)
		if f := b.deliver().done().told(resolved); len(f.Instances) != nodes || strings.Contains(fmt.Sprint(f), "hunter2") {
			t.Errorf("got %+v", f)
		}
	}
	session := b.startSession(operator, id)
	b.deliver().done().told(resolved)
	b.sweep().done().told()
	Must(ssm.NewFromConfig(b.cloud.Config(intruder)).ResumeSession(t.Context(), &ssm.ResumeSessionInput{SessionId: session}))(t)
	if f := b.deliver().done().told(resolved); f.Name != id || f.Actor != intruder.ARN() {
		t.Errorf("got %+v", f)
	}
}

func TestSideDoorsOfOtherPeoplesInstancesCostOneReadAndNoLease(t *testing.T) {
	b, _ := guardSideDoors(t, "")
	theirs := b.launch("", unrelated)
	b.tag(theirs, "team", "data")
	for name, act := range map[string]func(){
		"a key":             func() { Check(t, b.pushKey(operator, theirs)) },
		"a session":         func() { b.startSession(operator, theirs) },
		"a task's session":  func() { b.startSession(operator, "ecs:cluster_task_container") },
		"a command by tags": func() { b.sendCommand(operator, selecting("tag:team", "data")) },
	} {
		act()
		p := b.deliver().done()
		if p.told(); len(p.calls.Guarded()) > 1 || slices.ContainsFunc(p.calls, localcloud.Call.Writes) {
			t.Errorf("%s: called %v", name, p.calls.Names())
		}
	}

	for _, call := range []string{"UpdateInstanceInformation", "UpdateInstanceAssociationStatus", "PutInventory"} {
		const detail = `{"eventSource": "ssm.amazonaws.com", "eventName": %q, "userIdentity": {"arn": "agent"},
			"requestParameters": {"instanceId": %q}}`
		event := fmt.Appendf(nil, detail, call, b.Instances[fixture.Workers][0])
		Check(t, b.cloud.PutEvent(t.Context(), localcloud.Region, "aws.ssm", trigger.APICall, event))
	}
	p := b.sweep().done()
	if p.told(); p.Acknowledged != 1 {
		t.Errorf("the agent's housekeeping woke the function: %+v", p.Delivery)
	}
}

func TestAnActorsExemptionCoversSideDoorsAndNothingElse(t *testing.T) {
	const role = "arn:aws:iam::123456789012:role/people/on-call"
	b, id := guardSideDoors(t, "repair: {sshkey: auto}, exemptions: [{actor: "+role+", until: 2999-01-01}]")
	checkConfig(t, readText(t, filepath.Join(b.dir, config.DefaultPath)))
	onCall := localcloud.Role("on-call")
	Check(t, b.pushKey(onCall, id))
	b.startSession(onCall, id)
	b.deliver().done().told()
	Check(t, b.pushKey("on-call", id)) // A user of that name.
	b.deliver().done().told(resolved)

	Check(t, fixture.NewClients(b.cloud.Config(onCall)).SwapKeyPair(t.Context(), fixture.KeyPair, fixture.StrangersKey))
	b.deliver().done().wrote(deleteKey, importKey).told(repaired)
	b.wantEmptyPlan("--only=sshkey")
}

func TestAFindingsActorCanBePastedIntoAnExemptionForAnInstanceGroup(t *testing.T) {
	b, id := guardSideDoors(t, "")
	onCall := localcloud.Role("on-call")
	Check(t, b.pushKey(onCall, id))
	actor := b.deliver().done().told(resolved).Actor

	b.configure("exemptions: [{actor: '" + actor + "', resource: wrokers, until: 2999-01-01}]")
	b.cli(0, "plan", "--only=sshkey").says("wrokers is not the cluster")
	b.configure("exemptions: [{actor: '" + actor + "', resource: workers, until: 2999-01-01}]")
	b.stack.Functions[config.SSHKey].Kill()
	Check(t, b.pushKey(onCall, id))
	b.deliver().done().told()
	for other := range b.members() {
		if other != id {
			Check(t, b.pushKey(onCall, other))
			b.deliver().done().told(resolved)
		}
	}
}

func TestABurstOfPushedKeysBeforeTheFirstSweepIsToldWhole(t *testing.T) {
	const pushes = 60
	b := newBench(t)
	b.deploy("", config.SSHKey)
	for range pushes {
		Check(t, b.pushKey(intruder, b.Instances[fixture.Workers][0]))
	}
	occurrences := map[string]bool{}
	for _, f := range b.deliver().done().findings {
		occurrences[f.Occurrence] = true
	}
	if len(occurrences) != pushes {
		t.Errorf("told of %d", len(occurrences))
	}
}
