package ec2node

import (
	"cmp"
	"context"
	"slices"

	"github.com/fleetward/fleetward/shared/node"
	"github.com/fleetward/fleetward/shared/sorted"
)

// No finding closes on the listing of a whole region. All clusters share that listing, so it may be older than this pass's lease,
// and than a finding that another copy of the function has opened. The finding's instances are first read again, by id.

// confirmVerdicts returns a sweep's results, with a fresh one for each that would close a finding.
func (s *session) confirmVerdicts(ctx context.Context, recorder node.Recorder, l look) ([]node.Result, error) {
	var ids []string
	results := slices.DeleteFunc(distinct(l.results), func(result node.Result) bool {
		isInDoubt := recorder.Closes(result) && !slices.Contains(l.named, result.ID)
		if isInDoubt {
			ids = append(ids, result.ID)
		}
		return isInDoubt
	})
	fresh, err := s.verifyNamed(ctx, ids)
	return append(results, fresh...), err
}

// confirmReview returns the review, or a fresh one if it would close a finding. An event too may lead to a review of all nodes.
func (s *session) confirmReview(ctx context.Context, r review) review {
	var ids []string
	for _, resource := range s.Known.IDs {
		if resource.Type != node.GroupType && len(r.exposed[resource]) == 0 && r.exempt[resource] == "" {
			ids = append(ids, s.Known.Open[resource.Part("")].Instances...)
		}
	}
	ids = slices.DeleteFunc(sorted.Set(ids), func(id string) bool { return s.members[id] == nil })
	if len(ids) == 0 {
		return r
	}
	_, err := s.verifyNamed(ctx, ids)
	s.unsure = cmp.Or(s.unsure, err)
	return s.reviewMembers(ctx, s.Known)
}
