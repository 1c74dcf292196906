package kops_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/text/yamlfile"
)

func example(t *testing.T) string { return string(Must(os.ReadFile("../../examples/cluster.yaml"))(t)) }

const credential = `
---
apiVersion: kops.k8s.io/v1alpha2
kind: SSHCredential
spec:
  publicKey: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIIMCNNo1ZGhFX3Zfl682fLw/cif9JYFBsi3eNubr7QUr
`

func TestKeyPairName(t *testing.T) {
	const derived = "kubernetes.demo.example.com-d6:15:df:45:9e:23:f1:6e:83:7e:17:64:40:ff:cd:b9"
	const addon = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: other}\n"
	for _, c := range []struct{ field, tail, want string }{
		{"", credential + addon, derived},
		{"", "", ""},
		{`sshKeyName: ""`, credential, ""},
		{"sshKeyName: ours", "", "ours"},
		{"sshkeyname: ours", credential, "ours"},
	} {
		text := strings.Replace(example(t), "spec:\n", "spec:\n  "+c.field+"\n", 1) + c.tail
		name, isDerived := Must(ParseManifest("m.yaml", []byte(text)))(t).KeyPairName()
		if name != c.want || isDerived != (c.want == derived) {
			t.Errorf("%+v: got %q, derived %v", c, name, isDerived)
		}
	}
}

func TestTheRegionComesFromTheZones(t *testing.T) {
	for zone, want := range map[string]string{
		"eu-west-1c": "eu-west-1", "us-gov-west-1a": "us-gov-west-1", "us-west-2-lax-1a": "us-west-2", "eusc-de-east-1a": "eusc-de-east-1",
	} {
		text := strings.NewReplacer("us-east-1a", zone, "us-east-1b", zone).Replace(example(t))
		if got := Must(ParseManifest("m.yaml", []byte(text)))(t).Region; got != want {
			t.Errorf("%s: got %s", zone, got)
		}
	}
}

func TestAValueThatCannotBeUnderstoodIsAnError(t *testing.T) {
	for _, c := range [][3]string{
		{"v1alpha2", "v1alpha3", "m.yaml: apiVersion: unknown version"},
		{"kind: InstanceGroup", "kind: InstanceGruop", `did you mean "InstanceGroup"?`},
		{"cloudProvider: aws", "cloudProvider: azure", `spec.cloudProvider: unknown cloud provider "azure"`},
		{"cloudProvider: aws", "", "spec.cloudProvider: missing"},
		{"dnsZone: example.com", "sshKeyName: [a]", "spec.sshKeyName: expected a single value"},
		{"type: Utility", "type: Utilty", `spec.subnets[2].type: unknown subnet type "Utilty"`},
		{"zone: us-east-1b", "zone: eu-west-1b", "spec.subnets[1]: is in eu-west-1"},
		{"zone: us-east-1b", "zone: us-east-1", "spec.subnets[1].zone"},
		{"name: private-b", "name: private-a", "listed twice"},
		{"192.0.2.0/24", "192.0.2.0/33", `spec.sshAccess[0]: "192.0.2.0/33" is not a CIDR`},
		{"192.0.2.0/24", "sg-0123", "spec.sshAccess[0]"},
		{"10.40.1.0/24", "10.40.1/24", "spec.subnets[3].cidr"},
		{"    bastion:\n", "    bastion:\n      loadBalancer: {type: Private}\n", `spec.topology.bastion.loadBalancer.type: unknown load balancer type "Private"`},
		{"    bastion:\n", "    bastion:\n      loadBalancer: {additionalSecurityGroups: ['*']}\n", "additionalSecurityGroups[0]"},
		{"ssh.demo", "s*h.demo", "spec.topology.bastion.bastionPublicName"},
		{`"Effect":"Allow",`, `"Effect":"Allow"`, "spec.additionalPolicies.node: not a JSON list of policy statements"},
		{`"Action":`, `"When":{},"Action":`, `unknown field "When"`},
		{`"Allow"`, `"Permit"`, "spec.additionalPolicies.node: statement 1: its Effect"},
		{"    node: '", "    nodes: '", `spec.additionalPolicies: unknown role "nodes": did you mean "node"?`},
		{"    node:\n", "    master: []\n    control-plane:\n", "given twice"},
		{"policy/metrics", "role/metrics", "spec.externalPolicies.node[0]"},
		{"allowContainerRegistry: true", "permissionsBoundary: boundary", "spec.iam.permissionsBoundary"},
		{"role: Node", "role: Node\n  iam: {profile: nodes}", "spec.iam.profile"},
		{"role: Node", "role: Node\n  iam: {profile: 'arn:aws:iam::1:instance-profile/a/masters.demo.example.com'}", "spec.iam.profile of InstanceGroup workers"},
		{"role: Node", "role: Worker", `spec.role: unknown role "Worker"`},
		{"role: Node", "", "spec.role of InstanceGroup workers: missing"},
		{"name: workers", "name: bastions", "InstanceGroup bastions is given twice"},
		{"cluster: demo.example.com", "cluster: other.example.com", "but the Cluster is demo.example.com"},
		{"ssh-ed25519 AAAAC3", "ssh-ed25519 ", "spec.publicKey of the SSHCredential: not an SSH public key"},
	} {
		text := strings.Replace(example(t)+credential, c[0], c[1], 1)
		if _, err := ParseManifest("m.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s:\n got %v\nwant %s", c[1], err, c[2])
		}
	}
}

