package report_test

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/engine/report"
)

func TestAnIDThatMatchesNothingPassesOnlyWhereAllIsInOrder(t *testing.T) {
	clean := engine.Report{Cluster: "a", Kind: "iam", Checked: true}
	with := func(alter func(*engine.Report)) engine.Job {
		job := engine.Job{Report: clean}
		alter(&job.Report)
		return job
	}
	drifted := with(func(r *engine.Report) { r.Others = 1 })
	for name, row := range map[string]struct {
		jobs   []engine.Job
		passes bool
	}{
		"all is in order":          {[]engine.Job{{Report: clean}, {Report: engine.Report{Cluster: "eks"}}}, true},
		"another cluster has it":   {[]engine.Job{drifted, with(func(r *engine.Report) { r.Found = true })}, true},
		"something else differs":   {[]engine.Job{{Report: clean}, drifted}, false},
		"a part has no pin":        {[]engine.Job{with(func(r *engine.Report) { r.Uncompared = []string{"a policy"} })}, false},
		"a read failed":            {[]engine.Job{with(func(r *engine.Report) { r.Incomplete = errors.New("denied") })}, false},
		"another cluster failed":   {[]engine.Job{{Report: clean}, {Err: errors.New("denied")}}, false},
		"nothing was compared":     {[]engine.Job{with(func(r *engine.Report) { r.Checked = false })}, false},
		"no cluster has that kind": {[]engine.Job{{Report: engine.Report{Cluster: "eks"}}}, false},
	} {
		got := report.Of(row.jobs).About("iam-0123456789abcdef")
		if got.InOrder() != row.passes || (len(got.Reports) == 1) != row.passes {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestWhatWasNotComparedSurvivesTheWayFromTheFunction(t *testing.T) {
	sent := report.Of([]engine.Job{
		{Report: engine.Report{Cluster: "a", Kind: "iam", Checked: true, Uncompared: []string{"a policy"}}},
		{Report: engine.Report{Cluster: "a", Kind: "bastion", Checked: true, Incomplete: errors.New("denied")}},
		{Report: engine.Report{Cluster: "a", Kind: "sshkey", Checked: true, Others: 2}},
	}).JSON()
	got := sent.Result()
	if diff := cmp.Diff(sent, got.JSON()); diff != "" || len(sent.Uncompared) != 1 || !cmp.Equal(sent.Errors, []string{"a: denied"}) {
		t.Errorf("sent %+v\n%s", sent, diff)
	}
	for _, r := range got.Reports {
		if r.InOrder() {
			t.Errorf("%s is in order", r.Kind)
		}
	}
}
