package localcloud

import (
	"context"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/fleetward/fleetward/shared/deploy/bundle"
)

// Programs builds each program of the checkout once, for any number of clouds.
type Programs struct {
	// Dir is where they are put.
	Dir string

	mu    sync.Mutex
	built map[string]bool
}

// Build compiles a package of the checkout, such as cmd/fleetward, and returns the program.
func (p *Programs) Build(ctx context.Context, pkg string) (string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	program := filepath.Join(p.Dir, filepath.Base(pkg))
	if p.built[pkg] {
		return program, nil
	}
	root, err := Root()
	if err != nil {
		return "", err
	}
	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-tags=lambda.norpc", "-ldflags=-s -w", "-o", program, "./"+pkg)
	build.Dir = root
	build.Env = append(build.Environ(), "GOTMPDIR="+p.Dir)
	build.SysProcAttr = ownGroup()
	build.Cancel = func() error { return killGroup(build.Process.Pid) }
	if err := bundle.Link(build, filepath.Join(root, "bin", "local"), program); err != nil {
		return "", err
	}
	if p.built == nil {
		p.built = map[string]bool{}
	}
	p.built[pkg] = true
	return program, nil
}

// Build is that of the cloud's Programs.
func (c *Cloud) Build(ctx context.Context, pkg string) (string, error) {
	return c.Programs.Build(ctx, pkg)
}
