package bastion

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
)

const (
	typeField       = "spec.topology.bastion.loadBalancer.type"
	additionalField = "spec.topology.bastion.loadBalancer.additionalSecurityGroups"

	balancerType      = "load balancer"
	groupsPerBalancer = 5

	ipv4      = "ipv4"
	dualStack = "dualstack"
)

func (d *differ) balancerResource() finding.Resource {
	name := d.c.BalancerName("")
	if b := d.live.current(); b != nil {
		name = b.name
	}
	return finding.Resource{Type: balancerType, Name: name}
}

func (d *differ) foreignBalancer() string {
	b := d.live.current()
	if b == nil {
		return d.rival(time.Time{})
	}
	return cmp.Or(d.NotOurs(d.balancerResource(), b.tags), d.rival(b.created))
}

func scheme(internal bool) string {
	if internal {
		return "internal"
	}
	return "internet-facing"
}

// balancerGroups returns the keys of the load balancer's groups, and reports those of the user's that do not exist.
func (d *differ) balancerGroups() []string {
	keys := []string{d.c.BalancerGroupName()}
	for _, id := range d.c.Bastion.AdditionalGroups {
		group := d.live.groups.find(string(id))
		if b := d.live.current(); group == nil && (b == nil || !slices.Contains(b.groups, string(id))) {
			d.reportMissingGroup(string(id), additionalField)
		} else if group != nil && !slices.ContainsFunc(keys, func(key string) bool { return d.live.groups.find(key) == group }) {
			keys = append(keys, group.id)
		}
	}
	return keys
}

// subnetResource gives each subnet its own findings, so that one which kOps has yet to make is told from one that was deleted.
func subnetResource(s kops.Subnet) finding.Resource {
	return fieldResource(subnetsField + "[" + s.Name + "]")
}

// wantedSubnets returns nil where the subnets could not be read, or the spec's are not among them.
func (d *differ) wantedSubnets() []subnet {
	if d.live.failed.subnets != nil {
		return nil
	}
	resource := fieldResource(subnetsField)
	d.Covered = append(d.Covered, resource)
	for _, s := range d.c.Subnets {
		d.Covered = append(d.Covered, subnetResource(s))
	}
	chosen, err := chooseSubnets(d.c, d.live.subnets)
	if missing, ok := errors.AsType[missingSubnetError](err); ok {
		resource = subnetResource(missing.subnet)
	}
	if err != nil {
		d.reportMismatch(resource, "The subnets of the bastion's load balancer", err)
	}
	return chosen
}

func (d *differ) diffBalancer() {
	b, resource, subnets := d.live.current(), d.balancerResource(), d.wantedSubnets()
	d.Covered = append(d.Covered, resource)
	if b == nil {
		d.createBalancer(subnets)
		d.diffListeners(nil)
		return
	}

	d.diffTags(resource, b.arn, d.c.BalancerTagName(), b.tags)
	d.Identify(b.dnsName, resource) // So that an alias to it is still known once it is deleted.
	switch {
	case b.groupless():
		d.Notes = append(d.Notes, "The load balancer has no security group, as kOps 1.26 to 1.28 built it. "+
			"That layout is guarded as it is.")
	case d.live.failed.groups != nil:
		d.doubt(resource)
	default:
		d.diffBalancerGroups(b, d.balancerGroups())
	}
	if subnets == nil {
		d.doubt(resource)
	}
	if fields, field := d.unchangeable(b, subnets); len(fields) > 0 {
		d.replaceBalancer(b, subnets, fields, field)
	} else {
		d.diffSubnets(b, subnets)
		d.diffAddressType(b, addressType(d.c))
	}
	if d.live.failed.listeners != nil {
		d.doubt(resource)
	} else {
		d.diffListeners(b.listeners)
	}
}

// cannotBuild says why it is not known all that a new load balancer needs, or is empty.
func (d *differ) cannotBuild(subnets []subnet) string {
	switch {
	case subnets == nil:
		return "its subnets are not known"
	case d.live.failed.groups != nil:
		return "the security groups could not be read"
	default:
		return ""
	}
}

// frontDoor returns the changes, if any, that let SSH through the load balancer's own group.
func (d *differ) frontDoor() []finding.Subject {
	front := groupResource(d.c.BalancerGroupName())
	needs := []finding.Subject{front.Part("")}
	for _, change := range d.Changes {
		if op, ok := change.Op.(authorize); ok && change.Resource == front && (op.isSSH() || op.rule == allEgress[0]) {
			needs = append(needs, change.Subject)
		}
	}
	return needs
}

