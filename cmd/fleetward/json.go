package main

import (
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/guard"
	"github.com/fleetward/fleetward/shared/plan"
	"github.com/fleetward/fleetward/shared/printable"
)

// jsonResult is the public format of -o json.
type jsonResult struct {
	Changes  []jsonChange      `json:"changes"`
	Findings []finding.Finding `json:"findings"`
	Notes    []jsonNote        `json:"notes"`
	Errors   []string          `json:"errors"`
}

type jsonChange struct {
	ID      string      `json:"id"`
	Cluster string      `json:"cluster"`
	Kind    config.Kind `json:"kind"`
	plan.Change
	Status guard.Status `json:"status"`
	Reason string       `json:"reason,omitempty"`
}

type jsonNote struct {
	Cluster string      `json:"cluster"`
	Kind    config.Kind `json:"kind,omitempty"`
	Text    string      `json:"text"`
}

func (r result) printJSON(s screen) error {
	out := jsonResult{Changes: []jsonChange{}, Findings: []finding.Finding{}, Notes: []jsonNote{}, Errors: []string{}}
	for _, report := range r.reports {
		for _, outcome := range report.Outcomes {
			out.Changes = append(out.Changes, jsonChange{
				ID: outcome.ID(report.Cluster, string(report.Kind)), Cluster: report.Cluster, Kind: report.Kind,
				Change: outcome.Change, Status: outcome.Status, Reason: outcome.Reason(),
			})
		}
		out.Findings = append(out.Findings, report.Findings...)
		for _, note := range report.Notes {
			out.Notes = append(out.Notes, jsonNote{Cluster: report.Cluster, Kind: report.Kind, Text: note})
		}
	}
	for _, failure := range r.failures {
		out.Errors = append(out.Errors, errorLines(failure)...)
	}
	data, err := printable.JSON(out)
	if err == nil {
		_, err = s.w.Write(data)
	}
	return err
}
