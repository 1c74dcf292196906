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
	for want, unaliased := range map[string][]string{"restore high": nil, "risky medium": {"api.c"}} {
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
		if describe(got) != want+" held" { // This load balancer lacks the cluster's tags.
			t.Errorf("with %v: got %s", unaliased, describe(got))
		}
	}
}

// withTLS gives the world the load balancer that kOps builds for a certificate.
func (w world) withTLS() *nlb.Balancer {
	w.c.Network.Balancer.Certificate, w.c.Network.Balancer.TLSPolicy = "ours", "strict"
	w.update()
	spec := balancerOf(w.c)
	b := &nlb.Balancer{
		ARN: "arn", Name: string(spec.Name), DNSName: "lb.example", Groups: []string{"sg-api-elb", "sg-vpn"},
		Tags: w.c.OwnedTags(spec.TagName),
	}
	arn := func(name kops.ELBName) string { return "arn:targetgroup/" + string(name) + "/1" }
	for _, g := range spec.TargetGroups {
		w.live.TargetGroups = append(w.live.TargetGroups, &nlb.TargetGroup{
			ARN: arn(g.Name), Name: string(g.Name), Tags: w.c.OwnedTags(string(g.Name)),
			Fixed: g.Fixed(""), Health: nlb.TCPCheck, Attributes: nlb.WantedAttributes,
		})
	}
	b.Listeners = []nlb.Listener{
		{Protocol: "TLS", Port: 443, Targets: []string{arn(spec.Listeners[0].Targets)}, Certificate: "ours", TLSPolicy: "strict"},
		{Protocol: "TCP", Port: 8443, Targets: []string{arn(spec.Listeners[1].Targets)}},
	}
	for _, recordType := range []types.RRType{"A", "AAAA"} {
		record := types.ResourceRecordSet{Name: new("api.c."), Type: recordType, AliasTarget: &types.AliasTarget{DNSName: new(b.DNSName)}}
		w.live.Records = append(w.live.Records, record)
	}
	w.live.Balancers = []*nlb.Balancer{b}
	return b
}

func TestWhatBecomesOfTheLoadBalancersContents(t *testing.T) {
	record := func(recordTypes ...types.RRType) func(*live, *nlb.Balancer) {
		return func(l *live, _ *nlb.Balancer) {
			for _, recordType := range recordTypes {
				l.Records = append(l.Records, types.ResourceRecordSet{Name: new("api.c."), Type: recordType})
			}
		}
	}
	for name, row := range map[string]struct {
		alter                    func(*live, *nlb.Balancer)
		besideKops, fromManifest string
	}{
		"nothing":           {func(*live, *nlb.Balancer) {}, "", ""},
		"a weaker policy":   {func(_ *live, b *nlb.Balancer) { b.Listeners[0].TLSPolicy = "lax" }, "restore high", "risky high"},
		"other targets":     {func(_ *live, b *nlb.Balancer) { b.Listeners[1].Targets = []string{"theirs"} }, "restore high", "risky high"},
		"a certificate":     {func(_ *live, b *nlb.Balancer) { b.Listeners[0].Certificate = "renewed" }, "risky high", "risky high"},
		"one more group":    {func(_ *live, b *nlb.Balancer) { b.Groups = append(b.Groups, "sg-stranger") }, "tighten high", "risky high"},
		"another answer":    {func(l *live, _ *nlb.Balancer) { l.Records[0].AliasTarget.DNSName = new("x") }, "restore high", "risky high"},
		"a delegation":      {record("NS"), "risky high", "risky high"},
		"the zone's own NS": {record("NS", "SOA"), "", ""},
	} {
		for _, mode := range []struct {
			kops *kops.Kops
			want string
		}{{&kops.Kops{}, row.besideKops}, {nil, row.fromManifest}} {
			w := newWorld(newCluster())
			w.c.Kops = mode.kops
			row.alter(w.live, w.withTLS())
			if got := describe(diff(w.c, w.live, edge.Everything).Changes); got != mode.want {
				t.Errorf("%s: got %q, want %q", name, got, mode.want)
			}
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
