package store_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
)

// addGroups adds copies of the workers' group, with more fields.
func (m *memory) addGroups(prefix string, count int, fields string) {
	for i := range count {
		name := fmt.Sprint(prefix, i)
		m.files[base+"/instancegroup/"+name] = strings.NewReplacer("name: workers", "name: "+name, "spec:\n", "spec:\n"+fields).
			Replace(m.files[base+"/instancegroup/workers"])
	}
}

func userData(bytes int) string {
	return "  additionalUserData:\n  - name: setup\n    content: |\n      " + strings.Repeat("x", bytes) + "\n"
}

func TestTheLimitsOfAClustersFilesTogether(t *testing.T) {
	for _, row := range []struct {
		groups          int
		fields, refusal string
	}{
		{1000, userData(16 << 10), ""},
		{5001, "", "limit of 5000 files"},
		{40, userData(1 << 20), "limit of 32 MiB"},
		{3, "  taints: [" + strings.Repeat("a,", 100_000) + "]\n", "limit of 250000 keys and values"},
	} {
		m, load := newStore(t)
		m.addGroups("group-", row.groups, row.fields)
		for range 2 { // A refusal leaves nothing locked.
			if _, err := load(); (err != nil) != (row.refusal != "") || err != nil && !strings.Contains(err.Error(), row.refusal) {
				t.Errorf("%d groups: got %v, want %q", row.groups, err, row.refusal)
			}
		}
	}
}

func TestAWarmLoaderDoesNotKeepEveryFileThatItEverRead(t *testing.T) {
	liveBytes := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	m, load := newStore(t)
	before := liveBytes()
	for i := range 48 {
		prefix := fmt.Sprintf("passing-%d-", i)
		m.addGroups(prefix, 1, userData(1<<20))
		Must(load())(t)
		delete(m.files, base+"/instancegroup/"+prefix+"0")
	}
	if kept := (liveBytes() - before) >> 20; kept > 40 { // The store's versions are as long as its files.
		t.Errorf("it keeps %d MiB", kept)
	}
	runtime.KeepAlive(load)
}