func TestAManifestCutInsideItsClusterIsAnError(t *testing.T) {
	text := example(t)
	for end := range strings.Index(text, "role:") {
		if _, err := ParseManifest("m.yaml", []byte(text[:end])); err == nil {
			t.Fatalf("accepted:\n%s", text[:end])
		}
	}
}

func TestOwnership(t *testing.T) {
	c := &kops.Cluster{Name: "c"}
	for _, row := range []struct {
		tags kops.Tags
		want bool
	}{
		{kops.Tags{"KubernetesCluster": "c", "kubernetes.io/cluster/c": "owned"}, true},
		{kops.Tags{"KubernetesCluster": "c"}, true},
		{kops.Tags{"kubernetes.io/cluster/c": "owned"}, true},
		{kops.Tags{"KubernetesCluster": "c", "kubernetes.io/cluster/c": "shared"}, false},
		{kops.Tags{"KubernetesCluster": "other", "kubernetes.io/cluster/c": "owned"}, false},
		{kops.Tags{"Name": "c"}, false},
	} {
		if got := c.Owns(row.tags); got != row.want {
			t.Errorf("%v: got %v", row.tags, got)
		}
	}
}

type names struct {
	Roles, KeyPairs, BastionGroups, BastionLoadBalancers, BastionTargetGroups, ManagedInstanceGroups []string
}

func TestNamesAreThoseThatKopsDerives(t *testing.T) {
	for _, dir := range Reference(t, "manifests/*") {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			read := func(name string) []byte { return Must(os.ReadFile(filepath.Join(dir, name)))(t) }
			c := Must(ParseManifest("cluster.yaml", read("cluster.yaml")))(t)
			Check(t, c.AddPublicKey(read("id_rsa.pub")))
			var got, want names
			Check(t, json.Unmarshal(read("names.json"), &want))
			if name, _ := c.KeyPairName(); name != "" {
				got.KeyPairs = []string{name}
			}
			for _, role := range c.ManagedRoles() {
				if c.Provider == kops.AWS {
					got.Roles = append(got.Roles, c.RoleName(role))
				}
			}
			slices.Sort(got.Roles)
			if len(c.GroupsOf(kops.Bastion)) > 0 {
				got.BastionGroups = []string{c.BalancerGroupName(), c.SecurityGroupName(kops.Bastion)}
				got.BastionLoadBalancers, got.BastionTargetGroups = []string{c.BalancerName("")}, []string{c.BalancerName("")}
			}
			for _, document := range Must(yamlfile.Documents(dir, read("cluster.yaml")))(t) {
				var group struct {
					Metadata struct {
						Name string `yaml:"name"`
					} `yaml:"metadata"`
					Spec struct {
						Zones []string `yaml:"zones"`
					} `yaml:"spec"`
				}
				Check(t, document.Decode(&group))
				for _, zone := range group.Spec.Zones {
					if c.Provider == kops.GCE {
						got.ManagedInstanceGroups = append(got.ManagedInstanceGroups, c.MIGName(kops.InstanceGroup{Name: group.Metadata.Name}, zone))
					}
				}
			}
			slices.Sort(got.ManagedInstanceGroups)
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func FuzzParseManifest(f *testing.F) {
	for _, name := range []string{"cluster", "gce"} {
		f.Add(append(Must(os.ReadFile("../../examples/"+name+".yaml"))(f), credential...))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := ParseManifest("m.yaml", data)
		if err == nil && (len(c.Groups) == 0 || len(c.BalancerName("")) > 32 || len(c.RoleName(kops.Node)) > 64 || len(c.MIGName(c.Groups[0], "z-a")) > 63) {
			t.Errorf("accepted %+v", c)
		}
	})
}
