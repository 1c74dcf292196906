package bastion

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
)

func intents(c *kops.Cluster) []plan.Intent {
	all := slices.Concat(groupIntents(c), balancerIntents(c), recordIntents(c))
	all = append(all, intent(vpcResource(c), "is %s", cmp.Or(c.NetworkID, "made by kOps")))
	// Every resource gets every label, and an auditor needs to read that once.
	for key, value := range c.Labels {
		all = append(all, intent(fieldResource("spec.cloudLabels"), "the tag %q = %q", key, value))
	}
	slices.SortFunc(all, func(a, b plan.Intent) int {
		return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Text, b.Text))
	})
	return slices.Compact(all)
}

func intent(resource finding.Resource, format string, args ...any) plan.Intent {
	return plan.Intent{Resource: resource, Text: fmt.Sprintf(format, args...)}
}

func access(resource finding.Resource, format string, args ...any) plan.Intent {
	i := intent(resource, format, args...)
	i.Access = true
	return i
}

// groupIntents leaves out egress and ICMP, which come and go with the groups and the rules for SSH.
func groupIntents(c *kops.Cluster) (all []plan.Intent) {
	layout := direct
	if hasBastion(c) {
		layout = guardedNLB
	}
	for _, key := range guardedKeys(c) {
		all = append(all, intent(groupResource(key), "exists"))
	}
	for _, g := range slices.AppendSeq(serviceGrants(c), maps.Keys(desiredGrants(c, nil, layout))) {
		if g.admitsSSH() {
			all = append(all, ruleIntent(g))
		}
	}
	subnets, _ := eligibleSubnets(c)
	for _, s := range subnets {
		// The range of the user's own subnet is the cloud's to say, and kOps fills it in.
		if s.ID != "" || s.CIDR == "" {
			all = append(all, access(groupResource(c.BalancerGroupName()), "tcp %d from the subnet %s", sshPort, cmp.Or(s.ID, s.Name)))
		} else {
			all = append(all, ruleIntent(grant{c.BalancerGroupName(), sshFrom(cidrPeer(string(s.CIDR)))}))
		}
	}
	return all
}

func ruleIntent(g grant) plan.Intent {
	// No one holds a range that is wider, so two halves of the internet count as all of it.
	const widestAllocation = 8
	i := access(groupResource(g.group), "%s", g.traffic())
	i.Grave = g.peer.isPublic(nil) && g.peer.cidr.Bits() < widestAllocation
	return i
}

func balancerIntents(c *kops.Cluster) []plan.Intent {
	if !hasBastion(c) {
		return nil
	}
	resource := finding.Resource{Type: balancerType, Name: c.BalancerName("")}
	targets := targetGroupResource(c.TargetGroupName(""))
	reach := intent(resource, "is %s", scheme(c.Bastion.Internal))
	reach.Access = !c.Bastion.Internal
	all := []plan.Intent{
		reach,
		intent(resource, "has the address type %s", addressType(c)),
		intent(targets, "takes SSH from the load balancer"),
		intent(fieldResource(subnetsField), "has subnets for the load balancer"),
	}
	for _, id := range c.Bastion.AdditionalGroups {
		all = append(all, access(resource, "whatever the security group %s admits", id), intent(groupResource(string(id)), "exists"))
	}
	subnets, _ := eligibleSubnets(c)
	for _, s := range subnets {
		all = append(all, intent(subnetResource(s), "exists"))
	}
	for _, s := range bestPerZone(c, subnets) {
		all = append(all, intent(resource, "is in the subnet %s", cmp.Or(s.ID, s.Name)))
	}
	for _, name := range scalingGroupNames(c) {
		all = append(all, intent(scalingGroupResource(name), "is behind the load balancer"))
	}
	return all
}

// recordIntents does not name the zone, which kOps fills in where the spec has none.
func recordIntents(c *kops.Cluster) []plan.Intent {
	zone := fieldResource("spec.dnsZone")
	switch {
	case !hasBastion(c) || c.Bastion.PublicName == "":
		return nil
	case !hasRecords(c):
		return []plan.Intent{intent(zone, "is unused, though the bastion is to be called %s", c.Bastion.PublicName)}
	}
	visibility := "public"
	if c.DNS == kops.PrivateDNS {
		visibility = "private"
	}
	return []plan.Intent{intent(zone, "is a %s zone", visibility), intent(recordResource(c), "leads to the load balancer")}
}
