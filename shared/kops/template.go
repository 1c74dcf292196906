package kops

import "github.com/fleetward/fleetward/shared/text/yamlfile"

// TemplateSpec is what an InstanceGroup says about its launch template.
type TemplateSpec struct {
	Unreadable
}

func (s *TemplateSpec) read(yamlfile.Document) error { return nil }
