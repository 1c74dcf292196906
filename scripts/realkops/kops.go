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
	// Caller is who kOps is to the cloud. At first it is Setup, whose calls make no events.
	Caller localcloud.Caller

	cloud   *localcloud.Cloud
	program string
	home    string
	assets  *httptest.Server
	retries []string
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
	k := &Kops{Caller: localcloud.Setup, cloud: cloud, program: program, home: home, assets: assets}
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

// retry matches what kOps says of a task or a deletion that has failed.
// It leaves out a deletion that came before another which it needs: kOps does not order them all.
var retry = regexp.MustCompile(`(?m)error running task .*|^.*error deleting resources, will retry.*`)

// Run returns what a kOps command printed on stdout.
func (k *Kops) Run(ctx context.Context, args ...string) (string, error) {
	// kOps would go on trying a task that fails for ten minutes.
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()

	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, k.program, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.Env = append(k.cloud.Variables(k.Caller),
		"HOME="+k.home, "KOPS_STATE_STORE="+fixture.StateURL,
		"S3_ENDPOINT="+k.cloud.URL, "S3_REGION="+localcloud.Region, "S3_ACCESS_KEY_ID="+string(k.Caller), "S3_SECRET_ACCESS_KEY=local",
		"KOPS_BASE_URL="+k.assets.URL+"/"+k.Version, "KOPS_FEATURE_FLAGS=-ImageDigest,+APIServerNodes")
	err := cmd.Run()
	k.retries = append(k.retries, retry.FindAllString(stdout.String()+stderr.String(), -1)...)
	if err != nil {
		return "", fmt.Errorf("kops %s: %w\n%s%s", strings.Join(args, " "), err, &stdout, progress.ReplaceAll(stderr.Bytes(), nil))
	}
	return stdout.String(), nil
}

// Update runs kops update cluster.
func (k *Kops) Update(ctx context.Context, name string, flags ...string) (string, error) {
	// moto has no warm pools for kOps to read.
	args := []string{"update", "cluster", "--name", name, "--create-kube-config=false", "--lifecycle-overrides=WarmPool=Ignore"}
	return k.Run(ctx, append(args, flags...)...)
}

// Build has kOps create one of the Clusters in an empty cloud, and returns what it made.
func (k *Kops) Build(ctx context.Context, which string) (*fixture.Loaded, error) {
	c, err := ReadCluster(which)
	if err != nil {
		return nil, err
	}
	if err := k.Create(ctx, c); err != nil {
		return nil, err
	}
	if _, err := k.Update(ctx, c.Name, "--yes"); err != nil {
		return nil, err
	}
	return fixture.Record(ctx, k.cloud.Config(localcloud.Setup), c.Name)
}

// Create puts a cluster into the state store, and builds nothing.
func (k *Kops) Create(ctx context.Context, c *Cluster) error {
	root, err := localcloud.Root()
	if err != nil {
		return err
	}
	c.owner = &owner{Clients: fixture.NewClients(k.cloud.Config(localcloud.Setup)), made: map[string]string{}}
	err = k.runOnManifest(ctx, c, "create")
	if err == nil && !c.NoPublicKey {
		_, err = k.Run(ctx, "create", "sshpublickey", c.Name, "-i", filepath.Join(root, "examples", "id_ed25519.pub"))
	}
	return err
}

// Replace writes the cluster as it is now over the one in the state store, as a pipeline does.
func (k *Kops) Replace(ctx context.Context, c *Cluster) error {
	return k.runOnManifest(ctx, c, "replace", "--force")
}

func (k *Kops) runOnManifest(ctx context.Context, c *Cluster, args ...string) error {
	manifest, err := c.manifest()
	if err != nil {
		return err
	}
	manifest, err = c.owner.prepare(ctx, manifest)
	if err != nil {
		return err
	}
	file := filepath.Join(k.home, c.Name+".yaml")
	if err := os.WriteFile(file, []byte(manifest), 0o600); err != nil {
		return err
	}
	_, err = k.Run(ctx, append(args, "-f", file)...)
	return err
}

// TakeRetries returns the lines in which kOps has said that it must try something again, since it was last called.
func (k *Kops) TakeRetries() []string {
	retries := k.retries
	k.retries = nil
	return retries
}

// Manifest returns the cluster as `kops get all` prints it.
func (k *Kops) Manifest(ctx context.Context, name string) (string, error) {
	return k.Run(ctx, "get", "all", "--name", name, "-o", "yaml")
}

// DryRun returns what kOps would still change, deletions included, or "" for nothing.
func (k *Kops) DryRun(ctx context.Context, name string) (string, error) {
	changes, err := k.Update(ctx, name, "--prune")
	if strings.Contains(changes, "No changes need to be applied") {
		return "", err
	}
	return changes, err
}
