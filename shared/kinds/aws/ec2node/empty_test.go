package ec2node

import (
	"testing"
	"time"

	"github.com/fleetward/fleetward/shared/engine/plan"
)

func TestAClusterWithoutInstancesIsAFindingUnlessItIsMeantToBe(t *testing.T) {
	for name, row := range map[string]struct {
		alter           func(x *trial)
		findings, notes int
	}{
		"it should have some": {func(*trial) {}, 1, 0},
		"kOps is building it": {func(x *trial) { x.c.Kops.AppliedAt = now.Add(-time.Minute) }, 0, 1},
		"scaled to zero": {func(x *trial) {
			for n := range x.c.Groups {
				x.c.Groups[n].MayBeEmpty = true
			}
		}, 0, 1},
	} {
		x, survey := newTrial(), plan.Survey{}
		row.alter(x)
		(&session{Verifier: Verifier{Now: now}}).recordEmpty(&survey, x.c)
		if len(survey.Findings) != row.findings || len(survey.Notes) != row.notes {
			t.Errorf("%s: got %+v", name, survey)
		}
	}
}
