// Package safely turns a panic into an error, so that one odd reply from a cloud costs only the work that read it.
package safely

import (
	"fmt"
	"path"
	"runtime"
	"strings"
)

// Do runs work, and returns a panic in it as an error. It cannot see into the goroutines that work starts: use Func for those.
func Do(work func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("fleetward failed unexpectedly in %s: %v", origin(), value)
		}
	}()
	return work()
}

// Get is Do for work with a result, which is the zero value after a panic.
func Get[Result any](work func() (Result, error)) (result Result, err error) {
	err = Do(func() (err error) {
		result, err = work()
		return err
	})
	return result, err
}

// origin names the line that panicked. A whole stack would not fit a finding or an error line.
func origin() string {
	const ownFrames = 3 // runtime.Callers, origin, and the deferred function
	callers := make([]uintptr, 16)
	frames := runtime.CallersFrames(callers[:runtime.Callers(ownFrames, callers)])
	for {
		frame, more := frames.Next()
		if !more || !strings.HasPrefix(frame.Function, "runtime.") {
			return fmt.Sprintf("%s (%s:%d)", path.Base(frame.Function), path.Base(frame.File), frame.Line)
		}
	}
}

// Func returns work as a function that does not panic, for a goroutine: group.Go(safely.Func(read)).
func Func(work func() error) func() error {
	return func() error { return Do(work) }
}
