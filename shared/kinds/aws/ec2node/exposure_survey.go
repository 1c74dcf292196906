package ec2node

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kinds/aws/awskind"
	"github.com/fleetward/fleetward/shared/node"
)

// review is what some members expose, by the resource of each finding.
type review struct {
	exposed map[finding.Resource][]rated
	// exempt holds the terms on which some of the exposures are left out.
	exempt map[finding.Resource]string
	unread error
}

// Exposures returns the findings about the members that Verify has judged, and a note for each that is exempt.
// With an error, there may be more.
func (v *Verifier) Exposures(ctx context.Context, exempting []config.Exemption) (findings []finding.Finding, notes []string, _ error) {
	r := v.reviewMembers(ctx, engine.Known{Exemptions: exempting})
	for _, resource := range resourcesOf(r.exposed) {
		findings = append(findings, describeExposures(v.Site.Cluster, r.exposed[resource]))
	}
	return findings, r.notes(), awskind.AsDoubt(r.unread)
}

func resourcesOf[T any](byResource map[finding.Resource]T) []finding.Resource {
	return slices.SortedFunc(maps.Keys(byResource), func(a, b finding.Resource) int { return cmp.Compare(a.Title(), b.Title()) })
}

func (r review) notes() (notes []string) {
	for _, resource := range resourcesOf(r.exempt) {
		notes = append(notes, fmt.Sprintf("%s: It is on some nodes, and is %s.", resource.Title(), r.exempt[resource]))
	}
	return notes
}

func (v *Verifier) inspect(ctx context.Context, j *judgement, i *instance, known engine.Known) ([]exposure, error) {
	n := &inspection{
		judgement: j,
		exempting: exemptions{v.Site.Cluster, known.Exemptions},
		read: func(ref templateRef) (template, error) {
			if found, isRead := j.e.templates[ref.String()]; isRead {
				return found.Value, found.Err
			}
			return v.Inventory.template(ctx, v.Site.AWS, ref)
		},
		isReported: func(resource finding.Resource, i *instance) bool {
			_, listed := slices.BinarySearch(known.Open[resource.Part("")].Instances, i.id)
			return listed
		},
	}
	return n.inspect(i)
}

func (v *Verifier) reviewMembers(ctx context.Context, known engine.Known) review {
	ids := slices.Sorted(maps.Keys(v.members))
	inspected := node.LookUp(ids, func(id string) ([]exposure, error) { return v.inspect(ctx, v.members[id], v.members[id].i, known) })
	var all []exposure
	var unread error
	for _, id := range ids {
		all, unread = append(all, inspected[id].Value...), cmp.Or(unread, inspected[id].Err)
	}
	r := v.review(ctx, all, known)
	r.unread = cmp.Or(unread, r.unread)
	return r
}

// review applies the exemptions, and reads in one call the rules that rate the rest.
func (v *Verifier) review(ctx context.Context, all []exposure, known engine.Known) review {
	r := review{exposed: map[finding.Resource][]rated{}, exempt: map[finding.Resource]string{}}
	exempting := exemptions{v.Site.Cluster, known.Exemptions}
	var left []exposure
	var groups []string
	for _, x := range all {
		if e := exempting.covering(x); e != nil {
			r.exempt[x.resource] = e.Terms()
		} else {
			left, groups = append(left, x), append(groups, x.groupsToRead()...)
		}
	}
	read, err := v.Inventory.withInboundRules(ctx, v.Site, groups)
	r.unread = err
	for _, x := range left {
		one := withRules(x, read, v.Site.Ranges)
		var e *config.Exemption
		one.rules, e = exempting.withoutExemptRules(x, one.rules)
		if e != nil && !one.rulesUnread {
			r.exempt[x.resource] = e.Terms()
		} else {
			one.severity = severityOf(v.Site.Cluster, v.Site.Ranges, one)
			r.exposed[x.resource] = append(r.exposed[x.resource], one)
		}
	}
	return r
}

// recordExposures speaks for the findings that nodes share. That takes a look at all nodes, which an event gets only if it brings news.
func (s *session) recordExposures(ctx context.Context, survey *plan.Survey, named []string, swept bool) {
	r := s.reviewMembers(ctx, s.Known)
	openings, unread := s.undoneExposures(ctx)
	survey.Incomplete = cmp.Or(survey.Incomplete, unread)
	if !swept && len(openings) == 0 && !s.hasNews(r, named) {
		survey.Incomplete = cmp.Or(survey.Incomplete, r.unread)
		return
	}
	if !swept {
		_, err := s.sweep(ctx)
		s.unsure = cmp.Or(s.unsure, err)
		r = s.reviewMembers(ctx, s.Known)
	}
	r = s.confirmReview(ctx, r)
	doubt := cmp.Or(s.unsure, r.unread)
	survey.Incomplete, survey.Notes = cmp.Or(survey.Incomplete, doubt), append(survey.Notes, r.notes()...)

	for _, resource := range resourcesOf(r.exposed) {
		f := describeExposures(s.Site.Cluster, r.exposed[resource])
		if s.isHeldByQuarantine(resource, r) {
			continue
		}
		// Half a look may only make a finding graver: it would leave out nodes, which reads as a repair.
		if open, isOpen := s.Known.Open[f.Subject]; doubt == nil || !isOpen || f.Severity.Exceeds(open.Severity) && r.unread == nil {
			survey.Findings = append(survey.Findings, f)
			survey.Attribute(f.Subject, causesOf(f, r.exposed[resource], named)...)
			remember(survey, resource)
		}
	}
	if survey.Incomplete != nil {
		return
	}
	survey.Openings = openings
	for _, opening := range openings {
		remember(survey, opening.Resource)
	}
	for _, resource := range s.Known.IDs {
		if resource.Type == node.GroupType || s.isHeldByQuarantine(resource, r) {
			continue
		}
		if terms := r.exempt[resource]; terms != "" {
			survey.End(resource, finding.Ending{Reason: "it is " + terms})
		} else {
			survey.Covered = append(survey.Covered, resource)
		}
	}
}

// remember has every later pass read the finding, whichever node its event names.
func remember(survey *plan.Survey, resource finding.Resource) {
	survey.Identify(resource.Title(), resource)
	survey.Covered = append(survey.Covered, resource)
}

// hasNews reports whether the named nodes, or a group's new rules, may change a finding.
func (s *session) hasNews(r review, named []string) bool {
	for resource, all := range r.exposed {
		told := s.Known.Open[resource.Part("")].Before
		if slices.ContainsFunc(all, func(x rated) bool { return told[x.key()] != finding.ManyNodes }) {
			return true
		}
	}
	for _, resource := range s.Known.IDs {
		edits := func(hint engine.Hint) bool { return slices.Contains(editedGroups(hint), resource.Name) }
		if slices.ContainsFunc(s.Known.Hints, edits) {
			return true
		}
		for _, nodes := range s.Known.Open[resource.Part("")].Before {
			if slices.ContainsFunc(named, func(id string) bool { return strings.Contains(nodes, id) }) {
				return true
			}
		}
	}
	return false
}
