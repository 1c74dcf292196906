package safely_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/fleetward/fleetward/shared/safely"
)

func TestAPanicBecomesOneLineThatNamesItsPlace(t *testing.T) {
	var reply *struct{ name string }
	var reads errgroup.Group
	reads.Go(safely.Func(func() error { return errors.New(reply.name) }))
	text := reads.Wait().Error()
	if !strings.Contains(text, "(safely_test.go:") || !strings.Contains(text, "nil pointer") || strings.Contains(text, "\n") {
		t.Errorf("got %q", text)
	}
}

func TestResultsAndErrorsPassThrough(t *testing.T) {
	got, err := safely.Get(func() (int, error) { return 7, io.EOF })
	if got != 7 || !errors.Is(err, io.EOF) {
		t.Errorf("got %d, %v", got, err)
	}
}
