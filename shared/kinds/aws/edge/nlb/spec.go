// Package nlb reads, compares and writes a network load balancer of kOps's, with its listeners, target groups, targets and DNS aliases.
// A kind says in a Spec what kOps builds.
package nlb

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/fleetward/fleetward/shared/kops"
)

// Spec is what kOps builds of one load balancer.
type Spec struct {
	Cluster *kops.Cluster
	// Serves names what is behind it, as in "the bastion".
	Serves  string
	Name    kops.ELBName
	TagName string
	// Production is set where workloads rely on it, so that more of what could cut their traffic is risky.
	Production bool

	Group string // the key of its own security group
	// Additional are the user's groups for it, and editedAdditional those of a pending `kops edit`.
	Additional, EditedAdditional []kops.GroupID

	Listeners    []WantedListener
	TargetGroups []WantedTargets // The first is the one that it always has.
	Aliases      []string        // the DNS names that lead to it

	// These name the fields of the spec that are behind it, its additional groups and its aliases.
	Field, AdditionalField, AliasField string
}

// WantedListener is a listener that kOps makes.
type WantedListener struct {
	Port int32
	// Traffic says what it is for, as in SSH.
	Traffic string
	Targets kops.ELBName
	// Certificate and TLSPolicy are set where it ends TLS.
	Certificate, TLSPolicy string
	// Optional is set where only another release of kOps makes it. It is then compared if it is there, and never missing.
	Optional bool
}

func (w WantedListener) protocol() string {
	if w.Certificate != "" {
		return "TLS"
	}
	return "TCP"
}

// WantedTargets is a target group that kOps makes.
type WantedTargets struct {
	Name     kops.ELBName
	Traffic  string
	Protocol string
	Port     int32
	// HealthChecks are those that kOps's releases give it, the cluster's own first.
	HealthChecks  []Settings
	ScalingGroups []string
	Optional      bool // as for a listener
}

// The numbers of kOps's health checks.
const (
	CheckInterval  = 10
	CheckThreshold = 2
	checkTimeout   = 10 // ELB's default, which kOps leaves
)

const trafficPort = "traffic-port"

// TCPCheck is kOps's usual health check.
var TCPCheck = Settings{
	"protocol": "TCP", "port": trafficPort, "intervalSeconds": strconv.Itoa(CheckInterval),
	"healthyThreshold": strconv.Itoa(CheckThreshold), "unhealthyThreshold": strconv.Itoa(CheckThreshold),
}

// HTTPSCheck returns the same check over HTTPS.
func HTTPSCheck(path string) Settings {
	check := maps.Clone(TCPCheck)
	check["protocol"], check["path"] = "HTTPS", path
	return check
}

// WantedAttributes are those that kOps gives every target group.
var WantedAttributes = Settings{
	"deregistration_delay.timeout_seconds":                "30",
	"deregistration_delay.connection_termination.enabled": "true",
}

// Fixed returns the settings that no call can change.
func (w WantedTargets) Fixed(vpc string) Settings {
	return Settings{"protocol": w.Protocol, "port": fmt.Sprint(w.Port), "targetType": "instance", "vpc": vpc}
}

// ScalingGroupNames returns the Auto Scaling groups of the roles.
func ScalingGroupNames(c *kops.Cluster, roles ...kops.Role) (names []string) {
	for _, group := range c.GroupsOf(roles...) {
		names = append(names, c.AutoScalingGroupName(group))
	}
	return names
}

// isCautious reports whether only a person may redirect or cut off traffic. Beside kOps, nothing is put back that was not seen
// at work, and nothing that a spec gave is taken away. A manifest has no such memory.
func (s *Spec) isCautious() bool { return s.Production && s.Cluster.Kops == nil }

// scalingGroups returns all that are behind the load balancer: those of its first target group.
func (s *Spec) scalingGroups() []string { return s.TargetGroups[0].ScalingGroups }

func (s *Spec) targetsNamed(name kops.ELBName) WantedTargets {
	return s.TargetGroups[slices.IndexFunc(s.TargetGroups, func(w WantedTargets) bool { return w.Name == name })]
}

// mayName reports whether the load balancer or one of its target groups may have that name.
func (s *Spec) mayName(name string) bool {
	return s.Name.MayName(name) || slices.ContainsFunc(s.TargetGroups, func(w WantedTargets) bool { return w.Name.MayName(name) })
}

// Scheme spells who can reach a load balancer as ELB does.
func Scheme(internal bool) string {
	if internal {
		return "internal"
	}
	return "internet-facing"
}

// The types of addresses.
const (
	IPv4      = "ipv4"
	DualStack = "dualstack"
)
