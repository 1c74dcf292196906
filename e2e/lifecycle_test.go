//go:build conformance

package e2e

import (
	"fmt"
	"testing"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
	"github.com/fleetward/fleetward/scripts/realkops"
)

type fields = map[string]any

// lifeSteps are what the owner of a cluster does with kOps, in order. Each is one change.
var lifeSteps = []lifeStep{
	{name: "create", do: func(l *life) { l.update() }},
	{name: "replace with the same file", do: func(l *life) {
		l.replace()
		l.update()
	}},
	{name: "add to sshAccess by kops edit", do: func(l *life) {
		l.cluster.Spec["sshAccess"] = []string{"192.0.2.0/24", "198.51.100.0/24"}
		l.run("edit", "cluster", l.Cluster, "--set", "spec.sshAccess=198.51.100.0/24")
		l.sweepNow()
		l.update()
	}},
	// It is added and not removed, since kOps then tries without end to delete a role that is still in its profile.
	{name: "add a bastion", do: func(l *life) {
		l.cluster.Groups["bastions"] = fields{"role": "Bastion", "subnets": []string{"utility"}}
		l.cluster.Spec["topology"].(fields)["bastion"] = fields{"bastionPublicName": "ssh." + l.Cluster}
		l.replace()
		l.update("--prune")
	}},
	{name: "move sshAccess, and prune", do: func(l *life) {
		l.cluster.Spec["sshAccess"] = []string{"198.51.100.0/24", "203.0.113.0/25"}
		l.replace()
		l.update("--prune")
	}},
	{name: "replace twice, --phase security", do: func(l *life) {
		l.cluster.Spec["sshAccess"] = []string{"203.0.113.128/25"}
		l.replace()
		l.replace()
		l.update("--phase=security", "--prune")
		l.update("--prune")
	}},
	{name: "six new labels", do: func(l *life) {
		for _, key := range []string{"owner", "product", "stage", "tier", "unit", "zone"} {
			l.cluster.Spec["cloudLabels"].(fields)[key] = "a"
		}
		l.replace()
		l.update()
	}},
	{name: "change additionalPolicies", do: func(l *life) {
		const policy = `[{"Effect": "Allow", "Action": ["sqs:%s"], "Resource": ["arn:aws:sqs:us-east-1:123456789012:invoices"]}]`
		l.cluster.Spec["additionalPolicies"] = fields{
			"node":   fmt.Sprintf(policy, "SendMessage"),
			"master": fmt.Sprintf(policy, "GetQueueUrl"),
		}
		l.replace()
		l.update()
	}},
	{name: "swap externalPolicies", do: func(l *life) {
		l.cluster.Spec["externalPolicies"] = fields{"node": []string{"${policy logs}"}}
		l.replace()
		l.update()
	}},
	{name: "a group's edit changes a main policy", do: func(l *life) {
		l.cluster.Groups["workers"]["warmPool"] = fields{"enableLifecycleHook": true}
		l.run("edit", "instancegroup", "workers", "--name", l.Cluster, "--set", "spec.warmPool.enableLifecycleHook=true")
		l.sweepNow()
		l.update()
	}},
	{name: "a new instance group", do: func(l *life) {
		l.cluster.Groups["batch"] = fields{"role": "Node"}
		l.replace()
		l.update()
	}},
	{name: "move API access, open node ports", do: func(l *life) {
		l.cluster.Spec["kubernetesApiAccess"] = []string{"198.51.100.0/24"}
		l.cluster.Spec["nodePortAccess"] = []string{"203.0.113.0/24"}
		l.replace()
		l.update("--prune")
	}},
	{name: "a certificate for the API", do: func(l *life) {
		l.cluster.Spec["api"] = fields{"loadBalancer": fields{
			"class": "Network", "type": "Public", "sslCertificate": "arn:aws:iam::123456789012:server-certificate/api",
		}}
		l.replace()
		l.update("--prune")
	}},
	{name: "a group's metadata options", do: func(l *life) {
		l.cluster.Groups["workers"]["instanceMetadata"] = fields{"httpPutResponseHopLimit": 2}
		l.replace()
		l.update()
	}},
	{name: "a role for a service account", do: func(l *life) {
		l.cluster.Spec["serviceAccountIssuerDiscovery"] = fields{"discoveryStore": "${bucket discovery}/life", "enableAWSOIDCProvider": true}
		l.cluster.Spec["iam"].(fields)["serviceAccountExternalPermissions"] = []fields{
			{"name": "orders", "namespace": "shop", "aws": fields{"policyARNs": []string{"${policy metrics}"}}},
		}
		l.replace()
		l.update()
	}},
	{name: "a new key", do: func(l *life) {
		l.run("delete", "sshpublickey", l.Cluster)
		l.run("create", "sshpublickey", l.Cluster, "-i", l.write("new.pub", fixture.StrangersKey))
		l.sweepNow()
		l.update()
	}},
	{name: "--instance-group-roles=control-plane", do: func(l *life) {
		l.cluster.Spec["kubernetesVersion"] = "v1.35.1"
		l.replace()
		l.update("--instance-group-roles=control-plane")
		l.update("--prune")
	}},
	{name: "an opening during an update", opens: true, do: func(l *life) {
		l.cluster.Spec["sshAccess"] = []string{"203.0.113.128/25", "192.0.2.0/25", "192.0.2.128/25"}
		l.replace()
		l.update()
	}},
	{name: "delete", deletes: true, do: func(l *life) { l.run("delete", "cluster", l.Cluster, "--yes", "--interval=100ms", "--count=5") }},
}

// TestTheLifeOfAClusterUnderRealKops runs the functions between each two of kOps's writes, from a cluster's creation to its deletion.
func TestTheLifeOfAClusterUnderRealKops(t *testing.T) {
	for name, settle := range map[string]string{"life-default-settle": "", "life-no-settle": "settle: 0s"} {
		t.Run(name, func(t *testing.T) {
			cluster := Must(realkops.ReadCluster("private"))(t)
			delete(cluster.Groups, "bastions")
			delete(cluster.Spec["topology"].(fields), "bastion")
			live(t, cluster, everyKindAuto+", "+settle, lifeSteps, everyKopsKind...)
		})
	}
}
