// Package guard is the one loop that reconciles every kind of resource:
// observe, diff, filter, apply, observe again, tell. A Guard runs it
// unattended, and a Review runs it for a person.
package guard

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/fleetward/fleetward/shared/account"
	"github.com/fleetward/fleetward/shared/cluster"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/desired"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/ledger"
	"github.com/fleetward/fleetward/shared/permission"
	"github.com/fleetward/fleetward/shared/plan"
)

// Kind is a kind of resource. Each has a package, which exports one of these.
type Kind struct {
	Name config.Kind
	// Open starts one pass over a cluster. With hints, the session may leave out what they cannot concern.
	Open func(site *account.Site, known Known) Session
	// OpenEKS takes the place of Open and Permissions for a kind that guards EKS clusters.
	OpenEKS func(aws aws.Config, entry config.Cluster, known Known) Session
	// Desire adds what the spec asks of the kind. It is pure.
	Desire func(c *cluster.Cluster, r *desired.Resources) error
	// Pins is set for a kind that compares the cloud with what it has stored in the ledger.
	Pins bool
	// Permissions returns what a function needs for the kind, with that much access.
	Permissions func(c *cluster.Cluster, scope permission.Scope, access Access) []permission.Statement
}

// Guards reports whether the kind applies to that sort of cluster.
func (k Kind) Guards(entry config.Cluster) bool { return (entry.EKS != nil) == (k.OpenEKS != nil) }

// Known is what a session is told at its start.
type Known struct {
	Hints []Hint
	Now   time.Time
	// Pins holds what earlier surveys have pinned. It is nil where there is no ledger.
	Pins map[string]string
	// IDs holds the cloud's ids of the resources that earlier surveys saw.
	IDs map[string]finding.Resource
	// Open holds the open findings.
	Open map[finding.Subject]finding.Finding
}

func knownFrom(page ledger.Page, hints []Hint, now time.Time) Known {
	known := Known{Hints: hints, Now: now, IDs: page.Memory.IDs, Pins: map[string]string{}, Open: map[finding.Subject]finding.Finding{}}
	maps.Copy(known.Pins, page.Memory.Pins)
	for subject, entry := range page.Entries {
		known.Open[subject] = entry.Finding
	}
	return known
}

// Access is how much a function may write.
type Access int

// The levels of access. Each includes those before it.
const (
	ReadOnly   Access = iota
	Unattended        // the changes that the safety rules can allow by themselves
	ByHand            // every change of the kind
)

// Session reads and writes one kind of one cluster.
type Session interface {
	// Survey compares the cloud with the spec. It is called again after writes,
	// and must then read afresh whatever they touched. A failed read fails it whole, or sets Incomplete.
	Survey(ctx context.Context) (plan.Survey, error)
	// Apply makes one change of the latest survey.
	Apply(ctx context.Context, change plan.Change) error
}

// ErrNotYet is what Apply wraps when the cloud is not ready for a change, and will be.
var ErrNotYet = errors.New("not ready yet")

// Hint is what an event says: where to look, and who acted. No decision rests on it.
type Hint struct {
	// Service is the one that was called, as in ec2. It is empty for a sweep.
	Service string
	// Names are the names and ids that the event mentions. Without any, anything may have changed.
	Names []string
	// Actor is empty unless the event is an API call by someone else than this function.
	Actor string
	Event finding.Event
	// Ended is set when the event says that what it names is on its way out.
	Ended bool
	// Repeated is set when the queue has delivered the event before.
	Repeated bool
}

// IsSweep reports whether the hint comes from the schedule.
func (h Hint) IsSweep() bool { return h.Service == "" }

// Clock returns the time.
type Clock func() time.Time
