package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/fleetward/fleetward/shared/guard"
)

// finish prints the jobs' reports and errors, and returns the exit code that they amount to.
func finish(console *console, output string, jobs []job) error {
	r := summarise(jobs)
	// With nothing read, even an empty list would be a claim.
	if len(r.reports) > 0 && output == jsonOutput {
		if err := r.printJSON(console.out); err != nil {
			return err
		}
	} else if len(r.reports) > 0 {
		r.printText(console.out)
	}
	return r.exit()
}

func (r result) exit() error {
	switch {
	case len(r.failures) > 0 || r.count(guard.Failed) > 0:
		return errors.Join(slices.Concat(r.failures, r.failedChanges())...)
	case r.findings() > 0 || r.count(guard.Planned, guard.Held, guard.Waiting) > 0:
		return exitError(exitDrift)
	default:
		return nil
	}
}

// result is what a command has to say.
type result struct {
	reports  []guard.Report
	failures []error
}

func summarise(jobs []job) result {
	var r result
	for _, j := range jobs {
		switch {
		case j.err == nil:
			r.reports = append(r.reports, j.report)
		case j.report.Cluster == "":
			r.failures = append(r.failures, j.err)
		default:
			r.failures = append(r.failures, fmt.Errorf("%s: %w", j.report.Cluster, j.err))
		}
	}
	return r
}

func (r result) outcomes(statuses ...guard.Status) []guard.Outcome {
	var outcomes []guard.Outcome
	for _, report := range r.reports {
		for _, outcome := range report.Outcomes {
			if slices.Contains(statuses, outcome.Status) {
				outcomes = append(outcomes, outcome)
			}
		}
	}
	return outcomes
}

func (r result) count(statuses ...guard.Status) int { return len(r.outcomes(statuses...)) }

func (r result) findings() (count int) {
	for _, report := range r.reports {
		count += len(report.Findings)
	}
	return count
}

func (r result) failedChanges() (failures []error) {
	for _, outcome := range r.outcomes(guard.Failed) {
		failures = append(failures, fmt.Errorf("%s: %w", outcome.Title(), outcome.Err))
	}
	return failures
}
