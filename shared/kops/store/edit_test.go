package store_test

import (
	"path/filepath"
	"strings"
	"testing"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/kops/store"
	"github.com/fleetward/fleetward/shared/text/yamlfile"
)

const recordings = "../../../e2e/testdata/recordings/"

func TestWhatKopsHasAppliedHasNoEdit(t *testing.T) {
	folders := Must(filepath.Glob(recordings + "*/state/*"))(t)
	if len(folders) == 0 {
		t.Fatal("there is no recording")
	}
	for _, folder := range folders {
		entry := config.Cluster{Name: filepath.Base(folder), State: filepath.Dir(folder)}
		c := Must(store.NewLoader(nil).Load(t.Context(), entry))(t)
		if c.Kops.Edit != nil {
			t.Errorf("%s:\napplied %+v\n edited %+v", folder, c.Spec, *c.Kops.Edit)
		}
	}
}

func TestAnEditIsToldByContent(t *testing.T) {
	const spec = `apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata: {name: c.example.com}
spec:
  cloudProvider: aws
  configBase: s3://state/c
  subnets: [{name: a, type: Public, zone: us-east-1a SUBNET}]
`
	const allowsA = `additionalPolicies: {node: '[{"Effect": "Allow", "Action": "a", "Resource": "*"}]'}`
	read := func(field string) kops.Spec {
		text := strings.Replace(spec, "SUBNET", "", 1) + "  " + field
		if strings.HasPrefix(field, ",") {
			text = strings.Replace(spec, "SUBNET", field, 1)
		}
		_, parsed, err := kops.ParseSpec(Must(yamlfile.Single("spec", []byte(text)))(t))
		Check(t, err)
		return parsed
	}
	for _, row := range []struct {
		applied, edited string
		isEdit          bool
	}{
		{"keyStore: s3://state/c/pki", "", false},
		{"secretStore: s3://state/c/secrets", "", false},
		{"etcdClusters: [{backups: {backupStore: s3://state/c/backups/etcd/main}}]", "", false},
		{"dnsZone: Z123", "", false},
		{"topology: {dns: {type: Public}}", "", false},
		{"karpenter: {image: 'controller:1.13.0'}", "karpenter: {enabled: true}", false},
		{", cidr: 10.0.0.0/24", "", false},
		{"sshAccess: [10.0.0.0/8, pl-1]", "sshAccess: [pl-1, 10.0.0.0/8]", false},
		{"", "externalPolicies: {node: []}", false},
		{"", "cloudLabels: {}", false},
		{"sshKeyName: a", "sshKeyName: a", false},
		{allowsA, strings.Replace(allowsA, `"a"`, `["A"]`, 1), false},

		{"keyStore: s3://keys/c", "", true},
		{"secretStore: s3://secrets/c", "", true},
		{"etcdClusters: [{backups: {backupStore: s3://backups/main}}]", "", true},
		{"dnsZone: example.com", "", true},
		{"dnsZone: Z123", "dnsZone: Z456", true},
		{"topology: {dns: {type: Private}}", "", true},
		{", cidr: 10.0.0.0/24", ", cidr: 10.0.1.0/24", true},
		{"sshAccess: [10.0.0.0/8]", "", true},
		{"sshKeyName: ''", "", true},
		{"cloudLabels: {a: b}", "", true},
		{"iam: {permissionsBoundary: 'arn:aws:iam::1:policy/cap'}", "", true},
		{"externalPolicies: {node: ['arn:aws:iam::1:policy/p']}", "", true},
		{"topology: {bastion: {bastionPublicName: b.example.com}}", "", true},
		{allowsA, "", true},
		{allowsA, strings.Replace(allowsA, "node", "master", 1), true},
	} {
		c := kops.Cluster{Name: "c.example.com", Spec: read(row.applied)}
		if edit := c.PendingEdit(read(row.edited)); (edit != nil) != row.isEdit {
			t.Errorf("from %q to %q: got %+v", row.applied, row.edited, edit)
		}
	}
}

func TestAnEditCarriesTheDefaults(t *testing.T) {
	m, load := newStore(t)
	m.replace(completed, "spec:\n", "spec:\n  keyStore: "+base+"/pki\n")
	m.replace(edited, "metadata:\n", "metadata:\n  generation: 7\n")
	if c := Must(load())(t); c.Edited() != nil {
		t.Errorf("another generation is an edit: %+v", c.Kops.Edit)
	}
	m.replace(edited, "spec:\n", "spec:\n  sshKeyName: new\n")
	if c := Must(load())(t).Edited(); c == nil || c.KeyStore != base+"/pki" {
		t.Errorf("got %+v", c)
	}
}

func TestWhatBearsOnAMainPolicy(t *testing.T) {
	m, load := newStore(t)
	first := Must(load())(t).Kops
	m.replace(completed, "metadata:\n", "metadata:\n  generation: 7\n")
	m.replace(edited, "spec:\n", "spec:\n  awsLoadBalancerController: {enabled: true}\n")
	m.replace(base+"/instancegroup/workers", "spec:\n", "spec:\n  warmPool: {enableLifecycleHook: true}\n")
	c := Must(load())(t)
	if c.Kops.Applied != first.Applied || !c.UsesLifecycleHook(kops.Node) || c.UsesLifecycleHook(kops.APIServer) {
		t.Errorf("got %+v", c)
	}
	for setting, digest := range c.Kops.PolicySettings {
		if changed := digest != first.PolicySettings[setting]; changed != (setting == kops.AddonSetting) {
			t.Errorf("the setting %s: changed is %v", setting, changed)
		}
	}
	m.files[completed] = m.files[edited]
	if Must(load())(t).Kops.Applied == first.Applied {
		t.Error("another spec was applied, and nothing shows it")
	}
}
