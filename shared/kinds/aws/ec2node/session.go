package ec2node

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/node"
)

type session struct{ Verifier }

func (*session) Apply(context.Context, plan.Change) error { return errors.ErrUnsupported }

// Survey judges the instances that the hints name, and in a sweep all that claim the cluster.
func (s *session) Survey(ctx context.Context) (plan.Survey, error) {
	survey := plan.Survey{Partial: true}
	recorder := node.Recorder{Survey: &survey, ResourceType: ResourceType, Open: s.Known.Open, Now: s.Now}
	recorder.Quarantine = func(instance string) string { return engine.NodeCommand(s.Known.Entry, "quarantine", instance) }

	look := s.look(ctx)
	results, sweep := look.results, look.isSweep
	survey.Incomplete = look.unread
	if survey.Incomplete != nil && len(results) == 0 {
		return survey, survey.Incomplete
	}
	if sweep {
		var unread error
		results, unread = s.confirmVerdicts(ctx, recorder, look)
		survey.Incomplete = cmp.Or(survey.Incomplete, unread)
	}
	if sweep && survey.Incomplete == nil {
		// What a whole sweep no longer finds is gone, or has dropped its claim. Asking by id tells which.
		var missed []node.Result
		missed, survey.Incomplete = s.verifyNamed(ctx, slices.Concat(recorder.Unjudged(results), s.withChangedUserData(results)))
		results = append(results, missed...)
		survey.Covered = append(survey.Covered, allInstances(s.Site.Cluster).Resource)
		if look.swept == 0 && s.sort == nil {
			s.recordEmpty(&survey, s.Site.Cluster)
		}
	}

	results = distinct(results)
	for _, result := range results {
		recorder.Record(node.Case{Result: result, Expected: look.expected[result.ID]})
		s.recordUserData(&survey, result)
	}
	whole := sweep && survey.Incomplete == nil
	recorder.RecordUnproven(results, whole)
	s.recordVanished(ctx, &survey, results)
	if s.sort == nil { // Only a spec says what a node may expose.
		s.recordExposures(ctx, &survey, look.named, sweep)
	}
	s.recordDossiers(&survey, results, whole)
	return survey, nil
}
