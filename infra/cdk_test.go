package main

import (
	"context"
	"debug/buildinfo"
	"debug/elf"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/google/go-cmp/cmp"

	"github.com/fleetward/fleetward/events/aws/awsevent"
	"github.com/fleetward/fleetward/scripts/localcloud"
	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/deploy/access"
	"github.com/fleetward/fleetward/shared/deploy/bundle"
	"github.com/fleetward/fleetward/shared/deploy/deployment"
	"github.com/fleetward/fleetward/shared/kinds"
	"github.com/fleetward/fleetward/shared/kops/store"
	"github.com/fleetward/fleetward/shared/kops/store/s3store"
)

func TestMain(m *testing.M) { Main(m) }

// app is the real CDK CLI, in the checkout, with the example in the local cloud.
type app struct {
	t         *testing.T
	cloud     *localcloud.Cloud
	dir, root string
	env       []string // beside the cloud's
}

// compileSDK fills Go's cache for arm64. On a new machine, every synth that runs in parallel would otherwise compile it for itself.
var compileSDK = sync.OnceValue(func() error {
	_, err := bundle.BuildFunctions(context.Background(), "arm64", "remediate", "notify", "verify-hybrid")
	return err
})

func newApp(t *testing.T, settings string) app {
	Tool(t, "cdk")
	Check(t, compileSDK())
	a := app{t: t, cloud: Cloud(t), dir: t.TempDir(), root: Must(localcloud.Root())(t)}
	Must(fixture.Load(t.Context(), a.cloud.Config(localcloud.Setup), Must(fixture.Example())(t)))(t)
	a.write(config.DefaultPath, settings)
	return a
}

func (a app) write(name, text string) {
	Check(a.t, os.MkdirAll(filepath.Dir(filepath.Join(a.dir, name)), 0o700))
	Check(a.t, os.WriteFile(filepath.Join(a.dir, name), []byte(text), 0o600))
}

