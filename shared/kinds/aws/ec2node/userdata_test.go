package ec2node

import (
	"testing"

	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/kops"
)

func TestAChangeOfUserDataIsReportedOnANodeThatNothingProves(t *testing.T) {
	x := newTrial()
	x.spotinst(kops.GroupLaunch{SpotinstHybrid: true})
	result := judge(x.c, x.i, x.e, now).Result
	s := session{Verifier{Site: x.e.cluster.(kopsCluster).Site, Now: now, origins: x.e.origins}}
	s.origins[result.ID] = origin{UserDataChangedAt: "2026-01-01T00:00:00Z"}
	var survey plan.Survey
	if s.recordUserData(&survey, result); !result.IsOnlyUnproven() || len(survey.Findings) != 1 {
		t.Errorf("for %+v, got %+v", result, survey)
	}
}
