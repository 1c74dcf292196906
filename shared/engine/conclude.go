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
)

// uncheckedGrace is how long passes may fail before people are told. It is
// longer than an outage that retries ride out, or a role's first minutes.
const uncheckedGrace = 10 * time.Minute

// conclusion puts the end of an unattended pass in the terms of finding.Next. It does no I/O.
type conclusion struct {
	pass *pass
	describer
	survey plan.Survey
	finding.Result

	// standing holds the ids of the differences that this pass has seen, whether or not it reports them. None of them closes.
	standing map[string]bool
	// exempt holds the reason for each change that the configuration accepts.
	exempt map[finding.Subject]string
	// missing holds the titles of the parts that the record of a deletion stands for.
	missing []string
}

func (p *pass) conclude(r result) finding.Result {
	c := &conclusion{
		pass: p, describer: p.describer(), survey: r.survey, Result: p.newResult(p.calls),
		standing: map[string]bool{}, exempt: map[finding.Subject]string{},
	}
	c.Observed = slices.Clone(p.written)
	for _, outcome := range r.outcomes {
		c.addOutcome(outcome)
	}
	c.addLeftovers(r.outcomes)
	c.addFindings()
	c.addKopsRecords()
	for _, trip := range p.memory.Breakers.Trips {
		c.add(finding.Observation{Finding: c.describeTrip(trip)})
	}
	if r.survey.Incomplete != nil {
		c.add(p.unchecked(r.survey.Incomplete))
	}
	c.addEndings()
	c.addUndone()
	return c.Result
}

// concludeFailure keeps a cluster that cannot be checked from passing for one in order.
func (p *pass) concludeFailure(cause error) finding.Result {
	result := p.newResult(nil)
	result.Observed = slices.Clone(p.written)
	if !errors.Is(cause, errOutOfTime) && !errors.Is(cause, context.Canceled) {
		result.Observed = append(result.Observed, p.unchecked(cause))
	}
	return result
}

func (p *pass) unchecked(cause error) finding.Observation {
	known := p.tracked(clusterSubject(p.Entry.Name))
	isYoung := !known.IsOpen() || p.Now().Sub(known.Since) < uncheckedGrace
	return finding.Observation{Finding: p.describer().describeUnchecked(cause), Quiet: isYoung}
}

func (c *conclusion) add(o finding.Observation) {
	c.standing[o.Finding.ID] = true
	c.Observed = append(c.Observed, o)
}

func (c *conclusion) isDeleting() bool { return c.pass.kops != nil && c.pass.kops.deleting != "" }

func (c *conclusion) addOutcome(outcome Outcome) {
	id := c.pass.idOf(outcome.Subject)
	switch {
	case outcome.Status == Applied:
		c.Ended[id] = c.closing(c.pass.page.Findings[id].Finding, finding.Ending{})
	case outcome.Exempt():
		c.exempt[outcome.Subject] = "the drift remains, and is " + outcome.Hold.Reason
	case outcome.IsHeld(plan.KopsAtWork), outcome.IsHeld(plan.StaleRead), c.isAmongLeftovers(outcome):
		c.standing[id] = true
	case outcome.Status == Held && outcome.IsMissingPart():
		c.addMissingPart(c.pass.observationOf(outcome))
	default:
		c.add(c.pass.observationOf(outcome))
	}
}

// addMissingPart keeps the deletion of a cluster from being a message for each of its parts.
func (c *conclusion) addMissingPart(o finding.Observation) {
	id := o.Finding.ID
	known := c.pass.page.Findings[id]
	if !c.isDeleting() {
		o.Quiet = c.pass.awaitsDeletion(known).After(c.Now)
		c.add(o)
		return
	}
	c.standing[id] = true
	c.missing = append(c.missing, o.Finding.Title())
	if known.IsOpen() && known.Finding.Sequence == 0 {
		c.Ended[id] = finding.Closing{UnlessAnnounced: true}
	}
}

func (p *pass) observationOf(outcome Outcome) finding.Observation {
	o := p.observation(outcome.Change, finding.Untouched)
	o.Finding.Reason = outcome.Reason()
	switch outcome.Status {
	case Failed:
		o.Stage = finding.Failing
	case Waiting: // A repair that only has to show up is announced once, when it has, unless that takes more than one try.
		earlier := p.earlier[o.Finding.ID]
		o.Stage, o.Quiet = finding.Deferred, earlier.Attempt == nil || earlier.Announced != ""
	}
	return o
}

// isAmongLeftovers is false for one that is open under its own id already, since nothing has happened to it.
func (c *conclusion) isAmongLeftovers(outcome Outcome) bool {
	return outcome.IsHeld(plan.Leftover) && !c.pass.tracked(outcome.Subject).IsOpen()
}

func (c *conclusion) addLeftovers(outcomes []Outcome) {
	var resources []finding.Resource
	leftovers := map[finding.Resource][]plan.Change{}
	for _, outcome := range outcomes {
		switch {
		case outcome.Leftover && outcome.IsHeld(plan.KopsAtWork): // The finding waits until kOps has had its time.
			c.standing[c.pass.idOf(leftoversSubject(outcome.Resource))] = true
		case c.isAmongLeftovers(outcome):
			resources = append(resources, outcome.Resource)
			leftovers[outcome.Resource] = append(leftovers[outcome.Resource], outcome.Change)
		}
	}
	for _, resource := range resources {
		if !c.standing[c.pass.idOf(leftoversSubject(resource))] {
			c.add(finding.Observation{Finding: c.describeLeftovers(leftovers[resource])})
		}
	}
}

