package bastion

import (
	"errors"
	"net/netip"
	"slices"
	"strings"
	"time"

	dnstypes "github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
)

// live is what the cloud holds. A pass over the security groups leaves the last part empty.
type live struct {
	vpc           string
	vpcTags       kops.Tags
	vpcRanges     []netip.Prefix
	subnets       []subnet
	groups        securityGroupSet
	holders       map[string]string       // for some groups' ids, something that has the group and is no load balancer
	balancers     []*balancer             // the bastion's, the current one first
	claimants     []*balancer             // those that only look like the bastion's
	classic       string                  // the name of a classic load balancer that is tagged as the bastion's
	scalingGroups map[string]scalingGroup // the bastion's, by name

	targetGroups    []*targetGroup  // those that are named like the bastion's
	targetGroupARNs map[string]bool // every one in the region
	zoneID          string
	records         []dnstypes.ResourceRecordSet // all that have the bastion's name

	zoneMismatch error // why no zone is the spec's, though all could be read

	earlier earlier
	failed  failedReads
	// outdated is set once the load balancer has been deleted.
	outdated bool
}

// earlier is what earlier surveys saw.
type earlier struct {
	ids  map[string]finding.Resource
	open map[finding.Subject]finding.Finding
	vpc  string // the one that the cluster's security groups were in
}

// failedReads holds why each part of live could not be read. Such a part is empty, which then says nothing.
type failedReads struct {
	groups, holders, subnets, balancers, classic, scalingGroups, targetGroups, listeners, attributes, records error
}

func (f failedReads) join() error {
	return errors.Join(f.groups, f.holders, f.subnets, f.balancers, f.classic, f.scalingGroups, f.targetGroups, f.listeners,
		f.attributes, f.records)
}

type scalingGroup struct {
	tags         kops.Tags
	targetGroups []string // ARNs
}

type securityGroup struct {
	id, name string
	tags     kops.Tags
	rules    []liveRule // read only for guarded groups, and kOps's unused ones
	// hasEgress is from the list of groups, and shows up a list of rules that is falsely empty.
	hasEgress bool
	// fresh is set on a group that this session created.
	fresh bool
}

// liveRule is a rule with what does not count when rules are compared. A peer group is given by its id.
type liveRule struct {
	rule
	id, description string
	tags            kops.Tags
}

// securityGroupSet holds every group of the VPC.
type securityGroupSet []*securityGroup

// find returns the group with that key, or nil. EC2 ignores the case of names.
func (set securityGroupSet) find(key string) *securityGroup {
	for _, group := range set {
		if isOwnGroup(key) && group.id == key || !isOwnGroup(key) && strings.EqualFold(group.name, key) {
			return group
		}
	}
	return nil
}

// of returns the group that is the peer, or nil.
func (set securityGroupSet) of(p peer) *securityGroup {
	if !p.isGroup() {
		return nil
	}
	return set.find(p.group)
}

type balancer struct {
	arn, name       string
	dnsName, zoneID string
	state           string
	created         time.Time
	internal        bool
	addressType     string
	groups          []string
	subnets         []subnet
	tags            kops.Tags
	listeners       []listener // read only for the current one
}

// groupless reports whether it was made without security groups. It can then never have one.
func (b *balancer) groupless() bool { return len(b.groups) == 0 }

type listener struct {
	arn, protocol string
	port          int32
	targets       []string // the ARNs of the target groups that it forwards to
}

type targetGroup struct {
	arn, name string
	tags      kops.Tags
	// Each of these is compared field by field.
	fixed, health, attributes settings
}

// settings maps the names of fields, as the API has them, to values.
type settings map[string]string

// current returns the bastion's load balancer, or nil.
func (l *live) current() *balancer {
	if len(l.balancers) == 0 {
		return nil
	}
	return l.balancers[0]
}

// knowsBalancer reports whether the reads have settled which load balancer is the bastion's, if any.
func (l *live) knowsBalancer() bool {
	return l.failed.balancers == nil && (l.current() != nil || l.failed.classic == nil)
}

// isClassic reports whether the bastion is behind a classic load balancer. A tag does not outweigh a network one.
func (l *live) isClassic() bool {
	return l.classic != "" && l.current() == nil && l.failed.balancers == nil
}

func (l *live) hasGroupless() bool { return slices.ContainsFunc(l.balancers, (*balancer).groupless) }

// grouplessRanges returns the ranges of the subnets that groupless load balancers are in now.
// The bastion must admit those, even after the spec has moved on.
func (l *live) grouplessRanges() (ranges []peer) {
	for _, s := range l.subnets {
		isIn := func(b *balancer) bool { return b.groupless() && slices.Contains(subnetIDs(b.subnets), s.ID) }
		if s.CIDR != "" && slices.ContainsFunc(l.balancers, isIn) {
			ranges = append(ranges, cidrPeer(s.CIDR))
		}
	}
	return ranges
}
