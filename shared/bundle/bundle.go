// Package bundle gathers the files that are packaged with a function.
package bundle

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/fleetward/fleetward/shared/cluster"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/yamlfile"
)

// Cluster is an entry of fleetward.yaml, with its spec as it is at deploy time. Only a local state store needs the spec here.
type Cluster struct {
	Entry config.Cluster
	Spec  *cluster.Cluster
}

// Files returns the package's files by name. Local files may be anywhere
// on this machine, so each gets a place in the package, and the config is rewritten to match.
func Files(clusters []Cluster) (map[string][]byte, error) {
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
