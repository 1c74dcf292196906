package engine

import (
	"fmt"
	"time"

	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
)

// BreakerType is the resource type of the finding for an open breaker.
const BreakerType = "breaker"

// BreakerSubject is what the finding for a cluster's open breaker is about.
func BreakerSubject(cluster string) finding.Subject {
	return finding.Resource{Type: BreakerType, Name: cluster}.Part("")
}

func (a author) describeTrip(trip *plan.Trip) finding.Finding {
	subject := BreakerSubject(a.entry.Name)
	return a.describe(finding.Finding{
		Subject: subject, Severity: finding.High, SpecField: "repair in fleetward.yaml", Remedy: a.command("resume", subject),
		Summary: fmt.Sprintf("The breaker is open, and unattended repair has stopped: %s. Find the cause, then resume.", trip.Reason),
		Before:  finding.State{"breaker": "open since " + trip.Since.Format(time.RFC3339Nano)}, After: finding.State{"breaker": "closed"},
	})
}
