package ec2node

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
)

// exposure is one way in which a member is more open than the spec and its launch template make it.
// It is still the node that it claims to be, so that is no part of its verdict.
type exposure struct {
	// resource is that of the finding, which all nodes with the same cause share.
	resource finding.Resource
	node     *instance
	group    kops.InstanceGroup
	// what tells the exposures of one finding apart. It stays the same when a node is stopped and started.
	what string
	// held is the extra security group, and nic the interface with the public address.
	held   securityGroup
	nic    networkInterface
	causes []finding.Footprint
}

func groupResource(id string) finding.Resource {
	return finding.Resource{Type: string(config.SecurityGroup), Name: id}
}

func (x exposure) is(resourceType config.ResourceType) bool {
	return x.resource.Type == string(resourceType)
}

var (
	// strictMetadata is the default of kOps and of Karpenter.
	strictMetadata = metadata{hopLimit: 1}
	anyMetadata    = metadata{tokensOptional: true, hopLimit: 64}
)

// weakerThan returns the options that let more callers have the node's credentials.
func (m metadata) weakerThan(other metadata) (options []string) {
	if m.tokensOptional && !other.tokensOptional && !m.disabled {
		options = append(options, "httpTokens optional")
	}
	if m.hopLimit > other.hopLimit && !m.disabled {
		options = append(options, fmt.Sprint("httpPutResponseHopLimit ", m.hopLimit))
	}
	return options
}

// inspection finds the exposures of one member. It asks for a template only where the spec alone does not settle a question.
type inspection struct {
	*judgement
	group     kops.InstanceGroup
	exempting exemptions
	read      func(templateRef) (template, error)
	// isReported tells whether an open finding lists the node. A later edit of the spec then excuses nothing.
	isReported func(finding.Resource, *instance) bool

	found  []exposure
	unread error
}

// inspect takes the instance apart from its case, so that it can be given one as a call left it.
func (n *inspection) inspect(i *instance) ([]exposure, error) {
	n.group, _ = n.c.Group(n.InstanceGroup)
	n.inspectGroups(i)
	n.inspectAddresses(i)
	n.inspectMetadata(i)
	return n.found, n.unread
}

func (n *inspection) add(x exposure) {
	x.node, x.group = n.i, n.group
	n.found = append(n.found, x)
}

// isExempt saves the read of a template for what review leaves out anyway, such as a group that every node has.
func (n *inspection) isExempt(x exposure) bool {
	x.node, x.group = n.i, n.group
	return n.exempting.covering(x) != nil
}

// version returns one that exists only if it is of the group's own template. After a failed read, ok is false.
func (n *inspection) version(ref templateRef) (found template, ok bool) {
	if n.launcher != noLauncher && !usesKopsTemplate(n.c, n.i) {
		return template{}, true
	}
	found, err := n.read(ref)
	if n.launcher != noLauncher && found.name != n.c.AutoScalingGroupName(n.group) {
		found = template{}
	}
	err = cmp.Or(err, n.e.groups.Err)
	n.unread = cmp.Or(n.unread, err)
	return found, err == nil
}

func (n *inspection) launchVersion() (template, bool) { return n.version(n.e.templateOf(n.i)) }

func (n *inspection) currentVersion() (template, bool) { return n.version(n.e.currentTemplateOf(n.i)) }

// mayBeOfEarlierSpec is what lets a version excuse what the spec does not give. One that kOps has made since
// the spec last changed agrees with the spec, so one from then that differs is someone else's.
func (n *inspection) mayBeOfEarlierSpec(from template, resource finding.Resource) bool {
	made := from.created.Truncate(time.Second)
	isOlder := n.c.Kops == nil || !made.After(n.c.Kops.AppliedAt) || !made.After(n.group.EditedAt)
	return isOlder && !n.isReported(resource, n.i)
}

// mayBeAboutToBeReplaced stands in for a template where a launcher keeps none, and replaces its nodes after an edit.
func (n *inspection) mayBeAboutToBeReplaced(resource finding.Resource) bool {
	return n.launcher != noLauncher && n.c.WasJustEdited(n.group, n.now) && n.i.made.Before(n.group.EditedAt) &&
		!n.isReported(resource, n.i)
}

// isExcused reports whether the node may have been given something by an earlier spec. After a failed read, it may have.
func (n *inspection) isExcused(x exposure, gives func(template) bool) bool {
	if n.isExempt(x) {
		return false
	}
	from, ok := n.launchVersion()
	return !ok || n.mayBeAboutToBeReplaced(x.resource) || gives(from) && n.mayBeOfEarlierSpec(from, x.resource)
}

func (n *inspection) inspectGroups(i *instance) {
	for _, held := range i.groups {
		isInVerdict := isClusters(n.c, i.vpc, held) && slices.Contains(n.i.groups, held)
		isOwn := isGiven(n.c, n.group, held) && (held.vpc == i.vpc || held.name != n.c.SecurityGroupName(n.group.Role))
		if isInVerdict || isOwn {
			continue
		}
		x := exposure{resource: groupResource(held.id), what: "members", held: held, causes: waysIntoGroup(i, held.id)}
		if !n.isExcused(x, func(from template) bool { return slices.Contains(from.groups, held.id) }) {
			n.add(x)
		}
	}
}

