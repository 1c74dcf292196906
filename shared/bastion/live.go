package bastion

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	dnstypes "github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/fleetward/fleetward/shared/cluster"
)

// live is what the cloud holds. A pass over the security groups leaves the last part empty.
type live struct {
	vpc           string
	vpcRanges     []netip.Prefix
	subnets       []subnet
	groups        securityGroupSet
	balancers     []*balancer         // the bastion's, the current one first
	classic       string              // the name of the bastion's classic load balancer, if it has one
	scalingGroups map[string][]string // the bastion's Auto Scaling groups, with the ARNs of their target groups

	targetGroups    []*targetGroup  // the bastion's, of every revision
	targetGroupARNs map[string]bool // every one in the region
	zoneID          string
	records         []dnstypes.ResourceRecordSet // all that have the bastion's name

	// outdated is set once the load balancer has been deleted.
	outdated bool
}

type securityGroup struct {
	id, name string
	tags     cluster.Tags
	rules    []liveRule // read only for guarded groups
	// fresh is set on a group that this session created.
	fresh bool
}

// liveRule is a rule with what does not count when rules are compared. A peer group is given by its id.
type liveRule struct {
	rule
	id, description string
	tags            cluster.Tags
}

// securityGroupSet holds every group of the VPC.
type securityGroupSet []*securityGroup

// find returns the group with that id or name, or nil. EC2 ignores the case of names.
func (set securityGroupSet) find(key string) *securityGroup {
	if i := slices.IndexFunc(set, func(g *securityGroup) bool { return g.id == key || strings.EqualFold(g.name, key) }); i >= 0 {
		return set[i]
	}
	return nil
}

type balancer struct {
	arn, name       string
	dnsName, zoneID string
	state           string
	internal        bool
	addressType     string
	groups          []string
	subnets         []subnet
	tags            cluster.Tags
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
	tags      cluster.Tags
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

// healthCheckRanges returns the ranges of the subnets that groupless load balancers are in now.
// The bastion must admit those, even after the spec has moved on.
func (l *live) healthCheckRanges() (ranges []string) {
	for _, s := range l.subnets {
		if slices.ContainsFunc(l.balancers, func(b *balancer) bool { return b.groupless() && slices.Contains(subnetIDs(b.subnets), s.ID) }) && s.CIDR != "" {
			ranges = append(ranges, s.CIDR)
		}
	}
	return ranges
}

func (l *live) revision() string {
	if b := l.current(); b != nil {
		return b.tags[cluster.RevisionTag]
	}
	return ""
}

// currentTargets returns the target group of the load balancer's revision, or nil.
func (l *live) currentTargets(c *cluster.Cluster) *targetGroup {
	byName := func(g *targetGroup) bool { return g.name == c.BalancerName(l.revision()) }
	byTag := func(g *targetGroup) bool { return c.Owns(g.tags) && revisionOf(g.tags) == parseRevision(l.revision()) }
	for _, matches := range []func(*targetGroup) bool{byName, byTag} {
		if i := slices.IndexFunc(l.targetGroups, matches); i >= 0 {
			return l.targetGroups[i]
		}
	}
	return nil
}

func revisionOf(tags cluster.Tags) int64 { return parseRevision(tags[cluster.RevisionTag]) }

// parseRevision takes no revision, and junk, as 0.
func parseRevision(text string) int64 {
	revision, _ := strconv.ParseInt(text, 10, 64)
	return revision
}
