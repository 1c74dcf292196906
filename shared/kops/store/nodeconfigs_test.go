package store_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/kops/store"
)

func TestOfANodeConfigurationOnlyTheTimeIsTaken(t *testing.T) {
	const file = fixture.Cluster + "/igconfig/node/workers/nodeupconfig.yaml"
	dir, state := filepath.Join(t.TempDir(), "[state]"), Must(fixture.Example())(t).State
	state[file] = strings.Repeat("x", 2<<20) // Too large to be read.
	for key, text := range state {
		Check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, key)), 0o700))
		Check(t, os.WriteFile(filepath.Join(dir, key), []byte(text), 0o600))
	}
	written := time.Unix(1_800_000_000, 0)
	Check(t, os.Chtimes(filepath.Join(dir, file), written, written))

	k := Must(store.NewLoader(nil).Load(t.Context(), config.Cluster{Name: fixture.Cluster, State: dir}))(t).Kops
	if len(k.ConfiguredAt) != 1 || !k.ConfiguredAt["workers"].Equal(written) {
		t.Errorf("got %v", k.ConfiguredAt)
	}
	if slices.ContainsFunc(k.Files, func(url string) bool { return strings.Contains(url, "igconfig") }) {
		t.Errorf("a function would be allowed to read %v", k.Files)
	}
}
