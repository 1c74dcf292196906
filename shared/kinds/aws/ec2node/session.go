package ec2node

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/node"
)

type session struct {
	Verifier
	known engine.Known
}

func (*session) Apply(context.Context, plan.Change) error { return errors.ErrUnsupported }

// Survey judges the instances that the hints name, and in a sweep all that claim the cluster.
func (s *session) Survey(ctx context.Context) (plan.Survey, error) {
	survey := plan.Survey{Partial: true}
	recorder := node.Recorder{Survey: &survey, ResourceType: ResourceType, Open: s.known.Open, Now: s.Now}

	expected, interfaces := namedBy(s.known.Hints)
	attached, unresolved := s.Inventory.attachments(ctx, s.Site.AWS, interfaces)
	named := slices.Concat(slices.Collect(maps.Keys(expected)), slices.Collect(maps.Values(attached)))
	results, unread := s.verifyNamed(ctx, named)
	survey.Incomplete = cmp.Or(unresolved, unread)

	sweep := len(s.known.Hints) == 0 || slices.ContainsFunc(s.known.Hints, func(hint engine.Hint) bool { return len(hint.Names) == 0 })
	var swept []node.Result
	if sweep {
		swept, unread = s.sweep(ctx)
		results = append(results, swept...)
		survey.Incomplete = cmp.Or(survey.Incomplete, unread)
	}
	if survey.Incomplete != nil && len(results) == 0 {
		return survey, survey.Incomplete
	}
	if sweep && survey.Incomplete == nil {
		// What a whole sweep no longer finds is gone, or has dropped its claim. Asking by id tells which.
		var missed []node.Result
		missed, survey.Incomplete = s.verifyNamed(ctx, slices.Concat(recorder.Unjudged(results), s.withChangedUserData(results)))
		results = append(results, missed...)
		survey.Covered = append(survey.Covered, allInstances(s.Site.Cluster).Resource)
		if len(swept) == 0 {
			s.recordEmpty(&survey, s.Site.Cluster)
		}
	}

	recorded := map[string]bool{}
	for _, result := range results {
		if !recorded[result.ID] {
			recorded[result.ID] = true
			recorder.Record(node.Case{Result: result, Expected: expected[result.ID]})
			s.recordUserData(&survey, result)
		}
	}
	s.recordExposures(ctx, &survey, named, sweep)
	return survey, nil
}

func (s *session) sweep(ctx context.Context) ([]node.Result, error) {
	results, err := s.Verify(ctx, nil)
	if err == nil && len(results) == 0 {
		err = confirmEmpty(ctx, s.Site)
	}
	return results, err
}

func (s *session) verifyNamed(ctx context.Context, ids []string) ([]node.Result, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	slices.Sort(ids)
	refs := make([]node.Ref, len(ids))
	for index, id := range ids {
		refs[index] = node.Ref{Provider: kops.AWS, Name: id}
	}
	return s.Verify(ctx, refs)
}
