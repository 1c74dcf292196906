package route

import (
	"slices"
	"time"

	"github.com/fleetward/fleetward/shared/engine"
)

// index says which clusters are known by which names. Its methods do no I/O.
type index struct {
	readAt time.Time
	// names holds a set for each cluster that a pass has seen.
	names map[string]map[string]bool
}

func newIndex(routes map[string][]string, now time.Time) *index {
	x := &index{readAt: now, names: map[string]map[string]bool{}}
	for cluster, names := range routes {
		x.set(cluster, names)
	}
	return x
}

func (x *index) set(cluster string, names []string) {
	x.names[cluster] = make(map[string]bool, len(names))
	for _, name := range names {
		x.names[cluster][name] = true
	}
}

// owners returns those of the clusters that one of the names belongs to.
func (x *index) owners(kind engine.Kind, clusters, names []string) []string {
	return slices.DeleteFunc(slices.Clone(clusters), func(cluster string) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return x.knows(kind, cluster, name) })
	})
}

func (x *index) knows(kind engine.Kind, cluster, name string) bool {
	spelt := engine.RouteName(name)
	return spelt == engine.RouteName(cluster) || x.names[cluster][spelt] || kind.Derives != nil && kind.Derives(cluster, name)
}

// unseen returns those of the clusters whose names are not known, since no pass has got to them.
func (x *index) unseen(clusters []string) []string {
	return slices.DeleteFunc(slices.Clone(clusters), func(cluster string) bool { return x.names[cluster] != nil })
}
