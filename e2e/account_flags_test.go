package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/fleetward/fleetward/scripts/localcloud"
	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
	"github.com/fleetward/fleetward/scripts/localcloud/gce"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/deploy/deployment"
	"github.com/fleetward/fleetward/shared/kinds"
)

const lostID = "333333333333"

// namesakeBench has the example in two accounts: prod, which is the ambient one, and dev, by a role.
type namesakeBench struct {
	*bench
	dev      *localcloud.Cloud
	devRole  string
	accounts string
}

func newNamesakeBench(t *testing.T) namesakeBench {
	b := namesakeBench{bench: newBench(t)}
	b.dev = b.cloud.In(devID)
	Must(fixture.LoadInto(t.Context(), b.dev, "dev-state", Must(fixture.Example())(t)))(t)
	b.devRole = b.dev.Trust("guard", operator.ARN())
	b.accounts = fmt.Sprintf("accounts:\n  prod: {id: %q}\n  dev: {id: %q, role: %q}\n", b.cloud.ID, devID, b.devRole)
	b.write(config.DefaultPath, b.accounts+b.clusters())
	return b
}

func (b namesakeBench) clusters() string {
	return fmt.Sprintf("clusters:\n- {name: %[1]s, account: prod, state: %[2]q}\n- {name: %[1]s, account: dev, state: 's3://dev-state'}\n",
		b.Cluster, fixture.StateURL)
}

// addLostAccount adds one that has only the ambient credentials, which are prod's.
func (b namesakeBench) addLostAccount() {
	b.write(config.DefaultPath, fmt.Sprintf("%s  lost: {id: %q}\n%s- {name: lost.example.com, account: lost, state: 's3://lost-state'}\n",
		b.accounts, lostID, b.clusters()))
}

func (b namesakeBench) deleteDevsKeyPair() {
	client := ec2.NewFromConfig(b.dev.Config(localcloud.Setup))
	name := Must(client.DescribeKeyPairs(b.t.Context(), nil))(b.t).KeyPairs[0].KeyName
	Must(client.DeleteKeyPair(b.t.Context(), &ec2.DeleteKeyPairInput{KeyName: name}))(b.t)
}

func TestAWriteToNamesakesNeedsTheAccount(t *testing.T) {
	b := newNamesakeBench(t)
	b.deleteDevsKeyPair()
	b.cli(2, "plan", "--name", b.Cluster, "--only", "sshkey").
		says("prod/"+b.Cluster+": sshkey is in order", "dev/"+b.Cluster+": sshkey differs", "of 2 accounts")
	var planned struct {
		Changes []struct{ ID, Account string }
	}
	Check(t, json.Unmarshal([]byte(b.cli(2, "plan", "--only", "sshkey", "-o", "json").stdout), &planned))
	if len(planned.Changes) != 1 || planned.Changes[0].Account != devID {
		t.Fatalf("planned %+v", planned)
	}

	b.cloud.TakeCalls()
	b.dev.TakeCalls()
	for _, args := range [][]string{
		{"apply", "--yes", "--name", b.Cluster},
		{"apply", "--yes", "--finding", planned.Changes[0].ID},
		{"invoke", "apply", "--yes", "--name", b.Cluster},
		{"pause", "--name", b.Cluster},
		{"resume", "--name", b.Cluster},
		{"accept", "--yes", "--name", b.Cluster},
		{"quarantine", "i-0123456789abcdef0", "--yes", "--name", b.Cluster},
		{"release", "10.0.0.5", "--yes"},
		{"pause", "--region", "us-east-1"},
		{"apply", "--yes", "--name", b.Cluster, "--state", "s3://a-third-store"},
		{"apply", "--yes", "--name", b.Cluster, "--state", fixture.StateURL, "--account", "dev"}, // That is prod's spec.
	} {
		b.cli(1, args...).says("--account")
	}
	if calls := slices.Concat(b.cloud.TakeCalls(), b.dev.TakeCalls()); len(calls) > 0 {
		t.Fatalf("a refusal made the calls %v", calls.Names())
	}

	b.cli(0, "apply", "--yes", "--only", "sshkey", "--name", b.Cluster, "--state", "s3://dev-state", "--account", devID).
		says("✓ dev/" + b.Cluster)
	wantWrites(t, b.cloud.TakeCalls())
	wantWrites(t, b.dev.TakeCalls(), "ec2:ImportKeyPair")
	b.wantRestored()
	b.cli(0, "verify").says("prod/"+b.Cluster, "dev/"+b.Cluster)
	b.cli(0, "export").says(`"account": "`+devID, `"account": "`+b.cloud.ID)
}

