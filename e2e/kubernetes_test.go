package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typed "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
)

// kube is a real kube-apiserver with etcd.
type kube struct {
	t *testing.T
	*envtest.Environment
	nodes typed.NodeInterface
}

// startKube takes pairs of a flag and its value for the API server.
func startKube(t *testing.T, flags ...string) kube {
	Tool(t, "etcd")
	log.SetLogger(klog.Background().V(9))
	k := kube{t: t, Environment: &envtest.Environment{BinaryAssetsDirectory: filepath.Dir(Tool(t, "kube-apiserver")), ControlPlaneStartTimeout: 2 * time.Minute, UseExistingCluster: new(false)}}
	arguments := k.ControlPlane.GetAPIServer().Configure().Set("advertise-address", "127.0.0.1")
	for i := 0; i < len(flags); i += 2 {
		arguments.Set(flags[i], flags[i+1])
	}
	config := Must(k.Start())(t)
	t.Cleanup(func() { Check(t, k.Stop()) })
	config.QPS = -1
	k.nodes = Must(typed.NewForConfig(config))(t).Nodes()
	return k
}

func (k kube) join(name, providerID string, labels map[string]string, addresses ...string) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}, Spec: corev1.NodeSpec{ProviderID: providerID}}
	for _, address := range addresses {
		node.Status.Addresses = append(node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: address})
	}
	Must(k.nodes.Create(k.t.Context(), node, metav1.CreateOptions{}))(k.t)
}

// kubeconfig's current context is of no use. The context "real" signs in through an exec plugin.
func (k kube) kubeconfig(b *bench) string {
	credential := fmt.Sprintf(`{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"clientCertificateData": %q, "clientKeyData": %q}}`,
		k.Config.CertData, k.Config.KeyData)
	path := filepath.Join(b.dir, "kubeconfig")
	Check(k.t, clientcmd.WriteToFile(clientapi.Config{
		CurrentContext: "anonymous",
		Clusters:       map[string]*clientapi.Cluster{"c": {Server: k.Config.Host, CertificateAuthorityData: k.Config.CAData}},
		Contexts:       map[string]*clientapi.Context{"real": {Cluster: "c", AuthInfo: "plugin"}, "anonymous": {Cluster: "c", AuthInfo: "nobody"}},
		AuthInfos: map[string]*clientapi.AuthInfo{"nobody": {Token: "wrong"}, "plugin": {Exec: &clientapi.ExecConfig{
			APIVersion: "client.authentication.k8s.io/v1", Command: "cat", Args: []string{b.write("credential.json", credential)}, InteractiveMode: "Never",
		}}},
	}, path))
	return path
}

func TestNodesAreJudgedByTheirInstances(t *testing.T) {
	b, k := newBench(t), startKube(t)
	address := func(id string) string {
		return *Must(b.quiet.EC2.DescribeInstances(t.Context(), &ec2.DescribeInstancesInput{InstanceIds: []string{id}}))(t).Reservations[0].Instances[0].PrivateIpAddress
	}
	worker := func() string { return Must(b.Launch(t.Context(), fixture.Workers))(t) }
	provider := func(id string) string { return "aws:///us-east-1a/" + id }
	group := func(name string) map[string]string { return map[string]string{"kops.k8s.io/instancegroup": name} }
	for _, ids := range b.Instances {
		b.cloud.Age(ids[0], time.Hour)
	}
	master, first := b.Instances["control-plane.masters."+b.Cluster][0], b.Instances[fixture.Workers][0]
	k.join("master", provider(master), nil, address(master))
	renamed := "ip-" + strings.ReplaceAll(address(first), ".", "-") + ".corp.example"
	k.join(renamed, provider(first), group("workers"), address(first))
	want := map[string]string{"master": "verified control-plane", renamed: "verified workers other-domain"}
	verify := []string{"verify", "--kubeconfig", k.kubeconfig(b), "--context", "real", "-o", "json"}
	b.cli(0, verify...).judged(want)
	b.cli(3, verify[:3]...).says("listing the Nodes")
	b.cli(1, "verify", "--kubeconfig", os.DevNull).failsInOneLine("--kubeconfig")
	b.cli(1, "verify", "--kubeconfig", "").failsInOneLine("--kubeconfig is empty")

	k.join("starting", "", nil)
	want["starting"] = "unknown bad-provider-id"
	b.cli(3, verify...).judged(want)

	dead, successor, twice, liar := worker(), worker(), worker(), worker()
	k.join("stale", provider(dead), nil, address(successor))
	b.leave(dead)
	b.terminate(dead)
	b.cloud.Age(successor, 16*time.Minute)
	k.join("twin-a", provider(twice), nil, address(twice))
	k.join("twin-b", "aws:////"+twice, nil, address(twice))
	k.join("climber", provider(worker()), group("control-plane"))
	k.join("liar", provider(liar), nil, address(liar), address(master))
	stopped := worker()
	Must(b.quiet.EC2.StopInstances(t.Context(), &ec2.StopInstancesInput{InstanceIds: []string{stopped}}))(t)
	k.join("sleeper", provider(stopped), nil, "203.0.113.9")
	k.join("junk", "aws:///\x1b[2J", nil)
	k.join("stranger", provider(b.launch("", unrelated)), nil)
	for name, verdict := range map[string]string{
		"stale": "stale-node", "twin-a": "workers duplicate-node", "twin-b": "workers duplicate-node", "climber": "workers wrong-group-label",
		"liar": "workers foreign-address", "sleeper": "workers foreign-address", "junk": "bad-provider-id", "stranger": "no-claim",
	} {
		want[name] = "rejected " + verdict
	}
	// More than one page.
	for i := range 500 {
		k.join(fmt.Sprint("filler-", i), "", nil)
		want[fmt.Sprint("filler-", i)] = "unknown bad-provider-id"
	}
	findings := b.cli(2, verify...).judged(want).says("Read 500 Nodes", "--context real delete node -- stale").json().Findings
	if len(findings) != 2 || findings[0].Name != "stale" || findings[1].Name != successor || !strings.Contains(findings[1].Summary, "has not joined") {
		t.Errorf("got %+v", findings)
	}
	if table := b.cli(2, verify[:5]...).stdout; strings.Contains(table, "\x1b") {
		t.Error("a provider id reached the terminal as it is")
	}
}
