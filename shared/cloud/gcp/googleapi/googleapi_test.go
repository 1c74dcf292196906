package googleapi_test

import (
	"context"
	"testing"

	"github.com/fleetward/fleetward/shared/cloud/gcp/googleapi"
	"github.com/fleetward/fleetward/shared/node"
)

func TestPagesThatGoInACircleEndInADoubt(t *testing.T) {
	next := map[string]string{"": "a", "a": "b", "b": "a"}
	reads := 0
	err := googleapi.Pages(t.Context(), "things.list", func(_ context.Context, token string) (string, error) {
		reads++
		if reads > len(next) {
			t.Fatal("a page is read again")
		}
		return next[token], nil
	})
	if !node.IsDoubt(err) {
		t.Errorf("got %v", err)
	}
}
