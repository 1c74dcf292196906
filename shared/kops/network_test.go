package kops_test

import (
	"strings"
	"testing"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/text/yamlfile"
)

func withNetwork(t *testing.T, fields string) *kops.Cluster {
	return Must(ParseManifest("m.yaml", []byte(strings.Replace(example(t), "api: {dns: {}}", fields, 1))))(t)
}

func TestWhatKopsFillsInOfTheNetworkIsNoEdit(t *testing.T) {
	applied := withNetwork(t, "api: {loadBalancer: {class: Classic, type: Public}}\n  masterPublicName: api.demo.example.com")
	for fields, isEdit := range map[string]bool{
		"api: {loadBalancer: {type: Public}}":                 false,
		"api: {loadBalancer: {class: Network, type: Public}}": true,
		"api: {dns: {}}": true,
		"api: {loadBalancer: {type: Public}}\n  networking: {calico: {}}": true,
	} {
		if got := applied.PendingEdit(withNetwork(t, fields).Spec); (got != nil) != isEdit {
			t.Errorf("%s: got %+v", fields, got)
		}
	}
}

func TestKopsGivesAPrivateAPIThatHasNoWayInALoadBalancer(t *testing.T) {
	for fields, want := range map[string]bool{"": true, "api: {}": true, "api: {dns: {}}": false} {
		if got := withNetwork(t, fields).Network.HasBalancer; got != want {
			t.Errorf("%q: got %t", fields, got)
		}
	}
	public := strings.NewReplacer("api: {dns: {}}", "", "type: Private", "type: Public").Replace(example(t))
	if Must(ParseManifest("m.yaml", []byte(public)))(t).Network.HasBalancer {
		t.Error("a public control plane got one")
	}
	_, edited, err := kops.ParseSpec(Must(yamlfile.Documents("config", []byte(strings.Replace(example(t), "api: {dns: {}}", "", 1))))(t)[0])
	Check(t, err)
	if edit := withNetwork(t, "api: {loadBalancer: {class: Classic, type: Public}}").PendingEdit(edited); edit != nil {
		t.Errorf("it is taken for an edit: %+v", edit.Network)
	}
}

func TestABadValueOfTheNetworkIsKeptForItsKind(t *testing.T) {
	for fields, want := range map[string]string{
		"kubernetesApiAccess: [everyone]":             "spec.kubernetesApiAccess",
		"masterPublicName: '*'":                       "spec.masterPublicName",
		"api: {loadBalancer: {sslCertificate: mine}}": "spec.api.loadBalancer.sslCertificate",
	} {
		if got := withNetwork(t, fields).Network.Unreadable; !strings.Contains(string(got), want) {
			t.Errorf("%s: got %q", fields, got)
		}
	}
}
