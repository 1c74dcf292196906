package nlb

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	dnstypes "github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/kops"
)

// Live is what the cloud holds of one load balancer.
type Live struct {
	Balancers     []*Balancer             // the cluster's, the current one first
	Claimants     []*Balancer             // those that only look like it
	Classic       string                  // the name of a classic load balancer that is tagged like it
	ScalingGroups map[string]ScalingGroup // those that belong behind it, by name
	OtherGroups   map[string]ScalingGroup // the rest that are tagged for a cluster

	TargetGroups    []*TargetGroup      // those that are named like its own
	TargetGroupARNs map[string]bool     // every one in the region
	Instances       map[string]Instance // read only for targets that no group lists

	ZoneID       string
	Records      []dnstypes.ResourceRecordSet // all that have the name of an alias
	ZoneMismatch error                        // why no zone is the spec's, though all could be read

	Failed FailedReads
	// Outdated is set once the load balancer has been deleted.
	Outdated bool
}

// FailedReads holds why each part could not be read. Such a part is empty, which then says nothing.
type FailedReads struct {
	Balancers, Classic, ScalingGroups, TargetGroups, Listeners, Attributes, Targets, Records error
}

// Join returns all the failures.
func (f FailedReads) Join() error {
	return errors.Join(f.Balancers, f.Classic, f.ScalingGroups, f.TargetGroups, f.Listeners, f.Attributes, f.Targets, f.Records)
}

// ScalingGroup is an Auto Scaling group.
type ScalingGroup struct {
	Tags         kops.Tags
	TargetGroups []string // ARNs
	Members      []string // in any state of their life cycle
	Template     string   // the id of its launch template
}

// Instance is what EC2 says of a target.
type Instance struct {
	tags   kops.Tags
	ending bool
}

// Balancer is a network load balancer.
type Balancer struct {
	ARN, Name       string
	DNSName, ZoneID string
	State           string
	Created         time.Time
	Internal        bool
	AddressType     string
	Groups          []string
	Subnets         []account.Subnet
	Tags            kops.Tags
	Listeners       []Listener // read only for the current one
}

// Groupless reports whether it was made without security groups. It can then never have one.
func (b *Balancer) Groupless() bool { return len(b.Groups) == 0 }

// Listener is one of a load balancer's.
type Listener struct {
	ARN, Protocol          string
	Port                   int32
	Targets                []string // the ARNs of the target groups that it forwards to
	Certificate, TLSPolicy string
	// MoreCertificates are those that it offers by SNI.
	MoreCertificates []string
}

// TargetGroup has its targets and attributes only if it is one of the current load balancer's.
type TargetGroup struct {
	ARN, Name string
	Tags      kops.Tags
	// Each of these is compared field by field.
	Fixed, Health, Attributes Settings
	Targets                   []Target // apart from those that are draining
}

// Target is an instance or an address, with the port that gets the traffic.
type Target struct {
	id   string
	port int32
}

func (t Target) String() string { return fmt.Sprint(t.id, " port ", t.port) }

// Settings maps the names of fields, as the API has them, to values.
type Settings map[string]string

// differences returns the wanted settings that live does not have.
func (wanted Settings) differences(live Settings) []plan.Field {
	var fields []plan.Field
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if live[name] != wanted[name] {
			fields = append(fields, plan.Field{Name: name, Before: live[name], After: wanted[name]})
		}
	}
	return fields
}

// Current returns the load balancer that is guarded, or nil.
func (l *Live) Current() *Balancer {
	if len(l.Balancers) == 0 {
		return nil
	}
	return l.Balancers[0]
}

// KnowsBalancer reports whether the reads have settled which load balancer is the cluster's, if any.
func (l *Live) KnowsBalancer() bool {
	return l.Failed.Balancers == nil && (l.Current() != nil || l.Failed.Classic == nil)
}

// IsClassic reports whether the load balancer is a classic one. A tag does not outweigh a network one.
func (l *Live) IsClassic() bool {
	return l.Classic != "" && l.Current() == nil && l.Failed.Balancers == nil
}

// HasGroupless reports whether one of the cluster's was made without security groups.
func (l *Live) HasGroupless() bool { return slices.ContainsFunc(l.Balancers, (*Balancer).Groupless) }

// SubnetIDs returns their ids.
func SubnetIDs(subnets []account.Subnet) []string {
	ids := make([]string, len(subnets))
	for i, s := range subnets {
		ids[i] = s.ID
	}
	return ids
}

// IsARN tells an ARN from a name or an id.
func IsARN(id string) bool { return strings.HasPrefix(id, "arn:") }

// NameInARN returns the name of a target group, of a load balancer, or of a listener's load balancer.
func NameInARN(arn string) string {
	parts := strings.Split(arn, "/")
	switch {
	case len(parts) > 3: // loadbalancer/net/NAME/ID
		return parts[2]
	case len(parts) > 1: // targetgroup/NAME/ID
		return parts[1]
	default:
		return ""
	}
}
