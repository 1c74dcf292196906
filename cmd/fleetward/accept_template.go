package main

import "github.com/fleetward/fleetward/shared/engine/plan"

// printTemplatePin shows user data only as its hash, since it may hold secrets. The summary names the version to read.
func printTemplatePin(s screen, change plan.Change) {
	s.line(bold, "To be pinned for the %s:", change.Resource.Title())
	s.line(plain, "  %s", change.Summary)
	for _, field := range change.Fields {
		s.line(plain, "  %s = %s, in place of %s", field.Name, field.Before, field.After)
	}
}
