// Package cluster is the typed form of a kOps cluster, with the names and tags
// that kOps derives from it. It reads no file and calls no cloud.
package cluster

import (
	"slices"
	"time"

	"github.com/fleetward/fleetward/shared/choice"
	"github.com/fleetward/fleetward/shared/publickey"
)

// Cluster is the desired state of one cluster. It is shared, so never modify it.
type Cluster struct {
	Name string
	Spec
	Groups    []InstanceGroup // sorted by name
	PublicKey *publickey.Key  // nil if there is none

	// Kops is set when kOps owns the resources, and nil when fleetward does.
	Kops *Kops
}

// Kops is what the state store says about kOps's own progress.
type Kops struct {
	// AppliedAt is when kOps last began an apply. It is zero if it never has.
	AppliedAt time.Time
	// Edit is the spec after a `kops edit` that has not been applied, or nil.
	Edit *Spec
	// Files lists the URLs of what was read. One that ends in a slash is a folder.
	Files []string
}

// Edited returns the cluster as it will be once kOps applies the pending edit, or nil.
func (c *Cluster) Edited() *Cluster {
	if c.Kops == nil || c.Kops.Edit == nil {
		return nil
	}
	edited := *c
	edited.Spec = *c.Kops.Edit
	return &edited
}

// Spec holds the fields of a kOps Cluster that fleetward uses.
type Spec struct {
	Generation int64
	Provider   Provider
	Region     string
	NetworkID  string
	Subnets    []Subnet
	Labels     map[string]string
	// SSHKeyName is nil when kOps derives the name, and empty for no key pair.
	SSHKeyName *string
	ConfigBase string
	KeyStore   string

	hasDNSTopology bool
}

// Provider is a cloud, as kOps names it.
type Provider string

// The clouds that fleetward knows.
const (
	AWS Provider = "aws"
	GCE Provider = "gce"
)

// UnmarshalText checks the spelling.
func (p *Provider) UnmarshalText(text []byte) (err error) {
	*p, err = choice.Pick("cloud provider", string(text), AWS, GCE)
	return err
}

// Subnet is one of the cluster's subnets.
type Subnet struct {
	Name   string     `yaml:"name"`
	ID     string     `yaml:"id"`
	Type   SubnetType `yaml:"type"`
	Zone   string     `yaml:"zone"`
	Region string     `yaml:"region"`
}

// SubnetType says what a subnet is for.
type SubnetType string

// The subnet types.
const (
	PublicSubnet    SubnetType = "Public"
	PrivateSubnet   SubnetType = "Private"
	UtilitySubnet   SubnetType = "Utility"
	DualStackSubnet SubnetType = "DualStack"
)

// UnmarshalText checks the spelling.
func (t *SubnetType) UnmarshalText(text []byte) (err error) {
	*t, err = choice.Pick("subnet type", string(text), PublicSubnet, PrivateSubnet, UtilitySubnet, DualStackSubnet)
	return err
}

// InstanceGroup holds the fields of a kOps InstanceGroup that fleetward uses.
type InstanceGroup struct {
	Name    string
	Role    Role
	Subnets []string
}

// Role is the job of an instance group.
type Role string

// The roles.
const (
	ControlPlane Role = "ControlPlane"
	APIServer    Role = "APIServer"
	Node         Role = "Node"
	Bastion      Role = "Bastion"
)

// UnmarshalText also takes Master, the control plane's older name.
func (r *Role) UnmarshalText(text []byte) (err error) {
	const master = "Master"
	if *r, err = choice.Pick("role", string(text), ControlPlane, master, APIServer, Node, Bastion); *r == master {
		*r = ControlPlane
	}
	return err
}

// GroupsOf returns the instance groups that have one of the roles.
func (c *Cluster) GroupsOf(roles ...Role) []InstanceGroup {
	return slices.DeleteFunc(slices.Clone(c.Groups), func(g InstanceGroup) bool { return !slices.Contains(roles, g.Role) })
}
