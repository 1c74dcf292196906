// Package remediate answers the requests that people send to a function by hand.
package remediate

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/fleetward/fleetward/events/intake"
	"github.com/fleetward/fleetward/shared/awsapi"
	"github.com/fleetward/fleetward/shared/choice"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/guard"
	"github.com/fleetward/fleetward/shared/kinds"
	"github.com/fleetward/fleetward/shared/ledger"
	"github.com/fleetward/fleetward/shared/report"
	"github.com/fleetward/fleetward/shared/yamlfile"
)

// Request is what a person asks for. It is decoded like fleetward.yaml, since JSON is YAML.
type Request struct {
	Action  string   `yaml:"action"`
	Cluster string   `yaml:"cluster"` // empty for all
	Only    []string `yaml:"only"`
	Force   bool     `yaml:"force"`
}

// Handler answers with the CLI's JSON.
type Handler struct {
	Settings *config.Config
	Guard    guard.Guard // without a kind
}

// Handle fails for a bad request, or if nothing could be read. Other failures are in the reply.
func (h Handler) Handle(ctx context.Context, payload json.RawMessage) (report.JSON, error) {
	ctx, cancel := intake.WindDown(ctx)
	defer cancel()
	var request Request
	document, err := yamlfile.Single("request", payload)
	if err == nil {
		err = document.DecodeStrict(&request)
	}
	if err != nil {
		return report.JSON{}, err
	}
	action, badAction := choice.Pick("action", request.Action, "plan", "apply")
	entries, badCluster := h.Settings.Select(request.Cluster)
	selected, badKind := kinds.Select(request.Only)
	if err := errors.Join(badAction, badCluster, badKind); err != nil {
		return report.JSON{}, err
	}
	var jobs []guard.Job
	if action == "plan" {
		jobs = guard.Planner{
			AWS: h.Guard.AWS, Loader: h.Guard.Loader, Now: h.Guard.Now, Kinds: selected, Force: request.Force,
			Ledger: func(context.Context, aws.Config) (*ledger.Ledger, error) { return h.Guard.Ledger, nil },
		}.Plan(ctx, entries)
	} else {
		jobs = h.apply(ctx, entries, selected, request.Force)
	}
	result := report.Of(jobs)
	if len(result.Reports) == 0 && result.Err() != nil {
		return report.JSON{}, errors.New(awsapi.Explain(result.Err()))
	}
	return result.JSON(), nil
}

func (h Handler) apply(ctx context.Context, entries []config.Cluster, selected []guard.Kind, force bool) []guard.Job {
	var jobs []guard.Job
	for _, entry := range entries {
		for _, kind := range selected {
			if entry.EKS != nil {
				break
			}
			h.Guard.Kind = kind
			done, err := h.Guard.Remediate(ctx, entry, force)
			if err != nil && len(done.Outcomes) > 0 { // It wrote, and then could not announce that.
				jobs = append(jobs, guard.Job{Report: done})
			}
			jobs = append(jobs, guard.Job{Report: done, Err: err})
		}
	}
	return jobs
}
