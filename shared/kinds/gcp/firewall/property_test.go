package firewall

import (
	"encoding/json"
	"math/rand/v2"
	"net/netip"
	"os"
	"reflect"
	"slices"
	"testing"

	"google.golang.org/api/compute/v1"

	"github.com/fleetward/fleetward/shared/cloud/gcp/platform"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/text/yamlfile"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func some[T any](random *rand.Rand, from []T) []T {
	return only(from, func(T) bool { return random.IntN(3) == 0 })
}

func TestContainmentAgreesWithCountingOneByOne(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	address := func(n int) netip.Addr { return netip.AddrFrom4([4]byte{192, 0, 2, byte(n)}) }
	for range 2000 {
		var spans []span
		var peers []peer
		for range 1 + random.IntN(6) {
			from := random.IntN(16)
			spans = append(spans, span{"tcp", from, from + random.IntN(16-from)})
			peers = append(peers, peer{cidr: netip.PrefixFrom(address(from), 28+random.IntN(5)).Masked()})
		}
		spanHeld, peerHeld := true, true
		for n := range 16 {
			hasPort, hasAddress := func(s span) bool { return s.from <= n && n <= s.to }, func(p peer) bool { return p.cidr.Contains(address(n)) }
			spanHeld = spanHeld && (!hasPort(spans[0]) || slices.ContainsFunc(spans[1:], hasPort))
			peerHeld = peerHeld && (!hasAddress(peers[0]) || slices.ContainsFunc(peers[1:], hasAddress))
		}
		if spans[0].isWithin(spans[1:]) != spanHeld || peers[0].isWithin(peers[1:]) != peerHeld {
			t.Fatalf("%v (%t), %v (%t)", spans, spanHeld, peers, peerHeld)
		}
	}
}

// merge is what Google makes of a patch.
func merge(r rule, patch *compute.Firewall) rule {
	fields := map[string]any{}
	for _, f := range []*compute.Firewall{r.asFirewall(), patch} {
		must(0, json.Unmarshal(must(json.Marshal(f)), &fields))
	}
	var merged compute.Firewall
	must(0, json.Unmarshal(must(json.Marshal(fields)), &merged))
	return must(parseRule(&merged))
}

func TestNoPartOfARepairWidensARuleAndAllOfItEndsAtTheSpec(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	c := must(kops.FromDocuments("gce.yaml", must(yamlfile.Documents("gce.yaml", must(os.ReadFile("../../../../examples/gce.yaml"))))))
	s := scope{cluster: c, project: "p", network: platform.Resource{Project: "p", Name: "n"}}
	wanted := only(kopsRules(c, 35), func(k kopsRule) bool { return k.wanted })
	for range 400 {
		k := wanted[random.IntN(len(wanted))]
		s.kind, s.known = k.kind, engine.Known{Seen: func(plan.Item) bool { return random.IntN(2) == 0 }}
		r := k.asBuilt()
		r.network, r.disabled, r.priority = s.network, random.IntN(4) == 0, []int64{0, defaultPriority}[random.IntN(2)]
		r.sources = some(random, slices.Concat(r.sources, ranges("0.0.0.0/0", "10.0.0.0/8", "203.0.113.0/25"), tags([]string{"x"})))
		r.targets = some(random, slices.Concat(r.targets, tags([]string{"y"})))
		r.traffic = append(some(random, slices.Concat(r.traffic, whole("tcp", anyProtocol))), tcp(random.IntN(30))...)
		r = must(parseRule(r.asFirewall()))
		changesTo := func(r rule) []plan.Change {
			return newDiffer(s, live{rules: map[string]rule{k.name: r}}).diffContent(k, r)
		}
		after := func(changes []plan.Change) rule {
			e := edit{of: k}
			for _, change := range changes {
				e = e.and(change.Op.(edit))
			}
			merged := merge(r, patchBetween(r, e.applyTo(r)))
			if meant := e.applyTo(r); !reflect.DeepEqual(merged, meant) {
				t.Fatalf("the patch gives %s, want %s", describe(merged), describe(meant))
			}
			return merged
		}

		changes := changesTo(r)
		if part := after(some(random, changes)).inForce(); !part.isEmpty() && !part.isWithin(r.inForce().plus(k.grant)) {
			t.Fatalf("%s became %s", describe(r), part)
		}
		chosen := some(random, changes)
		isFree := func(c plan.Change) bool {
			return all(c.Needs, func(need finding.Subject) bool { return slices.Contains(subjectsOf(chosen), need) })
		}
		if part := after(only(chosen, isFree)); part.disabled && !r.disabled && len(k.sources) > 0 {
			t.Fatalf("%s was disabled", describe(r))
		}
		if rest := changesTo(after(changes)); len(rest) > 0 {
			t.Fatalf("%s still needs %s", describe(r), each(rest, plan.Change.Title))
		}
	}
}
