//go:build conformance

package e2e

import (
	"testing"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
	"github.com/fleetward/fleetward/scripts/realkops"
	"github.com/fleetward/fleetward/shared/config"
)

// withAPIBalancer is the step that gives the API a load balancer with more settings.
func withAPIBalancer(name string, settings fields) lifeStep {
	return lifeStep{name: name, do: func(l *life) {
		settings["class"], settings["type"] = "Network", "Public"
		l.cluster.Spec["api"] = fields{"loadBalancer": settings}
		l.replace()
		l.update("--prune")
	}}
}

var apiLifeSteps = []lifeStep{
	{name: "create", do: func(l *life) { l.update() }},
	withAPIBalancer("add a load balancer", fields{}),
	withAPIBalancer("add a certificate", fields{"sslCertificate": fixture.Certificate}),
	{name: "move kubernetesApiAccess", do: func(l *life) {
		l.cluster.Spec["kubernetesApiAccess"] = []string{"203.0.113.0/25", "2001:db8::/32"}
		l.replace()
		l.update("--prune")
	}},
	withAPIBalancer("another certificate and policy", fields{
		"sslCertificate": otherCertificate, "sslPolicy": "ELBSecurityPolicy-TLS-1-2-2017-01",
	}),
	withAPIBalancer("no certificate, useForInternalApi", fields{"useForInternalApi": true}),
	{name: "delete", deletes: true, do: func(l *life) { l.run("delete", "cluster", l.Cluster, "--yes", "--interval=100ms", "--count=5") }},
}

// TestTheLifeOfTheAPIsLoadBalancerUnderRealKops runs the function between each two of kOps's writes.
func TestTheLifeOfTheAPIsLoadBalancerUnderRealKops(t *testing.T) {
	t.Run("life-api", func(t *testing.T) {
		live(t, Must(realkops.ReadCluster("public"))(t), "repair: {network: auto}", apiLifeSteps, config.Network)
	})
}
