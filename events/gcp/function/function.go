// Package function is verify-gce: it connects the router to a Pub/Sub push subscription.
package function

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"

	"github.com/fleetward/fleetward/events/gcp"
	"github.com/fleetward/fleetward/events/route"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/ledger"
)

type handler struct {
	router *route.Router
	kind   engine.Kind
	log    *slog.Logger
}

// handle reports whether the message is done with. If not, it is to be delivered again.
func (h *handler) handle(ctx context.Context, data []byte) (done bool) {
	hint, err := gcp.DecodeMessage(data)
	switch {
	case errors.Is(err, gcp.ErrIrrelevant):
		h.log.InfoContext(ctx, "ignoring an event", "reason", err.Error())
		return true
	case err != nil:
		h.log.WarnContext(ctx, "dropping a malformed message", "error", err.Error())
		return true
	case hint.IsSweep():
		return h.sweep(ctx, hint)
	}
	_, fates := h.router.Dispatch(ctx, h.kind, []engine.Hint{hint})
	return !fates[0].Failed && fates[0].Again.IsZero()
}

// sweep comes back when it fails, unlike one on AWS. The finding for a cluster that cannot be checked
// takes ten minutes, which a ledger in memory may not last, so the dead letter is what surely tells.
func (h *handler) sweep(ctx context.Context, hint engine.Hint) (done bool) {
	before := h.announced(ctx)
	units, _ := h.router.Dispatch(ctx, h.kind, []engine.Hint{hint})
	after := h.announced(ctx)
	for _, id := range slices.Sorted(maps.Keys(after)) {
		// The alert closes once its lines stop, so what this sweep had no reason to announce is logged again.
		if f := after[id]; f.Occurrence == before[id].Occurrence && f.Sequence == before[id].Sequence {
			logFinding(ctx, h.log, f)
		}
	}
	return !slices.ContainsFunc(units, func(unit route.Unit) bool { return !unit.Report.Done })
}

// announced returns the open findings that people have been told of, by id.
func (h *handler) announced(ctx context.Context) map[string]finding.Finding {
	open := map[string]finding.Finding{}
	for _, entry := range h.router.Clusters {
		page, err := h.router.Engine.Ledger.Read(ctx, ledger.Unit{Cluster: entry.Name, Kind: string(h.kind.Name)})
		if err != nil {
			h.log.WarnContext(ctx, "the open findings could not be read", "cluster", entry.Name, "error", err.Error())
			continue
		}
		for _, f := range page.Open() {
			if f.Sequence > 0 {
				open[f.ID] = f
			}
		}
	}
	return open
}
