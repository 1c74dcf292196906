package cloudtest

import (
	"context"
	"sync"
	"testing"

	"github.com/fleetward/fleetward/scripts/localcloud"
)

// pool has a cloud for each test that runs at one time. Starting one takes seconds, and emptying it next to nothing.
var pool = struct {
	sync.Mutex
	all, idle []*localcloud.Cloud
	held      map[*testing.T]*localcloud.Cloud
}{held: map[*testing.T]*localcloud.Cloud{}}

// Main runs a package's tests, and stops their clouds.
func Main(m *testing.M) {
	m.Run()
	for _, cloud := range pool.all {
		cloud.Close()
	}
}

// Cloud returns an empty cloud that is the test's own until it ends, and makes the test parallel.
// A test that needs t.Setenv or t.Chdir calls them first, and then runs alone.
func Cloud(t *testing.T) *localcloud.Cloud {
	t.Helper()
	if testing.Short() {
		t.Skip("needs the local cloud, and -short is set")
	}
	Tool(t, "moto_server")
	tryParallel(t)
	cloud := take(t)
	Check(t, cloud.Reset(t.Context()))
	return cloud
}

// tryParallel recovers, since only a panic tells that a test is parallel already, or has changed its process.
func tryParallel(t *testing.T) {
	defer func() { _ = recover() }()
	t.Parallel()
}

func take(t *testing.T) *localcloud.Cloud {
	pool.Lock()
	defer pool.Unlock()
	if cloud := pool.held[t]; cloud != nil {
		return cloud
	}
	if len(pool.idle) == 0 {
		started := Must(localcloud.Start(context.Background()))(t)
		if len(pool.all) > 0 {
			started.Programs = pool.all[0].Programs
		}
		pool.all = append(pool.all, started)
		pool.idle = append(pool.idle, started)
	}
	last := len(pool.idle) - 1
	cloud := pool.idle[last]
	pool.idle = pool.idle[:last]
	pool.held[t] = cloud
	t.Cleanup(func() {
		pool.Lock()
		defer pool.Unlock()
		delete(pool.held, t)
		pool.idle = append(pool.idle, cloud)
	})
	return cloud
}
