package source

import (
	"fmt"

	"github.com/fleetward/fleetward/shared/cluster"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/yamlfile"
)

func loadManifest(entry config.Cluster) (*cluster.Cluster, error) {
	data, err := yamlfile.ReadFile(entry.Manifest)
	if err != nil {
		return nil, err
	}
	c, err := cluster.ParseManifest(entry.Manifest, data)
	if err != nil {
		return nil, err
	}
	if entry.Name != "" && entry.Name != c.Name {
		return nil, fmt.Errorf("%s describes the cluster %s, not %s: correct the name", entry.Manifest, c.Name, entry.Name)
	}
	if entry.SSHPublicKey == "" {
		return c, nil
	}
	key, err := yamlfile.ReadFile(entry.SSHPublicKey)
	if err != nil {
		return nil, err
	}
	if err := c.AddPublicKey(key); err != nil {
		return nil, fmt.Errorf("%s: %w", entry.SSHPublicKey, err)
	}
	return c, nil
}
