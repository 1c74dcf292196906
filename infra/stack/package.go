package stack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	_ "github.com/fleetward/fleetward/events/aws/remediate" // So that another module's go.sum holds what building the functions needs.
	"github.com/fleetward/fleetward/shared/deploy/bundle"
)

// packageFunction returns a new folder in work with the function's program, a fleetward.yaml for the clusters, and the files that it names.
func packageFunction(ctx context.Context, work, function string, clusters []Cluster) (string, error) {
	dir, err := os.MkdirTemp(work, function+"-")
	if err != nil {
		return "", err
	}
	fmt.Fprintf(os.Stderr, "Building %s for linux/arm64 (a few minutes the first time)\n", function)
	if err := bundle.BuildFunction(ctx, function, "arm64", filepath.Join(dir, bundle.Bootstrap)); err != nil {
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
