package cluster

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/fleetward/fleetward/shared/choice"
	"github.com/fleetward/fleetward/shared/policy"
	"github.com/fleetward/fleetward/shared/yamlfile"
)

// IAMSpec is what the spec says about the cluster's roles.
type IAMSpec struct {
	Additional     map[Role]policy.Document
	External       map[Role][]PolicyARN
	Boundary       PolicyARN // empty for none
	AllowsRegistry bool
	// BackupStores are the URLs of etcd's backups, where the spec states them.
	BackupStores []string
}

// PolicyKey returns the role's key in additionalPolicies and externalPolicies.
func (r Role) PolicyKey() string {
	return map[Role]string{ControlPlane: "master", APIServer: "apiserver", Node: "node", Bastion: "bastion"}[r]
}

// Roles lists every role.
var Roles = []Role{ControlPlane, APIServer, Node, Bastion}

// roleKey is a Role, as the maps of policies spell it.
type roleKey Role

func (k *roleKey) UnmarshalText(text []byte) error {
	key, err := choice.Pick("role", string(text), "master", "control-plane", "apiserver", "node", "bastion")
	*k = roleKey(ControlPlane)
	for _, role := range Roles {
		if role.PolicyKey() == key {
			*k = roleKey(role)
		}
	}
	return err
}

// statements is an entry of additionalPolicies.
type statements struct{ policy.Document }

func (s *statements) UnmarshalText(text []byte) (err error) {
	s.Document, err = policy.ParseStatements(string(text))
	return err
}

// PolicyARN is the ARN of a managed policy.
type PolicyARN string

// ProfileARN is the ARN of an instance profile.
type ProfileARN string

var iamARN = regexp.MustCompile(`^arn:aws[a-z-]*:iam::(?:\d+|aws):(policy|instance-profile)/(?:[\w+=,.@-]+/)*[\w+=,.@-]+$`)

func checkARN(text []byte, resource string) (string, error) {
	arn := strings.TrimSpace(string(text))
	if match := iamARN.FindStringSubmatch(arn); match == nil || match[1] != resource {
		return "", fmt.Errorf("%.120q is not an ARN of the form arn:aws:iam::ACCOUNT:%s/NAME", text, resource)
	}
	return arn, nil
}

// UnmarshalText checks the form.
func (a *PolicyARN) UnmarshalText(text []byte) error {
	arn, err := checkARN(text, "policy")
	*a = PolicyARN(arn)
	return err
}

// UnmarshalText checks the form.
func (a *ProfileARN) UnmarshalText(text []byte) error {
	arn, err := checkARN(text, "instance-profile")
	*a = ProfileARN(arn)
	return err
}

// Name returns the profile's name, without its path.
func (a ProfileARN) Name() string { return string(a[strings.LastIndex(string(a), "/")+1:]) }

type iamFields struct {
	AdditionalPolicies map[roleKey]statements  `yaml:"additionalPolicies"`
	ExternalPolicies   map[roleKey][]PolicyARN `yaml:"externalPolicies"`
	IAM                struct {
		Boundary       PolicyARN `yaml:"permissionsBoundary"`
		AllowsRegistry bool      `yaml:"allowContainerRegistry"`
	} `yaml:"iam"`
	EtcdClusters []struct {
		Backups struct {
			Store string `yaml:"backupStore"`
		} `yaml:"backups"`
	} `yaml:"etcdClusters"`
}

func (spec *IAMSpec) read(document yamlfile.Document) error {
	f, err := decodeSpec[iamFields](document)
	*spec = IAMSpec{
		Additional: map[Role]policy.Document{}, External: map[Role][]PolicyARN{},
		Boundary: f.IAM.Boundary, AllowsRegistry: f.IAM.AllowsRegistry,
	}
	for key, additional := range f.AdditionalPolicies {
		spec.Additional[Role(key)] = additional.Document
	}
	for key, arns := range f.ExternalPolicies {
		spec.External[Role(key)] = arns
	}
	for _, etcd := range f.EtcdClusters {
		if etcd.Backups.Store != "" {
			spec.BackupStores = append(spec.BackupStores, etcd.Backups.Store)
		}
	}
	return err
}

// checkProfiles refuses one profile under two roles, which would give each the other's permissions.
func (c *Cluster) checkProfiles() error {
	users := map[string]InstanceGroup{}
	for _, group := range c.Groups {
		name := strings.ToLower(c.ProfileName(group))
		if other, used := users[name]; used && other.Role != group.Role {
			return fmt.Errorf("spec.iam.profile of InstanceGroup %s: %s (%s) and %s (%s) use one profile, %s",
				group.Name, other.Name, other.Role, group.Name, group.Role, c.ProfileName(group))
		}
		users[name] = group
	}
	return nil
}

// Partition returns the AWS partition of the cluster's region.
func (s Spec) Partition() string {
	for prefix, partition := range map[string]string{"cn-": "aws-cn", "us-gov-": "aws-us-gov", "eusc-": "aws-eusc"} {
		if strings.HasPrefix(s.Region, prefix) {
			return partition
		}
	}
	return "aws"
}