func (a app) try(args ...string) (string, error) {
	cmd := exec.CommandContext(a.t.Context(), Tool(a.t, "cdk"),
		append(args, "--output", string(a.assembly()), "-c", "config="+filepath.Join(a.dir, config.DefaultPath))...)
	cmd.Dir = a.root
	cmd.Env = append(a.cloud.Env("deployer"), "CDK_DISABLE_CLI_TELEMETRY=true", "CDK_DISABLE_VERSION_CHECK=true", "CDK_HOME="+a.dir,
		"JSII_NODE="+Must(filepath.Abs("testdata/node"))(a.t),
		"AWS_ENDPOINT_URL="+strings.Replace(a.cloud.URL, "127.0.0.1", "localhost", 1)) // moto cannot parse a template's URL otherwise.
	cmd.Env = append(cmd.Env, a.env...)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func (a app) cdk(args ...string) string {
	a.t.Helper()
	output, err := a.try(args...)
	if err != nil {
		a.t.Fatalf("cdk %v: %v\n%s", args, err, output)
	}
	return output
}

func (a app) assembly() assembly { return assembly(filepath.Join(a.dir, "cdk.out")) }

func (a app) asset(tp template, function string) string {
	return filepath.Join(string(a.assembly()), tp.all("Lambda::Function", function)[0].Metadata["aws:asset:path"].(string))
}

const (
	home    = "fleetward-us-east-1"
	example = "clusters:\n- name: demo.example.com\n  state: s3://kops-state\n"
)

func TestTheDefaultStack(t *testing.T) {
	a := newApp(t, example+"- {name: edge, eks: {region: us-east-1}}\n")
	a.cdk("synth", "--strict")
	tp := a.assembly().template(t, home)

	tp.wantReleasedStateKept("app")
	if strings.Contains(compact(t, tp.all("Lambda::Function", "")), "fleetward notify") {
		t.Error("notify is deployed with nothing to send to")
	}
	tp.every("Lambda::Function", `"Runtime":"provided.al2023"`, `"Architectures":["arm64"]`, `"LoggingConfig"`)
	tp.every("Lambda::EventSourceMapping", `"ReportBatchItemFailures"`)
	tp.every("SQS::Queue", `"SqsManagedSseEnabled":true`)
	tp.every("SNS::TopicPolicy", `"aws:SecureTransport":"false"`, `"Effect":"Deny"`)
	tp.every("Logs::LogGroup", `"RetentionInDays":90`)
	tp.every("DynamoDB::Table", `"PointInTimeRecoveryEnabled":true`)
	if got := tp.all("DynamoDB::Table", "")[0].DeletionPolicy; !strings.HasPrefix(got, "Retain") {
		t.Errorf("the ledger's deletion policy is %s", got)
	}
	report := string(Must(os.ReadFile(filepath.Join(string(a.assembly()), "AwsSolutions--"+home+"-NagReport.csv")))(t))
	if !strings.Contains(report, `"Compliant"`) || strings.Contains(report, "Non-Compliant") || strings.Contains(report, "UNKNOWN") {
		t.Errorf("cdk-nag:\n%s", report)
	}

	if writes := tp.guardedWrites(config.Remediate); len(writes) > 0 {
		t.Errorf("by default, remediate may %v", writes)
	}
	for _, kind := range kinds.Deployed {
		name := kind.Name.FunctionName()
		if writes := tp.guardedWrites(name); len(writes) > 0 {
			t.Errorf("by default, %s may %v", name, writes)
		}
		for _, grant := range tp.grants(name) {
			if strings.HasPrefix(grant, "s3:GetObject") && (strings.HasSuffix(grant, ".com/*") || strings.HasSuffix(grant, "pki/*")) {
				t.Errorf("%s may read secrets: %s", name, grant)
			}
		}
		if got := compact(t, tp.all("SQS::Queue", name+"Queue")[0].Properties); !strings.Contains(got, "deadLetterTargetArn") {
			t.Errorf("%s has no dead-letter queue: %s", name, got)
		}
		if waits := strings.Contains(compact(t, tp.all("Lambda::EventSourceMapping", name)), "MaximumBatchingWindow"); waits != (kind.Name == config.Instance || kind.Name == config.Quarantine) {
			t.Errorf("%s has a batching window: %v", name, waits)
		}
		rules := compact(t, tp.all("Events::Rule", name))
		if !strings.Contains(rules, `"ScheduleExpression":"rate(10 minutes)"`) {
			t.Errorf("%s has no sweep: %s", name, rules)
		}
		for _, trigger := range kind.Triggers {
			pattern := trigger.Pattern()
			pattern["account"] = []string{localcloud.AccountID}
			if !strings.Contains(rules, `"EventPattern":`+compact(t, pattern)) {
				t.Errorf("%s has no rule for %s: %s", name, trigger.Service, rules)
			}
		}
		program := filepath.Join(a.asset(tp, name), "bootstrap")
		if modules := Must(buildinfo.ReadFile(program))(t).String(); strings.Contains(modules, "k8s.io/") || strings.Contains(modules, "google") {
			t.Errorf("%s links what it does not call:\n%s", name, modules)
		}
		size := Must(os.Stat(program))(t).Size()
		t.Logf("%s is %.1f MB", name, float64(size)/1e6)
		if size > 20e6 || Must(elf.Open(program))(t).Machine != elf.EM_AARCH64 {
			t.Errorf("%s is too large, or not for arm64", name)
		}
	}
}

func TestEachRegionGetsAStackForItsOwnClusters(t *testing.T) {
	const key = "arn:aws:kms:us-east-1:123456789012:key/1234abcd"
	a := newApp(t, example+"  stateKey: "+key+`
  repair: {sshkey: auto}
- {name: lab.example.com, manifest: specs/lab.yaml, sshPublicKey: specs/lab.pub, repair: {sshkey: auto}}
- {name: disk.example.com, state: store, repair: {sshkey: manual}}
`)
	abroad := func(name, text string) string {
		return strings.NewReplacer(fixture.Cluster, name, "us-east-1", "eu-west-1").Replace(text)
	}
	a.write("specs/lab.yaml", strings.Replace(abroad("lab.example.com", string(Must(os.ReadFile("../examples/cluster.yaml"))(t))), "spec:\n", "spec:\n  sshKeyName: our*key\n", 1))
	a.write("specs/lab.pub", fixture.StrangersKey)
	for name, text := range Must(fixture.Example())(t).State {
		a.write(abroad("disk.example.com", "store/"+name), abroad("disk.example.com", text))
	}
	a.cdk("synth")

	derived := "arn:aws:ec2:us-east-1:123456789012:key-pair/kubernetes.demo.example.com-" + strings.Repeat("??:", 15) + "??"
	named := "arn:aws:ec2:eu-west-1:123456789012:key-pair/our?key"
	for stack, want := range map[string][]string{
		home:                  {"ec2:CreateTags " + derived, "ec2:DeleteKeyPair " + derived, "ec2:ImportKeyPair " + derived},
		"fleetward-eu-west-1": {"ec2:CreateTags " + named + ` {"StringEquals":{"ec2:CreateAction":["ImportKeyPair"]}}`, "ec2:ImportKeyPair " + named},
	} {
		tp := a.assembly().template(t, stack)
		if diff := cmp.Diff(want, tp.guardedWrites("reconcile-sshkey")); diff != "" {
			t.Errorf("%s: %s", stack, diff)
		}
		if decrypts := slices.ContainsFunc(tp.grants("reconcile-sshkey"), func(g string) bool { return strings.HasPrefix(g, "kms:Decrypt "+key) }); decrypts != (stack == home) {
			t.Errorf("%s: may decrypt the state store: %v", stack, decrypts)
		}
	}

	// The package must stand alone, and hold no secret.
	Check(t, os.RemoveAll(filepath.Join(a.dir, "specs")))
	Check(t, os.RemoveAll(filepath.Join(a.dir, "store")))
	asset := a.asset(a.assembly().template(t, "fleetward-eu-west-1"), "reconcile-sshkey")
	var got []string
	for _, entry := range Must(config.Load(filepath.Join(asset, config.DefaultPath)))(t).Clusters {
		c := Must(store.NewLoader(nil).Load(t.Context(), entry))(t)
		got = append(got, fmt.Sprint(c.Name, " ", c.PublicKey != nil, " ", entry.Mode(config.SSHKey)))
	}
	if want := []string{"lab.example.com true auto", "disk.example.com true manual"}; !slices.Equal(got, want) {
		t.Errorf("packaged %v", got)
	}
	for _, pattern := range []string{"clusters/*/*/secrets", "clusters/*/*/pki/private"} {
		if found := Must(filepath.Glob(filepath.Join(asset, pattern)))(t); len(found) > 0 {
			t.Errorf("packaged %v", found)
		}
	}
}

func TestTheBastionsWritesAreLimited(t *testing.T) {
	a := newApp(t, example+`  repair: {bastion: auto}
- {name: lab.example.com, manifest: lab.yaml, sshPublicKey: lab.pub, repair: {bastion: manual}}
`)
	a.write("lab.yaml", strings.ReplaceAll(string(Must(os.ReadFile("../examples/cluster.yaml"))(t)), fixture.Cluster, "lab.example.com")+"  securityGroupOverride: sg-0123\n")
	a.write("lab.pub", fixture.StrangersKey)
	a.cdk("synth", "--strict")
	tp := a.assembly().template(t, home)

	unattended, byHand := tp.guardedWrites("reconcile-bastion"), tp.guardedWrites(config.Remediate)
	for _, grant := range slices.Concat(unattended, byHand) {
		named := strings.Contains(grant, ".example.com") || strings.Contains(grant, "-example-com-") || strings.Contains(grant, "sg-0123")
		if !named && !strings.HasPrefix(grant, "iam:CreateServiceLinkedRole") && !strings.HasSuffix(grant, ":vpc/*") {
			t.Errorf("not tied to a cluster: %s", grant)
		}
		if strings.Contains(grant, "/sg-0123") && !strings.HasPrefix(grant, "ec2:Authorize") || strings.Contains(grant, "key-pair") {
			t.Errorf("too much: %s", grant)
		}
	}
	has := func(grants []string, texts ...string) bool {
		return slices.ContainsFunc(grants, func(grant string) bool {
			return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(grant, text) })
		})
	}
	for _, texts := range [][]string{{"lab"}, {"ec2:CreateSecurityGroup"}, {"CreateLoadBalancer"}, {"DeleteLoadBalancer"}, {"DELETE"}} {
		if has(unattended, texts...) {
			t.Errorf("reconcile-bastion has %v", texts)
		}
	}
	for _, texts := range [][]string{
		{"ec2:RevokeSecurityGroupIngress", `"aws:ResourceTag/KubernetesCluster":["demo.example.com"]`},
		{"ec2:AuthorizeSecurityGroupIngress", "security-group-rule/*", "aws:RequestTag/KubernetesCluster"},
		{"elasticloadbalancing:DeleteListener", "listener/net/" + fixture.Balancer + "/*"},
		{"route53:ChangeResourceRecordSets ", `NormalizedRecordNames":["ssh.demo.example.com"]`},
	} {
		if !has(unattended, texts...) || !has(byHand, texts...) {
			t.Errorf("missing %v", texts)
		}
	}
	if !has(byHand, "ec2:CreateSecurityGroup", "aws:RequestTag/", "lab.example.com") || !has(byHand, "/sg-0123") {
		t.Errorf("remediate may only %v", byHand)
	}
}

