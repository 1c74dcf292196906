package realkops

import (
	"embed"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Each file in clusters says how one cluster differs from defaults.yaml.
//
//go:embed defaults.yaml clusters
var files embed.FS

// Clusters returns the names by which Build knows the clusters.
func Clusters() (names []string) {
	entries, _ := files.ReadDir("clusters")
	for _, entry := range entries {
		names = append(names, strings.TrimSuffix(entry.Name(), ".yaml"))
	}
	return names
}

type fields = map[string]any

// Cluster is a manifest that can be edited.
type Cluster struct {
	Name        string
	NoPublicKey bool `yaml:"noPublicKey"`
	Spec        fields
	// Groups holds the spec of each instance group, over EveryGroup.
	Groups     map[string]fields
	EveryGroup fields `yaml:"everyGroup"`

	owner *owner
}

// ReadCluster returns one of the Clusters.
func ReadCluster(which string) (*Cluster, error) {
	c := &Cluster{}
	for _, file := range []string{"defaults.yaml", "clusters/" + which + ".yaml"} {
		data, err := files.ReadFile(file)
		if err != nil {
			return nil, err
		}
		// A second file replaces only the keys of the maps that it states.
		if err := yaml.Unmarshal(data, c); err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
	}
	c.Spec["configBase"] = "s3://kops-state/" + c.Name
	return c, nil
}

func (c *Cluster) manifest() (string, error) {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	write := func(kind string, metadata, spec fields) error {
		return encoder.Encode(fields{"apiVersion": "kops.k8s.io/v1alpha2", "kind": kind, "metadata": metadata, "spec": spec})
	}
	if err := write("Cluster", fields{"name": c.Name}, c.Spec); err != nil {
		return "", err
	}
	for _, name := range slices.Sorted(maps.Keys(c.Groups)) {
		spec := maps.Clone(c.EveryGroup)
		maps.Copy(spec, c.Groups[name])
		if err := write("InstanceGroup", fields{"name": name, "labels": fields{"kops.k8s.io/cluster": c.Name}}, spec); err != nil {
			return "", err
		}
	}
	err := encoder.Close()
	return text.String(), err
}
