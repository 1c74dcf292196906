package ec2node

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/fleetward/fleetward/shared/kinds/aws/awskind"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/node"
)

// The codes of this cloud's reasons and notes.
const (
	codeWrongVPC        = "wrong-vpc"
	codeNoGroup         = node.CodeNoGroup
	codeForeignGroup    = "foreign-group"
	codeUntaggedGroup   = "untagged-group"
	codeOtherRole       = "profile-of-other-role"
	codeOtherRolesGroup = "security-group-of-other-role"
	codeWrongProfile    = "wrong-profile"
	codeWrongKey        = "wrong-key"
	codeWrongSubnet     = "wrong-subnet"
	codeSubnetsUnknown  = "subnets-unknown"
	codeDetached        = "detached"
	codeWarm            = "warm-pool"
)

// applyGrace is how long after an apply instances may still launch from the template from before it.
const applyGrace = time.Hour

// judgement is the case of one instance. It is pure.
type judgement struct {
	node.Result
	c   *kops.Cluster
	i   *instance
	e   *evidence
	now time.Time
	// launcher is set once the instance has been admitted without an Auto Scaling group.
	launcher launcher
	// rejectedGroups are the security groups that it was rejected for.
	rejectedGroups []securityGroup
	// isSetAside is set where a quarantine may explain how it is, so that it exposes nothing either.
	isSetAside bool
}

func newJudgement(c *kops.Cluster, i *instance, e *evidence, now time.Time) *judgement {
	j := &judgement{Result: node.NewResult(c.Name, i.id), c: c, i: i, e: e, now: now}
	j.Facts = node.Facts{Launched: i.made, Started: i.started, Zone: i.zone, HostName: i.hostName, Addresses: i.addresses, Idle: !i.running}
	return j
}

// judge follows the chain of evidence. That the instance is in the cluster's
// account needs no check: it was read with the credentials that found the VPC.
func judge(c *kops.Cluster, i *instance, e *evidence, now time.Time) *judgement {
	j := newJudgement(c, i, e, now)
	j.checkLaunch()
	j.checkAttachment()
	if j.checkVPC() {
		e.cluster.check(j)
		j.checkProvenance()
	}
	if j.Verdict != node.Verified {
		j.Causes = j.causes()
	}
	return j
}

func (j *judgement) readable(errs ...error) bool { return j.Readable(awskind.AsDoubt(cmp.Or(errs...))) }

func (j *judgement) checkVPC() bool {
	switch j.i.vpc {
	case j.e.vpc:
		return true
	case "":
		j.Lacks(j.now, codeWrongVPC, "It is in no VPC.")
	default:
		j.Reject(codeWrongVPC, "It is in %s, and the cluster in %s.", j.i.vpc, j.e.vpc)
	}
	return false
}

// checkGroup returns the instance group that the Auto Scaling API ties the instance to.
func (j *judgement) checkGroup() (kops.InstanceGroup, bool) {
	member := j.e.members[j.i.id]
	if !j.readable(member.Err) {
		return kops.InstanceGroup{}, false
	}
	if member.Value.group == "" && !j.wasDetached() {
		return j.checkOutsideGroups()
	}
	name := j.e.groupOf(j.i)
	group, inSpec := j.e.instanceGroupOf(j.c, j.i)
	scaling, tagged := j.e.groups.Value[name]
	if j.isWarm() {
		j.Note(codeWarm, "It is in the group's warm pool.")
	}
	j.Idle = j.Idle || j.isWarm() || strings.HasPrefix(member.Value.lifecycle, "Terminating")
	switch {
	case !inSpec && scaling.deleting:
		j.Doubt(node.CodeInactive, "Its Auto Scaling group is being deleted.")
	case !inSpec && tagged && j.mayPredateKarpenter(name):
		j.Doubt(codeForeignGroup, "It is in %s, but the spec now gives that instance group to Karpenter. Delete the Auto Scaling group.", name)
	case !inSpec:
		j.Reject(codeForeignGroup, "It is in the Auto Scaling group %s, which belongs to no instance group of the spec.", name)
	case !j.readable(j.e.groups.Err):
	case !tagged:
		j.Reject(codeUntaggedGroup, "Its Auto Scaling group %s lacks the cluster's tags.", name)
	}
	return group, inSpec
}

// mayPredateKarpenter reports whether an Auto Scaling group may be from before an edit handed its instance group over.
func (j *judgement) mayPredateKarpenter(name string) bool {
	return slices.ContainsFunc(j.c.Groups, func(g kops.InstanceGroup) bool {
		return g.Karpenter && j.c.AutoScalingGroupName(g) == name && j.i.made.Before(g.EditedAt)
	})
}

func (j *judgement) isWarm() bool {
	return strings.HasPrefix(j.e.members[j.i.id].Value.lifecycle, "Warmed:")
}

func (j *judgement) wasDetached() bool {
	name, isOurs := j.e.formerGroup(j.i)
	detached := isOurs && j.e.activities[name].Value.has(j.i.id, detaching)
	if detached {
		j.Note(codeDetached, "It was detached from %s, as in a rolling update.", name)
	}
	return detached
}

