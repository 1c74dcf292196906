package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/ledger"
)

// pass is the state of one Run.
type pass struct {
	*Engine
	Request
	began time.Time
	calls []finding.Call
	focus *focus

	// takesLease is false for a plan. The lease is nil then, and where there is no ledger.
	takesLease bool
	lease      *ledger.Lease
	page       *ledger.Page
	// unread is why a person's page is blank.
	unread error
	// earlier holds the findings as they were before this pass wrote.
	earlier map[string]finding.Tracked
	// memory is the page's, with what this pass has seen.
	memory plan.Memory

	site Site
	// kops is nil unless kOps owns the resources.
	kops     *progress
	approval *approval
	// openings are those of the latest survey, and leftovers says which of a person's changes remove one.
	openings  []finding.Opening
	leftovers map[finding.Subject]bool
	// written holds what the cloud took, even if the pass then fails.
	written []finding.Observation
	// underWay holds the findings of the procedures that this pass has worked on.
	underWay []finding.Observation
	tally    Tally
}

// result is the last survey of a pass, and what became of each change.
type result struct {
	survey   plan.Survey
	outcomes []Outcome
}

func (e *Engine) newPass(request Request) *pass {
	p := &pass{Engine: e, Request: request, began: e.Now().UTC(), focus: &focus{}, leftovers: map[finding.Subject]bool{}}
	p.takesLease = !p.isPlan()
	p.page = ledger.NewPage(p.unit())
	if request.Person != nil {
		p.approval = approvalOf(request.Person.Approved)
	}
	for _, hint := range request.Hints {
		if hint.Actor != "" && request.Kind.Footprints != nil {
			call := finding.Call{Actor: hint.Actor, Event: hint.Event, Footprints: request.Kind.Footprints(hint), Repeated: hint.Repeated}
			p.calls = append(p.calls, call)
		}
	}
	return p
}

func (p *pass) unit() ledger.Unit {
	return ledger.Unit{Cluster: p.Entry.Name, Kind: string(p.Kind.Name)}
}

func (p *pass) isUnattended() bool { return p.Person == nil }

func (p *pass) isPlan() bool { return p.Person != nil && !p.Person.Apply }

func (p *pass) describer() describer {
	place := finding.Place{Account: p.Account, Project: p.Project, Region: p.Region}
	d := describer{entry: p.Entry, spec: p.Spec, kind: p.Kind.Name, place: place, ids: p.memory.IDs}
	if p.Kind.Stepwise {
		d.entry.Exemptions = nil
	}
	return d
}

// openPage takes the lease, unless nothing is to be written, and reads the ledger. A person may have to do without either.
func (p *pass) openPage(ctx context.Context) (err error) {
	if p.Person != nil {
		p.focus, err = focusOn(p.Person.Finding, p.Entry.Name)
		if err != nil {
			return err
		}
	}
	if p.Ledger == nil {
		p.unread = cmp.Or[error](p.NoLedger, NoLedgerError{Cause: errors.New("no ledger was looked for")})
	} else {
		p.unread = p.readPage(ctx)
	}
	p.markDrillsCalls()
	p.memory, p.earlier = p.page.Memory, maps.Clone(p.page.Findings)
	if !p.Entry.Discovered {
		p.memory = p.memory.Listed()
	}

	_, none := errors.AsType[NoLedgerError](p.unread)
	canDoWithout := !p.takesLease || p.Person.usesOwnCredentials() && !p.NeedsLedger && none // One that exists may hold a waiver.
	if canDoWithout && !p.Kind.Stepwise {
		return nil
	}
	return p.unread
}

func (p *pass) readPage(ctx context.Context) (err error) {
	if p.takesLease {
		wait := p.waitForLease()
		if p.Person != nil && p.Person.Operator != nil {
			wait = p.Person.Operator.Wait
		}
		p.lease, err = p.Ledger.Await(ctx, p.unit(), wait)
		if err != nil {
			return err
		}
	}
	read := p.Ledger.Read
	subjects := p.namedSubjects()
	if subjects != nil {
		read = p.Ledger.ReadHead
	}
	page, err := read(ctx, p.unit())
	if err != nil {
		return err
	}
	p.page = page
	for _, resource := range page.Memory.IDs { // No event names a finding that many nodes share.
		subjects = append(subjects, resource.Part(""))
	}
	return p.recall(ctx, append(subjects, clusterSubject(p.Entry.Name), deletionSubject(p.Entry.Name)))
}

// namedSubjects returns the only findings that the hints can concern, or nil if they can concern any.
func (p *pass) namedSubjects() (subjects []finding.Subject) {
	if p.Kind.Subjects == nil {
		return nil
	}
	for _, hint := range p.Hints {
		named := p.Kind.Subjects(hint)
		if hint.IsSweep() || len(named) == 0 {
			return nil
		}
		subjects = append(subjects, named...)
	}
	return subjects
}

