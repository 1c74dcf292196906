package ledger_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/shared/ledger"
	"github.com/fleetward/fleetward/shared/ledger/inmemory"
)

func TestALeaseLastsThroughASlowRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := ledger.New(&inmemory.Store{}, time.Now)
		lease := Must(l.Acquire(t.Context(), unit))(t)
		defer lease.Release(t.Context())
		for range 90 {
			time.Sleep(time.Second)
			if _, err := l.Acquire(t.Context(), unit); !errors.Is(err, ledger.ErrBusy) {
				t.Fatalf("got %v", err)
			}
		}
		Check(t, lease.Do(t.Context(), func(ctx context.Context) error { return ctx.Err() }))
	})
}
