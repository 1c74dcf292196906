package ec2node

import (
	"cmp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/kops"
)

// launcher is a service that launches a group's instances in place of Auto Scaling. Tags point to it, and only the launch proves it.
type launcher string

const (
	noLauncher launcher = ""
	karpenter  launcher = "Karpenter"
	spotinst   launcher = "Spotinst"
)

// What else the caller of a launch can be. One that is noLauncher is a stranger under any spec.
const (
	autoScaling launcher = "Auto Scaling"
	// possibleLauncher proves nothing either way.
	possibleLauncher launcher = "a possible launcher"
	// improperLauncher has no business launching the instance, though under another spec it might.
	improperLauncher launcher = "an improper launcher"
)

func (l launcher) isWorseThan(other launcher) bool {
	order := []launcher{improperLauncher, noLauncher}
	return slices.Index(order, l) > slices.Index(order, other)
}

// isRole reports whether a caller is a session of the role of that name, without a path, in the instance's account.
func isRole(by engine.Caller, i *instance, name string) bool {
	role, err := arn.Parse(by.Role)
	return err == nil && strings.EqualFold(role.Resource, "role/"+name) && (i.account == "" || role.AccountID == i.account)
}

// launcherOf knows Karpenter by its role. Spotinst works through a role that the user names, so any may be its.
func (k kopsCluster) launcherOf(by engine.Caller, i *instance, e *evidence) launcher {
	c := k.Cluster
	isOwn := func(role kops.Role) bool { return isRole(by, i, c.RoleName(role)) }
	isPersons := by.Role == "" || strings.Contains(by.Role, ":role/aws-reserved/")
	switch {
	case isRole(by, i, c.ServiceAccountRoleName(kops.KarpenterAddon.ServiceAccount())):
		return k.asKarpenter(i, e)
	case isOwn(kops.ControlPlane) && k.karpenterHadNoRole(i):
		return k.asKarpenter(i, e)
	case isOwn(kops.ControlPlane) && i.launcher() == karpenter:
		return improperLauncher
	case isPersons || slices.ContainsFunc(kops.Roles, isOwn) || i.launcher() == karpenter:
		return noLauncher
	case k.spotinstLaunchesRoleOf(i, e) && k.maySeemSpotinsts(i):
		return possibleLauncher
	case i.launcher() == spotinst && e.groups.Err != nil:
		return possibleLauncher
	case i.launcher() == spotinst:
		return improperLauncher
	default:
		return noLauncher
	}
}

// spotinstLaunchesRoleOf keeps a cluster that gives Spotinst its workers from excusing a launch with the control plane's profile.
func (k kopsCluster) spotinstLaunchesRoleOf(i *instance, e *evidence) bool {
	held, _ := rolesHeld(k.Cluster, i.profile, e.roles)
	return slices.ContainsFunc(k.Cluster.Groups, func(g kops.InstanceGroup) bool {
		return e.isSpotinsts(k.Cluster, g) && (len(held) == 0 || slices.Contains(held, g.Role))
	})
}

// maySeemSpotinsts allows for tags that follow the launch, where the spec shows that the service is in use.
func (k kopsCluster) maySeemSpotinsts(i *instance) bool {
	isHybrid := func(g kops.InstanceGroup) bool { return g.SpotinstHybrid }
	return i.launcher() == spotinst || k.Cluster.HintsAtSpotinst() || slices.ContainsFunc(k.Cluster.Groups, isHybrid)
}

// asKarpenter holds Karpenter to what the spec gives it: worker nodes, and only while an instance group is its own.
func (k kopsCluster) asKarpenter(i *instance, e *evidence) launcher {
	held, _ := rolesHeld(k.Cluster, i.profile, e.roles)
	isIdle := !slices.ContainsFunc(k.Cluster.Groups, func(g kops.InstanceGroup) bool { return g.Karpenter })
	if isIdle || len(held) > 0 && !slices.Contains(held, kops.Node) {
		return improperLauncher
	}
	return karpenter
}

// karpenterHadNoRole reports whether the instance may be from a Karpenter that ran with the control plane's role, as an old one can.
func (k kopsCluster) karpenterHadNoRole(i *instance) bool {
	c := k.Cluster
	predatesApply := c.Kops != nil && i.made.Sub(c.Kops.AppliedAt) <= applyGrace
	return usesKopsTemplate(c, i) && (predatesApply || !slices.Contains(c.ServiceAccounts.Addons, kops.KarpenterAddon))
}

