// Package report sums up a plan or an apply, for the CLI and the remediate function alike.
package report

import (
	"errors"
	"fmt"
	"slices"

	"github.com/fleetward/fleetward/shared/guard"
)

// Result is all that a person is told.
type Result struct {
	Reports  []guard.Report
	Failures []error // of whole jobs
}

// Of sums up jobs.
func Of(jobs []guard.Job) Result {
	var r Result
	for _, job := range jobs {
		switch {
		case job.Err == nil:
			r.Reports = append(r.Reports, job.Report)
		case job.Report.Cluster == "":
			r.Failures = append(r.Failures, job.Err)
		default:
			r.Failures = append(r.Failures, fmt.Errorf("%s: %w", job.Report.Cluster, job.Err))
		}
	}
	return r
}

// Outcomes returns the changes that have one of the statuses.
func (r Result) Outcomes(statuses ...guard.Status) []guard.Outcome {
	var outcomes []guard.Outcome
	for _, report := range r.Reports {
		for _, outcome := range report.Outcomes {
			if slices.Contains(statuses, outcome.Status) {
				outcomes = append(outcomes, outcome)
			}
		}
	}
	return outcomes
}

// Count counts the changes that have one of the statuses.
func (r Result) Count(statuses ...guard.Status) int { return len(r.Outcomes(statuses...)) }

// Findings counts the findings that no change can mend.
func (r Result) Findings() (count int) {
	for _, report := range r.Reports {
		count += len(report.Findings)
	}
	return count
}

// Err joins the failures of jobs and of single changes.
func (r Result) Err() error {
	failures := slices.Clone(r.Failures)
	for _, outcome := range r.Outcomes(guard.Failed) {
		failures = append(failures, fmt.Errorf("%s: %w", outcome.Title(), outcome.Err))
	}
	return errors.Join(failures...)
}

// InOrder reports whether everything was checked, and nothing remains.
func (r Result) InOrder() bool {
	return r.Err() == nil && r.Findings()+r.Count(guard.Planned, guard.Held, guard.Waiting) == 0
}
