package store_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/shared/kops/store"
	"github.com/fleetward/fleetward/shared/text/yamlfile"
)

func TestAFolderOfManifestsHasLimits(t *testing.T) {
	half := []byte("a: " + strings.Repeat("x", yamlfile.MaxBytes/2))
	for want, fill := range map[string]func(dir string){
		"with the files before it, larger than the limit": func(dir string) {
			Check(t, os.WriteFile(filepath.Join(dir, "a.yaml"), half, 0o600))
			Check(t, os.WriteFile(filepath.Join(dir, "b.yaml"), half, 0o600))
		},
		"with the files before it, past the limit": func(dir string) {
			many := []byte(strings.Repeat("- x\n", yamlfile.MaxValues/3))
			for _, name := range []string{"a.yaml", "b.yaml", "c.yaml"} {
				Check(t, os.WriteFile(filepath.Join(dir, name), many, 0o600))
			}
		},
		"more than the limit of 2000 files": func(dir string) {
			Check(t, os.Symlink(".", filepath.Join(dir, "left")))
			Check(t, os.Symlink(".", filepath.Join(dir, "right")))
		},
		"bastions.yaml: no such file": func(dir string) { Check(t, os.Symlink("gone", filepath.Join(dir, "bastions.yaml"))) },
		"holds no .yaml":              func(dir string) { Check(t, os.WriteFile(filepath.Join(dir, "fleetward.yaml"), nil, 0o600)) },
	} {
		dir := t.TempDir()
		fill(dir)
		if _, err := store.ReadManifest(nil, dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