func subnetIDs(subnets []subnet) []string {
	ids := make([]string, len(subnets))
	for i, s := range subnets {
		ids[i] = s.ID
	}
	return ids
}

func (d *differ) createBalancer(subnets []subnet) {
	groups, addressType := []string{d.c.BalancerGroupName()}, addressType(d.c)
	if d.live.failed.groups == nil {
		groups = d.balancerGroups()
	}
	op := createBalancer{subnets: subnetIDs(subnets), groups: groups, addressType: addressType}
	change := d.Create(d.balancerResource(), d.c.BalancerTagName(), bastionField,
		"The load balancer is missing, so nobody can reach the bastion.", op,
		plan.Field{Name: "scheme", After: scheme(d.c.Bastion.Internal)}, plan.Field{Name: "ipAddressType", After: addressType},
		plan.Field{Name: "subnets", After: strings.Join(op.subnets, ", ")},
		plan.Field{Name: "securityGroups", After: strings.Join(groups, ", ")})
	change = d.making(change, deleted(balancerType, change.Name))
	change.Needs = []finding.Subject{groupResource(groups[0]).Part("")}
	d.Add(change, d.foreignGroup(groups[0]), d.foreignBalancer(), d.cannotBuild(subnets))
}

// unchangeable returns the differences that no call can mend.
func (d *differ) unchangeable(b *balancer, chosen []subnet) (fields []plan.Field, specField string) {
	if b.state == "failed" {
		fields = append(fields, plan.Field{Name: "state", Before: b.state, After: "active"})
		specField = bastionField
	}
	// Its only subnet cannot be removed, and a zone cannot have two.
	if len(b.subnets) == 1 && len(chosen) == 1 && b.subnets[0].Zone == chosen[0].Zone && b.subnets[0].ID != chosen[0].ID {
		fields = append(fields, plan.Field{Name: "subnets", Before: b.subnets[0].ID, After: chosen[0].ID})
		specField = subnetsField
	}
	if b.groupless() && len(d.c.Bastion.AdditionalGroups) > 0 {
		fields = append(fields, plan.Field{Name: "securityGroups", After: fmt.Sprint(d.c.Bastion.AdditionalGroups)})
		specField = additionalField
	}
	if b.internal != d.c.Bastion.Internal {
		fields = append(fields, plan.Field{Name: "scheme", Before: scheme(b.internal), After: scheme(d.c.Bastion.Internal)})
		specField = typeField
	}
	return fields, specField
}

// replaceBalancer only deletes. What follows is the same as for a load balancer that is missing.
func (d *differ) replaceBalancer(b *balancer, subnets []subnet, fields []plan.Field, specField string) {
	base := d.c.BalancerName("")
	change := plan.Change{
		Subject: d.balancerResource().Part("as a whole"), Class: plan.Risky, Action: plan.Replace, Severity: finding.Medium,
		SpecField: specField, Fields: fields, Op: deleteBalancer{arn: b.arn},
		Summary: "Only a replacement can change this. SSH is down until the new load balancer, its rules, " +
			"listener and DNS records are made, and its addresses change.",
		Effect: plan.Effect{Then: []finding.Resource{
			{Type: balancerType, Name: base},
			targetGroupResource(base), recordResource(d.c),
			groupResource(d.c.BalancerGroupName()),
		}},
	}
	change.Puts = d.Put(true, change.Resource, existence)
	change.Takes = contentOf(change.Resource, b)
	change.Causes = []finding.Footprint{created(b.arn)}
	if slices.ContainsFunc(fields, func(field plan.Field) bool { return field.Name == "subnets" }) {
		change.Causes = append(change.Causes, listCauses(b.arn, subnetList, subnetIDs(b.subnets))...)
	}
	for _, key := range keysOf(d.c, kops.Bastion) {
		change.Then = append(change.Then, groupResource(key))
	}
	for _, name := range scalingGroupNames(d.c) {
		change.Then = append(change.Then, scalingGroupResource(name))
	}
	if edited := d.c.Edited(); edited != nil {
		change.Disputed = edited.Bastion.Internal != d.c.Bastion.Internal
	}
	if len(d.live.balancers) > 1 {
		change.Foreign = "kOps is part-way through a replacement: finish it with `kops update cluster --prune`"
	}
	if b.internal != d.c.Bastion.Internal && !b.internal {
		change.Severity = finding.High
	}
	// It goes ahead only if all that follows can.
	if d.live.failed.join() != nil || d.live.zoneMismatch != nil {
		change.Foreign = "not all that must follow it could be checked"
	}
	d.Add(change, d.foreignBalancer(), d.unusableTargets(), d.foreignGroups(), d.rival(time.Time{}), d.cannotBuild(subnets))
}

