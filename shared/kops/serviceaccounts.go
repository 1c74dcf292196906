package kops

import "github.com/fleetward/fleetward/shared/text/yamlfile"

// ServiceAccountSpec is what the Cluster says about roles for Kubernetes service accounts.
type ServiceAccountSpec struct {
	Unreadable
}

func (s *ServiceAccountSpec) read(yamlfile.Document) error { return nil }

// takeDefaults fills in what kOps would, for a spec that has been edited.
func (s *ServiceAccountSpec) takeDefaults(edited *Cluster, applied Spec) {}

// content is the same for specs that mean the same.
func (s ServiceAccountSpec) content() string { return string(s.Unreadable) }
