package engine

import (
	"context"
	"errors"
	"time"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/ledger"
)

// Kind is a kind of resource, as the engine and the router see it. Only Cloud does any I/O, and any of the functions may be nil.
type Kind struct {
	Name config.Kind
	// Provider is the cloud of the kOps clusters that it guards, if any.
	Provider kops.Provider
	// EKS is set for a kind that guards EKS clusters.
	EKS bool
	// Pins is set for a kind that compares the cloud with what it has stored in the ledger.
	Pins bool
	// Stepwise is set for a kind that carries out procedures, and mends no drift. See steps.go.
	Stepwise bool
	// PerHour is how many procedures it may begin unattended in an hour, before its breaker opens.
	PerHour int

	// Intents lists all that the spec asks of the kind. Two specs that give the same list are the same to the kind.
	Intents func(c *kops.Cluster) []plan.Intent
	// Unreadable returns the error in a part of the spec that the kind has to do without. What that part asked before is not taken to be gone.
	Unreadable func(c *kops.Cluster) error
	// Footprints returns what a call did, as exactly as its parameters tell.
	Footprints func(call Hint) []finding.Footprint
	// Derives reports whether a name in an event is one that kOps derives from the cluster's name.
	Derives func(cluster, name string) bool
	// Names lists what else the spec calls the kind's resources in events.
	Names func(c *kops.Cluster) []string
	// Subjects is set for a kind that can have very many open findings. It returns those that a pass for
	// a hint can open or close, so that the others are not read. With none, the pass reads all.
	Subjects func(hint Hint) []finding.Subject

	Cloud Cloud
}

// Guards reports whether the kind may apply to a cluster, as far as its entry tells.
func (k Kind) Guards(entry config.Cluster) bool {
	switch {
	case entry.EKS != nil:
		return k.EKS
	case k.Provider == kops.GCE:
		return !entry.IsOnS3()
	default:
		return k.Provider != "" && !entry.IsOnGoogleStorage()
	}
}

// Cloud is a kind's way into an account or a project.
type Cloud interface {
	// Locate finds a cluster. The spec is nil on EKS, and may be for a stepwise kind. Network is the id that an earlier pass found, if any.
	Locate(ctx context.Context, entry config.Cluster, spec *kops.Cluster, network string) (Site, error)
	// Resolve looks up, in one read, what some hints name that no cluster is known by.
	Resolve(ctx context.Context, hints []Hint) (Resolution, error)
}

// ErrNoNetwork is what Locate wraps when the cloud has answered, and holds no network of the cluster's.
var ErrNoNetwork = errors.New("the cluster has no network")

// Site is a cluster that has been found.
type Site interface {
	// Network returns the id of its VPC, or nothing.
	Network() string
	// Open starts a comparison with a spec. With hints, the session may leave out what they cannot concern.
	Open(spec *kops.Cluster, known Known) Session
	// ScalingGroups says of each Auto Scaling group that the spec names, and that exists, whether it is being deleted.
	// On Google Cloud it says so of the instance groups, by their managed ones. errors.ErrUnsupported says that the kind has no use for it.
	ScalingGroups(ctx context.Context) (map[string]bool, error)
}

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

// Known is what a session is told at its start.
type Known struct {
	Entry config.Cluster
	// Spec loads the spec, for a stepwise kind that turns out to need it. It gives nil on EKS.
	Spec func(context.Context) (*kops.Cluster, error)
	// Person is nil for an unattended pass.
	Person *Person
	Hints  []Hint
	Now    time.Time
	// Clock tells the time after a write, where Now is the session's start.
	Clock Clock
	// Pins holds what earlier surveys have pinned. It is nil where there is no ledger.
	Pins map[string]string
	// Dossiers reads what the kinds keep about single resources. It is nil where there is no ledger.
	Dossiers *ledger.Dossiers
	// Keep stores one of the kind's dossiers at once. Only Apply may call it.
	Keep func(ctx context.Context, id string, dossier plan.Dossier) error
	// IDs holds the cloud's ids of the resources that earlier surveys saw.
	IDs map[string]finding.Resource
	// Seen reports whether the cloud has held an item while the spec wanted it.
	Seen func(plan.Item) bool
	// Open holds the open findings, or those of them that Kind.Subjects has named, and the waived ones.
	Open map[finding.Subject]finding.Finding
	// Exemptions are as in NodeExemptions.
	Exemptions []config.Exemption
	// Waivers are those in force. The engine applies them, except for a stepwise kind.
	Waivers []plan.Waiver
}

// Resolution is what the cloud says about names that no cluster is known by.
type Resolution struct {
	// Aliases holds, for each name, others that tell whose it is: the resource's own name, or that of a cluster which it claims.
	Aliases map[string][]string
	// Related holds, for each name, those that a pass should take the event to have named too, such as an interface's instance.
	Related map[string][]string
	// Again holds when to ask again about a name that the cloud does not list yet.
	Again Again
}

// Again says when to look again: for every hint under "", and for those with a name under that name.
type Again map[string]time.Time

// For returns the soonest time that concerns a hint, or zero.
func (a Again) For(hint Hint) time.Time {
	soonest := a[""]
	for _, name := range hint.Names {
		soonest = Sooner(soonest, a[name])
	}
	return soonest
}

// Sooner returns the earlier of two times, where zero stands for never.
func Sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
