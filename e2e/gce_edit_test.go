package e2e

import (
	"testing"
	"time"

	"github.com/fleetward/fleetward/scripts/localcloud/gce"
)

func TestAZoneThatAnUnappliedEditDropsRaisesNoAlarm(t *testing.T) {
	g := newGoogle(t)
	id := g.Launch(workersIn("europe-west1-c"), gce.WorkersTemplate, true).ProviderID
	state := gce.StateURL + "/" + gce.Cluster
	g.Touch(state+"/instancegroup/workers", time.Now().Add(-30*time.Minute))
	g.cli(0, "verify", "-o", "json").judged(map[string]string{id: "verified workers outdated"})
	g.Touch(state+"/cluster-completed.spec", time.Now())
	g.cli(2, "verify", "-o", "json").judged(map[string]string{id: "rejected workers foreign-group"})
}
