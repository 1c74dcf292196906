package ec2node

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/node"
	"github.com/fleetward/fleetward/shared/safely"
)

// kopsCluster is a cluster that a kOps spec describes.
type kopsCluster struct {
	*account.Site
	inventory *Inventory
	// byProfile saves going through the instance groups for each of a region's instances, which have few profiles.
	byProfile map[profileRead]profileRoles
}

func newKopsCluster(site *account.Site, inventory *Inventory) kopsCluster {
	return kopsCluster{Site: site, inventory: inventory, byProfile: map[profileRead]profileRoles{}}
}

// profileRead tells a profile whose role has been read from the same before that.
type profileRead struct {
	name   string
	isRead bool
}

func (k kopsCluster) readRoles(ctx context.Context, v *Inventory, instances []*instance) lookup[string] {
	var strange []string
	for _, i := range instances {
		if i.profile != "" && len(k.heldBy(i.profile, nil).roles) == 0 { // Then its name alone does not tell.
			strange = append(strange, i.profile)
		}
	}
	if len(strange) > 0 {
		strange = append(strange, k.Cluster.SharedProfiles()...)
	}
	return v.rolesIn(ctx, k.AWS, strange)
}

func (k kopsCluster) heldBy(profile string, roles lookup[string]) profileRoles {
	_, isRead := roles[profile]
	key := profileRead{profile, isRead}
	if _, known := k.byProfile[key]; !known {
		k.byProfile[key] = profileRolesOf(k.Cluster, profile, roles)
	}
	return k.byProfile[key]
}

func (k kopsCluster) claimOf(i *instance, roles lookup[string]) (claim, error) {
	held := k.heldBy(i.profile, roles)
	if claim := claimOf(k.Cluster, k.VPC, i, held); claim != noClaim {
		return claim, nil
	}
	return noClaim, held.unread
}

func (k kopsCluster) isAnothers(i *instance, e *evidence) bool {
	return isAnothers(k.Cluster, i, e, k.inventory.Clusters)
}

func (k kopsCluster) readGroups(ctx context.Context, e *evidence) {
	groups, err := k.listGroups(ctx, e.isSweep)
	e.groups.Err = err
	for _, listed := range groups {
		_, namesACluster := listed.tags[kops.ClusterTag]
		switch marked := k.Cluster.Marks(listed.tags); {
		case marked && k.Cluster.Owns(listed.tags):
			e.addListed(listed)
			k.NoteGroup(listed.name, listed.deleting)
		case marked || namesACluster:
			e.neighbours[listed.name] = listed.tags
		}
	}
}

// listGroups shares a read only among sweeps. An instance that is read by id may be newer than another cluster's read of the groups,
// and its group, if that is new too, would seem to lack the cluster's tags.
func (k kopsCluster) listGroups(ctx context.Context, isSweep bool) (groups []*listedGroup, _ error) {
	if isSweep {
		return k.inventory.allGroups(ctx, k.AWS)
	}
	found, err := k.ClusterGroupsWithMembers(ctx)
	for n := range found {
		groups = append(groups, newListedGroup(&found[n]))
	}
	return groups, err
}

func (k kopsCluster) readMore(ctx context.Context, e *evidence, claimants []*instance) {
	var reads sync.WaitGroup
	reads.Go(func() {
		e.subnets.Value, e.subnets.Err = safely.Get(func() ([]account.Subnet, error) { return readSubnets(ctx, k.Site) })
	})
	var templates []string
	for _, i := range claimants {
		templates = append(templates, e.templatesToRead(k.Cluster, i)...)
	}
	e.templates = node.LookUp(templates, func(ref string) (template, error) { return readTemplate(ctx, k.EC2, ref) })
	reads.Wait()
}

func (k kopsCluster) namesGroup(name string, _ *evidence) bool {
	for range k.Cluster.GroupsScaledBy(name) {
		return true
	}
	return false
}

func (kopsCluster) check(j *judgement) {
	if group, ok := j.checkGroup(); ok {
		j.InstanceGroup, j.Role = group.Name, group.Role
		j.checkProfile(group)
		j.checkKey(group)
		j.checkSecurityGroups(group)
	}
	j.checkAddresses()
}

// holdsOwnRole believes only the names that follow from the cluster's: a spec can name anyone's profile as a shared one.
func (k kopsCluster) holdsOwnRole(i *instance, e *evidence) bool {
	held := e.roles[i.profile].Value
	return slices.ContainsFunc(kops.Roles, func(role kops.Role) bool { return strings.EqualFold(held, k.Cluster.RoleName(role)) })
}

// isOutsideControlPlane goes by the group's name, which an edit of the spec does not change, as well as by the spec.
func (k kopsCluster) isOutsideControlPlane(i *instance, e *evidence) bool {
	place, name := e.members[i.id], k.Cluster.Name
	group, inSpec := e.instanceGroupOf(k.Cluster, i)
	isNamedSo := strings.HasSuffix(place.Value.group, ".masters."+name) || strings.HasSuffix(place.Value.group, ".apiservers."+name)
	return place.Err == nil && (place.Value.group == "" || !isNamedSo && (!inSpec || !servesAPI(group.Role)))
}
