package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/fleetward/fleetward/scripts/localcloud"
	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/engine/report"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kinds/aws/sshkey"
	"github.com/fleetward/fleetward/shared/kops/store"
	"github.com/fleetward/fleetward/shared/kops/store/s3store"
	"github.com/fleetward/fleetward/shared/ledger"
)

func TestPlanComparesTheMainPolicyWithItsPin(t *testing.T) {
	b := operate(t, "", config.IAM)
	b.putPolicy(b.named("masters"), b.named("masters"), readsAll)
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
	if f := b.deliver().done().wrote().told(repaired); f.Part != "inline policy fix" {
		t.Errorf("got %+v", f)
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

// alteredSession is the key pair's own session, with something done to each survey.
type alteredSession struct {
	engine.Session
	alter func(*plan.Survey)
}

func (s alteredSession) Survey(ctx context.Context) (plan.Survey, error) {
	survey, err := s.Session.Survey(ctx)
	s.alter(&survey)
	return survey, err
}

func alteredKeyKind(alter func(*plan.Survey)) engine.Kind {
	kind := sshkey.Kind
	kind.Open = func(site *account.Site, known engine.Known) engine.Session {
		return alteredSession{sshkey.Kind.Open(site, known), alter}
	}
	return kind
}

// announcements keeps findings in place of a topic.
type announcements []finding.Finding

func (a *announcements) Announce(_ context.Context, f finding.Finding) error {
	*a = append(*a, f)
	return nil
}

// guardInProcess returns what a function would run, for a kind that no function has.
func (b *bench) guardInProcess(kind engine.Kind) (*engine.Guard, config.Cluster) {
	Check(b.t, b.cloud.CreateLedger(b.t.Context()))
	aws := b.cloud.Config(operator)
	aws.HTTPClient = awshttp.NewBuildableClient()
	g := &engine.Guard{
		Kind: kind, AWS: aws, Now: time.Now, Log: slog.New(slog.DiscardHandler), Sites: new(sync.Map), Announcer: new(announcements),
		Loader: store.NewLoader(map[string]store.Store{"s3": s3store.New(aws)}), Ledger: ledger.New(aws, localcloud.Table, time.Now),
	}
	return g, config.Cluster{Name: b.Cluster, State: fixture.StateURL, Repair: map[config.Kind]config.Mode{kind.Name: config.Auto}}
}

func TestAPassWithAFailedReadRepairsTheRestAndClosesNothingUnread(t *testing.T) {
	b := newBench(t)
	record, unreadable := finding.Resource{Type: "DNS record", Name: "ssh"}, errors.New("the zone cannot be read")
	alter := func(s *plan.Survey) { s.Findings = []finding.Finding{{Subject: record.Part("")}} }
	g, entry := b.guardInProcess(alteredKeyKind(func(s *plan.Survey) { alter(s) }))
	Must(g.Check(t.Context(), entry, nil))(t)

	b.swapKey()
	alter = func(s *plan.Survey) { s.Incomplete, s.Partial = unreadable, true }
	planner := engine.Planner{AWS: g.AWS, Loader: g.Loader, Now: g.Now, Kinds: []engine.Kind{g.Kind}}
	planned := report.Of(planner.Plan(t.Context(), []config.Cluster{entry}))
	if planned.Count(engine.Planned) != 1 || !errors.Is(planned.Err(), unreadable) {
		t.Errorf("planned %+v", planned)
	}
	if summary, err := g.Check(t.Context(), entry, nil); summary.Done || summary.Repairs != 1 || !errors.Is(err, unreadable) {
		t.Errorf("got %+v, %v", summary, err)
	}
	pass{t: t, findings: *g.Announcer.(*announcements)}.told(open, repaired)
	b.wantRestored()
}

func TestAPanicIsTheErrorOfItsOwnKind(t *testing.T) {
	b := newBench(t)
	b.swapKey()
	g, entry := b.guardInProcess(alteredKeyKind(func(s *plan.Survey) { _ = s.Findings[7] }))
	planner := engine.Planner{AWS: g.AWS, Loader: g.Loader, Now: g.Now, Kinds: []engine.Kind{g.Kind, sshkey.Kind}}
	planned := report.Of(planner.Plan(t.Context(), []config.Cluster{entry}))
	if planned.Count(engine.Planned) != 1 || len(planned.Failures) != 1 {
		t.Fatalf("planned %+v", planned)
	}
	wantText(t, planned.Err().Error(), "failed unexpectedly", "index out of range")

	_, err := g.Check(t.Context(), entry, nil)
	page := Must(g.Ledger.Peek(t.Context(), b.Cluster, "sshkey"))(t)
	unchecked := page.Entries[finding.Resource{Type: "cluster", Name: b.Cluster}.Part("")].Finding
	if err == nil || !strings.Contains(unchecked.Reason, "failed unexpectedly") {
		t.Errorf("got %v, and the ledger has %+v", err, unchecked)
	}
}
