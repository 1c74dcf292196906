package bundle

import (
	"context"
	"fmt"
	"os"
	"os/exec"
)

// Bootstrap is the program that the runtime provided.al2023 starts.
const Bootstrap = "bootstrap"

// BuildFunction compiles a function for Linux, with the Go toolchain on this machine and no Docker.
func BuildFunction(ctx context.Context, function, architecture, program string) error {
	// Without paths or a revision, unchanged code gives an unchanged asset, and no deploy.
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-tags=lambda.norpc", "-ldflags=-s -w", //nolint:gosec // The name is ours.
		"-o", program, "github.com/fleetward/fleetward/functions/"+function)
	build.Env = append(os.Environ(), "GOOS=linux", "GOARCH="+architecture, "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", function, err, output)
	}
	return os.Chmod(program, 0o755) //nolint:gosec // Lambda runs it as another user.
}
