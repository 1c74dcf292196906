package guard

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/fleetward/fleetward/shared/account"
	"github.com/fleetward/fleetward/shared/cluster"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/ledger"
	"github.com/fleetward/fleetward/shared/plan"
	"github.com/fleetward/fleetward/shared/source"
)

// lookAgain is how long to leave a cloud that is catching up, or a writer that holds the lease.
const lookAgain = 10 * time.Second

// Announcer tells people of a finding.
type Announcer interface {
	Announce(ctx context.Context, f finding.Finding) error
}

// Guard guards one kind unattended.
type Guard struct {
	Kind      Kind
	AWS       aws.Config
	Loader    *source.Loader
	Ledger    *ledger.Ledger
	Announcer Announcer
	Now       Clock
	Log       *slog.Logger
}

// Again says when to check again: for every hint under "", and for those with a name under that name.
type Again map[string]time.Time

// Check makes one pass over a cluster. It never sleeps: where work has to wait, it says for how long.
func (g *Guard) Check(ctx context.Context, entry config.Cluster, hints []Hint) (Again, error) {
	if !g.Kind.Guards(entry) {
		return nil, nil
	}
	survey, outcomes, err := (&pass{Guard: g, entry: entry}).runAndTell(ctx, hints)
	if errors.Is(err, ledger.ErrBusy) {
		return Again{"": g.Now().Add(lookAgain)}, nil
	}
	again, failures := Again{}, []error{err}
	maps.Copy(again, survey.Again)
	if next := nextCheck(outcomes, g.Now()); !next.IsZero() {
		again[""] = next
	}
	for _, outcome := range outcomes {
		if outcome.Status == Failed {
			failures = append(failures, fmt.Errorf("%s: %w", outcome.Title(), outcome.Err))
		}
	}
	return again, errors.Join(failures...)
}

// Remediate makes one pass because a person asked a function to. Like an
// unattended pass, it takes the lease, never sleeps, and announces what it did.
func (g *Guard) Remediate(ctx context.Context, entry config.Cluster, force bool) (Report, error) {
	p := &pass{Guard: g, entry: entry, byHand: true, force: force}
	survey, outcomes, err := p.runAndTell(ctx, nil)
	if p.site == nil {
		return Report{Cluster: entry.Name, Kind: g.Kind.Name}, err
	}
	return Review{Kind: g.Kind, Entry: entry, Site: p.site, Now: g.Now}.report(survey, outcomes), err
}

func nextCheck(outcomes []Outcome, now time.Time) time.Time {
	var times []time.Time
	for _, outcome := range outcomes {
		if outcome.Status == Waiting {
			times = append(times, now.Add(lookAgain))
		} else if outcome.Hold != nil && !outcome.Hold.Until.IsZero() {
			times = append(times, outcome.Hold.Until)
		}
	}
	if len(times) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(times, time.Time.Compare)
}

// pass drives the loop in a function.
type pass struct {
	*Guard
	entry config.Cluster
	book  *book
	site  *account.Site

	byHand, force            bool
	askedForGroups, deleting bool
}

func (p *pass) runAndTell(ctx context.Context, hints []Hint) (plan.Survey, []Outcome, error) {
	lease, err := p.Ledger.Acquire(ctx, p.entry.Name, string(p.Kind.Name))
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
	survey, outcomes, err := p.run(ctx, hints)
	if err != nil {
		return survey, nil, errors.Join(err, p.book.tellUnchecked(ctx, err))
	}
	for _, note := range survey.Notes {
		p.Log.InfoContext(ctx, "note", "cluster", p.entry.Name, "kind", p.Kind.Name, "text", note)
	}
	err = p.book.tell(ctx, survey, outcomes)
	if survey.Incomplete != nil {
		err = errors.Join(err, survey.Incomplete, p.book.tellUnchecked(ctx, survey.Incomplete))
	}
	return survey, outcomes, err
}

func (p *pass) run(ctx context.Context, hints []Hint) (plan.Survey, []Outcome, error) {
	known := knownFrom(p.book.stored, hints, p.Now())
	if p.entry.EKS != nil {
		survey, err := p.Kind.OpenEKS(p.AWS, p.entry, known).Survey(ctx)
		return survey, nil, err
	}
	c, err := p.Loader.Load(ctx, p.entry)
	switch {
	case err != nil || c.Provider != cluster.AWS:
		return plan.Survey{}, nil, err
	case c.Region != p.AWS.Region:
		// The other region's stack has its own ledger, so no lease would keep the two apart.
		return plan.Survey{}, nil, fmt.Errorf("the cluster is in %s, and this function in %s: run `cdk deploy --all` again", c.Region, p.AWS.Region)
	}
	if p.site, err = account.Find(ctx, p.AWS, c); err != nil {
		return plan.Survey{}, nil, err
	}
	return converge(ctx, p.Kind.Open(p.site, known), p)
}

func (p *pass) decide(ctx context.Context, survey plan.Survey) ([]plan.Decision, error) {
	p.book.observe(survey)
	decisions := plan.Decide(survey.Changes, p.facts(survey.Changes))

	// Whether kOps is deleting the cluster costs a call, so ask only when the answer matters.
	restores := slices.ContainsFunc(decisions, func(d plan.Decision) bool { return d.Hold == nil && d.Class == plan.Restore })
	if !restores || p.byHand || p.askedForGroups || p.site.Cluster.Kops == nil {
		return decisions, nil
	}
	live, err := p.site.HasLiveGroup(ctx)
	if err != nil {
		return nil, err
	}
	p.askedForGroups, p.deleting = true, !live
	return plan.Decide(survey.Changes, p.facts(survey.Changes)), nil
}

func (p *pass) facts(changes []plan.Change) plan.Facts {
	facts := plan.Facts{Now: p.Now(), Exemptions: p.entry.Exemptions, Mode: p.entry.Mode(p.Kind.Name), ByHand: p.byHand, Force: p.force}
	if kops := p.site.Cluster.Kops; kops != nil {
		facts.Kops = &plan.KopsFacts{
			Seen: p.book.memory.Seen, Drift: p.book.drift(changes), Settle: p.entry.SettleTime(),
			NeverApplied: kops.AppliedAt.IsZero(), EditPending: kops.Edit != nil, Deleting: p.deleting,
		}
	}
	return facts
}

func (p *pass) write(ctx context.Context, change plan.Change, apply func(context.Context)) error {
	if err := p.book.begin(ctx, change); err != nil {
		return err
	}
	return p.book.lease.Do(ctx, func(ctx context.Context) error {
		p.Log.InfoContext(ctx, "repairing", "cluster", p.entry.Name, "change", change)
		apply(ctx)
		return nil
	})
}

func (*pass) wait(context.Context) bool { return false }