func TestIAMWritesAndGlobalEvents(t *testing.T) {
	const boundary = "arn:aws:iam::123456789012:policy/cap"
	a := newApp(t, example+`  repair: {iam: auto}
- {name: lab.example.com, manifest: lab.yaml, sshPublicKey: lab.pub, repair: {iam: auto}}
- {name: cn.example.com, manifest: cn.yaml, sshPublicKey: lab.pub}
`)
	manifest := string(Must(os.ReadFile("../examples/cluster.yaml"))(t))
	a.write("lab.yaml", strings.NewReplacer(fixture.Cluster, "lab.example.com", "us-east-1", "eu-west-1", "  iam:\n", "  iam:\n    permissionsBoundary: "+boundary+"\n").Replace(manifest))
	a.write("cn.yaml", strings.NewReplacer(fixture.Cluster, "cn.example.com", "us-east-1", "cn-northwest-1").Replace(manifest))
	a.write("lab.pub", fixture.StrangersKey)
	if output := a.cdk("synth"); strings.Count(output, "amounts to administrator access") != 1 || !strings.Contains(output, "demo.example.com: repair.iam is auto") {
		t.Errorf("expected one warning, for the cluster without a boundary:\n%s", output)
	}
	named := regexp.MustCompile(`^iam:\w+ arn:aws:iam::123456789012:(role|instance-profile)/(masters|nodes|bastions)\.(demo|lab)\.example\.com( |$)`)
	grants := regexp.MustCompile(`^iam:(PutRole|UpdateAssume|Attach|CreateRole)`)
	for stack, bounded := range map[string]bool{home: false, "fleetward-eu-west-1": true} {
		writes := a.assembly().template(t, stack).guardedWrites("reconcile-iam")
		for _, grant := range writes {
			if !named.MatchString(grant) || strings.HasPrefix(grant, "iam:Attach") && !strings.Contains(grant, "policy/metrics") ||
				grants.MatchString(grant) && strings.Contains(grant, boundary) != bounded || strings.Contains(grant, "DeleteRolePermissionsBoundary") {
				t.Errorf("%s: %s", stack, grant)
			}
		}
		if creates := strings.Contains(fmt.Sprint(writes), "iam:CreateRole"); creates != bounded || !strings.Contains(fmt.Sprint(writes), "iam:PassRole") {
			t.Errorf("%s: %v", stack, writes)
		}
	}
	forwarding := a.assembly().template(t, "fleetward-global-events-us-east-1")
	forwarding.every("Events::Rule", "arn:aws:events:eu-west-1:123456789012:event-bus/default", `"RoleArn"`)
	if rules := compact(t, forwarding.all("Events::Rule", "")); !strings.Contains(rules, `"aws.iam"`) || !strings.Contains(rules, `"aws.route53"`) || strings.Contains(rules, `"aws.ec2"`) {
		t.Errorf("forwards %s", rules)
	}
	if stacks := Must(filepath.Glob(filepath.Join(string(a.assembly()), "*global*.template.json")))(t); len(stacks) != 1 {
		t.Errorf("got %v", stacks)
	}
}

