package sshkey

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
)

// ResumeSession names no instance, so the ledger's pins hold that of each recent session on a node.
const (
	sessionPin   = "session "
	keepSessions = 24 * time.Hour
	mostSessions = 200
)

// sessions holds SSM's sessions by id.
type sessions map[string]sessionOn

type sessionOn struct {
	instance string
	lastUsed time.Time
}

func recallSessions(pins map[string]string) sessions {
	all := sessions{}
	for name, pin := range pins {
		if id, isSession := strings.CutPrefix(name, sessionPin); isSession {
			instance, at, _ := strings.Cut(pin, " ")
			lastUsed, _ := time.Parse(time.RFC3339, at) // One that cannot be read has run out.
			all[id] = sessionOn{instance, lastUsed}
		}
	}
	return all
}

// with returns a copy that also has the sessions which the calls start, on anybody's instance.
func (all sessions) with(calls []engine.Hint) sessions {
	more := sessions{}
	maps.Copy(more, all)
	for _, call := range calls {
		if id := first(call, "sessionId"); call.Event.Name == sessionCall && id != "" {
			more[id] = sessionOn{instance: first(call, "target")}
		}
	}
	return more
}

// note takes in a call that reached those nodes.
func (all sessions) note(call engine.Hint, nodes []string, now time.Time) {
	if id := first(call, "sessionId"); id != "" && len(nodes) == 1 {
		all[id] = sessionOn{nodes[0], now}
	}
}

// store keeps the latest sessions, and has their events routed to the cluster.
func (all sessions) store(survey *plan.Survey, now time.Time) {
	if len(all) > 0 && survey.Pins == nil {
		survey.Pins = map[string]string{}
	}
	latestFirst := func(a, b string) int { return cmp.Or(all[b].lastUsed.Compare(all[a].lastUsed), cmp.Compare(a, b)) }
	for rank, id := range slices.SortedFunc(maps.Keys(all), latestFirst) {
		on := all[id]
		if rank >= mostSessions || now.Sub(on.lastUsed) > keepSessions {
			survey.Pins[sessionPin+id] = ""
			continue
		}
		survey.Pins[sessionPin+id] = on.instance + " " + on.lastUsed.UTC().Format(time.RFC3339)
		survey.Identify(id, finding.Resource{Type: "instance", Name: on.instance})
	}
}
