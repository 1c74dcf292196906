package bundle_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fleetward/fleetward/shared/deploy/bundle"
)

func TestAProgramIsLinkedAgainOnlyWhenItHasChanged(t *testing.T) {
	source, cache := t.TempDir(), t.TempDir()
	for i, step := range []struct {
		says   string
		linked bool
	}{{"one", true}, {"one", false}, {"two", true}, {"two", false}} {
		main := `package main; func main() { print("` + step.says + `") }`
		if err := os.WriteFile(filepath.Join(source, "main.go"), []byte(main), 0o600); err != nil {
			t.Fatal(err)
		}
		dir := t.TempDir()
		program, graph := filepath.Join(dir, "program"), filepath.Join(dir, "graph.json")
		build := exec.CommandContext(t.Context(), "go", "-C", source, "build", "-debug-actiongraph="+graph, "-o", program, "main.go")
		if err := bundle.Link(build, cache, program); err != nil {
			t.Fatal(err)
		}
		said, _ := exec.CommandContext(t.Context(), program).CombinedOutput()
		actions, _ := os.ReadFile(graph)
		if linked := strings.Contains(string(actions), "/link -o"); string(said) != step.says || linked != step.linked {
			t.Errorf("build %d says %q; linked: %v", i, said, linked)
		}
	}
}
