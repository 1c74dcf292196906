package engine

import (
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/kops"
)

// namesake is a guarded resource that bears a given name.
type namesake struct {
	kind         config.Kind
	resourceType config.ResourceType
}

// namesakes returns what the spec calls by a name, in every kind. It reads no cloud
// and links no kind, so each function gives the answer that the CLI does.
func namesakes(c *kops.Cluster, name string) []namesake {
	var found []namesake
	add := func(kind config.Kind, resourceType config.ResourceType, candidate string) {
		if strings.EqualFold(candidate, name) && !slices.Contains(found, namesake{kind, resourceType}) {
			found = append(found, namesake{kind, resourceType})
		}
	}
	keyPair, _ := c.KeyPairName()
	add(config.SSHKey, config.KeyPair, keyPair)
	for _, role := range c.ManagedRoles() {
		add(config.IAM, config.Role, c.RoleName(role))
	}
	for _, group := range c.Groups {
		add(config.IAM, config.InstanceProfile, c.ProfileName(group))
		if group.GroupOverride == "" {
			add(config.Bastion, config.SecurityGroup, c.SecurityGroupName(group.Role))
		}
		add(config.Bastion, config.SecurityGroup, string(group.GroupOverride))
	}
	add(config.Bastion, config.VPC, c.Name)
	bastions := c.GroupsOf(kops.Bastion)
	if len(bastions) == 0 {
		return found
	}
	add(config.Bastion, config.SecurityGroup, c.BalancerGroupName())
	for _, id := range c.Bastion.AdditionalGroups {
		add(config.Bastion, config.SecurityGroup, string(id))
	}
	add(config.Bastion, config.DNSRecord, c.Bastion.PublicName)
	add(config.Bastion, config.SpecField, "spec.dnsZone")
	add(config.Bastion, config.SpecField, "spec.subnets")
	for _, subnet := range c.Subnets {
		add(config.Bastion, config.SpecField, "spec.subnets["+subnet.Name+"]")
	}
	for _, group := range bastions {
		add(config.Bastion, config.ScalingGroup, c.AutoScalingGroupName(group))
	}
	balancer := c.BalancerName("")
	if len(found) == 0 && c.MayNameBalancer(strings.ToLower(name)) { // Only the cloud knows a later revision.
		balancer = name
	}
	add(config.Bastion, config.LoadBalancer, balancer)
	add(config.Bastion, config.TargetGroup, balancer)
	return found
}

// companions maps a resource to the one whose name it always has. People take the two for one thing.
var companions = map[config.ResourceType]config.ResourceType{
	config.InstanceProfile: config.Role,
	config.TargetGroup:     config.LoadBalancer,
}

// distinct leaves out each resource whose companion is there too.
func distinct(all []namesake) []namesake {
	return slices.DeleteFunc(slices.Clone(all), func(n namesake) bool {
		return slices.Contains(all, namesake{n.kind, companions[n.resourceType]})
	})
}
