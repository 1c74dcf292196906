package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/google/go-cmp/cmp"

	"github.com/fleetward/fleetward/scripts/localcloud"
	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/deploy/deployment"
	"github.com/fleetward/fleetward/shared/deploy/rollout"
	"github.com/fleetward/fleetward/shared/discovery"
)

const (
	devID       = "222222222222"
	twoAccounts = "accounts:\n  prod: {id: '" + localcloud.AccountID + "'}\n  dev: {id: '" + devID + "', profile: dev}\n"
)

// withDev adds a second account, with a profile and a cluster of the example's name in s3://dev-state.
func (a *app) withDev() *localcloud.Cloud {
	dev := a.cloud.In(devID)
	Must(fixture.LoadInto(a.t.Context(), dev, "dev-state", Must(fixture.Example())(a.t)))(a.t)
	a.env = Must(localcloud.Profiles(a.dir, "deployer", map[string]*localcloud.Cloud{"dev": dev}))(a.t)
	return dev
}

// stacks returns the templates by where they go, as ACCOUNT/REGION/NAME.
func (a assembly) stacks(t *testing.T) map[string]template {
	var manifest struct {
		Artifacts map[string]struct {
			Type, Environment string
			Properties        struct{ StackName string }
		}
	}
	Check(t, json.Unmarshal(Must(os.ReadFile(filepath.Join(string(a), "manifest.json")))(t), &manifest))
	stacks := map[string]template{}
	for id, artifact := range manifest.Artifacts {
		if name := artifact.Properties.StackName; artifact.Type == "aws:cloudformation:stack" {
			if name == "" {
				name = id
			}
			stacks[strings.TrimPrefix(artifact.Environment, "aws://")+"/"+name] = a.template(t, id)
		}
	}
	return stacks
}

// withNested returns a stack's resources, and those of its nested stacks, by logical id.
func (a assembly) withNested(tp template) map[string]resource {
	all := maps.Clone(tp.Resources)
	for id, r := range tp.Resources {
		if file, _ := r.Metadata["aws:asset:path"].(string); r.Type == "AWS::CloudFormation::Stack" {
			for inner, r := range a.template(tp.t, strings.TrimSuffix(file, ".template.json")).Resources {
				all[id+"/"+inner] = r
			}
		}
	}
	return all
}

func TestMovingUnderAccountsUpdatesTheStacksInPlace(t *testing.T) {
	const settings = "email: ops@example.com\ntrail: true\nclusters:\n"
	const entries = "- {name: demo.example.com, state: 's3://kops-state', repair: {bastion: auto, iam: manual}%[1]s}\n" +
		"- {name: new.example.com, state: store%[1]s}\n"
	a := newApp(t, settings+fmt.Sprintf(entries, ""))
	abroad := strings.NewReplacer(fixture.Cluster, "new.example.com", "us-east-1", "eu-west-1")
	for name, text := range Must(fixture.Example())(t).State {
		if !strings.HasSuffix(name, ".spec") { // kOps has yet to build it.
			a.write(abroad.Replace("store/"+name), abroad.Replace(text))
		}
	}
	// What may differ is updated in place: the packages, and a nested stack's file and the names of its parameters.
	inPlace := regexp.MustCompile(`[0-9a-f]{64}|referenceto\w+`)
	synth := func() map[string]string {
		a.cdk("synth")
		resources := map[string]string{}
		for place, tp := range a.assembly().stacks(t) {
			resources[place] = compact(t, tp.Outputs)
			for id, r := range a.assembly().withNested(tp) {
				resources[place+" "+id] = r.Type + r.DeletionPolicy + inPlace.ReplaceAllString(compact(t, r.Properties), "")
			}
		}
		return resources
	}
	before := synth()
	a.write(config.DefaultPath, twoAccounts+settings+fmt.Sprintf(entries, ", account: prod"))
	if diff := cmp.Diff(before, synth()); diff != "" {
		t.Error(diff)
	}
	stacks := a.assembly().stacks(t)
	if len(stacks) != 3 {
		t.Errorf("the stacks are %v", slices.Sorted(maps.Keys(stacks)))
	}
	tp := stacks[localcloud.AccountID+"/us-east-1/"+home]
	tp.wantReleasedStateKept("app")
	// The ids are those of 0.1.0, and the next synth must know the trail by them.
	trailed := stacks[localcloud.AccountID+"/eu-west-1/fleetward-eu-west-1"].Resources
	if trailed["Trail022F0CF2"].Type == "" || trailed["TrailLogs3B05809D"].Type == "" || !rollout.HoldsTrail(compact(t, trailed)) ||
		rollout.HoldsTrail(compact(t, tp.Resources)) {
		t.Errorf("the trail is not known among %v", slices.Sorted(maps.Keys(trailed)))
	}
	if _, kept := tp.Resources["notifyQueuefleetwarduseast1Findings380DF2A1429684AE"]; !kept {
		t.Errorf("the subscription is not as Topic.AddSubscription names it: %v", slices.Sorted(maps.Keys(tp.Resources)))
	}
}

