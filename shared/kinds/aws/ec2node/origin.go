package ec2node

import (
	"slices"
	"strings"
	"time"

	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/finding"
)

// origin is what no later read shows of an instance: how it came to be, and came into its group. Its JSON is the instance's dossier.
// Of a launch it holds the caller and no conclusion, so that each look judges them by the spec of its own time.
type origin struct {
	Launch *call `json:"launch,omitempty"`
	Attach *call `json:"attach,omitempty"`
	// Foreign is set once Attach is known not to have brought back a former member.
	Foreign bool `json:"foreign,omitempty"`
	// Untraced is set once CloudTrail has had time to learn of the launch, and knows nothing of it.
	Untraced bool `json:"untraced,omitempty"`
	// FirstSeen is set for a node of Karpenter or Spotinst.
	FirstSeen settings `json:"firstSeen,omitzero"`
	// UserDataChangedAt is the time of the last such change, as in its finding. It outlasts any exemption.
	UserDataChangedAt string `json:"userDataChangedAt,omitempty"`
	// Reported is set once a finding has told of the launch or the attachment.
	Reported bool `json:"reported,omitempty"`
	// Unlisted is when EC2 first did not list the instance. The dossier expires unless it is listed again.
	Unlisted time.Time `json:"unlisted,omitzero"`
}

// call is a launch or an attachment. One that only a scaling activity tells of has no caller.
type call struct {
	Actor string        `json:"actor,omitempty"`
	By    engine.Caller `json:"by,omitzero"`
	At    time.Time     `json:"at,omitzero"`
	// Direct is set for RunInstances, with which Karpenter never launches.
	Direct bool `json:"direct,omitempty"`
	// Group is the Auto Scaling group that the instance was attached to.
	Group string `json:"group,omitempty"`
}

const (
	autoScalingService = "autoscaling.amazonaws.com"
	attachCall         = "AttachInstances"
)

var (
	launchCalls  = []string{"CreateFleet", "RunInstances"}
	profileCalls = []string{"AssociateIamInstanceProfile", "ReplaceIamInstanceProfileAssociation"}
)

// fleetServices launch for whoever made a fleet or a Spot request, in events that do not tell who that was.
// Spot Fleet is not among them: no launcher of nodes uses it.
var fleetServices = []string{"ec2fleet.amazonaws.com", "spot.amazonaws.com", "ec2spot.amazonaws.com"}

// isLaunch reports whether a hint tells who launched the instances that it names.
func isLaunch(hint engine.Hint) bool {
	return slices.Contains(launchCalls, hint.Event.Name) && hint.Actor != "" && !slices.Contains(fleetServices, hint.Caller.Service)
}

// isAttach also knows Auto Scaling's own event, which needs no trail and names no caller.
func isAttach(hint engine.Hint) bool {
	return hint.Event.Name == attachCall || hint.Actor == "" && strings.HasPrefix(textAt(hint.Response, "Description"), attaching)
}

// describesInstances reports whether a hint tells what its instances could claim a cluster by.
func describesInstances(hint engine.Hint) bool {
	return slices.Contains(launchCalls, hint.Event.Name) || slices.Contains(profileCalls, hint.Event.Name)
}

// instancesIn returns the instances that a launch made, or that another call was about.
func instancesIn(hint engine.Hint) []string {
	if slices.Contains(launchCalls, hint.Event.Name) {
		hint.Request = nil
	}
	return slices.DeleteFunc(hint.Values("instanceId", "instanceIds", "EC2InstanceId"), func(id string) bool { return !isInstanceID(id) })
}

func callIn(hint engine.Hint) *call {
	c := &call{Actor: hint.Actor, By: hint.Caller, At: hint.Event.Time, Direct: hint.Event.Name == "RunInstances"}
	if groups := hint.Values("autoScalingGroupName"); isAttach(hint) && len(groups) > 0 {
		c.Group = groups[0]
	}
	return c
}

func attached(id string) finding.Footprint { return finding.NewFootprint("join", id) }

// learnLaunches takes in the launches that the hints tell of. Of two accounts of one, the first stands unless the other is worse.
func (v *Verifier) learnLaunches(e *evidence, instances map[string]*instance) {
	for _, hint := range v.Known.Hints {
		if !isLaunch(hint) {
			continue
		}
		launch := callIn(hint)
		for _, id := range instancesIn(hint) {
			i, o := instances[id], v.origins[id]
			if i != nil && (o.Launch == nil || e.launchedBy(launch, i).isWorseThan(e.launchedBy(o.Launch, i))) {
				o.Launch, o.Untraced = launch, false
				v.origins[id] = o
			}
		}
	}
}

// attachCalls returns, by instance, the hints' calls that attached it to an Auto Scaling group.
func (v *Verifier) attachCalls() map[string][]*call {
	calls := map[string][]*call{}
	for _, hint := range v.Known.Hints {
		if isAttach(hint) {
			for _, id := range instancesIn(hint) {
				calls[id] = append(calls[id], callIn(hint))
			}
		}
	}
	return calls
}

// learnAttachments takes in the hints' attachments to the cluster's groups. settleAttachments may then excuse them.
func (v *Verifier) learnAttachments(e *evidence) {
	for id, calls := range v.attachCalls() {
		for _, attach := range calls {
			if o := v.origins[id]; (o.Attach == nil || o.Attach.Actor == "") && v.cluster().namesGroup(attach.Group, e) {
				o.Attach = attach
				v.origins[id] = o
			}
		}
	}
}

func (e *evidence) settleAttachments(instances []*instance) {
	for _, i := range instances {
		e.settleAttachment(i)
	}
}

// settleAttachment tells a foreign instance from a member that an operator took out and put back, where the activities are read.
func (e *evidence) settleAttachment(i *instance) {
	o, group := e.origins[i.id], e.groupOf(i)
	if o.Attach != nil {
		group = o.Attach.Group
	}
	switch history, isRead := e.activities[group]; {
	case o.Foreign || !isRead || history.Err != nil:
		return
	case history.Value.wasMemberFirst(i.id):
		o.Attach = nil
	case o.Attach != nil:
		o.Foreign = true
	case history.Value.has(i.id, attaching):
		o.Attach, o.Foreign = &call{Group: group}, true
	default:
		return
	}
	e.origins[i.id] = o
}