// The end-to-end tests hold every call to shared/deploy/access. This holds the template to it.
func TestTheRolesAreThoseThatTheFunctionsAreTestedWith(t *testing.T) {
	a := newApp(t, "")
	for _, mode := range []config.Mode{config.Report, config.Manual, config.Auto} {
		a.write(config.DefaultPath, fmt.Sprintf("%s  repair: {sshkey: %s, iam: %[2]s, bastion: %[2]s, network: %[2]s, template: %[2]s, quarantine: %[2]s}\n"+
			"- {name: edge, eks: {region: us-east-1}, repair: {quarantine: %[2]s}}", example, mode))
		a.cdk("synth")
		tp, entries := a.assembly().template(t, home), Must(config.Load(filepath.Join(a.dir, config.DefaultPath)))(t).Clusters
		spec := Must(store.NewLoader(map[string]store.Store{"s3": s3store.New(a.cloud.Config(localcloud.Setup))}).Load(t.Context(), entries[0]))(t)
		tested := access.Stack{Scope: localcloud.Scope, ID: home, Table: "Ledger", Topic: "Findings", Clusters: []bundle.Cluster{{Entry: entries[0], Spec: spec}, {Entry: entries[1]}}}
		roles := map[string][]policy.Statement{config.Remediate: tested.Remediate(kinds.Deployed)}
		writers := map[string][]access.Writer{config.Remediate: tested.RemediateWriters(kinds.Deployed)}
		for i, kind := range kinds.Deployed {
			writers[kind.Name.FunctionName()] = tested.ReconcilerWriters(kind)
			roles[kind.Name.FunctionName()] = tested.Reconciler(kind, "Queue", i == 0)
		}
		reference := regexp.MustCompile(`\{"(?:Ref":"|Fn::GetAtt":\[")\w*?(Ledger|Findings|Queue)\w*"(?:,"Arn"\])?\}`)
		for function, statements := range roles {
			var got []string
			for _, grant := range tp.grants(function) {
				if !strings.HasPrefix(grant, "logs:") {
					got = append(got, reference.ReplaceAllString(grant, "$1"))
				}
			}
			if diff := cmp.Diff(grantsIn(t, statements), slices.Sorted(slices.Values(got))); diff != "" {
				t.Errorf("%s, %s: %s", function, mode, diff)
			}
			if writes := onlyWrites(got); len(writes) > 0 {
				t.Errorf("under %s, the own role of %s may %v", mode, function, writes)
			}
			tp.wantWriteRoles(function, string(tested.WriterPrefix(function)), writers[function])
			isInvoked := function == config.Remediate || function == config.Quarantine.FunctionName()
			if writes := tp.guardedWrites(function); len(writes) > 0 && (mode == config.Report || mode == config.Manual && !isInvoked) {
				t.Errorf("under %s, %s may %v", mode, function, writes)
			}
		}
	}
}

