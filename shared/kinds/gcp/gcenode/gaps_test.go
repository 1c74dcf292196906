package gcenode

import (
	"fmt"
	"testing"

	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
)

func TestAGapIsAFindingUntilAListShowsThatItIsOver(t *testing.T) {
	open := map[finding.Subject]finding.Finding{finding.Resource{Type: zoneType, Name: "a"}.Part("instances"): {}}
	for name, row := range map[string]struct {
		unreachable []string
		claimants   int
		want        string // the findings, and what is covered
	}{
		"a whole list":            {nil, 3, "[] [{zone a} {cluster c}]"},
		"another zone is cut off": {[]string{"b"}, 3, "[b] [{zone a} {cluster c}]"},
		"no instance":             {nil, 0, "[c] [{zone a} {cluster c}]"},
		"none in the other zones": {[]string{"a"}, 0, "[a] [{zone a}]"},
	} {
		var survey plan.Survey
		recordGaps(&survey, &kops.Cluster{Name: "c"}, open, row.unreachable, row.claimants)
		var found []string
		for _, f := range survey.Findings {
			found = append(found, f.Name)
		}
		if got := fmt.Sprint(found, survey.Covered); got != row.want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}
