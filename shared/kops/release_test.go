package kops_test

import (
	"testing"

	"github.com/fleetward/fleetward/shared/kops"
)

func TestTheReleaseIsTheMinorVersion(t *testing.T) {
	for text, want := range map[string]kops.Release{"1.36.2": 36, "1.37.0-alpha.1": 37, "": 0, "2.0.0": 0, "1.x": 0} {
		if got := (&kops.Cluster{Kops: &kops.Kops{Version: text}}).Release(); got != want {
			t.Errorf("%q: got %d", text, got)
		}
	}
}