// contentOf returns all that goes with a load balancer.
func contentOf(resource finding.Resource, b *balancer) []plan.Item {
	items := []plan.Item{plan.NewItem(resource, existence), plan.NewItem(resource, "address type", b.addressType)}
	for _, id := range b.groups {
		items = append(items, plan.NewItem(resource, "security group", id))
	}
	for _, s := range b.subnets {
		items = append(items, plan.NewItem(resource, "subnet", s.ID))
	}
	for _, l := range b.listeners {
		items = append(items, plan.NewItem(resource, "listener", l.String()))
	}
	return items
}

func (d *differ) foreignGroups() string {
	for _, key := range append(keysOf(d.c, kops.Bastion), d.c.BalancerGroupName()) {
		if reason := d.foreignGroup(key); reason != "" {
			return reason
		}
	}
	return ""
}

// partChange returns a change that adds or removes one member of a list.
func partChange(resource finding.Resource, action plan.Action, what, member string) plan.Change {
	change := plan.Change{Subject: resource.Part(what + " " + member), Action: action, Class: plan.Restore, Severity: finding.Medium}
	if action == plan.Add {
		change.Fields = []plan.Field{{Name: what, After: member}}
		change.Summary = fmt.Sprintf("It lacks the %s %s.", what, member)
	} else {
		change.Fields = []plan.Field{{Name: what, Before: member}}
		change.Summary = fmt.Sprintf("It has the %s %s, which the spec does not give it.", what, member)
	}
	return change
}

func (d *differ) diffBalancerGroups(b *balancer, wanted []string) {
	resource, needs := d.balancerResource(), d.frontDoor()
	// One that the spec lists stays, even if the VPC does not show it: it may be new, or another VPC's.
	surplus := slices.DeleteFunc(slices.Sorted(slices.Values(b.groups)), func(id string) bool {
		return slices.Contains(d.c.Bastion.AdditionalGroups, kops.GroupID(id))
	})
	for _, id := range d.c.Bastion.AdditionalGroups {
		d.Put(slices.Contains(b.groups, string(id)), resource, "security group", string(id))
	}
	var attach []plan.Change
	for _, key := range wanted {
		group := d.live.groups.find(key)
		attached := group != nil && slices.Contains(b.groups, group.id)
		puts := d.Put(attached, resource, "security group", key)
		if attached {
			surplus = slices.DeleteFunc(surplus, func(id string) bool { return id == group.id })
			continue
		}
		change := partChange(resource, plan.Add, "security group", key)
		change.SpecField, change.Op, change.Puts = bastionField, setBalancerGroup{key: key, attach: true}, puts
		change.Needs = []finding.Subject{groupResource(key).Part("")}
		change.Causes = listCauses(b.arn, groupList, b.groups)
		if isOwnGroup(key) {
			change.SpecField = additionalField
		}
		change.Foreign = d.foreignGroup(key)
		attach, needs = append(attach, change), append(needs, change.Subject)
	}
	for _, change := range attach {
		if len(surplus) > 0 {
			change = d.exchanging(change, attach, surplus, len(b.groups)+len(attach)-groupsPerBalancer)
		}
		d.Add(change, d.foreignBalancer())
	}
	for _, id := range surplus {
		change := partChange(resource, plan.Remove, "security group", id)
		change.Class, change.Severity, change.SpecField = plan.Tighten, finding.High, additionalField
		change.Op, change.Needs, change.Source = setBalancerGroup{key: id}, needs, config.Source(id)
		if edited := d.c.Edited(); edited != nil {
			change.Disputed = slices.Contains(edited.Bastion.AdditionalGroups, kops.GroupID(id))
		}
		change.Takes = []plan.Item{plan.NewItem(resource, "security group", id)}
		change.Causes = memberCauses(b.arn, groupList, id)
		if change.Disputed {
			d.Want(change.Takes[0], true)
		}
		d.Add(change, d.foreignBalancer())
	}
}

