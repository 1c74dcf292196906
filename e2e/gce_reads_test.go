package e2e

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/api/compute/v1"

	"github.com/fleetward/fleetward/events/gcp"
	"github.com/fleetward/fleetward/scripts/localcloud/gce"
	"github.com/fleetward/fleetward/shared/finding"
)

func TestAnUnreachableZoneHidesNoOtherZone(t *testing.T) {
	g := newGoogle(t)
	member, impostor := g.member(func(gce.Node) {}), g.Launch(gce.Workers, gce.WorkersTemplate, false)
	hidden := g.Launch(workersIn("europe-west1-c"), gce.WorkersTemplate, false)
	g.CutOff("europe-west1-c")

	want := map[string]string{member: "verified workers", impostor.ProviderID: "rejected no-group"}
	g.cli(2, "verify", "-o", "json").judged(want).says("europe-west1-c")
	for _, call := range g.TakeCalls() {
		if call.ID == "compute.instances.aggregatedList" && call.Request.URL.Query().Get("fields") == "" {
			t.Error("the list has no field mask")
		}
	}
	findings := g.push(gcp.Sweep, true)
	if len(findings) != 2 || findings[0].Name != impostor.ProviderID || findings[1].Name != "europe-west1-c" {
		t.Errorf("got %+v", findings)
	}

	// Many names are picked out of the list. Only those in that zone are in doubt.
	want = map[string]string{member: "verified workers", hidden.ProviderID: "unknown unreadable"}
	args := []string{"verify", "-o", "json", member, hidden.ProviderID}
	for n := range 8 {
		gone := fmt.Sprint(member, "-", n)
		want[gone], args = "unknown gone", append(args, gone)
	}
	g.cli(3, args...).judged(want)

	g.Put(impostor.Path, nil)
	g.cli(3, "verify").says("1 verified", "europe-west1-c")
}

func TestAFailedGoogleReadCostsOnlyWhatRestsOnIt(t *testing.T) {
	g := newGoogle(t)
	healthy, promoted := g.member(func(gce.Node) {}), g.member(addTag(gce.RoleTag+"control-plane"))
	regional := g.from(regionalWorkers, templates+"regional", gce.Cluster, "workers", gce.NodeAccount).ProviderID
	for _, path := range []string{gce.WorkersTemplate, gce.Workers + "/listManagedInstances"} {
		g.Fail(path, 403)
		g.cli(2, "verify", "-o", "json").judged(map[string]string{
			healthy: "unknown unreadable", promoted: "rejected unreadable wrong-role-tag", regional: "verified workers",
		})
	}

	spec, _, _ := strings.Cut(readText(t, "../examples/gce.yaml"), "---")
	spec = replaced(spec, "  subnets:\n", "  subnets:\n  - {name: utility, region: europe-west1, type: Utility}\n")
	g.Put(gce.StateURL+"/"+gce.Cluster+"/cluster-completed.spec", spec)
	elsewhere := g.member(func(n gce.Node) { n.NetworkInterfaces[0].NetworkIP = "10.60.0.2" })
	g.cli(3, "verify", "-o", "json", healthy, elsewhere).
		judged(map[string]string{healthy: "verified workers", elsewhere: "unknown workers unreadable"})

	g.Put(gce.Region+"/subnetworks/utility-gce-example-com", &compute.Subnetwork{IpCidrRange: "10.60.0.0/24"})
	for range 500 {
		g.member(func(gce.Node) {})
	}
	g.Fail("compute.instances.aggregatedList", 0, 403) // The second page fails.
	g.cli(2, "verify").says("499 verified, 1 rejected", "compute.instances.list is missing")
}

func TestAGoogleClusterWithNoInstanceIsNotInOrder(t *testing.T) {
	g := newGoogle(t)
	g.stranger()
	g.cli(3, "verify").says("no instance")
	findings := g.push(gcp.Sweep, true)
	if len(findings) != 1 || findings[0].Name != gce.Cluster || findings[0].Severity != finding.Medium {
		t.Errorf("got %+v", findings)
	}
}

func TestNoOddReplyFromGooglePassesRejectsOrPanics(t *testing.T) {
	g := newGoogle(t)
	g.applySpec("cloudConfig: {gceServiceAccount: default}")
	n := g.Launch(gce.Workers, templates+"deleted", true) // Its verdict takes every call.
	n.ServiceAccounts[0].Email = gce.DefaultAccount
	event := gce.AuditEntry("v1.compute.instances.start", n.Path, "")
	g.serve()
	for call, bodies := range map[string][]string{
		"compute.instances.get":                              {`{"name": "x"}`},
		"compute.instances.aggregatedList":                   {`{"items": {"zones/a": {"instances": [null]}}}`},
		"compute.instanceGroupManagers.listManagedInstances": {`{"managedInstances": [null]}`, `{"managedInstances": [{}]}`},
		"compute.instanceGroupManagers.get":                  nil,
		"compute.instanceTemplates.get":                      {`{"properties": {"metadata": {"items": [null]}}}`},
		"compute.subnetworks.get":                            nil,
		"compute.projects.get":                               nil,
	} {
		for _, body := range append(bodies, "{}", "null") {
			t.Run(call+" "+body, func(t *testing.T) {
				g.t = t
				defer g.Reply(call, body)()
				if call == "compute.instances.aggregatedList" {
					g.cli(3, "verify")
					return
				}
				g.cli(3, "verify", n.ProviderID).says("unreadable")
				if findings := g.push(event, false); len(findings) > 0 {
					t.Errorf("got %+v", findings)
				}
			})
		}
	}
	g.t = t
	g.cli(0, "verify")
}