// specKey returns the key pair that the spec names. A manifest may leave that open.
func specKey(c *kops.Cluster) (name string, known bool) {
	name, _ = c.KeyPairName()
	return name, c.Kops != nil || c.SSHKeyName != nil || c.PublicKey != nil
}

func asInSpec(c *kops.Cluster, group kops.InstanceGroup, i *instance) bool {
	key, known := specKey(c)
	return known && i.key == key && strings.EqualFold(i.profile, c.ProfileName(group))
}

// template returns the version that the instance came from. A launcher's own templates excuse nothing.
func (j *judgement) template(group kops.InstanceGroup) (template, bool) {
	found := j.e.templates[j.e.templateOf(j.i).String()]
	if j.launcher != noLauncher && (!usesKopsTemplate(j.c, j.i) || found.Value.name != j.c.AutoScalingGroupName(group)) {
		found.Value = template{}
	}
	return found.Value, j.readable(found.Err, j.e.groups.Err)
}

func (j *judgement) checkProfile(group kops.InstanceGroup) {
	profile, want := j.i.profile, j.c.ProfileName(group)
	if strings.EqualFold(profile, want) || j.launcher == karpenter && j.e.hasKarpentersProfile(j.c, group, j.i) {
		return
	}
	if held, _ := rolesHeld(j.c, profile, j.e.roles); len(held) > 0 && !slices.Contains(held, group.Role) { // No template excuses this.
		j.Reject(codeOtherRole, "It has the profile %s, which is for the role %s, and %s is a %s group.",
			profile, held[0], group.Name, group.Role)
		return
	}
	switch from, ok := j.template(group); {
	case !ok || !j.readable(unreadRole(j.c, profile, j.e.roles)):
	case profile == "":
		j.Lacks(j.now, codeWrongProfile, "It has no instance profile, and should have %s.", want)
	case j.mayHaveFormerProfile(group):
		j.Excused = append(j.Excused, codeWrongProfile)
		j.Note(node.CodeOutdated, "It has the profile %s that kOps made for its role, and the spec now says %s.", profile, want)
	case strings.EqualFold(profile, from.profile):
		j.Note(node.CodeOutdated, "It has the profile %s of its launch template, and the spec now says %s.", profile, want)
	case j.wasGivenProfile(group):
		j.Excused = append(j.Excused, codeWrongProfile)
		j.Note(node.CodeOutdated, "It has the profile %s of an earlier spec, and the spec now says %s.", profile, want)
	case j.launcher != noLauncher && !j.readable(j.e.originsUnread, j.e.eldersUnread):
	default:
		j.Reject(codeWrongProfile, "It has the profile %s, which neither the spec (%s) nor its launch template gives it.", profile, want)
	}
}

// mayHaveFormerProfile is for a node whose template only its launcher has. Without the ledger, only kOps's own profile is known to be safe.
func (j *judgement) mayHaveFormerProfile(group kops.InstanceGroup) bool {
	group.Profile = ""
	predatesChange := !j.madeLongAfterApply() || j.i.made.Sub(group.EditedAt) <= applyGrace
	return j.launcher != noLauncher && predatesChange && strings.EqualFold(j.i.profile, j.c.ProfileName(group))
}

func (j *judgement) checkKey(group kops.InstanceGroup) {
	want, known := specKey(j.c)
	key, wanted := cmp.Or(j.i.key, "none"), cmp.Or(want, "none")
	if known && j.i.key == want || j.launcher != noLauncher && (j.i.key == "" || !known) {
		return
	}
	switch from, ok := j.template(group); {
	case !ok:
	case j.wasGivenKey(group), j.launcher == spotinst && j.c.IsDerivedKeyPairName(j.i.key) && !j.tooLateForAnOldKey():
		j.Excused = append(j.Excused, codeWrongKey)
		j.Note(node.CodeOutdated, "It has the key pair %s, and the spec now says %s.", key, wanted)
	case j.launcher != noLauncher && !from.exists && !j.readable(j.e.originsUnread, j.e.eldersUnread):
	case j.i.key != from.key || !from.exists:
		j.Reject(codeWrongKey, "Its key pair is %s, which neither the spec nor its launch template gives it.", key)
	case !known:
	case j.tooLateForAnOldKey() && j.i.key != "": // No key at all lets nobody in.
		j.Reject(codeWrongKey, "Its key pair is %s and the spec's is %s, though it launched over an hour after kOps last applied the spec.",
			key, wanted)
	default:
		j.Excused = append(j.Excused, codeWrongKey)
		j.Note(node.CodeOutdated, "It has the key pair %s of its launch template, and the spec now says %s.", key, wanted)
	}
}

// tooLateForAnOldKey reports whether kOps had given the templates the spec's key well before the instance was made.
func (j *judgement) tooLateForAnOldKey() bool {
	if !j.madeLongAfterApply() {
		return false
	}
	rotating := j.c.Kops.KeyPutAt.After(j.c.Kops.AppliedAt) && j.c.IsDerivedKeyPairName(j.i.key)
	return !rotating
}

func (j *judgement) madeLongAfterApply() bool {
	progress := j.c.Kops
	return progress != nil && !progress.AppliedAt.IsZero() && !j.isWarm() && j.i.made.Sub(progress.AppliedAt) > applyGrace
}
