package config

import (
	"strings"

	"github.com/fleetward/fleetward/shared/text/choice"
)

// Exemption accepts a resource's drift for a time. With a source, it accepts
// only the security group rules for that source.
type Exemption struct {
	Kind     GuardedKind  `yaml:"kind,omitempty" blank:"refuse"`         // only this kind, where a group and a role share the name
	Type     ResourceType `yaml:"resourceType,omitempty" blank:"refuse"` // only this type of resource
	Resource string       `yaml:"resource"`                              // the resource's name, as plan shows it
	Source   Source       `yaml:"source,omitempty" blank:"refuse"`       // only the rules for this CIDR, prefix list or security group
	Until    Date         `yaml:"until"`
	Reason   string       `yaml:"reason,omitempty"`
}

// AppliesTo reports whether the exemption is for the kind. A source names a rule, in whichever kind has it.
func (e Exemption) AppliesTo(kind Kind) bool {
	return e.Kind == "" || Kind(e.Kind) == kind || e.Source != ""
}

// Names reports whether the exemption is for the resource of that type and name.
func (e Exemption) Names(resourceType, name string) bool {
	return strings.EqualFold(e.Resource, name) && (e.Type == "" || string(e.Type) == resourceType)
}

// GuardedKind is any Kind, whether it is repaired or only verified.
type GuardedKind Kind

// GuardedKinds lists them.
var GuardedKinds = []Kind{SSHKey, IAM, Bastion, Network, Template, Instance, Hybrid}

// UnmarshalText checks the spelling.
func (k *GuardedKind) UnmarshalText(text []byte) error {
	kind, err := choice.Pick("kind", string(text), GuardedKinds...)
	*k = GuardedKind(kind)
	return err
}

// ResourceType is a finding's resourceType.
type ResourceType string

// The types of the resources whose names follow from a spec.
const (
	KeyPair         ResourceType = "key pair"
	Role            ResourceType = "role"
	InstanceProfile ResourceType = "instance profile"
	Policy          ResourceType = "policy"
	OIDCProvider    ResourceType = "OIDC provider"
	StateStore      ResourceType = "state store"
	SecurityGroup   ResourceType = "security group"
	LoadBalancer    ResourceType = "load balancer"
	TargetGroup     ResourceType = "target group"
	ScalingGroup    ResourceType = "Auto Scaling group"
	LaunchTemplate  ResourceType = "launch template"
	DNSRecord       ResourceType = "DNS record"
	VPC             ResourceType = "VPC"
	// SpecField stands for what a field refers to, where the account lacks that.
	SpecField ResourceType = "spec field"
)

// ResourceTypes lists them.
var ResourceTypes = []ResourceType{
	KeyPair, Role, InstanceProfile, Policy, OIDCProvider, StateStore, SecurityGroup, LoadBalancer, TargetGroup,
	ScalingGroup, LaunchTemplate, DNSRecord, VPC, SpecField,
}

// UnmarshalText checks the spelling.
func (t *ResourceType) UnmarshalText(text []byte) (err error) {
	*t, err = choice.Pick("resource type", string(text), ResourceTypes...)
	return err
}
