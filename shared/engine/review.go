package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/cloud/aws/awsapi"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/ledger"
	"github.com/fleetward/fleetward/shared/safely"
)

// Request is what a person has asked for, beside the clusters and kinds.
type Request struct {
	// Force allows risky changes.
	Force bool
	// Finding, if set, allows only that finding's change and what it needs.
	Finding finding.ID
}

// Review reconciles one kind of one cluster for a person: Plan, then perhaps Apply.
type Review struct {
	Request
	Kind  Kind
	Entry config.Cluster
	Site  *account.Site
	Now   Clock
	// Ledger returns the ledger in a region, or a NoLedgerError. It may be nil itself.
	Ledger func(ctx context.Context, region aws.Config) (*ledger.Ledger, error)
}

// NoLedgerError says why a person goes on without a ledger: no stack is deployed, or they may not look for one.
type NoLedgerError struct{ Cause error }

func (e NoLedgerError) Error() string { return e.Cause.Error() }

func (r Review) findLedger(ctx context.Context) (*ledger.Ledger, error) {
	if r.Ledger == nil {
		return nil, NoLedgerError{errors.New("no ledger was looked for")}
	}
	return r.Ledger(ctx, r.Site.AWS)
}

// recall returns what the ledger holds for a kind with pins. With an error, it returns what is known without the ledger.
func (r Review) recall(ctx context.Context) (Known, error) {
	known := Known{Now: r.Now()}
	if !r.Kind.Pins || r.Site.Cluster.Kops == nil {
		return known, nil
	}
	stackLedger, err := r.findLedger(ctx)
	if err != nil {
		return known, err
	}
	page, err := stackLedger.Peek(ctx, r.Entry.Name, string(r.Kind.Name))
	if err != nil {
		return known, err
	}
	return knownFrom(page, nil, known.Now), nil
}

// work is a plan or an apply. It returns its last survey, and what became of each change.
type work func(Session, *focus) (plan.Survey, []Outcome, error)

// run reports on some work in a new session. Pins that cannot be read cost only what rests on them.
func (r Review) run(ctx context.Context, do work) (Report, error) {
	report, err := safely.Get(func() (Report, error) {
		focus, err := focusOn(r.Finding, r.Entry.Name)
		if err != nil {
			return Report{}, err
		}
		known, noPins := r.recall(ctx)
		survey, outcomes, err := do(r.Kind.Open(r.Site, known), focus)
		if err != nil {
			return Report{}, err
		}
		if _, none := errors.AsType[NoLedgerError](noPins); none || awsapi.IsDenied(noPins) {
			survey.Notes = append(survey.Notes, fmt.Sprintf("No pin was read: %s.", awsapi.Explain(noPins)))
		} else if noPins != nil {
			survey.Incomplete = errors.Join(survey.Incomplete, noPins)
		}
		return r.report(survey, outcomes, focus), nil
	})
	if err != nil {
		return r.failed(err)
	}
	return report, nil
}

func (r Review) failed(err error) (Report, error) {
	return Report{Cluster: r.Entry.Name, Kind: r.Kind.Name}, err
}

// Plan compares the cloud with the spec, and writes nothing.
func (r Review) Plan(ctx context.Context) (Report, error) {
	return r.run(ctx, func(session Session, focus *focus) (plan.Survey, []Outcome, error) {
		survey, err := surveyOf(ctx, session)
		if err != nil {
			return survey, nil, err
		}
		var outcomes []Outcome
		for _, decision := range r.decide(survey, focus) {
			outcome := Outcome{Decision: decision, Status: Planned}
			if decision.Hold != nil {
				outcome.Status = Held
			}
			outcomes = append(outcomes, outcome)
		}
		return survey, outcomes, nil
	})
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
	if _, none := errors.AsType[NoLedgerError](err); err != nil && !none {
		return r.failed(err)
	}
	if stackLedger != nil {
		hand.lease, err = stackLedger.Await(ctx, r.Entry.Name, string(r.Kind.Name), operator.Wait)
		if err != nil {
			return r.failed(err)
		}
		defer hand.lease.Release(ctx)
	}
	return r.run(ctx, func(session Session, focus *focus) (plan.Survey, []Outcome, error) {
		hand.focus = focus
		return converge(ctx, session, hand)
	})
}

func (r Review) decide(survey plan.Survey, focus *focus) []plan.Decision {
	facts := plan.Facts{Now: r.Now(), Exemptions: r.author().exemptions(r.Now()).inForce(), ByHand: true, Force: r.Force}
	if kops := r.Site.Cluster.Kops; kops != nil {
		facts.Kops = &plan.KopsFacts{EditPending: kops.Edit != nil}
	}
	decisions := plan.Decide(survey.Changes, facts)
	focus.narrow(decisions)
	return decisions
}

// byHand drives the loop for a person.
type byHand struct {
	Review
	operator Operator
	focus    *focus
	approved map[finding.Subject]plan.Change
	begun    bool
	then     []finding.Resource
	lease    *ledger.Lease
}

func (h *byHand) decide(_ context.Context, survey plan.Survey) []plan.Decision {
	decisions := h.Review.decide(survey, h.focus)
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
	return decisions
}

func (h *byHand) write(ctx context.Context, changes []plan.Change, apply func(context.Context) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	h.begun = true
	for _, change := range changes {
		h.operator.Applying(change)
	}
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