func TestNothingIsReadWithAnotherAccountsCredentials(t *testing.T) {
	b := newNamesakeBench(t)
	b.addLostAccount()
	for _, args := range [][]string{
		{"plan"},
		{"apply", "--yes"},
		{"verify"},
		{"export"},
		{"status"},
		{"pause"},
		{"resume"},
		{"redrive"},
		{"history"},
		{"accept"},
		{"report", "--out", "report.html"},
		{"invoke", "plan"},
		{"quarantine", "i-0123456789abcdef0"},
	} {
		b.cloud.TakeCalls()
		b.cli(1, append(args, "--account", "lost")...).says("account lost ("+lostID+")", operator.ARN(), "give accounts.lost a profile or a role")
		if calls := b.cloud.TakeCalls().Names(); !slices.Equal(calls, []string{"sts:GetCallerIdentity"}) {
			t.Errorf("%s called %v", args[0], calls)
		}
	}
	b.cli(1, "plan", "--only", "sshkey").
		says("prod/"+b.Cluster+": sshkey is in order", "dev/"+b.Cluster+": sshkey is in order", "after 1 error")
	b.cli(1, "verify", "-o", "json").says(`"account": "`+devID, `"account lost (`)
	b.cli(1, "export").says(`"account": "`+devID, `"unread": [`, `"account lost (`, "Failed in lost")
	if r := b.cli(1, "export", "--format", "terraform"); r.stdout != "" {
		t.Errorf("exported %s", r.stdout)
	}
	host := b.write("node.yaml", "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n"+
		"  cluster: {name: edge, region: us-east-1}\n  hybrid: {ssm: {activationCode: c, activationId: i}}\n"+
		"  kubelet: {flags: [--node-ip=127.0.0.1]}\n")
	b.cli(1, "check-ip", "--node-config", host, "--account", "lost").says("so nothing was read")

	b.configure("")
	b.cli(1, "plan", "--account", lostID).says("so nothing was read", "--profile")
	b.cli(0, "plan", "--account", b.cloud.ID, "--only", "sshkey")
	b.cli(1, "plan", "--account", "prod").says("no configuration names accounts")
}

func TestAnAccountsOwnProfileOutranksTheAmbientCredentials(t *testing.T) {
	b := newNamesakeBench(t)
	b.env = append(b.env, Must(localcloud.Profiles(t.TempDir(), operator, map[string]*localcloud.Cloud{"p": b.cloud, "d": b.dev}))(t)...)
	b.write(config.DefaultPath, fmt.Sprintf("accounts:\n  prod: {id: %q}\n  dev: {id: %q, profile: d}\n%s", b.cloud.ID, devID, b.clusters()))
	b.cli(0, "plan", "--only", "sshkey")
	b.cli(0, "plan", "--only", "sshkey", "--profile", "p")
	b.cli(1, "plan", "--only", "sshkey", "--profile", "d").says("account prod (", "dev/"+b.Cluster+": sshkey is in order")
	b.cli(1, "plan", "--only", "sshkey", "--profile", "p", "--account", "dev").says("with the profile p you are")
}

