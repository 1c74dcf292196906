package iam

import (
	"slices"

	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/kops"
)

// unusedRoles returns the roles that have a pin, and that no instance group uses any more.
func unusedRoles(c *kops.Cluster, pins map[string]string) []kops.Role {
	return slices.DeleteFunc(slices.Clone(kops.Roles), func(kind kops.Role) bool {
		return slices.Contains(c.ManagedRoles(), kind) || parsePin(pins[c.RoleName(kind)]) == nil
	})
}

// keepUnusedRoles remembers what a spec gave such a role, for as long as it stands.
// Otherwise whoever takes a group out of the state store and puts it back could have that taken away.
func (d *differ) keepUnusedRoles() {
	for _, kind := range unusedRoles(d.Cluster, d.known.Pins) {
		r := d.newRoleDiffer(kind)
		switch {
		case !r.isWhollyRead():
		case !r.exists:
			d.Pins[r.name] = ""
		default:
			r.keepContent()
			r.pin.Retired = true // kOps may make the role anew.
			d.storePin(r.name, *r.pin)
		}
	}
}

func (r *roleDiffer) isWhollyRead() bool {
	additional, _ := r.inline(r.Cluster.AdditionalPolicyName(r.kind))
	reads := []read{roleRead(r.name), inlineListRead(r.name), attachedListRead(r.name), inlineRead(r.name, additional)}
	return !slices.ContainsFunc(reads, func(what read) bool { return r.live.failed[what] != nil })
}

// keepContent takes for a spec's what the role has as it goes out of use, unless that is an open finding. What comes later is not.
func (r *roleDiffer) keepContent() {
	keep := func(part string, items ...plan.Item) {
		isSpecs := !r.pin.Retired && r.known.Open[r.resource.Part(part)].ID == ""
		for _, item := range items {
			r.Want(item, isSpecs)
		}
	}
	for _, arn := range r.role.attached {
		keep(attachedPart(arn), plan.NewItem(r.resource, "attached", string(arn)))
	}
	name := r.Cluster.AdditionalPolicyName(r.kind)
	_, additional := r.inline(name)
	keep(inlinePart(name), r.items(inlinePart(name), additional)...)
}