func (p *pass) recall(ctx context.Context, subjects []finding.Subject) error {
	ids := make([]string, len(subjects))
	for i, subject := range subjects {
		ids[i] = p.idOf(subject)
	}
	return p.Ledger.Recall(ctx, p.page, ids)
}

func (p *pass) idOf(subject finding.Subject) string {
	return subject.ID(p.Entry.Name, string(p.Kind.Name))
}

func (p *pass) tracked(subject finding.Subject) finding.Tracked {
	return p.page.Findings[p.idOf(subject)]
}

func (p *pass) closePage(ctx context.Context) {
	if p.lease != nil {
		p.lease.Release(ctx)
	}
}

// reconcile loads the spec, compares the cloud with it, and makes the changes that the rules allow.
func (p *pass) reconcile(ctx context.Context) (result, error) {
	if !p.Kind.Stepwise {
		if _, err := p.load(ctx); err != nil {
			return p.withoutSpec(err)
		}
	}
	if p.Spec != nil && p.Spec.Provider != p.Kind.Provider {
		if p.Entry.Discovered { // It was found in this cloud, so its spec cannot talk it out of being checked.
			return result{}, errors.New("the cluster runs on another cloud than its spec names")
		}
		return result{}, nil
	}
	site, err := p.Kind.Cloud.Locate(ctx, p.Entry, p.Spec, p.memory.Network)
	if err != nil {
		return p.withoutSite(err)
	}
	p.site = site
	p.arrive(site.Network())

	session, survey, err := p.observe(ctx)
	if err != nil {
		return result{}, err
	}
	if p.isPlan() {
		return result{survey, planned(p.decide(ctx, survey))}, nil
	}
	survey, outcomes, err := converge(ctx, session, survey, p)
	if p.kops != nil {
		survey.Incomplete = cmp.Or(survey.Incomplete, p.kops.groupsUnread)
	}
	return result{survey, outcomes}, err
}

func (p *pass) load(ctx context.Context) (_ *kops.Cluster, err error) {
	if p.Spec == nil && p.Entry.EKS == nil {
		p.Spec, err = p.Loader.Load(ctx, p.Entry)
	}
	return p.Spec, err
}

// observe makes the first survey. Beside kOps, that may show which of two specs the cloud is following.
func (p *pass) observe(ctx context.Context) (Session, plan.Survey, error) {
	if p.kops == nil {
		return p.survey(ctx, p.Spec, p.Hints)
	}
	hints := p.Hints
	if p.kops.hasChanged() && len(hints) > 0 { // What was seen in place must be brought up to date for all resources at once.
		hints = append(slices.Clone(hints), Hint{})
	}
	session, survey, err := p.survey(ctx, p.kops.spec, hints)
	if err != nil || !p.isUnattended() {
		return session, survey, err
	}
	p.kops.lookForTrace(survey, p.memory)

	edited, news := p.kops.editThatMayExplain(), p.newDifferences(survey)
	if edited == nil || len(news) == 0 {
		return session, survey, nil
	}
	editedSession, editedSurvey, err := p.survey(ctx, edited, append(slices.Clone(p.Hints), Hint{}))
	if err != nil || !p.kops.showsTraceOf(edited, editedSurvey, news, p.memory) {
		return session, survey, err
	}
	p.kops.followEdit(edited)
	return editedSession, editedSurvey, nil
}

func (p *pass) survey(ctx context.Context, spec *kops.Cluster, hints []Hint) (Session, plan.Survey, error) {
	known := Known{Entry: p.Entry, Spec: p.load, Person: p.Person, Hints: hints, Now: p.Now(), Clock: p.Now}
	known.IDs, known.Seen, known.Open = p.memory.IDs, p.memory.HasSeen, p.openOrWaived()
	known.Exemptions = NodeExemptions(p.Entry, spec, p.Kind.Name, known.Now)
	known.Waivers = p.page.Waivers.InForce(known.Now)
	if p.unread == nil {
		known.Pins, known.Dossiers = map[string]string{}, p.Ledger.Dossiers(p.Entry.Name)
		maps.Copy(known.Pins, p.memory.Pins)
		if p.NeedsLedger && p.isPlan() && len(known.Pins) == 0 && p.page.Times.LastSweep.IsZero() {
			known.Pins = nil // A plan stores no pin, so each would take what it finds to be meant.
		}
		known.Keep = p.keep
	}
	session := p.site.Open(spec, known)
	survey, err := surveyOf(ctx, session)
	return session, survey, err
}

// newDifferences returns the changes that are not open findings already.
func (p *pass) newDifferences(survey plan.Survey) (changes []plan.Change) {
	for _, change := range survey.Changes {
		known := p.tracked(change.Subject)
		if !known.IsOpen() || !maps.Equal(known.Finding.Before, change.Finding().Bounded().Before) {
			changes = append(changes, change)
		}
	}
	return changes
}

func planned(decisions []plan.Decision) (outcomes []Outcome) {
	for _, decision := range decisions {
		outcome := Outcome{Decision: decision, Status: Planned}
		if decision.Hold != nil {
			outcome.Status = Held
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes
}
