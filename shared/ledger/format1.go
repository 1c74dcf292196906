package ledger

import (
	"crypto/sha256"
	"fmt"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
)

// An item of format 1 is converted as it is read, and is written in the present format when it next changes.

// addFormat1Memory reads the one item that held the memory, the times, and a single breaker for the whole kind.
func (p *Page) addFormat1Memory(item Item) error {
	var old struct {
		plan.Memory
		Times
		Breaker struct {
			plan.Breakers
			Trip *plan.Trip `json:"trip"`
		} `json:"breaker"`
	}
	if err := decode(item, &old); err != nil {
		return err
	}
	p.Memory, p.Times = old.Memory, old.Times
	p.Memory.Breakers = old.Breaker.Breakers
	if old.Breaker.Trip != nil {
		p.Memory.Breakers.Trips = []plan.Trip{*old.Breaker.Trip}
	}
	return nil
}

// fromFormat1 gives an open finding an occurrence and bounds, without making it news.
func fromFormat1(t finding.Tracked) finding.Tracked {
	whole := t.Finding
	t.Finding, t.SeenAt = whole.Bounded(), t.Since
	t.Finding.Occurrence = finding.NewOccurrence(whole.ID, whole.OpenedAt.Unix())
	if t.Announced != "" {
		t.Finding.Sequence = 1
	}
	for _, failing := range []bool{false, true} {
		if t.Announced == format1Fingerprint(whole, failing) {
			t.Announced = finding.Fingerprint(t.Finding, failing)
		}
	}
	if t.Attempt != nil {
		t.Attempt.Finding, t.Attempt.Began = t.Attempt.Finding.Bounded(), t.Since
		t.Attempt.Finding.Occurrence = t.Finding.Occurrence
	}
	return t
}

func format1Fingerprint(f finding.Finding, failing bool) string {
	text := fmt.Appendf(nil, "%s %q %t", f.Severity, f.Before, failing)
	if config.Kind(f.Kind).Verifies() {
		text = append(text, f.Actor...)
	}
	sum := sha256.Sum256(text)
	return fmt.Sprintf("%x", sum[:8])
}
