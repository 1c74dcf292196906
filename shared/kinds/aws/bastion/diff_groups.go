package bastion

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
)

const (
	groupType = "security group"
	ruleType  = "security group rule"
)

func groupResource(key string) finding.Resource {
	return finding.Resource{Type: groupType, Name: key}
}

// ruleResource is what a rule's id is remembered as, since an event may name a rule by its id alone.
func ruleResource(key string, r rule) finding.Resource {
	return finding.Resource{Type: ruleType, Name: r.String() + " on " + key}
}

// ruleSets says what may be in the groups.
type ruleSets struct {
	wanted grants
	unsure grants // what a read that failed might have shown to be wanted

	// These give peers and groups by id.
	tolerated map[grant]bool // includes the wanted
	edited    map[grant]bool // what a pending `kops edit` allows
	possible  map[grant]bool // what a read that failed might have shown to be tolerated

	// unknownSubnet is set when the range of one of the spec's subnets could not be looked up.
	unknownSubnet bool
}

func (d *differ) ruleSets(in layouts) ruleSets {
	ranges, unknown := healthCheckRanges(d.c, d.live.subnets)
	inUse := slices.Concat(ranges, d.live.grouplessRanges())
	tolerated := slices.Concat(in.tolerated, []layout{in.current})
	sets := ruleSets{
		wanted: desiredGrants(d.c, ranges, in.current), tolerated: d.byID(d.c, inUse, tolerated),
		possible:      d.byID(d.c, inUse, in.possible),
		unknownSubnet: unknown != nil,
	}
	sets.unsure = grants{}
	for _, layout := range in.possible {
		maps.Copy(sets.unsure, desiredGrants(d.c, ranges, layout))
	}
	// An override may be an edit that kOps has not applied, so the bastion's own group is still in use.
	sets.tolerated[d.resolve(grant{d.c.BalancerGroupName(), tooBigFrom(groupPeer(d.c.SecurityGroupName(kops.Bastion)))})] = true
	if edited := d.c.Edited(); edited != nil {
		ranges, _ := healthCheckRanges(edited, d.live.subnets) // kOps will refuse what does not resolve.
		sets.edited = d.byID(edited, ranges, tolerated)
	}
	return sets
}

func (d *differ) diffGroups() {
	in := layoutsOf(d.c, d.live)
	sets := d.ruleSets(in)
	for _, key := range guardedKeys(d.c) {
		resource := groupResource(key)
		if key == d.c.BalancerGroupName() && in.current == unknownLayout && d.live.groups.find(key) == nil {
			d.Partial = true
			continue
		}
		d.Covered = append(d.Covered, resource)
		if sets.unknownSubnet && isBastionsGroup(d.c, key) {
			d.doubt(resource) // A missing rule for that subnet would go unseen.
		}
		switch group := d.live.groups.find(key); {
		case group != nil && !isOwnGroup(key):
			d.diffTags(resource, group.id, key, group.tags)
			d.diffRules(key, group, sets)
		case group != nil:
			d.Identify(group.id, resource)
			d.diffRules(key, group, sets)
		case isOwnGroup(key):
			d.reportMissingGroup(key, "securityGroupOverride")
		case key != d.c.BalancerGroupName() || in.current != grouplessNLB:
			d.createGroup(key)
			d.diffRules(key, &securityGroup{}, sets)
		}
	}
	d.keepUnusedGroups()
	d.holdBastionsGroups(in.current, sets)
	d.noteNodePorts()
}

// holdBastionsGroups keeps the bastion's own groups from being written unless it is known all that they must admit.
func (d *differ) holdBastionsGroups(current layout, sets ruleSets) {
	for i, change := range d.Changes {
		switch {
		case change.Foreign != "" || slices.Contains(machineKeys(d.c), change.Name):
		case current == classicELB:
			d.Changes[i].Foreign = classicUnsupported
		case current == unknownLayout && !d.carriesSSH():
			d.Changes[i].Foreign = "the bastion's load balancer could not be read, so it is not known what must be granted first"
		case sets.unknownSubnet && change.Action == plan.Remove:
			d.Changes[i].Foreign = "the health checks may rely on it, since the range of a subnet is not known"
		}
	}
}