// exchanging has an attachment send the final list of groups, since the excess may leave no room for it.
func (d *differ) exchanging(change plan.Change, attach []plan.Change, surplus []string, excess int) plan.Change {
	op := change.Op.(setBalancerGroup)
	op.along = map[finding.Subject]setBalancerGroup{}
	for _, other := range attach {
		if other.Subject != change.Subject {
			op.along[other.Subject] = other.Op.(setBalancerGroup)
			change.Along = append(change.Along, other.Subject)
		}
	}
	for _, id := range surplus {
		removal := partChange(change.Resource, plan.Remove, "security group", id).Subject
		op.along[removal] = setBalancerGroup{key: id}
		change.Along = append(change.Along, removal)
		if len(change.Room) < excess {
			change.Room = append(change.Room, removal)
		}
	}
	change.Op, change.AtOnce, change.Needs = op, true, append(change.Needs, d.frontDoor()...)
	return change
}

// diffSubnets swaps within a zone in two steps, after adding the zones that are free.
func (d *differ) diffSubnets(b *balancer, chosen []subnet) {
	if chosen == nil {
		return
	}
	resource := d.balancerResource()
	var freeZones []finding.Subject
	for _, s := range chosen {
		puts := d.Put(slices.Contains(subnetIDs(b.subnets), s.ID), resource, "subnet", s.ID)
		change := partChange(resource, plan.Add, "subnet", s.ID)
		change.SpecField, change.Op, change.Puts = subnetsField, setSubnet{subnet: s, attach: true}, puts
		change.Causes = listCauses(b.arn, subnetList, subnetIDs(b.subnets))
		switch i := slices.IndexFunc(b.subnets, func(live subnet) bool { return live.Zone == s.Zone }); {
		case i < 0:
			freeZones = append(freeZones, change.Subject)
		case b.subnets[i].ID == s.ID:
			continue
		default:
			change.Needs = []finding.Subject{resource.Part("subnet " + b.subnets[i].ID)}
		}
		d.Add(change, d.foreignBalancer())
	}
	// One zone at a time, so that the load balancer is never without a subnet.
	needs := freeZones
	for _, s := range b.subnets {
		if slices.Contains(subnetIDs(chosen), s.ID) {
			continue
		}
		change := partChange(resource, plan.Remove, "subnet", s.ID)
		change.Class, change.SpecField, change.Op, change.Needs = plan.Risky, subnetsField, setSubnet{subnet: s}, slices.Clone(needs)
		change.Summary += " Removing it ends the connections in that zone."
		change.Takes = []plan.Item{plan.NewItem(resource, "subnet", s.ID)}
		change.Causes = memberCauses(b.arn, subnetList, s.ID)
		d.Add(change, d.foreignBalancer())
		if i := slices.IndexFunc(chosen, func(wanted subnet) bool { return wanted.Zone == s.Zone }); i >= 0 {
			needs = append(needs, resource.Part("subnet "+chosen[i].ID))
		}
	}
}

func (d *differ) diffAddressType(b *balancer, wanted string) {
	// kOps leaves an internal IPv4 load balancer as it is.
	inPlace := b.addressType == wanted || b.internal && b.addressType == ipv4
	puts := d.Put(b.addressType == wanted, d.balancerResource(), "address type", wanted)
	found := plan.NewItem(d.balancerResource(), "address type", b.addressType)
	if inPlace {
		d.Want(found, true)
		return
	}
	change := plan.Change{
		Subject: d.balancerResource().Part("address type"), Class: plan.Restore, Action: plan.Update, Severity: finding.Medium,
		SpecField: subnetsField,
		Summary:   "It cannot be reached over IPv6.", Fields: []plan.Field{{Name: "ipAddressType", Before: b.addressType, After: wanted}},
		Op:     setAddressType(wanted),
		Effect: plan.Effect{Puts: puts, Takes: []plan.Item{found}},
	}
	change.Causes = settingCauses(b.arn, addressSettings, addressSetting, b.addressType)
	if wanted == ipv4 {
		change.Class, change.Summary = plan.Risky, "It has IPv6 addresses, which the spec does not give it. People may rely on them."
	}
	d.Add(change, d.foreignBalancer())
}
