// Package desired describes, by name, the resources that a spec asks for. Its JSON is a public format.
// Nothing here has been looked up, so the network is only referred to.
package desired

import (
	"encoding/json"
	"slices"

	"github.com/fleetward/fleetward/shared/kops"
)

// ZoneMarker stands for the DNS zone's id in a policy that HasZone.
const ZoneMarker = "{DNS zone}"

// Resources are those of one cluster. One that is Existing is the user's own: it is referred to, and never defined.
type Resources struct {
	Cluster        string          `json:"cluster"`
	Region         string          `json:"region"`
	Network        Network         `json:"network"`
	KeyPairs       []KeyPair       `json:"keyPairs"`
	Roles          []Role          `json:"roles"`
	Profiles       []Profile       `json:"instanceProfiles"`
	SecurityGroups []SecurityGroup `json:"securityGroups"`
	Bastion        *Bastion        `json:"bastion"`
	Notes          []string        `json:"notes"`
}

// New returns a cluster's resources before any kind has added its own.
func New(c *kops.Cluster) *Resources {
	return &Resources{
		Cluster: c.Name, Region: c.Region, Network: Network{Subnets: []Subnet{}},
		KeyPairs: []KeyPair{}, Roles: []Role{}, Profiles: []Profile{}, SecurityGroups: []SecurityGroup{}, Notes: []string{},
	}
}

// Network holds those parts of the network that the resources refer to.
type Network struct {
	VPC     *VPC     `json:"vpc,omitempty"`
	Subnets []Subnet `json:"subnets"`
	Zone    *Zone    `json:"dnsZone,omitempty"`
}

// VPC has an id or a Name tag.
type VPC struct {
	ID      string `json:"id,omitempty"`
	NameTag string `json:"nameTag,omitempty"`
}

// Subnet is found by the first that it has of an id, a range and a Name tag.
type Subnet struct {
	Name    string `json:"name"`
	ID      string `json:"id,omitempty"`
	CIDR    string `json:"cidr,omitempty"`
	NameTag string `json:"nameTag,omitempty"`
}

// Zone has an id, a name, or neither where the spec leaves it to a search.
type Zone struct {
	ID      string `json:"id,omitempty"`
	Name    string `json:"name,omitempty"`
	Private bool   `json:"private"`
}

// KeyPair is an EC2 key pair.
type KeyPair struct {
	Name      string    `json:"name"`
	Existing  bool      `json:"existing,omitempty"`
	Keep      bool      `json:"keep,omitempty"` // set where other clusters may come to share it
	PublicKey string    `json:"publicKey,omitempty"`
	Tags      kops.Tags `json:"tags,omitempty"`
}

// Role is an IAM role.
type Role struct {
	Name     string          `json:"name"`
	Trust    json.RawMessage `json:"trustPolicy"`
	Boundary string          `json:"permissionsBoundary,omitempty"`
	Inline   []Policy        `json:"inlinePolicies"`
	Attached []string        `json:"attachedPolicies"`
	Tags     kops.Tags       `json:"tags"`
}

// Policy is an inline policy.
type Policy struct {
	Name     string          `json:"name"`
	Document json.RawMessage `json:"document"`
	HasZone  bool            `json:"-"`
}

// Profile is an instance profile, which holds the role of the same name unless it is Existing.
type Profile struct {
	Name     string    `json:"name"`
	Existing bool      `json:"existing,omitempty"`
	Tags     kops.Tags `json:"tags,omitempty"`
}

// SecurityGroup has its id for a name if it is Existing.
type SecurityGroup struct {
	Name        string    `json:"name"`
	Existing    bool      `json:"existing,omitempty"`
	Description string    `json:"description,omitempty"`
	Tags        kops.Tags `json:"tags,omitempty"`
	Rules       []Rule    `json:"rules"`
}

// Rule has exactly one peer. For ICMP, its ports are the type and the code.
type Rule struct {
	Direction string `json:"direction"` // ingress or egress
	Protocol  string `json:"protocol"`  // -1 for all
	FromPort  int32  `json:"fromPort"`
	ToPort    int32  `json:"toPort"`

	IPv4       string `json:"cidrIPv4,omitempty"`
	IPv6       string `json:"cidrIPv6,omitempty"`
	PrefixList string `json:"prefixList,omitempty"`
	Group      string `json:"securityGroup,omitempty"`
	// Subnet stands for the range of a subnet whose spec states none.
	Subnet string `json:"subnet,omitempty"`

	Tags kops.Tags `json:"tags,omitempty"`
}

// HasPorts reports whether FromPort and ToPort mean anything for the rule's protocol.
func (r Rule) HasPorts() bool {
	return slices.Contains([]string{"tcp", "udp", "icmp", "icmpv6"}, r.Protocol)
}

// AllProtocols is how EC2 spells any protocol.
const AllProtocols = "-1"

// Bastion is the network load balancer, whose one listener forwards TCP on Port to the target group.
type Bastion struct {
	Name           string      `json:"loadBalancer"`
	Scheme         string      `json:"scheme"`
	AddressType    string      `json:"ipAddressType"`
	Subnets        []string    `json:"subnets"`
	SecurityGroups []string    `json:"securityGroups"`
	Tags           kops.Tags   `json:"tags"`
	Port           int         `json:"port"`
	TargetGroup    TargetGroup `json:"targetGroup"`
	// DNSName, if set, gets A and AAAA aliases.
	DNSName string `json:"dnsName,omitempty"`
}

// TargetGroup is checked over TCP.
type TargetGroup struct {
	Name              string            `json:"name"`
	CheckInterval     int               `json:"healthCheckIntervalSeconds"`
	CheckThreshold    int               `json:"healthCheckThreshold"`
	Attributes        map[string]string `json:"attributes"`
	Tags              kops.Tags         `json:"tags"`
	AutoScalingGroups []string          `json:"autoScalingGroups"`
}
