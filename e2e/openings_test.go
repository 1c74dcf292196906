package e2e

import (
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/finding"
)

// closeOpening checks that an opening is found with its actor, and is mended: by a person only where its class says so.
func (b *bench) closeOpening(d drift, kinds ...config.Kind) {
	var only []string
	for _, kind := range kinds {
		b.forgetRepairs(kind)
		only = append(only, "--only="+string(kind))
	}
	d.damage(b)
	findings := b.deliver().done().findings
	byHand := strings.Contains(d.classes, "risky") || strings.Contains(d.classes, "create")
	isOpen := func(f finding.Finding) bool { return f.Status == finding.Open }
	lacksActor := func(f finding.Finding) bool { return f.Actor != intruder.ARN() }
	if len(findings) == 0 || slices.ContainsFunc(findings, lacksActor) || slices.ContainsFunc(findings, isOpen) != byHand {
		b.t.Errorf("got %+v", findings)
	}
	if byHand {
		b.cli(0, append([]string{"apply", "--yes", "--force"}, only...)...)
		b.deliver().done().wrote()
	}
	b.wantRestored(only...)
}