func (c *conclusion) addFindings() {
	findings, _ := c.describeFindings(c.survey, c.Now)
	for _, f := range findings {
		o := finding.Observation{Finding: f, Causes: c.survey.Causes[f.Subject]}
		isCloudsOwn := c.pass.kops != nil && f.Type != exemptionType
		switch {
		case isCloudsOwn && c.pass.kops.owes(f):
			c.standing[f.ID] = true
		case isCloudsOwn && plan.IsMissingPart(f):
			c.addMissingPart(o)
		default:
			c.add(o)
		}
	}
}

func (c *conclusion) addKopsRecords() {
	progress, cluster := c.pass.kops, c.entry.Name
	if progress == nil {
		return
	}
	if progress.created {
		c.Records = append(c.Records, finding.Record{Finding: c.describe(describeCreation(cluster))})
	}
	if progress.hasBegun() || len(c.survey.Notices) > 0 {
		record := finding.Record{
			Finding:   c.describe(describeSpecChange(cluster, progress.came, progress.went, c.survey.Notices)),
			Continues: !progress.hasBegun() && progress.work.Told == revisionOf(c.spec),
		}
		for _, notice := range c.survey.Notices {
			record.Causes = append(record.Causes, c.survey.Causes[notice.Subject]...)
		}
		c.Records = append(c.Records, record)
	}
	hasNoNetwork := c.pass.site == nil
	if c.isDeleting() && (len(c.missing) > 0 || hasNoNetwork) {
		c.add(finding.Observation{Finding: c.describe(describeDeletion(cluster, progress.deleting, c.missing))})
	}
}

// addEndings closes the open findings that the survey speaks for, and no longer shows.
func (c *conclusion) addEndings() {
	covers := c.survey.Coverage()
	listed := (&plan.Survey{Partial: true, Covered: c.survey.Covered}).Coverage()
	exemptions := plan.Facts{Now: c.Now, Exemptions: c.exemptions(c.Now).inForce()}
	sawEverything := c.survey.Incomplete == nil && c.pass.site != nil &&
		(!c.survey.Partial || slices.ContainsFunc(c.pass.Hints, func(h Hint) bool { return len(h.Names) == 0 }))
	for id, known := range c.pass.page.Findings {
		f := known.Finding
		if _, ended := c.Ended[id]; ended || c.standing[id] || known.IsClosed() {
			continue
		}
		var ending finding.Ending
		hold := exemptions.Exemption(f.Resource, "")
		switch {
		case f.Subject == clusterSubject(f.Cluster), f.Subject == deletionSubject(f.Cluster):
			if !sawEverything { // Only a pass that would have met the trouble shows that it is over.
				continue
			}
		case f.Type == BreakerType, f.Type == exemptionType && c.spec != nil:
		case !covers(f.Resource):
			continue
		case c.exempt[f.Subject] != "": // A finding that closes while its drift may remain must not read as a fix.
			ending.Reason = c.exempt[f.Subject]
		case hold != nil:
			ending.Reason = "it is " + hold.Reason
		case known.Attempt == nil && !listed(f.Resource):
			ending.Reason = "fleetward no longer checks this resource: it is gone, or the spec has stopped naming it"
		default:
			ending = c.survey.Endings[f.Resource]
		}
		closing := c.closing(f, ending)
		closing.UnlessAnnounced = f.Subject == clusterSubject(f.Cluster) // A failure that passed within its grace is not news.
		c.Ended[id] = closing
	}
}

// addUndone adds the openings that calls made, apart from those that a spec or an exemption allowed.
func (c *conclusion) addUndone() {
	covers, memory := c.survey.Coverage(), c.pass.page.Memory
	exemptions := plan.Facts{Now: c.Now, Exemptions: c.exemptions(c.Now).inForce()}
	unreported := maps.Clone(c.standing)
	for _, o := range c.Observed {
		delete(unreported, o.Finding.ID)
	}
	for _, opening := range c.survey.Openings {
		f := c.describe(opening.Finding())
		wasWanted := len(opening.Takes) > 0 && !slices.ContainsFunc(opening.Takes, func(item plan.Item) bool { return !memory.HasSeen(item) })
		isAllowed := wasWanted || opening.Disputed || memory.IsLeftover(opening.Change) || exemptions.Exemption(f.Resource, opening.Source) != nil
		if covers(f.Resource) && !unreported[f.ID] && !isAllowed {
			c.Undone = append(c.Undone, finding.Opening{Finding: f, Causes: opening.Causes, UndoneBy: opening.UndoneBy})
		}
	}
}

// concludeByHand returns what a person's apply changed. All else is left to the functions, which know of kOps's work.
func (p *pass) concludeByHand(r result) finding.Result {
	result, d := p.newResult(nil), p.describer()
	end := func(f finding.Finding) {
		closing := d.closing(f, finding.Ending{})
		closing.By = cmp.Or(p.Person.Name, unknownPerson)
		if p.Person.OwnCredentials {
			closing.Reason = "applied by " + closing.By
		}
		result.Ended[f.ID] = closing
	}
	result.Observed = slices.Clone(p.written)
	for _, outcome := range r.outcomes {
		switch {
		case outcome.Status == Applied:
			mended := p.observation(outcome.Change, finding.Deferred)
			mended.Quiet = true
			result.Observed = append(result.Observed, mended)
			end(mended.Finding)
		case outcome.Status == Failed && !p.Person.OwnCredentials:
			result.Observed = append(result.Observed, p.observationOf(outcome))
		}
	}
	for _, outcome := range r.outcomes {
		leftovers := p.tracked(leftoversSubject(outcome.Resource))
		remains := func(other Outcome) bool { return other.Leftover && other.Resource == outcome.Resource }
		if outcome.Status == Applied && leftovers.IsOpen() && !slices.ContainsFunc(r.outcomes, remains) {
			end(leftovers.Finding)
		}
	}
	return result
}
