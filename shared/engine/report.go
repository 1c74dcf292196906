package engine

import (
	"slices"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
)

// Report is what a person is shown about one kind of one cluster.
type Report struct {
	Cluster  string
	Kind     config.Kind
	Checked  bool // false if nothing of the kind was compared
	Outcomes []Outcome
	Findings []finding.Finding // those that no change can mend
	Notes    []string

	// Uncompared names what there was nothing to compare with.
	Uncompared []string
	// Incomplete is why some resources could not be judged. The rest of the report holds.
	Incomplete error

	// Where one finding was asked for, Found says whether it is here, and Others counts the differences that are left out.
	Found  bool
	Others int
}

// InOrder reports whether all of the kind was compared, and nothing differs.
func (r Report) InOrder() bool {
	return r.Checked && r.Incomplete == nil && len(r.Outcomes)+len(r.Findings)+len(r.Uncompared)+r.Others == 0
}

func (r Review) author() author {
	return author{entry: r.Entry, kind: r.Kind.Name, spec: r.Site.Cluster}
}

func (r Review) report(survey plan.Survey, outcomes []Outcome, focus *focus) Report {
	a := r.author()
	exemptions := a.exemptions(r.Now())
	report := Report{
		Cluster: r.Entry.Name, Kind: r.Kind.Name, Checked: len(survey.Covered)+len(outcomes)+len(survey.Findings) > 0,
		Notes: slices.Concat(survey.Notes, r.specNotes()), Uncompared: survey.Uncompared, Incomplete: survey.Incomplete,
	}
	if focus.id == "" {
		report.Notes = append(report.Notes, exemptions.notes(survey)...)
	}
	findings, exempt := a.describeFindings(survey, r.Now())
	for _, f := range exempt {
		if focus.includes(f.Subject) {
			report.Found = report.Found || focus.isOn(f.Subject)
			report.Notes = append(report.Notes, exemptNote(f, exemptions.holdFor(f.Resource)))
		}
	}
	for _, f := range findings {
		report.Found = report.Found || focus.isOn(f.Subject)
		if focus.includes(f.Subject) {
			report.Findings = append(report.Findings, f)
		} else {
			report.Others++
		}
	}
	for _, outcome := range outcomes {
		report.Found = report.Found || focus.isOn(outcome.Subject)
		switch included := focus.includes(outcome.Subject); {
		case included && outcome.Exempt():
			report.Notes = append(report.Notes, exemptNote(outcome.Finding(), outcome.Hold))
		case included:
			report.Outcomes = append(report.Outcomes, outcome)
		case !outcome.Exempt():
			report.Others++
		}
		if outcome.Status == Applied && len(outcome.Instances) > 0 {
			const note = "Running instances keep what they were launched with. To replace them: "
			report.Notes = append(report.Notes, note+a.replacement(outcome.Instances))
		}
	}
	return report
}

// specNotes says which of kOps's two specs was used, where they differ.
func (r Review) specNotes() []string {
	switch kops := r.Site.Cluster.Kops; {
	case kops == nil:
		return nil
	case kops.AppliedAt.IsZero():
		return []string{"kOps has written no completed spec for this cluster, so it was compared with the unapplied one."}
	case kops.Edit != nil:
		return []string{"The cluster has an edit that kOps has not applied. It was compared with the spec that kOps last applied."}
	default:
		return nil
	}
}