// carriesSSH reports whether the bastion's groups have every rule for SSH of today's layout.
func (d *differ) carriesSSH() bool {
	ranges, _ := healthCheckRanges(d.c, d.live.subnets)
	for g := range desiredGrants(d.c, ranges, guardedNLB) {
		if !g.isSSH() || slices.Contains(machineKeys(d.c), g.group) {
			continue
		}
		group := d.live.groups.find(g.group)
		if group == nil || !slices.ContainsFunc(group.rules, func(r liveRule) bool { return r.rule == d.resolve(g).rule }) {
			return false
		}
	}
	return true
}

func (d *differ) noteNodePorts() {
	if ports := d.c.Services.NodePorts; len(d.c.Services.NodePortSources) > 0 && ports.From <= sshPort && sshPort <= ports.To {
		d.Notes = append(d.Notes, fmt.Sprintf(
			"The node ports %d-%d include 22, so spec.nodePortAccess admits SSH to the nodes.", ports.From, ports.To))
	}
}

// resolve gives a grant's groups by id, where they exist. One group can have two keys.
func (d *differ) resolve(g grant) grant {
	if group := d.live.groups.find(g.group); group != nil {
		g.group = group.id
	}
	if source := d.live.groups.of(g.peer); source != nil {
		g.peer = groupPeer(source.id)
	}
	return g
}

// byID returns all that a spec lets into the groups in any of the layouts.
func (d *differ) byID(c *kops.Cluster, ranges []peer, layouts []layout) map[grant]bool {
	set := map[grant]bool{}
	for _, g := range serviceGrants(c) {
		set[d.resolve(g)] = true
	}
	for _, layout := range layouts {
		for g := range desiredGrants(c, ranges, layout) {
			set[d.resolve(g)] = true
		}
	}
	return set
}

func (d *differ) reportMissingGroup(id, field string) {
	d.Findings = append(d.Findings, finding.Finding{
		Subject: groupResource(id).Part(""), Severity: finding.Medium, SpecField: field, After: finding.State{"id": id},
		Summary: "The spec names this security group, but the VPC does not have it.", Remedy: d.c.UpdateCommand(),
	})
	d.Attribute(groupResource(id).Part(""), deleted(groupType, id))
}

func describeGroup(name string) string {
	role, _, _ := strings.Cut(name, ".")
	return "Security group for " + strings.Replace(role, "-elb", " ELB", 1)
}

func (d *differ) createGroup(name string) {
	description := describeGroup(name)
	change := d.Create(groupResource(name), name, "the instance groups", "The security group is missing.",
		createGroup{name: name, description: description}, plan.Field{Name: "description", After: description})
	d.Add(d.making(change, d.groupDeletions(name)...))
}

// diffRules grants before it revokes: every revocation needs the group's grants of SSH.
func (d *differ) diffRules(key string, group *securityGroup, sets ruleSets) {
	live := map[rule][]liveRule{}
	for _, r := range group.rules {
		live[r.rule] = append(live[r.rule], r)
		d.Identify(r.id, ruleResource(key, d.asInSpec(r.rule)))
	}
	d.wantRuleLabels(key, group, live, sets)
	granted, needs := d.missingRules(key, group, live, sets)
	revoked := d.surplusRules(key, group, live, sets)
	for i := range revoked {
		revoked[i].Needs = needs
	}
	atOnce := slices.ContainsFunc(revoked, func(c plan.Change) bool { return c.Class == plan.Tighten })
	for _, change := range slices.Concat(granted, revoked) {
		change.AtOnce = atOnce
		d.Add(change, d.foreignGroup(key))
	}
}

