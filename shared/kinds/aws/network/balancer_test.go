package network

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kinds/aws/edge"
	"github.com/fleetward/fleetward/shared/kinds/aws/edge/nlb"
	"github.com/fleetward/fleetward/shared/kops"
)

func TestAnAddressInTheAPIsNameIsStolenUnlessDNSControllerKeptIt(t *testing.T) {
	direct := newCluster()
	direct.Network.HasBalancer = false
	if got := newWorld(direct).survey().Pins[unaliasedPin]; got != "api.c api.internal.c" {
		t.Fatalf("pinned %q", got)
	}
	for want, unaliased := range map[finding.Severity][]string{finding.High: nil, finding.Medium: {"api.c"}} {
		w := newWorld(newCluster())
		w.live.unaliased = unaliased
		w.live.Records = []types.ResourceRecordSet{
			{Name: new("api.c."), Type: "A", ResourceRecords: []types.ResourceRecord{{Value: new("192.0.2.1")}}},
		}
		var got []plan.Change
		for _, change := range diff(w.c, w.live, edge.Everything).Changes {
			if change.Subject == nlb.RecordResource("api.c").Part("A") {
				got = append(got, change)
			}
		}
		if describe(got) != "risky "+string(want)+" held" { // This load balancer lacks the cluster's tags.
			t.Errorf("with %v: got %s", unaliased, describe(got))
		}
	}
}

func TestAClassicLoadBalancerIsUnsupportedAndItsGroupsAreGuarded(t *testing.T) {
	c := newCluster()
	c.Network.Balancer.Class = kops.ClassicBalancer
	w := newWorld(c)
	w.live.Balancers, w.live.Classic = nil, "api-c"
	w.add("api-elb.c", parse("tcp 443-443 0.0.0.0/0"))
	survey := diff(c, w.live, edge.Everything)
	if describe(survey.Changes) != "tighten critical" || len(survey.Findings) != 1 || survey.Findings[0].Type != "classic load balancer" {
		t.Errorf("got %s and %+v", describe(survey.Changes), survey.Findings)
	}
}

func TestEveryTriggerLeavesAFootprint(t *testing.T) {
	for _, trigger := range triggers {
		for _, name := range trigger.Calls {
			var logged struct {
				Detail struct{ RequestParameters, ResponseElements any }
			}
			file, err := os.ReadFile("../../../../events/samples/network/" + trigger.Service + "-" + name + ".json")
			if err != nil || json.Unmarshal(file, &logged) != nil {
				t.Fatalf("%s has no sample: %v", name, err)
			}
			call := engine.Hint{
				Service: trigger.Service, Event: finding.Event{Name: name},
				Request: logged.Detail.RequestParameters, Response: logged.Detail.ResponseElements,
			}
			if len(Kind.Footprints(call)) == 0 {
				t.Errorf("%s leaves no footprint", name)
			}
		}
	}
}
