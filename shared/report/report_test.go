package report_test

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fleetward/fleetward/shared/guard"
	"github.com/fleetward/fleetward/shared/report"
)

func TestAnIDThatMatchesNothingPassesOnlyWhereAllIsInOrder(t *testing.T) {
	clean := guard.Report{Cluster: "a", Kind: "iam", Checked: true}
	with := func(alter func(*guard.Report)) guard.Job {
		job := guard.Job{Report: clean}
		alter(&job.Report)
		return job
	}
	drifted := with(func(r *guard.Report) { r.Others = 1 })
	for name, row := range map[string]struct {
		jobs   []guard.Job
		passes bool
	}{
		"all is in order":          {[]guard.Job{{Report: clean}, {Report: guard.Report{Cluster: "eks"}}}, true},
		"another cluster has it":   {[]guard.Job{drifted, with(func(r *guard.Report) { r.Found = true })}, true},
		"something else differs":   {[]guard.Job{{Report: clean}, drifted}, false},
		"a part has no pin":        {[]guard.Job{with(func(r *guard.Report) { r.Uncompared = []string{"a policy"} })}, false},
		"a read failed":            {[]guard.Job{with(func(r *guard.Report) { r.Incomplete = errors.New("denied") })}, false},
		"another cluster failed":   {[]guard.Job{{Report: clean}, {Err: errors.New("denied")}}, false},
		"nothing was compared":     {[]guard.Job{with(func(r *guard.Report) { r.Checked = false })}, false},
		"no cluster has that kind": {[]guard.Job{{Report: guard.Report{Cluster: "eks"}}}, false},
	} {
		got := report.Of(row.jobs).About("iam-0123456789abcdef")
		if got.InOrder() != row.passes || (len(got.Reports) == 1) != row.passes {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestWhatWasNotComparedSurvivesTheWayFromTheFunction(t *testing.T) {
	sent := report.Of([]guard.Job{
		{Report: guard.Report{Cluster: "a", Kind: "iam", Checked: true, Uncompared: []string{"a policy"}}},
		{Report: guard.Report{Cluster: "a", Kind: "bastion", Checked: true, Incomplete: errors.New("denied")}},
		{Report: guard.Report{Cluster: "a", Kind: "sshkey", Checked: true, Others: 2}},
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
