package access_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
	"github.com/fleetward/fleetward/shared/cloud/aws/permission"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/deploy/access"
	"github.com/fleetward/fleetward/shared/deploy/bundle"
	"github.com/fleetward/fleetward/shared/kinds"
	"github.com/fleetward/fleetward/shared/kops"
)

// bigSpec is what the example lacks of the things that make a role large.
const bigSpec = `  api: {loadBalancer: {type: Public, class: Network}}
  kubeAPIServer: {serviceAccountIssuer: "https://discovery.s3.amazonaws.com/demo.example.com"}
  masterPublicName: api.demo.example.com
  serviceAccountIssuerDiscovery: {discoveryStore: "s3://discovery/demo.example.com", enableAWSOIDCProvider: true}
  iam:
    useServiceAccountExternalPermissions: true
    serviceAccountExternalPermissions:
    - {name: orders, namespace: shop, aws: {policyARNs: ["arn:aws:iam::123456789012:policy/orders"]}}
`

// stackOf guards copies of the example, in a state store, where ARNs are as long as they get. They share a zone and a VPC.
func stackOf(t *testing.T, mode config.Mode, names ...string) access.Stack {
	ownARN := strings.Repeat("x", 470)
	s := access.Stack{
		Scope: permission.Scope{Partition: "aws-us-gov", Region: "ap-southeast-2", Account: "123456789012"},
		Table: "table" + ownARN, Topic: "topic" + ownARN,
	}
	manifest := strings.NewReplacer("  api: {dns: {}}\n", "  networkID: vpc-0123\n", "  iam:\n    allowContainerRegistry: true\n", bigSpec).
		Replace(string(Must(os.ReadFile("../../../examples/cluster.yaml"))(t)))
	for _, name := range names {
		spec := Must(ParseManifest(name, []byte(strings.ReplaceAll(manifest, fixture.Cluster, name))))(t)
		Check(t, spec.AddPublicKey([]byte(fixture.StrangersKey)))
		spec.Kops = &kops.Kops{}
		for _, file := range []string{"config", "cluster-completed.spec", "kops-version.txt", "instancegroup/", "pki/ssh/public/admin/"} {
			spec.Kops.Files = append(spec.Kops.Files, "s3://kops-state/"+name+"/"+file)
		}
		repair := map[config.Kind]config.Mode{}
		for _, kind := range config.WithMode {
			repair[kind] = mode
		}
		s.Clusters = append(s.Clusters, bundle.Cluster{Entry: config.Cluster{Name: name, Repair: repair}, Spec: spec})
	}
	return s
}

// namesOf returns names of one length, which differ only near their ends, where kOps cuts them.
func namesOf(count, length int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprintf("%s%02d.example.com", strings.Repeat("x.", length)[:length-14], i))
	}
	return names
}

// writersOf returns the write roles of every function.
func writersOf(s access.Stack) []access.Writer {
	writers := s.RemediateWriters(kinds.Deployed)
	for _, kind := range kinds.Deployed {
		writers = append(writers, s.ReconcilerWriters(kind)...)
	}
	return writers
}

// The largest role is that of remediate. The manual gives these figures. 53 characters is the longest name that kOps cuts from no role.
func TestHowManyClustersFitTheDefaultQuota(t *testing.T) {
	for _, row := range []struct{ clusters, nameLength int }{{60, 24}, {40, 53}, {40, 106}} {
		s := stackOf(t, config.Auto, namesOf(row.clusters, row.nameLength)...)
		managed := len(Must(permission.Pack(s.Remediate(kinds.Deployed), func(text string) string { return text }))(t).Managed)
		t.Logf("%+v: %d managed policies", row, managed)
		if managed > permission.DefaultManagedQuota {
			t.Fail()
		}
	}
}

func TestAPathInTheSpecIsNoWildcard(t *testing.T) {
	s := stackOf(t, config.Report, fixture.Cluster)
	s.Clusters[0].Spec.Kops.Files = []string{"s3://kops-state/*/instancegroup/"}
	if got := fmt.Sprint(s.Remediate(kinds.Deployed)); !strings.Contains(got, ":kops-state/?/instancegroup/*") {
		t.Errorf("got %s", got)
	}
}
