package node_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/fleetward/fleetward/scripts/property"
	"github.com/fleetward/fleetward/shared/node"
)

func TestEveryFormOfAnIDNamesTheSameInstance(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		id := rapid.StringMatching(`i-([0-9a-f]{8}|[0-9a-f]{17})`).Draw(t, "id")
		for text, zone := range map[string]string{id: "", " " + strings.ToUpper(id): "", "aws:///us-east-1a/" + id: "us-east-1a", "aws:////" + id: "", "aws:///" + id: ""} {
			if ref, err := node.ParseRef(text); err != nil || ref.Name != id || ref.Zone != zone {
				t.Fatalf("%s: got %+v, %v", text, ref, err)
			}
		}
		// An id goes into an EC2 filter, where * would match every instance.
		for _, text := range []string{id + "*", id[:len(id)-1] + "?", "aws:///a/b/" + id, "azure:///" + id, "gce://p/z", "gce://p/../z/n", "gce://p/z/n?x", ""} {
			if _, err := node.ParseRef(text); err == nil || !strings.Contains(err.Error(), "aws:///ZONE/") {
				t.Fatalf("%s: got %v", text, err)
			}
		}
	})
}

func TestAGoogleProviderIDSurvivesParsing(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		id := rapid.StringMatching(`gce://(example\.com:)?[a-z][a-z0-9-]{5,20}/[a-z]{2,9}-[a-z]{4}1-[a-f]/[a-z][a-z0-9-]{0,30}`).Draw(t, "id")
		if ref, err := node.ParseRef(id); err != nil || ref.Instance() != id {
			t.Fatalf("got %+v, %v", ref, err)
		}
	})
}
