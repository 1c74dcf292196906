package kops_test

import (
	"os"
	"strings"
	"testing"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/shared/kops"
)

func onGoogleWith(t *testing.T, fields ...string) *kops.Cluster {
	manifest := string(Must(os.ReadFile("../../examples/gce.yaml"))(t))
	manifest = strings.Replace(manifest, "spec:\n", "spec:\n  "+strings.Join(fields, "\n  ")+"\n", 1)
	return Must(ParseManifest("gce.yaml", []byte(manifest)))(t)
}

func TestThePodsRangeIsStatedDerivedOrLeftToKops(t *testing.T) {
	const kubenet, aliases = "networking: {kubenet: {}}", "networking: {gce: {}}"
	for want, fields := range map[string][]string{
		"100.96.0.0/11":  {kubenet},
		"10.128.0.0/9":   {kubenet, "nonMasqueradeCIDR: 10.0.0.0/8"},
		"10.4.0.0/14":    {aliases, "podCIDR: 10.4.0.1/14"},
		"invalid Prefix": {aliases},
	} {
		if got := onGoogleWith(t, fields...).Firewall; got.PodCIDR.String() != want || got.Err() != nil {
			t.Errorf("%q: got %+v", fields, got)
		}
	}
	if edit := onGoogleWith(t, aliases, "podCIDR: 10.4.0.0/14").PendingEdit(onGoogleWith(t, aliases).Spec); edit != nil {
		t.Errorf("the range that kOps picked is taken for an edit: %+v", edit.Firewall)
	}
	if err := onGoogleWith(t, kubenet, "podCIDR: many").Firewall.Err(); err == nil || !strings.Contains(err.Error(), "spec.podCIDR") {
		t.Errorf("got %v", err)
	}
}