func TestNoStackKnowsOfAnotherAccount(t *testing.T) {
	a := newApp(t, twoAccounts+`notify: [{securityHub: true, clusters: ["*"]}]
clusters:
- {name: demo.example.com, account: prod, state: "s3://kops-state", repair: {sshkey: auto}}
- {name: "*", account: dev, state: "s3://dev-state"}
`)
	a.withDev()
	Must(s3.NewFromConfig(a.cloud.Config(localcloud.Setup), func(o *s3.Options) { o.UsePathStyle = true }).PutObject(t.Context(),
		&s3.PutObjectInput{Bucket: new("dev-state"), Key: new("broken.example.com/config"), Body: strings.NewReader("spec: [")}))(t)
	if output := a.cdk("synth", "--strict"); strings.Count(output, "Building the functions") != 1 {
		t.Errorf("expected one build:\n%s", output)
	}
	stacks := a.assembly().stacks(t)
	for own, other := range map[string]string{localcloud.AccountID: devID, devID: localcloud.AccountID} {
		tp := stacks[own+"/us-east-1/"+home]
		if text := compact(t, a.assembly().withNested(tp)); len(stacks) != 2 || strings.Contains(text, other) {
			t.Fatalf("%s names %s, or the stacks are %v", own, other, slices.Collect(maps.Keys(stacks)))
		}
		for _, rule := range tp.all("Events::Rule", "") {
			if text := compact(t, rule.Properties); !strings.Contains(text, "Schedule") && !strings.Contains(text, `"account":["`+own+`"]`) {
				t.Errorf("a rule matches any account: %s", text)
			}
		}
	}

	tp := stacks[devID+"/us-east-1/"+home]
	if text := compact(t, tp.Resources); strings.Contains(text, "example.com") || !strings.Contains(text, "dev-state") {
		t.Errorf("the stack of a whole store depends on what is in it, or cannot read it: %s", text)
	}
	for _, function := range []string{"reconcile-sshkey", "verify-instance", "quarantine", config.Remediate, config.Notify} {
		path := filepath.Join(a.asset(tp, function), config.DefaultPath)
		packaged := Must(config.Load(path))(t)
		fleet := Must(discovery.LoadFleet(path, packaged, devID, "nowhere"))(t)
		if len(packaged.Clusters) != 0 || len(packaged.Stores) != 1 || !slices.Equal(fleet.Regions, []string{"us-east-1"}) {
			t.Errorf("%s has %+v and %+v", function, packaged, fleet)
		}
		if writes := tp.guardedWrites(function); len(writes) > 0 && function != config.Notify {
			t.Errorf("%s may %v", function, writes)
		}
	}
	program := func(tp template) os.FileInfo {
		return Must(os.Stat(filepath.Join(a.asset(tp, config.Remediate), "bootstrap")))(t)
	}
	if !os.SameFile(program(tp), program(stacks[localcloud.AccountID+"/us-east-1/"+home])) {
		t.Error("each account has its own copy of a program")
	}
}

func TestARefusedAccountStopsOnlyTheCommandsThatSelectIt(t *testing.T) {
	a := newApp(t, twoAccounts+`clusters:
- {name: demo.example.com, account: prod, state: "s3://kops-state"}
- {name: demo.example.com, account: dev, state: "s3://dev-state"}
`)
	const reason = "Error: account dev (222222222222): "
	if output := a.cdk("synth", "--quiet", "--strict", "!dev/*"); !strings.Contains(output, reason) {
		t.Errorf("nothing says why dev is left out:\n%s", output)
	}
	for place := range a.assembly().stacks(t) {
		if strings.HasSuffix(place, home) != strings.HasPrefix(place, localcloud.AccountID) {
			t.Errorf("there is a stack %s", place)
		}
	}
	a.cloud.TakeCalls()
	for _, selection := range []string{"--all", "dev/*"} {
		output, err := a.try("deploy", "--app="+string(a.assembly()), selection, "--require-approval=never")
		if err == nil || !strings.Contains(output, "'!dev/*'") {
			t.Errorf("deploy %s: %v\n%s", selection, err, output)
		}
	}
	if calls := a.cloud.TakeCalls().Names(); strings.Contains(fmt.Sprint(calls), "cloudformation:") {
		t.Errorf("a refused deploy called %v", calls)
	}
}

func TestOneDeployReachesEveryAccountByTheCDKsRoles(t *testing.T) {
	a := newApp(t, twoAccounts+`clusters:
- {name: demo.example.com, account: prod, state: "s3://kops-state"}
- {name: demo.example.com, account: dev, state: "s3://dev-state", settle: 5m}
`)
	dev := a.withDev()
	a.cdk("bootstrap", "aws://"+localcloud.AccountID+"/us-east-1")
	synthesised := "--app=" + string(a.assembly()) // The bootstrap has run the app.
	inDev := a
	inDev.env = append(dev.Variables("administrator"), "AWS_ENDPOINT_URL="+strings.Replace(dev.URL, "127.0.0.1", "localhost", 1))
	inDev.cdk("bootstrap", "--app", "", "aws://"+devID+"/us-east-1", "--trust", localcloud.AccountID,
		"--cloudformation-execution-policies", "arn:aws:iam::aws:policy/AdministratorAccess")
	deployer := "cdk-hnb659fds-deploy-role-" + devID + "-us-east-1"
	for _, role := range []string{deployer, strings.Replace(deployer, "deploy", "file-publishing", 1)} {
		dev.Trust(role, localcloud.AccountID) // The local cloud does not read a role's trust policy.
	}
	dev.TakeCalls()
	a.cdk("deploy", synthesised, "--all", "--require-approval=never", "--method=direct")

	if calls := dev.TakeCalls().By(localcloud.Role(deployer)).Names(); !slices.Contains(calls, "cloudformation:CreateStack") {
		t.Errorf("the CDK's role called %v", calls)
	}
	for account, settle := range map[*localcloud.Cloud]string{a.cloud: "2m0s", dev: "5m0s"} {
		found := Must(deployment.Find(t.Context(), config.Account{}, account.Config(localcloud.Setup)))(t)
		if got := found.Settings.Clusters[fixture.Cluster]["settle"]; got != settle || !strings.Contains(found.Topic, account.ID) {
			t.Errorf("%s has %+v", account.ID, found)
		}
	}
}