func (n *inspection) inspectAddresses(i *instance) {
	resource := finding.Resource{Type: string(config.PublicAddress), Name: n.c.Name}
	for _, nic := range i.interfaces {
		if len(nic.public) == 0 || !n.isPrivate() {
			continue
		}
		x := exposure{resource: resource, what: "public address", nic: nic, causes: waysToAddress(i, nic)}
		if !n.isExcused(x, func(from template) bool { return from.public }) {
			n.add(x)
		}
	}
}

// isPrivate knows that `associatePublicIp: false` does not reach a class that the user wrote.
func (n *inspection) isPrivate() bool {
	return n.group.Template.NoPublicAddress && !n.hasUsersNodeClass() || !n.isInPublicGroup()
}

func (n *inspection) hasUsersNodeClass() bool {
	return n.launcher == karpenter && hasUsersNodeClass(n.c, n.group, n.i)
}

// isInPublicGroup goes by the group's first subnet, as kOps does. Where the user tells Karpenter the subnets, it goes by the node's own.
func (n *inspection) isInPublicGroup() bool {
	byOwn := len(n.group.Subnets) == 0 || n.hasUsersNodeClass()
	return slices.ContainsFunc(n.c.Subnets, func(s kops.Subnet) bool {
		switch {
		case s.Type != kops.PublicSubnet && s.Type != kops.UtilitySubnet:
			return false
		case !byOwn:
			return s.Name == n.group.Subnets[0]
		case n.e.subnets.Err != nil:
			n.unread = cmp.Or(n.unread, n.e.subnets.Err)
			return true
		default:
			found, err := n.e.findSubnet(n.c, s)
			return err == nil && found.ID == n.i.subnet
		}
	})
}

func waysToAddress(i *instance, nic networkInterface) (ways []finding.Footprint) {
	ids := []string{nic.id}
	if nic.isPrimary {
		ids = append(ids, i.id)
	} else {
		ways = append(ways, attachedInterface(i.id, nic.id))
	}
	for _, id := range ids {
		ways = append(ways, askedForAddress(id))
		if slices.ContainsFunc(nic.public, func(address publicAddress) bool { return address.elastic }) {
			ways = append(ways, gaveAddress(id))
		}
	}
	return ways
}

func (n *inspection) inspectMetadata(i *instance) {
	resource := finding.Resource{Type: string(config.MetadataOptions), Name: n.c.Name}
	options := i.metadata.weakerThan(n.appliedMetadata())
	if len(options) > 0 && !n.isExempt(exposure{resource: resource}) {
		unexplained := i.metadata.weakerThan(n.templatesMetadata(resource))
		options = slices.DeleteFunc(options, func(option string) bool { return !slices.Contains(unexplained, option) })
	}
	for _, option := range options {
		causes := []finding.Footprint{setOption(i.id, option), setOption(i.id, endpointEnabled)}
		n.add(exposure{resource: resource, what: option, causes: causes})
	}
}

// appliedMetadata returns the options that the spec is known to have given the group. An edit that kOps has not applied gives none.
func (n *inspection) appliedMetadata() metadata {
	spec := n.group.Template
	if spec.Err() != nil || n.c.Kops != nil && n.group.EditedAt.After(n.c.Kops.AppliedAt) {
		return strictMetadata
	}
	return metadata{tokensOptional: spec.TokensOptional, hopLimit: max(spec.HopLimit, strictMetadata.hopLimit)}
}

// templatesMetadata returns the options that a template explains. While a weak version is the group's current
// one, it is the kind template that reports it. Once that is replaced, the nodes from it are reported here.
func (n *inspection) templatesMetadata(resource finding.Resource) metadata {
	from, ok := n.launchVersion()
	switch {
	case !ok || n.launcher == spotinst:
		return anyMetadata
	case from.exists && n.mayBeOfEarlierSpec(from, resource):
		return from.metadata
	case from.created.Truncate(time.Second).After(n.i.made): // It only stands in for a version that is not known.
		return strictMetadata
	case n.launcher == karpenter && !from.exists && (usesKopsTemplate(n.c, n.i) || n.c.Launch.Karpenter == kops.ProvisionerKarpenter):
		return metadata{hopLimit: 2} // Its default before version 1.
	case n.launcher == karpenter && !from.exists:
		return strictMetadata
	}
	current, ok := n.currentVersion()
	switch {
	case !ok:
		return anyMetadata
	case !from.exists && !current.exists:
		return strictMetadata
	case !from.exists:
		return current.metadata
	case !current.exists:
		return from.metadata
	default:
		return metadata{
			tokensOptional: from.metadata.tokensOptional && current.metadata.tokensOptional,
			hopLimit:       min(from.metadata.hopLimit, current.metadata.hopLimit),
		}
	}
}
