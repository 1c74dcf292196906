package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/safely"
)

// writeTime is the least time in which a write is begun, so that a function's end cuts no replacement in half.
const writeTime = 5 * time.Second

var errOutOfTime = errors.New("the function's time is nearly over, so the rest is left for the next run")

// pass drives the loop in a function.
type pass struct {
	*Guard
	entry config.Cluster
	book  *book
	site  *account.Site
	focus *focus // set by hand

	// written holds what the cloud took, even if the pass then fails, or the drift is back before the next read.
	written []finding.Subject

	byHand, force            bool
	askedForGroups, deleting bool
	// groupsUnread is why it is not known whether kOps is deleting the cluster. That holds back restores alone.
	groupsUnread error
}

func (p *pass) runAndTell(ctx context.Context, hints []Hint, wait func(context.Context, string) bool) (plan.Survey, []Outcome, error) {
	lease, err := p.Ledger.Await(ctx, p.entry.Name, string(p.Kind.Name), wait)
	if err != nil {
		return plan.Survey{}, nil, err
	}
	defer lease.Release(ctx)
	page, err := lease.Read(ctx)
	if err != nil {
		return plan.Survey{}, nil, err
	}
	// A message can come back for another cluster's sake. If a look since its event found nothing, it is to blame for nothing.
	hints = slices.Clone(hints)
	for i, hint := range hints {
		if hint.Repeated && !hint.Event.Time.Add(time.Second).After(page.Memory.LookedAt) {
			hints[i].Actor = ""
		}
	}
	p.book = newBook(p.Guard, p.entry, lease, page, hints)
	var survey plan.Survey
	var outcomes []Outcome
	err = safely.Do(func() (err error) {
		survey, outcomes, err = p.run(ctx, hints)
		return err
	})
	p.count(outcomes)
	if errors.Is(err, errOutOfTime) {
		return survey, nil, errors.Join(err, p.book.saveMemory(ctx))
	} else if err != nil {
		return survey, nil, errors.Join(err, p.book.tellUnchecked(ctx, err))
	}
	survey.Incomplete = cmp.Or(survey.Incomplete, p.groupsUnread)
	notes := survey.Notes
	if !survey.Partial {
		notes = slices.Concat(notes, p.book.exemptions(p.Now()).notes(survey))
	}
	for _, note := range notes {
		p.Log.InfoContext(ctx, "note", "cluster", p.entry.Name, "kind", p.Kind.Name, "text", note)
	}
	err = p.book.tell(ctx, survey, outcomes)
	if survey.Incomplete != nil {
		err = errors.Join(err, p.book.tellUnchecked(ctx, survey.Incomplete))
	}
	return survey, outcomes, err
}

// count tells the breaker of the pass's repairs. One whose reply was lost shows only in its outcome.
func (p *pass) count(outcomes []Outcome) {
	for _, outcome := range outcomes {
		if outcome.Status == Applied && !slices.Contains(p.written, outcome.Subject) {
			p.written = append(p.written, outcome.Subject)
		}
	}
	if !p.byHand {
		p.book.memory.Breaker = p.book.memory.Breaker.Count(p.written, p.Now())
	}
}

func (p *pass) run(ctx context.Context, hints []Hint) (plan.Survey, []Outcome, error) {
	known := knownFrom(p.book.stored, hints, p.Now())
	if p.entry.EKS != nil {
		survey, err := surveyOf(ctx, p.Kind.OpenEKS(p.AWS, p.entry, known))
		return survey, nil, err
	}
	c, err := p.Loader.Load(ctx, p.entry)
	switch {
	case err != nil || c.Provider != kops.AWS:
		return plan.Survey{}, nil, err
	case c.Region != p.AWS.Region:
		// The other region's stack has its own ledger, so no lease would keep the two apart.
		return plan.Survey{}, nil, fmt.Errorf("the cluster is in %s, and this function in %s: run `cdk deploy --all` again", c.Region, p.AWS.Region)
	}
	p.book.spec = c
	session, err := p.open(ctx, c, known)
	if err != nil {
		return plan.Survey{}, nil, err
	}
	return converge(ctx, session, p)
}

func (p *pass) decide(ctx context.Context, survey plan.Survey) []plan.Decision {
	p.book.observe(survey)
	decisions := p.applyRules(ctx, survey)
	if breaker := &p.book.memory.Breaker; !p.byHand && breaker.Trip == nil {
		if breaker.Trip = breaker.Test(decisions, p.Now()); breaker.Trip != nil {
			return p.applyRules(ctx, survey)
		}
	}
	return decisions
}

func (p *pass) applyRules(ctx context.Context, survey plan.Survey) []plan.Decision {
	decisions := plan.Decide(survey.Changes, p.facts(survey.Changes))
	if p.byHand {
		p.focus.narrow(decisions)
		return decisions
	}

	// Whether kOps is deleting the cluster costs a call, so ask only when the answer matters.
	restores := slices.ContainsFunc(decisions, func(d plan.Decision) bool { return d.Hold == nil && d.Class == plan.Restore })
	if !restores || p.askedForGroups || p.site.Cluster.Kops == nil {
		return decisions
	}
	live, err := p.site.HasLiveGroup(ctx)
	p.askedForGroups, p.deleting, p.groupsUnread = true, !live, err
	return plan.Decide(survey.Changes, p.facts(survey.Changes))
}

func (p *pass) facts(changes []plan.Change) plan.Facts {
	facts := plan.Facts{
		Now: p.Now(), Exemptions: p.book.exemptions(p.Now()).inForce(),
		Mode: p.entry.Mode(p.Kind.Name), ByHand: p.byHand, Force: p.force,
		Pause: p.book.stored.Pause, Trip: p.book.memory.Breaker.Trip, Drift: p.book.drift(changes),
	}
	if progress := p.site.Cluster.Kops; progress != nil {
		facts.Kops = &plan.KopsFacts{
			Seen: p.book.memory.Seen, Settle: p.entry.SettleTime(),
			NeverApplied: progress.AppliedAt.IsZero(), EditPending: progress.Edit != nil, Deleting: p.deleting, GroupsUnread: p.groupsUnread != nil,
		}
	}
	return facts
}

func (p *pass) write(ctx context.Context, changes []plan.Change, apply func(context.Context) error) error {
	deadline, ends := ctx.Deadline()
	tooLate := func() bool { return ends && time.Until(deadline) < writeTime }
	if tooLate() {
		return errOutOfTime
	}
	for _, change := range changes {
		if err := p.book.begin(ctx, change); err != nil {
			return err
		}
	}
	return p.book.lease.Do(ctx, func(ctx context.Context) error {
		if tooLate() { // The ledger may have been slow.
			return errOutOfTime
		}
		for _, change := range changes {
			p.Log.InfoContext(ctx, "repairing", "cluster", p.entry.Name, "change", change)
		}
		if apply(ctx) != nil {
			return nil
		}
		for _, change := range changes {
			p.written = append(p.written, change.Subject)
		}
		return nil
	})
}

func (*pass) wait(context.Context) bool { return false }
