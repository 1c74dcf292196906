package guard

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/fleetward/fleetward/shared/account"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/ledger"
	"github.com/fleetward/fleetward/shared/plan"
)

// Review reconciles one kind of one cluster for a person: Plan, then perhaps Apply.
type Review struct {
	Kind  Kind
	Entry config.Cluster
	Site  *account.Site
	Force bool
	Now   Clock
	// Ledger returns the ledger in a region, or nil where no stack is deployed. It may be nil itself.
	Ledger func(ctx context.Context, region aws.Config) (*ledger.Ledger, error)
}

func (r Review) findLedger(ctx context.Context) (*ledger.Ledger, error) {
	if r.Ledger == nil {
		return nil, nil
	}
	return r.Ledger(ctx, r.Site.AWS)
}

func (r Review) open(ctx context.Context) (Session, error) {
	known := Known{Now: r.Now()}
	if r.Kind.Pins && r.Site.Cluster.Kops != nil {
		stack, err := r.findLedger(ctx)
		if err != nil {
			return nil, err
		}
		if stack != nil {
			page, err := stack.Peek(ctx, r.Entry.Name, string(r.Kind.Name))
			if err != nil {
				return nil, err
			}
			known = knownFrom(page, nil, known.Now)
		}
	}
	return r.Kind.Open(r.Site, known), nil
}

func (r Review) failed(err error) (Report, error) {
	return Report{Cluster: r.Entry.Name, Kind: r.Kind.Name}, err
}

// Report is what a person is shown about one kind of one cluster.
type Report struct {
	Cluster  string
	Kind     config.Kind
	Checked  bool // false if the spec names nothing of the kind
	Outcomes []Outcome
	Findings []finding.Finding // those that no change can mend
	Notes    []string
}

// Plan compares the cloud with the spec, and writes nothing.
func (r Review) Plan(ctx context.Context) (Report, error) {
	session, err := r.open(ctx)
	if err != nil {
		return r.failed(err)
	}
	survey, err := session.Survey(ctx)
	if err != nil {
		return r.failed(err)
	}
	var outcomes []Outcome
	for _, decision := range r.decide(survey) {
		outcome := Outcome{Decision: decision, Status: Planned}
		if decision.Hold != nil {
			outcome.Status = Held
		}
		outcomes = append(outcomes, outcome)
	}
	return r.report(survey, outcomes), nil
}

// Operator is the person's side of an apply.
type Operator interface {
	// Applying is told of each change before it is made.
	Applying(change plan.Change)
	// Wait lets a little time pass, or returns false to give up on what is named.
	Wait(ctx context.Context, what string) bool
}

// Apply makes those changes of the approved plan that a fresh read still calls
// for. It takes the lease, if there is a ledger.
func (r Review) Apply(ctx context.Context, approved Report, operator Operator) (Report, error) {
	hand := &byHand{Review: r, operator: operator, approved: map[finding.Subject]plan.Change{}}
	for _, outcome := range approved.Outcomes {
		if outcome.Status == Planned {
			hand.approved[outcome.Subject] = outcome.Change
			hand.then = append(hand.then, outcome.Then...)
		}
	}
	stackLedger, err := r.findLedger(ctx)
	if err != nil {
		return r.failed(err)
	}
	if stackLedger != nil {
		if hand.lease, err = stackLedger.Await(ctx, r.Entry.Name, string(r.Kind.Name), operator.Wait); err != nil {
			return r.failed(err)
		}
		defer hand.lease.Release(ctx)
	}
	session, err := r.open(ctx)
	if err != nil {
		return r.failed(err)
	}
	survey, outcomes, err := converge(ctx, session, hand)
	if err != nil {
		return r.failed(err)
	}
	return r.report(survey, outcomes), nil
}

func (r Review) decide(survey plan.Survey) []plan.Decision {
	facts := plan.Facts{Now: r.Now(), Exemptions: r.Entry.Exemptions, ByHand: true, Force: r.Force}
	if kops := r.Site.Cluster.Kops; kops != nil {
		facts.Kops = &plan.KopsFacts{EditPending: kops.Edit != nil}
	}
	return plan.Decide(survey.Changes, facts)
}

func (r Review) report(survey plan.Survey, outcomes []Outcome) Report {
	a := author{entry: r.Entry, kind: r.Kind.Name}
	findings, exempt := a.describeFindings(survey, r.Now())
	report := Report{Cluster: r.Entry.Name, Kind: r.Kind.Name, Checked: len(survey.Covered) > 0, Findings: findings, Notes: slices.Concat(survey.Notes, exempt)}
	if kops := r.Site.Cluster.Kops; kops != nil && kops.AppliedAt.IsZero() {
		report.Notes = append(report.Notes, "kOps has written no completed spec for this cluster, so it was compared with the unapplied one.")
	} else if kops != nil && kops.Edit != nil {
		report.Notes = append(report.Notes, "The cluster has an edit that kOps has not applied. It was compared with the spec that kOps last applied.")
	}
	for _, outcome := range outcomes {
		if outcome.Exempt() {
			report.Notes = append(report.Notes, exemptNote(outcome.Finding(), outcome.Hold))
			continue
		}
		report.Outcomes = append(report.Outcomes, outcome)
		if outcome.Status == Applied && len(outcome.Instances) > 0 {
			report.Notes = append(report.Notes, fmt.Sprintf(
				"Running instances keep what they were launched with. To replace them: %s", a.replacement(outcome.Instances)))
		}
	}
	return report
}

// byHand drives the loop for a person.
type byHand struct {
	Review
	operator Operator
	approved map[finding.Subject]plan.Change
	begun    bool
	then     []finding.Resource
	lease    *ledger.Lease
}

func (h *byHand) decide(_ context.Context, survey plan.Survey) ([]plan.Decision, error) {
	decisions := h.Review.decide(survey)
	for i, decision := range decisions {
		follows := decision.Class != plan.Risky && slices.Contains(h.then, decision.Resource)
		// Until the first write, each change must be exactly as it was shown. After it, new resources bring new values.
		if !h.begun && !slices.Equal(h.approved[decision.Subject].Fields, decision.Fields) {
			delete(h.approved, decision.Subject)
		}
		if decision.Hold == nil && !follows && h.approved[decision.Subject].Class != decision.Class {
			decisions[i].Hold = &plan.Hold{Code: plan.Unapproved, Reason: "it was not in the plan that was approved: run apply again"}
		}
	}
	plan.HoldDependents(decisions)
	return decisions, nil
}

func (h *byHand) write(ctx context.Context, change plan.Change, apply func(context.Context) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	h.begun = true
	h.operator.Applying(change)
	ctx = context.WithoutCancel(ctx) // Ctrl-C must not leave a replacement half done.
	if h.lease == nil {
		_ = apply(ctx)
		return nil
	}
	return h.lease.Do(ctx, func(ctx context.Context) error {
		_ = apply(ctx)
		return nil
	})
}

func (h *byHand) wait(ctx context.Context) bool { return h.operator.Wait(ctx, "AWS to catch up") }
