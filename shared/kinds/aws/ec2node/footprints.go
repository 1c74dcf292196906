package ec2node

import (
	"path"
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/finding"
)

func launched(id string) finding.Footprint { return finding.NewFootprint("launch", id) }

// gaveProfile takes "" for a profile that was taken away.
func gaveProfile(id, profile string) finding.Footprint {
	return finding.NewFootprint("profile", id, strings.ToLower(profile))
}

func gaveSomeProfile(id string) finding.Footprint { return finding.NewFootprint("profile", id) }

// gaveGroup takes the id of an instance or of an interface.
func gaveGroup(id, group string) finding.Footprint {
	return finding.NewFootprint("security group", id, group)
}

func attachedInterface(id, nic string) finding.Footprint {
	return finding.NewFootprint("attach", id, nic)
}

// footprints gives none for a change to any attribute but the security groups, since no verdict reads another.
func footprints(call engine.Hint) (found []finding.Footprint) {
	instances, interfaces := call.Values("instanceId", "instanceIds"), call.Values("networkInterfaceId")
	each := func(ids, details []string, footprint func(id, detail string) finding.Footprint) {
		for _, id := range ids {
			for _, detail := range details {
				found = append(found, footprint(id, detail))
			}
		}
	}
	switch call.Event.Name {
	case "RunInstances", "CreateFleet":
		for _, id := range instances {
			found = append(found, launched(id))
		}
	case "AssociateIamInstanceProfile", "ReplaceIamInstanceProfileAssociation":
		profiles := call.Values("arn", "name")
		each(instances, profiles, func(id, profile string) finding.Footprint { return gaveProfile(id, path.Base(profile)) })
		if len(profiles) == 0 {
			for _, id := range instances {
				found = append(found, gaveSomeProfile(id))
			}
		}
	case "DisassociateIamInstanceProfile":
		each(instances, []string{""}, gaveProfile)
	case "ModifyInstanceAttribute", "ModifyNetworkInterfaceAttribute":
		each(slices.Concat(instances, interfaces), call.Values("groupId", "securityGroupId"), gaveGroup)
	case "AttachNetworkInterface":
		each(instances, interfaces, attachedInterface)
	}
	return found
}

// causes returns the calls that could have made the reasons. A launch can have made any. A later call can have made
// a reason about what it gave, or else the instance's only claim, without which it would not be judged at all.
func (j *judgement) causes() []finding.Footprint {
	i := j.i
	claims := func(only instance) bool { return claimOf(j.c, j.e.vpc, &only, j.e.roles) != noClaim }
	withoutProfile, withoutGroups := *i, *i
	withoutProfile.profile, withoutGroups.groups = "", nil

	causes := []finding.Footprint{launched(i.id)}
	if j.Has(codeWrongProfile) || j.Has(codeOtherRole) || !claims(withoutProfile) {
		causes = append(causes, gaveProfile(i.id, i.profile))
		if i.profile != "" {
			causes = append(causes, gaveSomeProfile(i.id))
		}
	}
	for _, held := range i.groups {
		if slices.Contains(j.rejectedGroups, held) || isKops(j.c, j.e.vpc, held) && !claims(withoutGroups) {
			causes = append(causes, waysIntoGroup(i, held.id)...)
		}
	}
	return causes
}

// waysIntoGroup returns the calls, other than its launch, that could have put an instance into a security group.
func waysIntoGroup(i *instance, group string) []finding.Footprint {
	ways := []finding.Footprint{gaveGroup(i.id, group)}
	for _, nic := range i.interfaces {
		if slices.Contains(nic.groups, group) {
			ways = append(ways, gaveGroup(nic.id, group), attachedInterface(i.id, nic.id))
		}
	}
	return ways
}
