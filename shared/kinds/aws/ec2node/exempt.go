package ec2node

import (
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/kinds/aws/edge/secgroup"
	"github.com/fleetward/fleetward/shared/kops"
)

// exemptions are those in force for a cluster's nodes. Its methods are pure.
//
//	resource                                     source   covers
//	a group's id or name                         -        that group, on every node
//	a group's id or name                         any      that group's rules from that source
//	none, the cluster, an instance or its group  a group  that group, on those nodes
//	an instance or an instance group             -        all that those nodes expose, or that of the resourceType
//	the cluster                                  -        public addresses and metadata options, or that of the resourceType
type exemptions struct {
	c   *kops.Cluster
	all []config.Exemption
}

// covering returns the exemption for an exposure, whatever its group admits, or nil.
func (s exemptions) covering(x exposure) *config.Exemption {
	for _, e := range s.all {
		namesNode := strings.EqualFold(e.Resource, x.node.id) || s.c.IsNameOf(x.group, e.Resource)
		namesCluster := strings.EqualFold(e.Resource, s.c.Name)
		var covers bool
		switch {
		case e.Type != "" && !x.is(e.Type):
		case e.Source != "":
			namesRole := strings.EqualFold(e.Resource, s.c.SecurityGroupName(x.group.Role))
			covers = string(e.Source) == x.held.id && (e.Resource == "" || namesCluster || namesNode || namesRole || s.namesGroup(e, x))
		case x.is(config.SecurityGroup):
			covers = namesNode || namesCluster && e.Type != "" || s.namesGroup(e, x)
		default:
			covers = namesNode || namesCluster
		}
		if covers {
			return &e
		}
	}
	return nil
}

// namesGroup believes a name only in the cluster's VPC, where no other group can have it.
// Anyone may call a new group after an instance, an instance group or the cluster, so those names never mean one.
func (s exemptions) namesGroup(e config.Exemption, x exposure) bool {
	name := strings.ToLower(e.Resource)
	isGroups := slices.ContainsFunc(s.c.Groups, func(g kops.InstanceGroup) bool { return s.c.IsNameOf(g, name) })
	isNodes := isInstanceID(name) || strings.EqualFold(name, s.c.Name) || isGroups
	byName := name == x.held.name && x.held.vpc == x.node.vpc && !isNodes
	return x.is(config.SecurityGroup) && name != "" && (e.Type == "" || x.is(e.Type)) && (name == x.held.id || byName)
}

// withoutExemptRules also returns the exemption, if that leaves none.
func (s exemptions) withoutExemptRules(x exposure, rules []secgroup.LiveRule) ([]secgroup.LiveRule, *config.Exemption) {
	var last *config.Exemption
	for _, e := range s.all {
		if e.Source != "" && s.namesGroup(e, x) {
			isExempt := func(r secgroup.LiveRule) bool { return r.Peer.String() == string(e.Source) }
			rules, last = slices.DeleteFunc(slices.Clone(rules), isExempt), &e
		}
	}
	if len(rules) > 0 {
		return rules, nil
	}
	return nil, last
}
