package cloudtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Run returns what a command printed, and ends the test if it fails.
func Run(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return string(output)
}

// Tofu initialises the module in dir with the installed providers, and returns what runs OpenTofu there.
func Tofu(t *testing.T, dir string, variables ...string) func(args ...string) string {
	program, home := Must(filepath.EvalSymlinks(Tool(t, "tofu")))(t), t.TempDir()
	mirror := fmt.Appendf(nil, "provider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", filepath.Join(program, "../../plugins"))
	Check(t, os.WriteFile(filepath.Join(home, ".tofurc"), mirror, 0o600))
	variables = append(variables, "HOME="+home, "GOOGLE_APPLICATION_CREDENTIALS="+os.DevNull, "AWS_EC2_METADATA_DISABLED=true")
	tofu := func(args ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), program, append(args, "-no-color")...)
		cmd.Dir, cmd.Env = dir, variables
		return Run(t, cmd)
	}
	tofu("init")
	return tofu
}