func grantsIn(t *testing.T, statements []policy.Statement) []string {
	var document policyDocument
	Check(t, json.Unmarshal([]byte(compact(t, map[string]any{"Statement": statements})), &document))
	return grantsOf(t, document)
}

// wantWriteRoles checks that a function has just these, that it can find them, and that they trust its own role alone.
func (tp template) wantWriteRoles(function, prefix string, want []access.Writer) {
	t, got := tp.t, tp.writeRoles(function)
	if len(got) != len(want) {
		t.Errorf("%s has %d write roles, not %d", function, len(got), len(want))
	}
	for _, writer := range want {
		role := got[writer.Name()]
		if diff := cmp.Diff(grantsIn(t, writer.Statements), grantsOf(t, role.documents...)); diff != "" {
			t.Errorf("%s: %s", writer.Name(), diff)
		}
		properties := compact(t, tp.all("Lambda::Function", function)[0].Properties)
		if !strings.Contains(properties, `"Role":`+role.trusts) || !strings.Contains(properties, `"`+config.WriteRolesVariable+`":"`+prefix+`"`) {
			t.Errorf("%s trusts %s, and %s is %s", writer.Name(), role.trusts, function, properties)
		}
	}
}

func TestOnlyTheQuarantineFunctionCanIsolateAndItCanGrantNothing(t *testing.T) {
	a := newApp(t, example+"  repair: {quarantine: auto}\n- {name: edge, eks: {region: us-east-1}, repair: {quarantine: manual}}\n")
	if output := a.cdk("synth"); strings.Count(output, "can isolate any instance") != 2 {
		t.Errorf("expected a warning for each cluster:\n%s", output)
	}
	tp := a.assembly().template(t, home)
	writes := tp.guardedWrites("quarantine")
	wantAction := regexp.MustCompile(`^(autoscaling:(EnterStandby|UpdateAutoScalingGroup)|ec2:(CreateSecurityGroup|CreateTags|DeleteTags|` +
		`DisassociateIamInstanceProfile|Modify(Instance|NetworkInterface)Attribute|RevokeSecurityGroup(Egress|Ingress))) `)
	for _, grant := range writes {
		if !wantAction.MatchString(grant) {
			t.Errorf("it may %s", grant)
		}
	}
	if !strings.Contains(fmt.Sprint(writes), "DisassociateIamInstanceProfile") {
		t.Errorf("it may only %v", writes)
	}
	for _, other := range []string{config.Remediate, "verify-instance"} {
		if writes := tp.guardedWrites(other); len(writes) > 0 || strings.Contains(fmt.Sprint(tp.grants(other)), "*/quarantine") {
			t.Errorf("%s may %v, or write a quarantine's dossier", other, writes)
		}
	}
	tp.all("CloudWatch::Alarm", "quarantineBreaker")
	if _, found := tp.Outputs[deployment.QuarantineOutput]; !found {
		t.Errorf("the outputs are %v", tp.Outputs)
	}
}

