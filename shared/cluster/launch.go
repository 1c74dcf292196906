package cluster

import (
	"strings"

	"github.com/fleetward/fleetward/shared/yamlfile"
)

// LaunchSpec is what the Cluster says about how instances are launched on AWS.
type LaunchSpec struct{}

func (*LaunchSpec) read(yamlfile.Document) error { return nil }

// GroupLaunch is what an InstanceGroup says about how its instances are launched on AWS.
type GroupLaunch struct {
	// Karpenter is set where that launches the instances, and no Auto Scaling group does.
	Karpenter bool
}

func (g *GroupLaunch) read(document yamlfile.Document) error {
	f, err := decodeSpec[struct {
		Manager string `yaml:"manager"`
	}](document)
	g.Karpenter = strings.EqualFold(f.Manager, "Karpenter")
	return err
}
