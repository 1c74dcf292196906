package ec2node

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/node"
)

// launcher is a service that launches a group's instances in place of Auto Scaling. EC2 keeps no record of that but tags.
type launcher string

const (
	noLauncher launcher = ""
	karpenter  launcher = "Karpenter"
	spotinst   launcher = "Spotinst"
)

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
	j.Note(node.CodeUnproven, "provenance unproven: %s's nodes have no Auto Scaling group, and anyone can set their tags.", j.launcher)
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
	case (former != "" || tagged == spotinst) && !j.readable(j.e.groups.Err, j.e.detached[former].Err):
	case tagged == karpenter:
		j.Lacks(j.now, codeNoGroup, "No Auto Scaling group lists it, and its tags name no instance group with `manager: Karpenter`.")
	default:
		j.Lacks(j.now, codeNoGroup, "No Auto Scaling group lists it.")
	}
}

// hasKarpentersProfile reports whether the profile may be one that Karpenter made to hold the group's role, as a user's class can ask.
func (j *judgement) hasKarpentersProfile(group kops.InstanceGroup) bool {
	role := j.c.RoleName(group.Role)
	if group.Profile != "" {
		role = j.e.roles[j.c.ProfileName(group)].Value
	}
	held := j.e.roles[j.i.profile].Value
	return j.launcher == karpenter && hasUsersNodeClass(j.c, group, j.i) && held != "" && strings.EqualFold(held, role)
}
