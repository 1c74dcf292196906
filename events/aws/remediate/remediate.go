// Package remediate answers the requests that people send to a function by hand.
package remediate

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/aws/aws-lambda-go/lambdacontext"
	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/fleetward/fleetward/events/aws/intake"
	"github.com/fleetward/fleetward/shared/cloud/aws/awsapi"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/engine/report"
	"github.com/fleetward/fleetward/shared/kinds"
	"github.com/fleetward/fleetward/shared/kinds/aws/ec2node"
	"github.com/fleetward/fleetward/shared/kinds/verification"
	"github.com/fleetward/fleetward/shared/ledger"
	"github.com/fleetward/fleetward/shared/safely"
	"github.com/fleetward/fleetward/shared/text/printable"
)

// Handler answers with the CLI's JSON.
type Handler struct {
	Settings *config.Config
	Guard    engine.Guard // without a kind
}

// Handle fails for a bad request, or if nothing could be read. Other failures are in the reply.
func (h Handler) Handle(ctx context.Context, payload json.RawMessage) (json.RawMessage, error) {
	ctx, cancel := intake.WindDown(ctx)
	defer cancel()
	answer, err := safely.Get(func() (any, error) { return h.answer(ctx, payload) })
	if err != nil { // The runtime logs it as it is.
		lines := strings.Split(awsapi.Explain(err), "\n")
		for i, line := range lines {
			lines[i] = printable.Line(line)
		}
		return nil, errors.New(strings.Join(lines, "\n"))
	}
	return printable.CompactJSON(answer)
}

func (h Handler) answer(ctx context.Context, payload json.RawMessage) (any, error) {
	request, err := Parse(payload)
	if err != nil {
		return nil, err
	}
	entries, badCluster := h.Settings.Select(request.Cluster)
	selected, badKind := kinds.SelectFor(request.Only, request.Finding)
	if err := errors.Join(badCluster, badKind); err != nil {
		return nil, err
	}
	h.Guard.Log.InfoContext(ctx, "request", "request", request)
	asked := engine.Request{Force: request.Force, Finding: request.Finding}
	var jobs []engine.Job
	switch request.Action {
	case Verify:
		return h.verify(ctx, entries, request.Nodes)
	case Plan:
		jobs = engine.Planner{
			Request: asked, AWS: h.Guard.AWS, Loader: h.Guard.Loader, Now: h.Guard.Now, Kinds: selected,
			Ledger: func(context.Context, aws.Config) (*ledger.Ledger, error) { return h.Guard.Ledger, nil },
		}.Plan(ctx, entries)
	case Apply:
		jobs = h.apply(ctx, entries, selected, asked)
	}
	result := report.Of(jobs).About(request.Finding)
	if len(result.Reports) == 0 && result.Err() != nil {
		return nil, result.Err()
	}
	return result.JSON(), nil
}

func (h Handler) verify(ctx context.Context, entries []config.Cluster, nodes []string) (any, error) {
	verdicts, mistakes := verification.Run{
		AWS: h.Guard.AWS, Loader: h.Guard.Loader, Now: h.Guard.Now(), Progress: func(string, ...any) {},
		Inventory: &ec2node.Inventory{Clusters: h.Settings.Kops().Names(), MemoryMB: lambdacontext.MemoryLimitInMB},
	}.Verify(ctx, entries, nodes)
	if mistakes != nil && len(verdicts.Nodes) == 0 {
		return nil, mistakes
	}
	return verdicts, nil
}

func (h Handler) apply(ctx context.Context, entries []config.Cluster, selected []engine.Kind, asked engine.Request) []engine.Job {
	var jobs []engine.Job
	for _, entry := range entries {
		if entry.EKS != nil {
			jobs = append(jobs, engine.Planner{}.Plan(ctx, []config.Cluster{entry})...) // It only says that there is nothing to do.
			continue
		}
		for _, kind := range selected {
			h.Guard.Kind = kind
			done, err := safely.Get(func() (engine.Report, error) { return h.Guard.Remediate(ctx, entry, asked) })
			done.Cluster = entry.Name                 // Even after a panic.
			if err != nil && len(done.Outcomes) > 0 { // It wrote, and then could not announce that.
				jobs = append(jobs, engine.Job{Report: done})
			}
			jobs = append(jobs, engine.Job{Report: done, Err: err})
		}
	}
	return jobs
}
