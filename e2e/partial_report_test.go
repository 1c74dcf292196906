package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/fleetward/fleetward/scripts/localcloud"
	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/finding"
)

func TestPlanComparesTheMainPolicyWithItsPin(t *testing.T) {
	b := operate(t, "", config.IAM)
	b.putPolicy(b.named("masters"), b.named("masters"), allowOnAll("ec2:DescribeRegions"))
	b.cli(2, "plan", onlyIAM).says("since it was pinned")

	// Whoever may only read the cluster still gets a plan.
	for _, call := range []string{"dynamodb:Query", "cloudformation:DescribeStacks"} {
		remove := b.cloud.Inject(localcloud.Fault{Call: call, Status: 403, Code: "AccessDeniedException"})
		b.cli(0, "plan", onlyIAM).says("No pin was read", call)
		remove()
	}
	b.putPolicy(b.named("nodes"), new("fix"), admin)
	b.setInLedger(config.IAM, "memory", "formatVersion", "99")
	b.cli(1, "plan", onlyIAM).says("inline policy fix", "written by a newer fleetward")
}

func TestWhatWasNotComparedIsNeverInOrder(t *testing.T) {
	b := newBench(t)
	b.deploy("", config.IAM)
	Check(t, b.stack.Publish(t.Context(), config.IAM))
	const unpinned = "the main policy of masters.demo.example.com"
	for _, command := range [][]string{{"plan", onlyIAM}, {"invoke", "plan", onlyIAM}} {
		if text := b.cli(0, command...).says("Not compared: "+unpinned, "things not compared").stdout; strings.Contains(text, "in order") {
			t.Errorf("%v printed:\n%s", command, text)
		}
		b.cli(0, append(command, "-o", "json")...).says(`"text": "` + unpinned)
	}
	b.sweep().done()
	b.cli(0, "plan", onlyIAM).says("iam is in order")
}

func TestAFailedReadIsAnErrorAfterWhatWasCompared(t *testing.T) {
	b := operate(t, "repair: {iam: manual}", config.IAM)
	const failed = "iam:ListAttachedRolePolicies"
	remove := b.cloud.Inject(localcloud.Fault{Call: failed, Status: 403, Code: "AccessDenied"})
	for _, through := range [][]string{nil, {"invoke"}} {
		cli := func(args ...string) run {
			return b.cli(1, slices.Concat(through, args, []string{onlyIAM})...).says(failed)
		}
		cli("plan").says("iam was compared only in part")
		b.putPolicy(b.named("nodes"), new("fix"), admin)
		cli("plan").says("remove inline policy fix", "incomplete after 1 error")
		cli("apply", "--yes").says("1 change applied and confirmed")
	}
	remove()
	for _, f := range b.deliver().done().wrote().findings {
		if f.Part != "inline policy fix" || f.Status == open {
			t.Errorf("got %+v", f)
		}
	}
	b.wantRestored()
}

func TestOtherPeoplesTextIsEscapedInTheLogAndOnTheTopic(t *testing.T) {
	const hostile = "\u009b2J\u202egnp\x7f"
	b := guardBastion(t, "")
	b.allow(front, "tcp", 22, 22, world, hostile)
	Must(b.stack.Drain(t.Context()))(t)
	inbox := sqs.NewFromConfig(b.cloud.Config(localcloud.Setup))
	queue := Must(inbox.GetQueueUrl(t.Context(), &sqs.GetQueueUrlInput{QueueName: new("inbox")}))(t)
	message := *Must(inbox.ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{QueueUrl: queue.QueueUrl}))(t).Messages[0].Body

	var reply json.RawMessage
	remediate := Must(b.stack.Remediate(t.Context()))(t)
	Check(t, remediate.Invoke(t.Context(), map[string]string{"action": "plan"}, &reply))
	for place, text := range map[string]string{
		"topic": message, "log": b.stack.Functions[config.Bastion].Log(), "reply": string(reply), "terminal": b.cli(2, "plan").stdout,
	} {
		if strings.ContainsAny(text, "\u009b\u202e\x7f") || !strings.Contains(text, `\u202egnp`) {
			t.Errorf("the %s has %+q", place, text)
		}
	}
	var f finding.Finding
	if Check(t, json.Unmarshal([]byte(message), &f)); f.Before["description"] != hostile {
		t.Errorf("got %+v", f.Before)
	}
}
