package bastion

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/cluster"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/plan"
)

func groupResource(key string) finding.Resource {
	return finding.Resource{Type: "security group", Name: key}
}

// ruleSets says what may be in the groups.
type ruleSets struct {
	wanted    grants
	tolerated map[grant]bool // includes the wanted; peers and groups are given by id
	edited    map[grant]bool // what a pending `kops edit` allows, likewise
}

func (d *differ) diffGroups(n network) {
	current, others := layouts(d.c, d.live)
	inUse := network{ranges: slices.Concat(n.ranges, d.live.healthCheckRanges())}
	sets := ruleSets{wanted: desiredGrants(d.c, n, current), tolerated: d.byID(d.c, inUse, append(others, current))}
	// An override may be an edit that kOps has not applied, so the bastion's own group is still in use.
	sets.tolerated[d.resolve(grant{d.c.BalancerGroupName(), tooBigFrom(d.c.SecurityGroupName(cluster.Bastion))})] = true
	if edited := d.c.Edited(); edited != nil {
		n, _ := resolveNetwork(edited, d.live.subnets, false) // kOps will refuse what does not resolve.
		sets.edited = d.byID(edited, n, append(others, current))
	}
	for _, key := range guardedKeys(d.c) {
		d.Covered = append(d.Covered, groupResource(key))
		switch group := d.live.groups.find(key); {
		case group != nil && !isOwnGroup(key):
			d.diffTags(groupResource(key), group.id, key, group.tags)
			d.diffRules(key, group, sets)
		case group != nil:
			d.Identify(group.id, groupResource(key))
			d.diffRules(key, group, sets)
		case isOwnGroup(key):
			d.reportMissingGroup(key, "securityGroupOverride")
		case key != d.c.BalancerGroupName() || current == guardedNLB:
			d.createGroup(key)
			d.diffRules(key, &securityGroup{}, sets)
		}
	}
}

// resolve gives a grant's groups by id, where they exist. One group can have two keys.
func (d *differ) resolve(g grant) grant {
	if group := d.live.groups.find(g.group); group != nil {
		g.group = group.id
	}
	if g.isGroup() {
		if peer := d.live.groups.find(g.peer); peer != nil {
			g.peer = peer.id
		}
	}
	return g
}

