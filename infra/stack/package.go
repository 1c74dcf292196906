package stack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/fleetward/fleetward/shared/bundle"
)

// bootstrap is the program that the runtime provided.al2023 starts.
const bootstrap = "bootstrap"

// Packager builds functions with the Go toolchain on this machine, and needs no Docker.
type Packager struct {
	// Dir is a scratch folder, which must last until the app is synthesized.
	Dir string
}

// Package returns a folder with the function's program, a fleetward.yaml for the clusters, and the files that it names.
func (p Packager) Package(ctx context.Context, function string, clusters []Cluster) (string, error) {
	program, err := p.build(ctx, function)
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(p.Dir, function+"-")
	if err != nil {
		return "", err
	}
	if err := os.Link(program, filepath.Join(dir, bootstrap)); err != nil {
		return "", err
	}
	files, err := bundle.Files(clusters)
	if err != nil {
		return "", err
	}
	for name, data := range files {
		path := filepath.Join(dir, name)
		//nolint:gosec // Lambda runs the function as another user, who must be able to read these.
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o644), os.Chmod(path, 0o644)); err != nil {
			return "", err
		}
	}
	return dir, nil
}

func (p Packager) build(ctx context.Context, function string) (string, error) {
	program := filepath.Join(p.Dir, function)
	if _, err := os.Stat(program); err == nil {
		return program, nil
	}
	fmt.Fprintf(os.Stderr, "Building %s for linux/arm64 (a few minutes the first time)\n", function)
	// Without paths or a revision, unchanged code gives an unchanged asset, and no deploy.
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-tags=lambda.norpc", "-ldflags=-s -w", //nolint:gosec // The name is ours.
		"-o", program, "github.com/fleetward/fleetward/functions/"+function)
	build.Env = append(os.Environ(), "GOOS=linux", "GOARCH=arm64", "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", function, err, output)
	}
	return program, os.Chmod(program, 0o755) //nolint:gosec // As above.
}
