package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/shared/config"
)

func (b *bench) remediate(request string) (out output, err error) {
	err = Must(b.stack.Remediate(b.t.Context()))(b.t).Invoke(b.t.Context(), json.RawMessage(request), &out)
	return out, err
}

func TestRemediateWritesOnlyWhatIsManualOrAutoAndSaysSo(t *testing.T) {
	b := newBench(t)
	b.deploy("repair: {bastion: manual}", config.Bastion)
	b.swapKey()
	b.deleteBalancer()
	opened := b.deliver().done().wrote().findings

	if out := Must(b.remediate(`{"action": "plan", "only": ["sshkey"]}`))(t); len(out.Changes) != 1 || out.Changes[0].Status != "held" {
		t.Errorf("got %+v", out)
	}
	wantWrites(t, b.cloud.TakeCalls())

	for _, change := range Must(b.remediate(`{"action": "apply", "cluster": "demo.example.com", "only": ["sshkey", "bastion"]}`))(t).Changes {
		if want := map[string]string{"sshkey": "held", "bastion": "applied"}[change.Kind]; change.Status != want {
			t.Errorf("got %+v", change)
		}
	}
	closed := map[string]bool{}
	for _, f := range b.deliver().done().wrote().findings {
		closed[f.ID] = f.Status != open
	}
	for _, f := range opened {
		if !closed[f.ID] {
			t.Errorf("still open: %+v", f)
		}
	}
	b.wantEmptyPlan(onlyBastion)
}

func TestRemediateListsWhatIsValid(t *testing.T) {
	b := newBench(t)
	b.deploy("")
	for request, want := range map[string]string{
		`{}`:                                           "valid: plan, apply",
		`{"action": "destroy"}`:                        "valid: plan, apply",
		`{"action": "plan", "cluster": "x"}`:           "valid: demo.example.com",
		`{"action": "plan", "only": ["keys"]}`:         "valid: sshkey",
		`{"action": "apply", "nodes": ["i-01234567"]}`: "only with verify",
		`{"action": "verify", "nodes": ["x"]}`:         "aws:///ZONE/",
		`{"action": "apply", "froce": true}`:           "valid: action, cluster, only, nodes, force",
	} {
		if _, err := b.remediate(request); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", request, err)
		}
	}
}
