package kops

import "github.com/fleetward/fleetward/shared/text/yamlfile"

// NetworkSpec is what the Cluster says about the way to the API, and the traffic among its machines.
type NetworkSpec struct {
	Unreadable
}

func (s *NetworkSpec) read(yamlfile.Document) error { return nil }

// takeDefaults fills in what kOps would, for a spec that has been edited.
func (s *NetworkSpec) takeDefaults(edited *Cluster, applied Spec) {}

// content is the same for specs that mean the same.
func (s NetworkSpec) content() string { return string(s.Unreadable) }
