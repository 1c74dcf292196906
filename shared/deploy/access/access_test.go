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

// stackOf guards copies of the example, in a state store, where ARNs are as long as they get.
func stackOf(t *testing.T, clusters, nameLength int, mode config.Mode) access.Stack {
	ownARN := strings.Repeat("x", 470)
	s := access.Stack{
		Scope: permission.Scope{Partition: "aws-us-gov", Region: "ap-southeast-2", Account: "123456789012"},
		Table: "table" + ownARN, Topic: "topic" + ownARN,
	}
	manifest := string(Must(os.ReadFile("../../../examples/cluster.yaml"))(t))
	for i := range clusters {
		name := fmt.Sprintf("%02d%s.example.com", i, strings.Repeat("x.", nameLength)[:nameLength-15]+"x")
		spec := Must(kops.ParseManifest(name, []byte(strings.ReplaceAll(manifest, fixture.Cluster, name))))(t)
		Check(t, spec.AddPublicKey([]byte(fixture.StrangersKey)))
		spec.Kops = &kops.Kops{}
		for _, file := range []string{"config", "cluster-completed.spec", "kops-version.txt", "instancegroup/", "pki/ssh/public/admin/"} {
			spec.Kops.Files = append(spec.Kops.Files, "s3://kops-state/"+name+"/"+file)
		}
		repair := map[config.Kind]config.Mode{config.SSHKey: mode, config.IAM: mode, config.Bastion: mode}
		s.Clusters = append(s.Clusters, bundle.Cluster{Entry: config.Cluster{Name: name, Repair: repair}, Spec: spec})
	}
	return s
}

// The largest role is that of remediate. The manual gives these figures.
func TestHowManyClustersFitTheDefaultQuota(t *testing.T) {
	for _, row := range []struct {
		clusters, nameLength int
		mode                 config.Mode
	}{{50, 16, config.Report}, {4, 16, config.Auto}, {4, 106, config.Auto}} {
		statements := stackOf(t, row.clusters, row.nameLength, row.mode).Remediate(kinds.Deployed)
		managed := len(Must(permission.Pack(statements, func(text string) string { return text }))(t).Managed)
		t.Logf("%+v: %d managed policies", row, managed)
		if managed > permission.DefaultManagedQuota {
			t.Fail()
		}
	}
}

func TestAPathInTheSpecIsNoWildcard(t *testing.T) {
	s := stackOf(t, 1, 16, config.Report)
	s.Clusters[0].Spec.Kops.Files = []string{"s3://kops-state/*/instancegroup/"}
	if got := fmt.Sprint(s.Remediate(kinds.Deployed)); !strings.Contains(got, ":kops-state/?/instancegroup/*") {
		t.Errorf("got %s", got)
	}
}
