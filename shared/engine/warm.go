package engine

import (
	"context"
	"slices"

	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/kops"
)

// open starts a session. Most events are about other people's resources, and a warm function learns
// that without looking for the VPC again. Anything more than that rests on a VPC that was just read.
func (p *pass) open(ctx context.Context, c *kops.Cluster, known Known) (session Session, err error) {
	var first *surveyed
	if kept, ok := p.Sites.Load(c.Name); ok && len(known.Hints) > 0 && !slices.ContainsFunc(known.Hints, Hint.IsSweep) {
		if p.site, ok = kept.(*account.Site).Again(c); ok {
			first = &surveyed{Session: p.Kind.Open(p.site, known)}
			first.survey, first.err = surveyOf(ctx, first.Session)
			if first.err == nil && hasNoNews(first.survey, known) {
				return first, nil
			}
		}
	}
	fresh, err := account.Find(ctx, p.AWS, c, "")
	if err != nil {
		p.Sites.Delete(c.Name)
		return nil, err
	}
	if p.Sites.Store(c.Name, fresh); first != nil && fresh.IsLike(p.site) {
		return first, nil
	}
	p.site = fresh
	return p.Kind.Open(fresh, known), nil
}

// hasNoNews reports whether a survey leads to no write, and opens or closes no finding.
func hasNoNews(s plan.Survey, known Known) bool {
	closes := len(known.Open) > 0 && (len(s.Covered) > 0 || !s.Partial)
	return s.Incomplete == nil && len(s.Changes)+len(s.Findings)+len(s.Notices)+len(s.Pins) == 0 && !closes
}

// surveyed is a session whose first survey has been made.
type surveyed struct {
	Session
	survey plan.Survey
	err    error
	given  bool
}

func (s *surveyed) Survey(ctx context.Context) (plan.Survey, error) {
	if s.given {
		return s.Session.Survey(ctx)
	}
	s.given = true
	return s.survey, s.err
}
