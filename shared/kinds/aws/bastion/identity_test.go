package bastion

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/fleetward/fleetward/scripts/property"
	"github.com/fleetward/fleetward/shared/kops"
)

func TestNoLaterLoadBalancerDisplacesOneThatHasGroups(t *testing.T) {
	c := newCluster()
	tags := func(revision string) kops.Tags {
		return kops.Merge(c.OwnedTags("bastion.c"), kops.Tags{kops.RevisionTag: revision})
	}
	property.Check(t, func(t *rapid.T) {
		revision := rapid.SampledFrom([]string{"", "1700000000"}).Draw(t, "revision")
		genuine := &balancer{name: c.BalancerName(revision), tags: tags(revision), groups: []string{"sg-1"}, created: time.Unix(100, 0)}
		all := []*balancer{genuine}
		for i := range rapid.IntRange(1, 4).Draw(t, "planted") {
			revision := rapid.SampledFrom([]string{"", "1", "9999999999", "junk"}).Draw(t, "its revision")
			planted := &balancer{name: fmt.Sprint("api-", i), tags: tags(revision), groups: []string{"sg-2"}}
			// One that exists already can be tagged, and only a new one can be named.
			if name := c.BalancerName(revision); name != genuine.name && rapid.Bool().Draw(t, "new") {
				planted.name, planted.created = name, time.Unix(200, 0)
			}
			all = append(all, planted)
		}
		bastions, claimants := identifyBalancers(c, rapid.Permutation(all).Draw(t, "order"))
		if !slices.Equal(bastions, []*balancer{genuine}) || len(claimants) != len(all)-1 {
			t.Fatalf("took %d for the bastion's, led by %s, and reported %d", len(bastions), bastions[0].name, len(claimants))
		}
	})
}

func TestOnlyASuccessorAsKopsMakesItFollowsAGrouplessLoadBalancer(t *testing.T) {
	c := newCluster()
	first := &balancer{name: c.BalancerName(""), tags: c.OwnedTags("bastion.c")}
	revision := kops.Tags{kops.NameTag: "bastion.c", kops.RevisionTag: "7"}
	owned, groups := kops.Merge(c.ClusterTags(), revision), []string{"sg-1"}
	for name, row := range map[string]struct {
		other   balancer
		follows bool
	}{
		"kOps's":                {balancer{name: c.BalancerName("7"), tags: owned, groups: groups}, true},
		"of another revision":   {balancer{name: c.BalancerName("8"), tags: owned, groups: groups}, false},
		"without groups":        {balancer{name: c.BalancerName("7"), tags: owned}, false},
		"without a cluster tag": {balancer{name: c.BalancerName("7"), tags: revision, groups: groups}, false},
	} {
		want := []*balancer{first}
		if row.follows {
			want = []*balancer{&row.other, first}
		}
		if got, claimants := identifyBalancers(c, []*balancer{first, &row.other}); !slices.Equal(got, want) || len(got)+len(claimants) != 2 {
			t.Errorf("%s: got %d, led by %s", name, len(got), got[0].name)
		}
	}
}
