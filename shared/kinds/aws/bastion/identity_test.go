package bastion

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/fleetward/fleetward/scripts/property"
	"github.com/fleetward/fleetward/shared/kinds/aws/edge/nlb"
	"github.com/fleetward/fleetward/shared/kops"
)

func TestNoLaterLoadBalancerDisplacesOneThatHasGroups(t *testing.T) {
	c := newCluster()
	tags := func(revision string) kops.Tags {
		return kops.Merge(c.OwnedTags("bastion.c"), kops.Tags{kops.RevisionTag: revision})
	}
	property.Check(t, func(t *rapid.T) {
		revision := rapid.SampledFrom([]string{"", "1700000000"}).Draw(t, "revision")
		genuine := &nlb.Balancer{Name: c.BalancerName(revision), Tags: tags(revision), Groups: []string{"sg-1"}, Created: time.Unix(100, 0)}
		all := []*nlb.Balancer{genuine}
		for i := range rapid.IntRange(1, 4).Draw(t, "planted") {
			revision := rapid.SampledFrom([]string{"", "1", "9999999999", "junk"}).Draw(t, "its revision")
			planted := &nlb.Balancer{Name: fmt.Sprint("api-", i), Tags: tags(revision), Groups: []string{"sg-2"}}
			// One that exists already can be tagged, and only a new one can be named.
			if name := c.BalancerName(revision); name != genuine.Name && rapid.Bool().Draw(t, "new") {
				planted.Name, planted.Created = name, time.Unix(200, 0)
			}
			all = append(all, planted)
		}
		bastions, claimants := balancerOf(c).Identify(rapid.Permutation(all).Draw(t, "order"))
		if !slices.Equal(bastions, []*nlb.Balancer{genuine}) || len(claimants) != len(all)-1 {
			t.Fatalf("took %d for the bastion's, led by %s, and reported %d", len(bastions), bastions[0].Name, len(claimants))
		}
	})
}

func TestOnlyASuccessorAsKopsMakesItFollowsAGrouplessLoadBalancer(t *testing.T) {
	c := newCluster()
	first := &nlb.Balancer{Name: c.BalancerName(""), Tags: c.OwnedTags("bastion.c")}
	revision := kops.Tags{kops.NameTag: "bastion.c", kops.RevisionTag: "7"}
	owned, groups := kops.Merge(c.ClusterTags(), revision), []string{"sg-1"}
	for name, row := range map[string]struct {
		other   nlb.Balancer
		follows bool
	}{
		"kOps's":                {nlb.Balancer{Name: c.BalancerName("7"), Tags: owned, Groups: groups}, true},
		"of another revision":   {nlb.Balancer{Name: c.BalancerName("8"), Tags: owned, Groups: groups}, false},
		"without groups":        {nlb.Balancer{Name: c.BalancerName("7"), Tags: owned}, false},
		"without a cluster tag": {nlb.Balancer{Name: c.BalancerName("7"), Tags: revision, Groups: groups}, false},
	} {
		want := []*nlb.Balancer{first}
		if row.follows {
			want = []*nlb.Balancer{&row.other, first}
		}
		got, claimants := balancerOf(c).Identify([]*nlb.Balancer{first, &row.other})
		if !slices.Equal(got, want) || len(got)+len(claimants) != 2 {
			t.Errorf("%s: got %d, led by %s", name, len(got), got[0].Name)
		}
	}
}
