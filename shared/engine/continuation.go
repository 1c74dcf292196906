package engine

import (
	"time"

	"github.com/fleetward/fleetward/shared/finding"
)

// longestApply is how long one apply may go on moving pins.
const longestApply = time.Hour

// mayBeSameApply reports whether pins that have moved can belong to the last record, which then takes them in silence.
// Some move with no trace in the state store, so its revision cannot tell. But an apply ends, and moves each pin once.
func mayBeSameApply(last finding.Finding, notices []finding.Finding, now time.Time) bool {
	for _, notice := range notices {
		for field := range prefixed(notice.After, notice.Title()) {
			if _, movedBefore := last.After[field]; movedBefore {
				return false
			}
		}
	}
	return now.Sub(last.OpenedAt) <= longestApply
}
