// Package realkops runs a released kOps, unchanged, against the local cloud. It builds the clusters that
// fleetward is tried on, and judges fleetward's repairs.
package realkops

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/fleetward/fleetward/scripts/localcloud"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
)

// Kops is the installed kOps, pointed at a local cloud.
type Kops struct {
	Version string

	cloud   *localcloud.Cloud
	program string
	home    string
	assets  *httptest.Server
}

// Start finds kOps, and serves what it would download.
func Start(ctx context.Context, cloud *localcloud.Cloud) (*Kops, error) {
	if err := checkIsolated(); err != nil {
		return nil, err
	}
	program, err := localcloud.Tool("kops")
	if err != nil {
		return nil, err
	}
	home, err := os.MkdirTemp(cloud.Dir, "kops")
	if err != nil {
		return nil, err
	}
	// kOps asks for the hash of each file that a node would fetch. No node boots here, so any will do.
	assets := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Repeat("0", 64)) }))
	k := &Kops{cloud: cloud, program: program, home: home, assets: assets}
	version, err := k.Run(ctx, "version", "--short")
	if err != nil {
		k.Close()
		return nil, err
	}
	k.Version = strings.TrimSpace(version)
	return k, nil
}

// Close stops serving.
func (k *Kops) Close() { k.assets.Close() }

// checkIsolated refuses to let kOps loose where it could reach the internet, as it tries to.
func checkIsolated() error {
	interfaces, err := net.Interfaces()
	for _, found := range interfaces {
		if found.Flags&net.FlagUp != 0 && found.Flags&net.FlagLoopback == 0 {
			return errors.New("kOps runs only with nothing but loopback in reach: start this through scripts/loopback-only.sh")
		}
	}
	return err
}

// progress matches the lines that kOps logs as mere information.
var progress = regexp.MustCompile(`(?m)^I\d{4} .*\n`)

// Run returns what a kOps command printed on stdout.
func (k *Kops) Run(ctx context.Context, args ...string) (string, error) {
	// kOps would go on trying a task that fails for ten minutes.
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()

	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, k.program, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.Env = append(k.cloud.Variables(localcloud.Setup),
		"HOME="+k.home, "KOPS_STATE_STORE="+fixture.StateURL,
		"S3_ENDPOINT="+k.cloud.URL, "S3_REGION="+localcloud.Region, "S3_ACCESS_KEY_ID="+string(localcloud.Setup), "S3_SECRET_ACCESS_KEY=local",
		"KOPS_BASE_URL="+k.assets.URL+"/"+k.Version, "KOPS_FEATURE_FLAGS=-ImageDigest,+APIServerNodes")
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("kops %s: %w\n%s%s", strings.Join(args, " "), err, &stdout, progress.ReplaceAll(stderr.Bytes(), nil))
	}
	return stdout.String(), nil
}

func (k *Kops) update(ctx context.Context, name string, flags ...string) (string, error) {
	// moto has no warm pools for kOps to read.
	args := []string{"update", "cluster", "--name", name, "--create-kube-config=false", "--lifecycle-overrides=WarmPool=Ignore"}
	return k.Run(ctx, append(args, flags...)...)
}

// Build has kOps create one of the Clusters in an empty cloud, and returns what it made.
func (k *Kops) Build(ctx context.Context, which string) (*fixture.Loaded, error) {
	root, err := localcloud.Root()
	if err != nil {
		return nil, err
	}
	config := k.cloud.Config(localcloud.Setup)
	c, err := readCluster(which)
	if err != nil {
		return nil, err
	}
	manifest, err := prepare(ctx, fixture.NewClients(config), c.manifest)
	if err != nil {
		return nil, err
	}
	file := filepath.Join(k.home, which+".yaml")
	if err := os.WriteFile(file, []byte(manifest), 0o600); err != nil {
		return nil, err
	}

	if _, err := k.Run(ctx, "create", "-f", file); err != nil {
		return nil, err
	}
	if !c.NoPublicKey {
		key := filepath.Join(root, "examples", "id_ed25519.pub")
		if _, err := k.Run(ctx, "create", "sshpublickey", c.Name, "-i", key); err != nil {
			return nil, err
		}
	}
	if _, err := k.update(ctx, c.Name, "--yes"); err != nil {
		return nil, err
	}
	return fixture.Record(ctx, config, c.Name)
}

// Manifest returns the cluster as `kops get all` prints it.
func (k *Kops) Manifest(ctx context.Context, name string) (string, error) {
	return k.Run(ctx, "get", "all", "--name", name, "-o", "yaml")
}

// DryRun returns what kOps would still change, deletions included, or "" for nothing.
func (k *Kops) DryRun(ctx context.Context, name string) (string, error) {
	changes, err := k.update(ctx, name, "--prune")
	if strings.Contains(changes, "No changes need to be applied") {
		return "", err
	}
	return changes, err
}
