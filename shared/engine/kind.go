// Package engine is the one loop that reconciles every kind of resource:
// observe, diff, filter, apply, observe again, tell. A Guard runs it
// unattended, and a Review runs it for a person.
package engine

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/cloud/aws/permission"
	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/cloud/aws/trigger"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/export/desired"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/ledger"
)

// Kind is a kind of resource. Each has a package, which exports one of these.
type Kind struct {
	Name config.Kind
	// Triggers are the events that can change the kind.
	Triggers []trigger.Trigger
	// Intents lists all that the spec asks of the kind. Two specs that give the same list are the same to the kind. It is pure.
	Intents func(c *kops.Cluster) []plan.Intent
	// Footprints returns what a call did, as exactly as its parameters tell. It is pure.
	Footprints func(call Hint) []finding.Footprint
	// Derives reports whether a name in an event is one that kOps derives from the cluster's name. It is pure.
	Derives func(cluster, name string) bool
	// Names lists what else the spec calls the kind's resources in events. It is pure, and may be nil.
	Names func(c *kops.Cluster) []string
	// Resolve looks up, in one read, what some hints name that no cluster is known by. It may be nil.
	Resolve func(ctx context.Context, aws aws.Config, hints []Hint) (Resolution, error)
	// Subjects is set for a kind that can have very many open findings. It returns those that a pass for
	// a hint can open or close, so that the others are not read. With none, the pass reads all.
	Subjects func(hint Hint) []finding.Subject
	// Open starts one pass over a cluster. With hints, the session may leave out what they cannot concern.
	Open func(site *account.Site, known Known) Session
	// OpenEKS takes the place of Open and Permissions for a kind that guards EKS clusters.
	OpenEKS func(aws aws.Config, entry config.Cluster, known Known) Session
	// Desire adds what the spec asks of the kind. It is pure.
	Desire func(c *kops.Cluster, r *desired.Resources) error
	// Pins is set for a kind that compares the cloud with what it has stored in the ledger.
	Pins bool
	// Permissions returns what a function needs for the kind, with that much access.
	Permissions func(c *kops.Cluster, scope permission.Scope, access Access) []policy.Statement
}

// Guards reports whether the kind applies to that sort of cluster.
func (k Kind) Guards(entry config.Cluster) bool { return (entry.EKS != nil) == (k.OpenEKS != nil) }

// Resolution is what the cloud says about names that no cluster is known by.
type Resolution struct {
	// Aliases holds, for each name, others that tell whose it is: the resource's own name, or that of a cluster which it claims.
	Aliases map[string][]string
	// Related holds, for each name, those that a pass should take the event to have named too, such as an interface's instance.
	Related map[string][]string
	// Again holds when to ask again about a name that the cloud does not list yet.
	Again Again
}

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

// Clock returns the time.
type Clock func() time.Time
