package engine

import (
	"cmp"
	"strings"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/kops"
)

func (r *roll) addNetwork(c *kops.Cluster) {
	for _, group := range c.Groups {
		name := cmp.Or(string(group.GroupOverride), c.SecurityGroupName(group.Role))
		r.add(config.Bastion, config.SecurityGroup, name)
		if group.Role != kops.Bastion {
			r.add(config.Network, config.SecurityGroup, name)
		}
	}
	r.add(config.Bastion, config.VPC, c.Name)
}

func (r *roll) addBastion(c *kops.Cluster) {
	bastions := c.GroupsOf(kops.Bastion)
	if len(bastions) == 0 {
		return
	}
	r.add(config.Bastion, config.SecurityGroup, c.BalancerGroupName())
	for _, id := range c.Bastion.AdditionalGroups {
		r.add(config.Bastion, config.SecurityGroup, string(id))
	}
	r.add(config.Bastion, config.DNSRecord, c.Bastion.PublicName)
	r.add(config.Bastion, config.SpecField, "spec.dnsZone")
	r.add(config.Bastion, config.SpecField, "spec.subnets")
	for _, subnet := range c.Subnets {
		r.add(config.Bastion, config.SpecField, "spec.subnets["+subnet.Name+"]")
	}
	for _, group := range bastions {
		r.add(config.Bastion, config.ScalingGroup, c.AutoScalingGroupName(group))
	}
	balancer := c.BalancerName("")
	if len(r.found) == 0 && c.MayNameBalancer(strings.ToLower(r.name)) { // Only the cloud knows a later revision.
		balancer = r.name
	}
	r.add(config.Bastion, config.LoadBalancer, balancer)
	r.add(config.Bastion, config.TargetGroup, balancer)
}