// missingRules returns the grants to make, and the subjects of those that admit SSH.
func (d *differ) missingRules(
	key string, group *securityGroup, live map[rule][]liveRule, sets ruleSets,
) (all []plan.Change, ssh []finding.Subject) {
	for g := range sets.unsure {
		if g.group == key && live[d.resolve(g).rule] == nil {
			d.doubt(groupResource(key))
		}
	}
	for _, g := range slices.SortedFunc(maps.Keys(sets.wanted), func(a, b grant) int { return byPriority(a.rule, b.rule) }) {
		if g.group != key || isOwnGroup(g.peer.group) && d.live.groups.of(g.peer) == nil {
			continue
		}
		change, missing := d.diffGrant(g, sets.wanted[g], group, live[d.resolve(g).rule])
		if !missing {
			continue
		}
		all = append(all, change)
		if g.isSSH() {
			ssh = append(ssh, change.Subject)
		}
	}
	return all, ssh
}

func (d *differ) surplusRules(key string, group *securityGroup, live map[rule][]liveRule, sets ruleSets) (revoked []plan.Change) {
	unproven := d.live.unprovenSources(d.c)
	for _, r := range slices.SortedFunc(maps.Keys(live), byPriority) {
		g, v := grant{group.id, r}, d.judge(key, live[r][0])
		switch {
		case r.egress:
		case sets.tolerated[g], r.admitsSSH() && !isBastionsGroup(d.c, key) && d.live.isKopsGroup(d.c, r.peer):
			d.Want(d.ruleItem(key, r), true)
		case d.live.isDeletedGroup(r.peer):
			d.lost[r.peer.group] = d.live.earlier.ids[r.peer.group]
		case sets.possible[g], d.mayBeHealthCheck(key, r, sets),
			d.live.failed.holders != nil && slices.Contains(unproven, r.peer.group):
			d.doubt(groupResource(key))
		case v.class == "":
		case isOverride(d.c, group) && !d.c.Owns(group.tags):
			d.Notes = append(d.Notes, fmt.Sprintf("Your own group %s admits %s, which the spec does not. It is left.", key, r.traffic()))
		default:
			change := d.revocation(key, group, live[r], v)
			change.Disputed = sets.edited[g]
			if change.Disputed { // Taking the edit back must not revoke it either.
				d.Want(d.ruleItem(key, r), true)
			}
			if isOverride(d.c, group) { // One that kOps made, so an unapplied override must not hide this.
				change.Foreign = "an instance group names it as securityGroupOverride, and such a group loses nothing"
			}
			revoked = append(revoked, change)
		}
	}
	return revoked
}

// mayBeHealthCheck reports whether a rule may be for a subnet of the load balancer's, whose range is not known.
func (d *differ) mayBeHealthCheck(key string, r rule, sets ruleSets) bool {
	unknown := sets.unknownSubnet || d.live.failed.balancers != nil || d.live.failed.subnets != nil && d.live.hasGroupless()
	return unknown && isBastionsGroup(d.c, key) && r.peer.isWithin(d.live.vpcRanges) && slices.Contains(sourceRules(r.peer, guardedNLB), r)
}

// byPriority puts SSH first, so that it gets the room if the group is near its quota.
func byPriority(a, b rule) int {
	if a.admitsSSH() != b.admitsSSH() {
		return map[bool]int{true: -1, false: 1}[a.admitsSSH()]
	}
	return cmp.Compare(a.String(), b.String())
}

func isOverride(c *kops.Cluster, group *securityGroup) bool {
	return group.id != "" && slices.ContainsFunc(c.Groups, func(g kops.InstanceGroup) bool { return string(g.GroupOverride) == group.id })
}

// foreignGroup says why a group that bears one of the cluster's names cannot be taken for the cluster's.
func (d *differ) foreignGroup(key string) string {
	if group := d.live.groups.find(key); group != nil && !isOwnGroup(key) {
		return d.NotOurs(groupResource(key), group.tags)
	}
	return ""
}

