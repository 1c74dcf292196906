package stack

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/fleetward/fleetward/shared/cluster"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/yamlfile"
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
	files, err := configFiles(clusters)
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

// configFiles returns the package's files by name. Local files may be anywhere
// on this machine, so each gets a place in the package, and the config is rewritten to match.
func configFiles(clusters []Cluster) (map[string][]byte, error) {
	files := map[string][]byte{}
	var packaged config.Config
	for _, c := range clusters {
		entry, home := c.Entry, filepath.Join("clusters", c.Entry.Name)
		sources := map[string]string{}
		for name, field := range map[string]*string{"manifest.yaml": &entry.Manifest, "key.pub": &entry.SSHPublicKey} {
			if *field != "" {
				sources[filepath.Join(home, name)], *field = *field, filepath.Join(home, name)
			}
		}
		if state, local := config.LocalPath(entry.State); local && state != "" {
			if err := addStateFolder(sources, home, state, c.Spec); err != nil {
				return nil, err
			}
			entry.State = home
		}
		for name, path := range sources {
			var err error
			if files[name], err = yamlfile.ReadFile(path); err != nil {
				return nil, err
			}
		}
		packaged.Clusters = append(packaged.Clusters, entry)
	}
	var err error
	files[config.DefaultPath], err = yaml.Marshal(packaged)
	return files, err
}

// addStateFolder takes only the files that were read, and so none of the cluster's secrets.
func addStateFolder(sources map[string]string, home, state string, spec *cluster.Cluster) error {
	for _, wanted := range spec.Kops.Files {
		if strings.Contains(wanted, "://") {
			continue
		}
		inside, err := filepath.Rel(state, wanted)
		if err != nil || !filepath.IsLocal(inside) {
			return fmt.Errorf("%s: %s is outside the state store, so a function could not read it", spec.Name, wanted)
		}
		names := []string{""}
		if strings.HasSuffix(wanted, "/") {
			names, _ = fs.Glob(os.DirFS(wanted), "[^.]*")
		}
		for _, name := range names {
			if info, err := os.Stat(wanted + name); err == nil && !info.IsDir() {
				sources[filepath.Join(home, inside, name)] = wanted + name
			}
		}
	}
	return nil
}