func TestAlarmsAreHeardAndNoWaitSetsOneOff(t *testing.T) {
	a := newApp(t, "email: ops@example.com\ntrail: true\n"+example)
	a.cdk("synth", "--strict")
	tp := a.assembly().template(t, home)
	tp.every("SNS::TopicPolicy", `"Principal":{"Service":"cloudwatch.amazonaws.com"}`)
	tp.every("CloudTrail::Trail", `"IsLogging":true`, `"IsMultiRegionTrail":true`, `"IncludeGlobalServiceEvents":true`)
	tp.every("CloudWatch::Alarm", `"AlarmActions":[{"Ref":"Findings`, `"OKActions":[{"Ref":"Findings`)
	tp.every("CloudWatch::Dashboard", string(awsevent.EventToRepair))
	for _, alarm := range []string{"DeadLetter", "Error", "QueueAge", "MissedSweep", "Breaker", "Heartbeat"} {
		tp.all("CloudWatch::Alarm", "reconcile-sshkey"+alarm)
	}
	failing := compact(t, tp.all("CloudWatch::Alarm", "functionsFailedPass")[0].Properties)
	if strings.Contains(failing, "Dimensions") {
		t.Errorf("the alarm on failed passes leaves out some functions: %s", failing)
	}
	for _, want := range []string{`"MetricName":"FailedPasses"`, `"EvaluationPeriods":3`, `"Threshold":0`, `"TreatMissingData":"notBreaching"`} {
		if !strings.Contains(failing, want) {
			t.Errorf("the alarm on failed passes lacks %s: %s", want, failing)
		}
	}
	var age struct{ Threshold float64 }
	if Check(t, json.Unmarshal(tp.all("CloudWatch::Alarm", "verify-instanceQueueAge")[0].Properties, &age)); age.Threshold <= awsevent.LongestWait.Seconds() {
		t.Errorf("a wait can be older than %v s", age.Threshold)
	}
	wantRule := `"eventName":["TagResource"],"eventSource":["sns.amazonaws.com"],"userIdentity":{"sessionContext":{"sessionIssuer":{"arn":[{"Fn::GetAtt":["reconcilesshkeyRole`
	if rules := compact(t, tp.all("Events::Rule", "")); strings.Count(rules, wantRule) != 1 || strings.Count(compact(t, tp.all("Lambda::Function", "")), config.HeartbeatVariable) != 1 {
		t.Errorf("no heartbeat: %s", rules)
	}
}

