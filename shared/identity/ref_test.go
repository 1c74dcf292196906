package identity_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/fleetward/fleetward/scripts/property"
	"github.com/fleetward/fleetward/shared/identity"
)

func TestEveryFormOfAnIDNamesTheSameInstance(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		id := rapid.StringMatching(`i-([0-9a-f]{8}|[0-9a-f]{17})`).Draw(t, "id")
		for text, zone := range map[string]string{id: "", " " + strings.ToUpper(id): "", "aws:///us-east-1a/" + id: "us-east-1a", "aws:////" + id: "", "aws:///" + id: ""} {
			if ref, err := identity.ParseRef(text); err != nil || ref.Name != id || ref.Zone != zone {
				t.Fatalf("%s: got %+v, %v", text, ref, err)
			}
		}
		// An id goes into an EC2 filter, where * would match every instance.
		for _, text := range []string{id + "*", id[:len(id)-1] + "?", "aws:///a/b/" + id, "azure:///" + id, ""} {
			if _, err := identity.ParseRef(text); err == nil || !strings.Contains(err.Error(), "aws:///ZONE/") {
				t.Fatalf("%s: got %v", text, err)
			}
		}
	})
}
