package bastion

import (
	"fmt"

	"github.com/fleetward/fleetward/shared/kinds/aws/edge/nlb"
	"github.com/fleetward/fleetward/shared/kinds/aws/edge/secgroup"
	"github.com/fleetward/fleetward/shared/kops"
)

const (
	typeField       = "spec.topology.bastion.loadBalancer.type"
	additionalField = "spec.topology.bastion.loadBalancer.additionalSecurityGroups"
	nameField       = "spec.topology.bastion.bastionPublicName"
)

// balancerOf returns the load balancer that kOps builds if there is a bastion.
func balancerOf(c *kops.Cluster) *nlb.Spec {
	name := c.ELBName(kops.BastionELB)
	spec := &nlb.Spec{
		Cluster: c, Serves: "the bastion", Name: name, TagName: c.BalancerTagName(),
		Group: c.BalancerGroupName(), Additional: c.Bastion.AdditionalGroups,
		Listeners: []nlb.WantedListener{{Port: secgroup.SSHPort, Traffic: "SSH", Targets: name}},
		TargetGroups: []nlb.WantedTargets{{
			Name: name, Traffic: "SSH", Protocol: "TCP", Port: secgroup.SSHPort,
			HealthChecks: []nlb.Settings{nlb.TCPCheck}, ScalingGroups: bastionGroups(c),
		}},
		Field: bastionField, AdditionalField: additionalField, AliasField: nameField,
	}
	if edited := c.Edited(); edited != nil {
		spec.EditedAdditional = edited.Bastion.AdditionalGroups
	}
	if hasRecords(c) {
		spec.Aliases = []string{c.Bastion.PublicName}
	}
	return spec
}

func bastionGroups(c *kops.Cluster) []string { return nlb.ScalingGroupNames(c, kops.Bastion) }

// hasRecords reports whether the spec gives the bastion DNS records.
func hasRecords(c *kops.Cluster) bool {
	return hasBastion(c) && c.Bastion.PublicName != "" && c.WhyNoDNS() == ""
}

func nameConflict(c *kops.Cluster) string {
	return fmt.Sprintf("%s asks for the DNS name %s, but %s, so there is no record for it.", nameField, c.Bastion.PublicName, c.WhyNoDNS())
}
