package firewall_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"google.golang.org/api/compute/v1"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/shared/kinds/gcp/firewall"
	"github.com/fleetward/fleetward/shared/kops"
)

func wantRules(t *testing.T, manifest string, got []string, rules []*compute.Firewall) {
	t.Helper()
	want := Must(firewall.Describe(rules))(t)
	if !slices.Equal(got, want) {
		t.Errorf("%s: got\n%s\nwant\n%s", manifest, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func readCluster(t *testing.T, manifest string) *kops.Cluster {
	return Must(ParseManifest(manifest, Must(os.ReadFile(manifest))(t)))(t)
}

func TestTheDesiredRulesAreThoseOfTheReference(t *testing.T) {
	for _, manifest := range Reference(t, "manifests/minimal_gce*/cluster.yaml") {
		var rules []*compute.Firewall
		Check(t, json.Unmarshal(Must(os.ReadFile(filepath.Join(filepath.Dir(manifest), "firewalls.json")))(t), &rules))
		wantRules(t, manifest, firewall.Desired(readCluster(t, manifest), 37), rules)
	}
}

// TestTheDesiredRulesAreThoseThatKopsExpectsOfItself reads the golden files of each release whose source is in the module cache.
func TestTheDesiredRulesAreThoseThatKopsExpectsOfItself(t *testing.T) {
	cache := strings.TrimSpace(string(Must(exec.CommandContext(t.Context(), "go", "env", "GOMODCACHE").Output())(t)))
	compared := 0
	for _, release := range firewall.Releases {
		pattern := fmt.Sprintf("%s/k8s.io/kops@v1.%d.*/tests/integration/update_cluster/*gce*/kubernetes.tf", cache, release)
		for _, golden := range Must(filepath.Glob(pattern))(t) {
			c := readCluster(t, filepath.Join(filepath.Dir(golden), "in-v1alpha2.yaml"))
			wantRules(t, golden, firewall.Desired(c, release), terraformRules(string(Must(os.ReadFile(golden))(t))))
			compared++
		}
	}
	if t.Logf("compared %d clusters", compared); compared == 0 {
		t.Skip("kOps's source is not there: run scripts/tools.sh kops")
	}
}

func terraformRules(text string) (rules []*compute.Firewall) {
	values := func(block, key string) []string {
		match := regexp.MustCompile(`(?m)^\s*` + key + `\s*= (.*)$`).FindStringSubmatch(block)
		if match == nil {
			return nil
		}
		return strings.FieldsFunc(match[1], func(r rune) bool { return strings.ContainsRune(`[]", `, r) })
	}
	for _, block := range regexp.MustCompile(`(?s)resource "google_compute_firewall".*?\n}`).FindAllString(text, -1) {
		f := &compute.Firewall{
			Name: values(block, "name")[0], Disabled: slices.Contains(values(block, "disabled"), "true"),
			SourceRanges: values(block, "source_ranges"), SourceTags: values(block, "source_tags"), TargetTags: values(block, "target_tags"),
		}
		for _, allow := range regexp.MustCompile(`(?s)allow \{.*?}`).FindAllString(block, -1) {
			f.Allowed = append(f.Allowed, &compute.FirewallAllowed{IPProtocol: values(allow, "protocol")[0], Ports: values(allow, "ports")})
		}
		rules = append(rules, f)
	}
	return rules
}

func TestTheSpecDecidesTheRules(t *testing.T) {
	const (
		balancer   = "api: {loadBalancer: {type: Public}}, "
		everything = "ah, esp, icmp, sctp, tcp, udp"
		etcd       = balancer + "networking: {cilium: {}}, etcdClusters: [{name: cilium}]"
	)
	for _, c := range []struct {
		name, spec, role string
		release          kops.Release
		id, want         string
	}{
		{"c", "", "Bastion", 36, "ssh-external-to-bastion", "tcp 22 from 192.0.2.0/24 to bastion"},
		{"c", "", "Bastion", 36, "ssh-external-to-bastion-ipv6", "tcp 22 from 2001:db8::/32 to bastion"},
		{"c", "", "Bastion", 36, "bastion-to-master-ssh-ipv6", "tcp 22 from bastion to control-plane, master"},
		{"c", "", "Bastion", 36, "ssh-external-to-node", ""},
		{"c", balancer, "", 36, "https-api", "tcp 443 from 198.51.100.0/24 to control-plane"},
		{"c", balancer, "", 36, "https-api-ipv6", "tcp 443 from ::/0 to control-plane, disabled"},
		{"c", balancer, "", 36, "lb-health-checks", "tcp from 130.211.0.0/22, 209.85.152.0/22, 209.85.204.0/22, 35.191.0.0/16 to control-plane"},
		{"c", balancer, "", 36, "kubernetes-master-https", ""},
		{"c", balancer, "", 36, "kops-controller", ""},
		{"c", balancer, "APIServer", 36, "https-api", "tcp 443 from 198.51.100.0/24 to apiserver, control-plane"},
		{"c", balancer, "APIServer", 35, "https-api", "tcp 443 from 198.51.100.0/24 to control-plane"},
		{"c", balancer + "topology: {dns: {type: None}}", "APIServer", 37, "kops-controller", "tcp 3988 from 198.51.100.0/24 to control-plane"},
		{"c.k8s.local", balancer, "", 36, "kops-controller", "tcp 3988 from 198.51.100.0/24 to control-plane"},
		{"c.k8s.local", balancer, "", 35, "kops-controller", ""},
		{
			"c.k8s.local", "", "", 35, "node-to-master",
			"tcp 10250, tcp 3988, tcp 3993, tcp 4000, tcp 443, udp 3993, udp 4000 from node to control-plane, master",
		},
		{"c", etcd, "", 36, "cilium-etcd", "tcp 4003 from 198.51.100.0/24 to control-plane"},
		{"c", etcd, "", 35, "cilium-etcd", ""},
		{"c", etcd, "", 35, "node-to-master", "tcp 10250, tcp 3988, tcp 4003, tcp 443, udp 8472 from node to control-plane, master"},
		{
			"c", "networking: {calico: {}}", "", 36, "node-to-master",
			"ipip, tcp 10250, tcp 179, tcp 3988, tcp 443 from node to control-plane, master",
		},
		{"c", "networking: {calico: {}}", "", 36, "node-to-node", "ah, esp, icmp, ipip, sctp, tcp, udp from node to node"},
		{"c", "networking: {kuberouter: {}}", "", 36, "node-to-node", everything + " from node to node"},
		{"c", "networking: {kubenet: {}}", "", 36, "pod-cidrs-to-node", everything + " from 100.96.0.0/11 to node"},
		{"c", "networking: {kubenet: {}}", "", 36, "pod-cidrs-to-node-ipv6", "ah, esp, icmpv6, sctp, tcp, udp from ::/0 to node, disabled"},
		{"c", "networking: {kubenet: {}}", "", 36, "pod-cidrs-to-master", ""},
		{"c", "networking: {kubenet: {}}, nonMasqueradeCIDR: '::/0'", "", 36, "pod-cidrs-to-node", ""},
		{"c", "networking: {gce: {}}, podCIDR: 10.4.0.0/14", "", 36, "pod-cidrs-to-https-api", "tcp 443 from 10.4.0.0/14 to control-plane"},
		{
			"c", "networking: {kindnet: {}}, podCIDR: 10.4.0.0/14", "", 37, "pod-cidrs-to-master",
			"tcp 10249, tcp 10250, tcp 10257, tcp 10259, tcp 2382, tcp 2384, tcp 3988, tcp 443, tcp 9100 from 10.4.0.0/14 to control-plane, master",
		},
		{
			"c", "kubeAPIServer: {serviceNodePortRange: 1000+9}", "", 36, "nodeport-external-to-node",
			"tcp 1000-1009, udp 1000-1009 from 0.0.0.0/0 to node, disabled",
		},
	} {
		manifest := fmt.Sprintf(`{apiVersion: kops/v1alpha2, kind: Cluster, metadata: {name: %s}, spec: {cloudProvider: gce,
			subnets: [{name: a, region: r, type: Public}], sshAccess: [192.0.2.0/24, '2001:db8::/32'],
			kubernetesApiAccess: [198.51.100.0/24], %s}}`, c.name, c.spec)
		for role := range strings.FieldsSeq("Master Node " + c.role) {
			manifest += fmt.Sprintf("\n---\n{apiVersion: kops/v1alpha2, kind: InstanceGroup, metadata: {name: %s}, spec: {role: %s}}",
				strings.ToLower(role), role)
		}
		cluster := Must(ParseManifest("m.yaml", []byte(strings.ReplaceAll(manifest, "\t", " "))))(t)
		got := ""
		for _, line := range firewall.Desired(cluster, c.release) {
			if rest, is := strings.CutPrefix(line, c.id+"-"+cluster.DashedName()+": "); is {
				got = strings.ReplaceAll(rest, "tag "+cluster.DashedName()+"-k8s-io-role-", "")
			}
		}
		if got != c.want {
			t.Errorf("%s of {%s} %s under 1.%d: got %q, want %q", c.id, c.spec, c.role, c.release, got, c.want)
		}
	}
}