func TestTheFleetsViewsSayWhichAccountTheyLack(t *testing.T) {
	b := newNamesakeBench(t)
	b.deployAsConfigured(config.SSHKey)
	devStack := Must(b.dev.Deploy(t.Context(), filepath.Join(b.dir, config.DefaultPath), kinds.Deployed, config.SSHKey))(t)
	t.Cleanup(devStack.Close)
	Check(t, b.stack.Publish(t.Context(), config.SSHKey))
	Check(t, devStack.Publish(t.Context(), config.SSHKey))
	b.addLostAccount()

	// Prod's topic must not hear of dev's pause.
	ambient := b.env
	topic := Must(deployment.Find(t.Context(), config.Account{}, b.cloud.Config(localcloud.Setup)))(t).Topic
	b.env = append(slices.Clone(ambient), config.TopicVariable+"="+topic)
	b.cli(0, "pause", "--account", "dev", "--only", "sshkey", "--reason", "an upgrade").says("dev/" + b.Cluster + " sshkey: paused")
	b.env = ambient
	here, there := Must(b.stack.TakeFindings(t.Context()))(t), Must(devStack.TakeFindings(t.Context()))(t)
	if len(here) != 0 || len(there) != 1 {
		t.Errorf("prod heard %v, and dev %v", here, there)
	}

	status := b.cli(1, "status", "--only", "sshkey").says("prod/"+b.Cluster, "dev/"+b.Cluster+": sshkey", "1 not read in full")
	if strings.Count(status.stdout, "an upgrade") != 1 {
		t.Error(status.stdout)
	}
	b.cli(1, "history").says("dev/"+b.Cluster, "assumed-role/guard/fleetward-operator", "This is not the whole fleet")
	b.cli(1, "history", "-o", "json").says(`"unread": [`, `"account":"`+devID)
	b.cli(1, "history", "-o", "csv").says(devID, `"THIS EXPORT IS INCOMPLETE`)
	b.cli(0, "history", "--account", "prod").says("No entries")
	b.cli(1, "report", "--out", "report.html").says("Some accounts could not be read")
	wantText(t, readText(t, filepath.Join(b.dir, "report.html")), "<h3>prod/"+b.Cluster, "<h3>dev/"+b.Cluster, "Left out: account lost")
	b.cli(1, "resume", "--only", "sshkey").says("dev/"+b.Cluster+" sshkey: resumed", "prod/"+b.Cluster+" sshkey: was not stopped")
}

func TestAClusterThatNamesNoAccountIsNotLeftToTheAmbientCredentials(t *testing.T) {
	b := newNamesakeBench(t)
	for key, text := range b.State {
		Check(t, os.MkdirAll(filepath.Join(b.dir, "state", filepath.Dir(key)), 0o700))
		b.write(filepath.Join("state", key), text)
	}
	b.write(config.DefaultPath, fmt.Sprintf("%sclusters: [{name: %s, state: state}]", b.accounts, b.Cluster))
	b.cloud.TakeCalls()
	for _, args := range [][]string{{"plan"}, {"apply", "--yes"}, {"pause"}, {"status"}, {"export"}, {"release", "i-0123456789abcdef0"}} {
		b.cli(1, args...).says("fleetward.yaml: clusters[0].account: missing")
	}
	if calls := b.cloud.TakeCalls(); len(calls) > 0 {
		t.Errorf("called %v", calls.Names())
	}
}

func TestAFileWithAccountsTakesAManifestForGoogleCloud(t *testing.T) {
	b := newNamesakeBench(t)
	g := Must(gce.Start(t.Context()))(t)
	t.Cleanup(g.Close)
	Check(t, g.LoadExample())
	b.env = append(b.env, g.Variables()...)
	manifest := Must(filepath.Abs("../examples/gce.yaml"))(t)
	b.write(config.DefaultPath, fmt.Sprintf("%s%s- {name: %s, manifest: %q}\n", b.accounts, b.clusters(), gce.Cluster, manifest))
	b.cli(0, "plan", "--only", "bastion").says("dev/"+b.Cluster+": bastion is in order", "\n"+gce.Cluster+": bastion is in order")
}