// launcher returns the service whose tags the instance has.
func (i *instance) launcher() launcher {
	switch {
	case i.tags[provisionerTag] != "" || i.tags[nodePoolTag] != "":
		return karpenter
	case slices.ContainsFunc(spotinstTags, func(tag string) bool { return i.tags[tag] != "" }):
		return spotinst
	default:
		return noLauncher
	}
}

// launchedFor returns the instance group that an instance's tags name, if its launcher is that group's.
func (e *evidence) launchedFor(c *kops.Cluster, i *instance) (kops.InstanceGroup, bool) {
	group, inSpec := c.Group(i.tags[kops.GroupTag])
	if !inSpec || !c.Owns(i.tags) {
		return group, false
	}
	switch i.launcher() {
	case karpenter:
		return group, group.Karpenter
	case spotinst:
		return group, e.isSpotinsts(c, group)
	default:
		return group, false
	}
}

// isSpotinsts works out a feature flag from its effect: kOps makes no Auto Scaling group for what it gives to Spotinst.
// It gives it either the groups that are labelled so, or all, and then the spec may hold no trace of that.
func (e *evidence) isSpotinsts(c *kops.Cluster, group kops.InstanceGroup) bool {
	_, scales := e.groups.Value[c.AutoScalingGroupName(group)]
	switch {
	case group.SpotinstHybrid:
		return true
	case e.groups.Err != nil || scales || group.Karpenter:
		return false
	default:
		return c.HintsAtSpotinst() || len(e.groups.Value) == 0
	}
}

// usesKopsTemplate reports whether one of Karpenter's nodes should come from the launch template that kOps made for its group.
// Since kOps stopped making those, anyone may take the name.
func usesKopsTemplate(c *kops.Cluster, i *instance) bool {
	return i.tags[provisionerTag] != "" && c.Launch.Karpenter <= kops.ProvisionerKarpenter
}

// hasUsersNodeClass reports whether the user, and not kOps, described a node to Karpenter. The user's classes outlast an upgrade.
func hasUsersNodeClass(c *kops.Cluster, group kops.InstanceGroup, i *instance) bool {
	pool := i.tags[nodePoolTag]
	namedByKops := pool == group.Name && cmp.Or(i.tags[nodeClassTag], pool) == group.Name
	return pool != "" && (!namedByKops || c.Launch.Karpenter == kops.UsersKarpenter)
}

// checkOutsideGroups admits only what a group's own launcher may have launched.
func (j *judgement) checkOutsideGroups() (kops.InstanceGroup, bool) {
	group, admitted := j.e.launchedFor(j.c, j.i)
	if !admitted {
		j.checkUngrouped()
		return kops.InstanceGroup{}, false
	}
	j.launcher = j.i.launcher()
	anySubnet := len(group.Subnets) == 0 || hasUsersNodeClass(j.c, group, j.i)
	inSubnet := slices.ContainsFunc(j.c.Subnets, func(s kops.Subnet) bool {
		found, err := j.e.findSubnet(j.c, s)
		return err == nil && found.ID == j.i.subnet && (anySubnet || slices.Contains(group.Subnets, s.Name))
	})
	if j.readable(j.e.subnets.Err) && !inSubnet {
		j.Reject(codeWrongSubnet, "It is in %s, which is not a subnet of the instance group %s.", j.i.subnet, group.Name)
	}
	return group, true
}

func (j *judgement) checkUngrouped() {
	former, tagged := j.i.tags[detachedTag], j.i.launcher()
	switch {
	case (former != "" || tagged == spotinst) && !j.readable(j.e.groups.Err, j.e.activities[former].Err):
	case tagged == karpenter:
		j.lacksGroup("No Auto Scaling group lists it, and its tags name no instance group with `manager: Karpenter`.")
	default:
		j.lacksGroup("No Auto Scaling group lists it.")
	}
}

// hasKarpentersProfile reports whether the profile may be one that Karpenter made to hold the group's role, as a user's class can ask.
func (e *evidence) hasKarpentersProfile(c *kops.Cluster, group kops.InstanceGroup, i *instance) bool {
	role := c.RoleName(group.Role)
	if group.Profile != "" {
		role = e.roles[c.ProfileName(group)].Value
	}
	held := e.roles[i.profile].Value
	return hasUsersNodeClass(c, group, i) && held != "" && strings.EqualFold(held, role)
}