// diffGrant returns the change for a wanted rule that is missing. For one that is there, it compares the tags.
func (d *differ) diffGrant(g grant, field string, group *securityGroup, found []liveRule) (plan.Change, bool) {
	resource := groupResource(g.group)
	puts := d.Put(len(found) > 0, resource, g.String())
	op := authorize{grant: g}
	if name, tagged := g.tagName(d.c); tagged && len(found) > 0 {
		d.diffRuleTags(g, name, found[0], puts)
		if group.fresh && len(found[0].tags) == 0 {
			op.replaces = found[0].id // EC2 gave the new group this rule, without kOps's tags.
		}
	}
	if len(found) > 0 && op.replaces == "" {
		return plan.Change{}, false
	}

	change := ruleChange(resource, g.rule, d.resolve(g).peer, plan.Add)
	change.Class, change.Severity, change.SpecField, change.Op = plan.Restore, finding.Low, field, op
	change.Summary = fmt.Sprintf("The rule for %s is missing.", g.traffic())
	change.Puts, change.Labels, change.Needs = puts, d.c.Labels, []finding.Subject{resource.Part("")}
	change.Causes = d.missingRuleCauses(g, group)
	if op.replaces != "" {
		change.Takes = puts
	}
	if g.isSSH() || g.egress {
		change.Severity = finding.Medium
	}
	if g.peer.isGroup() {
		change.Needs, change.Foreign = append(change.Needs, groupResource(g.peer.group).Part("")), d.foreignGroup(g.peer.group)
	}
	if !hasBastion(d.c) && d.live.groups.find(d.c.SecurityGroupName(kops.Bastion)) != nil {
		change.Class = plan.Risky
		change.Summary += " It would bypass the bastion, whose security group still exists."
	}
	return change, true
}

// ruleLabelItem stands for a cloud label on all of a group's rules. kOps labels them one by one, after the
// group itself, so a label that has been seen on the group or on some rules may not have reached the others yet.
func ruleLabelItem(resource finding.Resource, key, value string) plan.Item {
	return plan.NewItem(resource, "tag of the rules", key, value)
}

func (d *differ) wantRuleLabels(key string, group *securityGroup, live map[rule][]liveRule, sets ruleSets) {
	var tags []kops.Tags
	for g := range sets.wanted {
		found := live[d.resolve(g).rule]
		_, tagged := g.tagName(d.c)
		if g.group == key && tagged && len(found) > 0 && d.c.Owns(found[0].tags) {
			tags = append(tags, found[0].tags)
		}
	}
	for label, value := range d.c.Labels {
		has := func(tags kops.Tags) bool {
			found, exists := tags[label]
			return exists && found == value
		}
		inPlace := len(tags) > 0 && !slices.ContainsFunc(tags, func(tags kops.Tags) bool { return !has(tags) })
		if d.followsFirstRelease() { // That had one item for the label on a group and on its rules.
			inPlace = has(group.tags) || slices.ContainsFunc(tags, has)
		}
		d.Want(ruleLabelItem(groupResource(key), label, value), inPlace)
	}
}

// diffRuleTags leaves a rule that has no cluster tag: the same rule made by hand is no drift.
func (d *differ) diffRuleTags(g grant, name string, found liveRule, ruleItem []plan.Item) {
	resource, tags := groupResource(g.group), d.c.OwnedTags(cmp.Or(found.tags[kops.NameTag], name))
	d.WantTags(resource, d.c.ClusterTags(), found.tags)
	if !d.c.Owns(found.tags) {
		return
	}
	for _, change := range plan.TagChanges(d.c, resource, tags, found.tags) {
		key := tagKeyOf(change)
		_, isLabel := d.c.Labels[key]
		switch {
		case key == kops.NameTag:
			change.Puts = ruleItem
		case isLabel:
			change.Puts = []plan.Item{ruleLabelItem(resource, key, tags[key])}
		}
		if isLabel && change.Action == plan.Update {
			change.Takes = []plan.Item{ruleLabelItem(resource, key, found.tags[key])}
		}
		change.Part += " of " + g.String()
		change.Op = setTags{ids: []string{found.id}, tags: kops.Tags{key: tags[key]}}
		change.Causes = tagCauses(found.id, key, found.tags)
		d.Add(change, d.foreignGroup(g.group))
	}
}

func ruleChange(resource finding.Resource, r rule, source peer, action plan.Action) plan.Change {
	field := plan.Field{Name: r.direction(), After: r.traffic()}
	if action == plan.Remove {
		field.Before, field.After = field.After, ""
	}
	change := plan.Change{Subject: resource.Part(r.String()), Action: action, Fields: []plan.Field{field}}
	change.Source = config.Source(source.String())
	return change
}