func TestEKSClustersGetAccessEntriesAndTheirNetworks(t *testing.T) {
	a := newApp(t, example+`- {name: Public, eks: {region: us-west-2}}
- {name: private, eks: {region: us-west-2, subnets: [subnet-0123456789abcdef0], securityGroups: [sg-0123456789abcdef0]}}`)
	a.cdk("synth", "--strict")
	tp := a.assembly().template(t, "fleetward-us-west-2")
	tp.every("EKS::AccessEntry", `"KubernetesGroups":["fleetward"]`, `"Type":"STANDARD"`)
	functions, entries := compact(t, tp.all("Lambda::Function", "")), compact(t, tp.all("EKS::AccessEntry", "verify-hybrid"))
	if strings.Count(functions, "VpcConfig") != 1 || strings.Contains(functions, "reconcile") || strings.Contains(entries, "AccessPolicies") || !strings.Contains(entries, `"Public"`) {
		t.Errorf("got %s and %s", functions, entries)
	}
	if got := len(tp.all("EKS::AccessEntry", "")); got != 4 {
		t.Errorf("there are %d access entries, and only verify-hybrid and remediate list Nodes", got)
	}
	for _, grant := range tp.guardedWrites("verify-hybrid") {
		if !strings.Contains(grant, `"Null":{"lambda:SourceFunctionArn"`) {
			t.Errorf("its code may %s", grant)
		}
	}
}

func TestAMistakeInTheConfigStopsTheSynth(t *testing.T) {
	output, err := newApp(t, example+"  repair: {sshkey: atuo}\n").try("synth")
	if err == nil || !strings.Contains(output, `did you mean "auto"?`) {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestDeploy(t *testing.T) {
	a := newApp(t, example+"  repair: {sshkey: auto}\n")
	a.cdk("bootstrap")
	synthesised := "--app=" + string(a.assembly()) // The bootstrap has run the app.
	a.cdk("deploy", synthesised, "--all", "--require-approval=never")
	a.cdk("destroy", synthesised, "--all", "--force")
	a.cdk("deploy", synthesised, "--all", "--require-approval=never", "--method=direct") // moto gives no outputs after a change set.

	aws := a.cloud.Config(localcloud.Setup)
	found := Must(deployment.Find(t.Context(), config.Account{}, aws))(t)
	table := &found.Table
	if len(found.Guards) != 7 || found.Guards[0].Mode != config.Auto || len(found.Queues) != 7 || found.Remediate == "" || found.Quarantine == "" {
		t.Fatalf("found %+v", found)
	}
	Must(found.DeadLetters(t.Context(), found.Queues[0]))(t)
	Must(dynamodb.NewFromConfig(aws).DescribeTable(t.Context(), &dynamodb.DescribeTableInput{TableName: table}))(t)
	functions := Must(lambda.NewFromConfig(aws).ListFunctions(t.Context(), nil))(t).Functions
	roles := Must(iam.NewFromConfig(aws).ListRoles(t.Context(), nil))(t).Roles
	for name := range a.assembly().template(t, home).writeRoles("reconcile-sshkey") {
		if !slices.ContainsFunc(roles, func(role iamtypes.Role) bool { return *role.RoleName == name }) {
			t.Errorf("%s was not deployed", name)
		}
	}
	if len(functions) != len(kinds.Deployed) || functions[0].Environment.Variables[config.TableVariable] != *table {
		t.Errorf("deployed %+v", functions)
	}
}
