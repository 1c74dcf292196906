package node

import (
	"cmp"
	"errors"
	"slices"

	"github.com/fleetward/fleetward/shared/finding"
)

// Report is the public format of a verification.
type Report struct {
	Nodes    []Result          `json:"nodes"`
	Findings []finding.Finding `json:"findings"`
	// Warnings are worth a look, and fail nothing.
	Warnings []finding.Finding `json:"warnings"`
	// Notes tell of the findings that are exempt.
	Notes  []string `json:"notes,omitempty"`
	Errors []string `json:"errors"`
}

// NewReport puts the rejected first, then the unknown.
func NewReport(results []Result, findings, warnings []finding.Finding, failures []string) Report {
	report := Report{
		Nodes: append([]Result{}, results...), Findings: append([]finding.Finding{}, findings...),
		Warnings: append([]finding.Finding{}, warnings...), Errors: append([]string{}, failures...),
	}
	order := []Verdict{Rejected, Unknown, Verified}
	slices.SortStableFunc(report.Nodes, func(a, b Result) int {
		return cmp.Or(slices.Index(order, a.Verdict)-slices.Index(order, b.Verdict),
			cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.InstanceGroup, b.InstanceGroup), cmp.Compare(a.ID, b.ID))
	})
	return report
}

// Count counts the nodes that have the verdict.
func (r Report) Count(verdict Verdict) (count int) {
	for _, node := range r.Nodes {
		if node.Verdict == verdict {
			count++
		}
	}
	return count
}

// HasUnexempt reports whether a node has the verdict, and no exemption.
func (r Report) HasUnexempt(verdict Verdict) bool {
	return slices.ContainsFunc(r.Nodes, func(node Result) bool { return node.Verdict == verdict && node.Exempt == "" })
}

type doubtError struct {
	error
	text string
}

func (e doubtError) Error() string { return e.text }
func (e doubtError) Unwrap() error { return e.error }

// Doubt marks an error as the cloud's failure to answer, as opposed to a mistake in what was asked, and gives it a text.
func Doubt(err error, text string) error { return doubtError{err, text} }

// IsDoubt reports whether an error leaves a verdict unknown.
func IsDoubt(err error) bool {
	_, ok := errors.AsType[doubtError](err)
	return ok
}