func (d *differ) byID(c *cluster.Cluster, n network, layouts []layout) map[grant]bool {
	set := map[grant]bool{}
	for _, layout := range layouts {
		for g := range desiredGrants(c, n, layout) {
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
}

func describeGroup(name string) string {
	role, _, _ := strings.Cut(name, ".")
	return "Security group for " + strings.Replace(role, "-elb", " ELB", 1)
}

func (d *differ) createGroup(name string) {
	description := describeGroup(name)
	d.Add(d.Create(groupResource(name), name, "the instance groups", "The security group is missing.",
		createGroup{name: name, description: description}, plan.Field{Name: "description", After: description}))
}

// diffRules grants before it revokes: every revocation needs the group's grants of SSH.
func (d *differ) diffRules(key string, group *securityGroup, sets ruleSets) {
	live := map[rule][]liveRule{}
	for _, r := range group.rules {
		live[r.rule] = append(live[r.rule], r)
		d.Identify(r.id, groupResource(key))
	}
	var granted, revoked []plan.Change
	var needs []finding.Subject
	for _, g := range slices.SortedFunc(maps.Keys(sets.wanted), func(a, b grant) int { return byPriority(a.rule, b.rule) }) {
		if g.group != key || isOwnGroup(g.peer) && d.live.groups.find(g.peer) == nil {
			continue
		}
		if change, missing := d.diffGrant(g, sets.wanted[g], group, live[d.resolve(g).rule]); missing {
			if granted = append(granted, change); g.isSSH() {
				needs = append(needs, change.Subject)
			}
		}
	}
	for _, r := range slices.SortedFunc(maps.Keys(live), byPriority) {
		if r.egress || sets.tolerated[grant{group.id, r}] {
			continue
		}
		switch change, surplus := d.diffSurplus(key, group, live[r]); {
		case !surplus:
		case d.isOverride(group) && !d.c.Owns(group.tags):
			d.Notes = append(d.Notes, fmt.Sprintf("Your own group %s admits %s, which the spec does not. It is left.", key, r.traffic()))
		default:
			if d.isOverride(group) { // One that kOps made, so an unapplied override must not hide this.
				change.Foreign = "an instance group names it as securityGroupOverride, and such a group loses nothing"
			}
			change.Needs, change.Disputed = needs, sets.edited[grant{group.id, r}]
			revoked = append(revoked, change)
		}
	}
	atOnce := slices.ContainsFunc(revoked, func(c plan.Change) bool { return c.Class == plan.Tighten })
	for _, change := range slices.Concat(granted, revoked) {
		change.AtOnce = atOnce
		d.Add(change, d.foreignGroup(key))
	}
}

// byPriority puts SSH first, so that it gets the room if the group is near its quota.
func byPriority(a, b rule) int {
	if a.admitsSSH() != b.admitsSSH() {
		return map[bool]int{true: -1, false: 1}[a.admitsSSH()]
	}
	return cmp.Compare(a.String(), b.String())
}

func (d *differ) isOverride(group *securityGroup) bool {
	return slices.ContainsFunc(d.c.Groups, func(g cluster.InstanceGroup) bool { return string(g.GroupOverride) == group.id })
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
	op := authorize{group: g.group, rule: g.rule}
	if name, tagged := g.tagName(g.group); tagged && len(found) > 0 {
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
	if g.isSSH() || g.egress {
		change.Severity = finding.Medium
	}
	if g.isGroup() {
		change.Needs, change.Foreign = append(change.Needs, groupResource(g.peer).Part("")), d.foreignGroup(g.peer)
	}
	if !hasBastion(d.c) && d.live.groups.find(d.c.SecurityGroupName(cluster.Bastion)) != nil {
		change.Class = plan.Risky
		change.Summary += " It would bypass the bastion, whose security group still exists."
	}
	return change, true
}

// diffRuleTags leaves a rule that has no cluster tag: the same rule made by hand is no drift.
func (d *differ) diffRuleTags(g grant, name string, found liveRule, ruleItem []plan.Item) {
	resource, tags := groupResource(g.group), d.c.OwnedTags(cmp.Or(found.tags[cluster.NameTag], name))
	d.WantTags(resource, cluster.Merge(d.c.Labels, d.c.ClusterTags()), found.tags)
	if !d.c.Owns(found.tags) {
		return
	}
	for _, change := range plan.TagChanges(d.c, resource, tags, found.tags) {
		op := setTags{ids: []string{found.id}, tags: cluster.Tags(change.Op.(plan.SetTags))}
		if _, isName := op.tags[cluster.NameTag]; isName {
			change.Puts = ruleItem
		}
		change.Part, change.Op, change.IDs = change.Part+" of "+g.String(), op, op.ids
		d.Add(change, d.foreignGroup(g.group))
	}
}

func ruleChange(resource finding.Resource, r rule, source string, action plan.Action) plan.Change {
	field := plan.Field{Name: r.direction(), After: r.traffic()}
	if action == plan.Remove {
		field.Before, field.After = field.After, ""
	}
	return plan.Change{Subject: resource.Part(r.String()), Action: action, Fields: []plan.Field{field}, Effect: plan.Effect{Source: config.Source(source)}}
}

// diffSurplus returns the change for an ingress rule that the spec does not give, unless it is someone else's business.
func (d *differ) diffSurplus(key string, group *securityGroup, copies []liveRule) (plan.Change, bool) {
	r := copies[0]
	class, why, surplus := plan.Tighten, "", true
	if key != d.c.BalancerGroupName() && key != d.c.SecurityGroupName(cluster.Bastion) {
		class, why, surplus = d.classifyOnMachines(r)
	}
	change := ruleChange(groupResource(key), r.rule, r.peer, plan.Remove)
	change.Class, change.Severity, change.SpecField = class, finding.High, accessField
	change.Summary = fmt.Sprintf("It admits %s, which the spec does not.%s", r.traffic(), why)
	if r.admitsSSH() && r.isPublic(d.live.vpcRanges) {
		change.Severity = finding.Critical
	}
	if r.description != "" {
		change.Fields = append(change.Fields, plan.Field{Name: "description", Before: r.description})
	}
	for _, r := range copies {
		change.IDs = append(change.IDs, r.id)
	}
	change.Op = revoke{groupID: group.id, ruleIDs: change.IDs}
	return change, surplus
}

// classifyOnMachines judges a rule on the groups of the control plane and the nodes, which carry much besides SSH.
//
//	source                           a controller's description   otherwise
//	a group of the cluster           left                         left
//	another group                    left                         risky
//	private CIDR, exactly tcp 22     left                         tighten
//	private CIDR, wider              left                         risky
//	public CIDR                      risky                        tighten
//	prefix list (may be public)      risky                        risky
func (d *differ) classifyOnMachines(r liveRule) (class plan.Class, why string, surplus bool) {
	_, isCIDR := r.prefix()
	public := r.isPublic(d.live.vpcRanges)
	byController := strings.Contains(r.description, "elbv2.k8s.aws/") || strings.Contains(r.description, "kubernetes.io/rule/")
	peer := d.live.groups.find(r.peer)
	switch {
	case !r.admitsSSH(), peer != nil && (d.c.Marks(peer.tags) || d.isOverride(peer)):
		return "", "", false
	case byController && (public || r.isPrefixList()):
		return plan.Risky, " Its description is a Kubernetes controller's, but anyone can type that.", true
	case byController:
		return "", "", false
	case public || isCIDR && r.isSSH():
		return plan.Tighten, "", true
	default:
		return plan.Risky, " A workload may rely on it.", true
	}
}
