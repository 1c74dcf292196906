// Package cloudtest gives tests the local cloud, its tools, and the reference material.
package cloudtest

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/fleetward/fleetward/scripts/localcloud"
)

// Tool returns an installed program. Without it the test is skipped, or fails under CI=true.
func Tool(t *testing.T, name string) string {
	t.Helper()
	path, err := localcloud.Tool(name)
	if errors.Is(err, localcloud.ErrNoTool) && os.Getenv("CI") != "true" {
		t.Skipf("NOT TESTED: %v", err)
	}
	Check(t, err)
	return path
}

// Reference returns the files that match a pattern in the reference material, which is kept
// beside the checkout and is no part of it. Without that folder the test is skipped.
func Reference(t *testing.T, pattern string) []string {
	t.Helper()
	dir := filepath.Join(Must(localcloud.Root())(t), "..", "shared")
	if _, err := os.Stat(filepath.Join(dir, "accounts")); err != nil {
		t.Skip("NOT TESTED: the reference material is not in ../shared")
	}
	matches := Must(filepath.Glob(filepath.Join(dir, pattern)))(t)
	if len(matches) == 0 {
		t.Fatalf("nothing in %s matches %s", dir, pattern)
	}
	return matches
}

// Published returns the ids that the reference material lists for each of its events that matches, by the event's path.
func Published(t *testing.T, pattern string) map[string]string {
	t.Helper()
	sources, ids := Reference(t, "events/SOURCES.tsv")[0], map[string]string{}
	for line := range strings.Lines(string(Must(os.ReadFile(sources))(t))) {
		if columns := strings.Split(strings.TrimSpace(line), "\t"); regexp.MustCompile(pattern).MatchString(columns[0]) {
			ids[filepath.Join(filepath.Dir(sources), columns[0])] = columns[len(columns)-1]
		}
	}
	if len(ids) == 0 {
		t.Fatalf("no published event matches %s", pattern)
	}
	return ids
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Must is Check for a call with a result: Must(f())(t).
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		Check(t, err)
		return value
	}
}
