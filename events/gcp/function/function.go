// Package function is verify-gce: it takes a Pub/Sub message, verifies what that names, and publishes the rejections.
package function

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/fleetward/fleetward/events/gcp"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kinds/gcp/gcenode"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/kops/store"
	"github.com/fleetward/fleetward/shared/node"
	"github.com/fleetward/fleetward/shared/safely"
)

// handler holds no state about nodes: there is no ledger here, so a finding repeats at each look.
type handler struct {
	clusters []config.Cluster
	loader   *store.Loader
	api      *gcenode.API
	publish  func(context.Context, finding.Finding) error
	log      *slog.Logger
}

// handle reports whether the message is done with. If not, it is to be delivered again.
func (h *handler) handle(ctx context.Context, data []byte) (done bool) {
	hint, err := gcp.DecodeMessage(data)
	if errors.Is(err, gcp.ErrIrrelevant) {
		h.log.InfoContext(ctx, "ignoring an event", "reason", err.Error())
		return true
	} else if err != nil {
		h.log.WarnContext(ctx, "dropping a malformed message", "error", err.Error())
		return true
	}
	done = true
	for _, entry := range h.clusters {
		if entry.EKS != nil || strings.HasPrefix(strings.ToLower(entry.State), "s3://") {
			continue
		}
		err := safely.Do(func() error { return h.check(ctx, entry, hint) })
		if err != nil {
			h.log.WarnContext(ctx, "no verdict yet", "cluster", entry.Name, "error", err.Error())
			done = false
		}
	}
	return done
}

func (h *handler) check(ctx context.Context, entry config.Cluster, hint gcp.Hint) error {
	c, err := h.loader.Load(ctx, entry)
	if err != nil || c.Provider != kops.GCE {
		return err
	}
	project, err := gcenode.ProjectOf(c)
	if err != nil {
		return err
	}
	if hint.Project != "" && hint.Project != project {
		h.log.InfoContext(ctx, "ignoring an event", "cluster", c.Name, "reason", "it is about the project "+hint.Project)
		return nil
	}
	now := time.Now()
	results, err := look(ctx, gcenode.Verifier{API: h.api, Cluster: c, Project: project, Now: now}, hint)
	var undone []error
	counts := map[node.Verdict]int{}
	for _, result := range results {
		switch {
		case result.Has(node.CodeNoClaim) || result.Has(node.CodeInactive) || result.Has(node.CodeGone) && !awaited(hint, now):
			continue
		case result.Verdict == node.Rejected || hint.IsSweep() && isLasting(result, now):
			undone = append(undone, h.announce(ctx, c, verdictFinding(result, hint), now))
		// A large cluster always has an instance that is starting, so a sweep leaves those to their own events.
		case result.Verdict == node.Unknown && (!hint.IsSweep() || result.Err != nil):
			undone = append(undone, fmt.Errorf("%s: %s", result.ID, result.Reasons[0].Message))
		}
		counts[result.Verdict]++
	}
	h.log.InfoContext(ctx, "verdicts", "cluster", c.Name, "about", hint.Name,
		"verified", counts[node.Verified], "rejected", counts[node.Rejected], "unknown", counts[node.Unknown])

	// The next sweep tries these again. Delivering this one again would repeat all its findings thirty times.
	if gaps := gapFindings(c, results, err); hint.IsSweep() && len(gaps) > 0 {
		for _, gap := range gaps {
			undone = append(undone, h.announce(ctx, c, gap, now))
		}
		return cmp.Or(undone...)
	}
	return cmp.Or(err, cmp.Or(undone...))
}

func look(ctx context.Context, v gcenode.Verifier, hint gcp.Hint) ([]node.Result, error) {
	switch {
	case hint.Collection == gcp.Instances && hint.Zone != "":
		return v.Verify(ctx, []node.Ref{{Provider: kops.GCE, Project: v.Project, Zone: hint.Zone, Name: hint.Name}})
	case hint.Collection == gcp.Groups && hint.Zone+hint.Region != "":
		return v.VerifyGroup(ctx, gcenode.Resource{Project: v.Project, Zone: hint.Zone, Region: hint.Region, Name: hint.Name})
	default:
		return v.Verify(ctx, nil)
	}
}

// isLasting reports whether a doubt is neither youth nor a failed call, so that no retry would end it.
func isLasting(result node.Result, now time.Time) bool {
	return result.Verdict == node.Unknown && result.Err == nil && !result.Idle && now.Sub(result.Launched) >= node.LaunchGrace
}

// awaited reports whether the entry is for an instance that may not exist yet: an insert is logged before it is done.
func awaited(hint gcp.Hint, now time.Time) bool {
	return hint.Collection == gcp.Instances && strings.HasSuffix(hint.Method, ".insert") && now.Sub(hint.Time) < node.LaunchGrace
}

func (h *handler) announce(ctx context.Context, c *kops.Cluster, f finding.Finding, now time.Time) error {
	f = escaped(f.In(c.Name, string(config.Instance)))
	f.OpenedAt = now.UTC().Truncate(time.Second)
	h.log.ErrorContext(ctx, f.Summary, "finding", f)
	return h.publish(ctx, f)
}
