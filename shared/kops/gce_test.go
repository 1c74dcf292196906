package kops_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/shared/kops"
)

func TestNetworkTagsAreCutAsKopsCutsThem(t *testing.T) {
	const long = "minimal-gce-with-a-very-very-very-very-very-long-name.example.com"
	for _, test := range []struct {
		name string
		role kops.Role
		want []string
	}{
		{"a.example.com", kops.APIServer, []string{"a-example-com-k8s-io-role-apiserver"}},
		{"a.example.com", kops.Bastion, []string{"a-example-com-k8s-io-role-bastion"}},
		{long, kops.Node, []string{"minimal-gce-with-a-very-very-very-very--96dqvi-k8s-io-role-node"}},
		{long, kops.ControlPlane, []string{
			"minimal-gce-with-a-very-very-v-96dqvi-k8s-io-role-control-plane", "minimal-gce-with-a-very-very-very-ver-96dqvi-k8s-io-role-master",
		}},
	} {
		if got := (&kops.Cluster{Name: test.name}).NetworkTags(test.role); !slices.Equal(got, test.want) {
			t.Errorf("%s of %s: got %v", test.role, test.name, got)
		}
	}
	alike := &kops.Cluster{Name: strings.Replace(long, ".com", ".org", 1)}
	if tags := alike.NetworkTags(kops.Node); slices.Equal(tags, (&kops.Cluster{Name: long}).NetworkTags(kops.Node)) {
		t.Errorf("two clusters share %v", tags)
	}
}

func TestAGroupsZonesAreItsOwnAndItsSubnets(t *testing.T) {
	manifest := strings.NewReplacer(
		"    type: Private", "    type: Private\n    zone: europe-west1-c",
		"  role: Node", "  role: Node\n  subnets: [europe-west1]",
		"europe-west1-b", "Europe-West1-B",
	).Replace(string(Must(os.ReadFile("../../examples/gce.yaml"))(t)))
	c := Must(ParseManifest("gce.yaml", []byte(manifest)))(t)
	for n, want := range [][]string{{"europe-west1-b"}, {"europe-west1-b", "europe-west1-c"}} {
		if got := c.ZonesOf(c.Groups[n]); !slices.Equal(got, want) {
			t.Errorf("%s: got %v", c.Groups[n].Name, got)
		}
	}
}
