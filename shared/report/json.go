package report

import (
	"github.com/fleetward/fleetward/shared/awsapi"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/guard"
	"github.com/fleetward/fleetward/shared/plan"
)

// JSON is the public format of a result.
type JSON struct {
	Changes  []Change          `json:"changes"`
	Findings []finding.Finding `json:"findings"`
	Notes    []Note            `json:"notes"`
	Errors   []string          `json:"errors"`
}

// Change is a change with what became of it.
type Change struct {
	ID      string      `json:"id"`
	Cluster string      `json:"cluster"`
	Kind    config.Kind `json:"kind"`
	plan.Change
	Status guard.Status `json:"status"`
	Reason string       `json:"reason,omitempty"`
}

// Note is worth knowing, and is not wrong.
type Note struct {
	Cluster string      `json:"cluster"`
	Kind    config.Kind `json:"kind,omitempty"`
	Text    string      `json:"text"`
}

// JSON returns the result in its public format.
func (r Result) JSON() JSON {
	out := JSON{Changes: []Change{}, Findings: []finding.Finding{}, Notes: []Note{}, Errors: []string{}}
	for _, report := range r.Reports {
		for _, outcome := range report.Outcomes {
			out.Changes = append(out.Changes, Change{
				ID: outcome.ID(report.Cluster, string(report.Kind)), Cluster: report.Cluster, Kind: report.Kind,
				Change: outcome.Change, Status: outcome.Status, Reason: outcome.Reason(),
			})
		}
		out.Findings = append(out.Findings, report.Findings...)
		for _, note := range report.Notes {
			out.Notes = append(out.Notes, Note{Cluster: report.Cluster, Kind: report.Kind, Text: note})
		}
	}
	for _, failure := range r.Failures {
		out.Errors = append(out.Errors, awsapi.Explain(failure))
	}
	return out
}
