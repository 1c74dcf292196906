package ec2node

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kinds/aws/edge/secgroup"
	"github.com/fleetward/fleetward/shared/kops"
)

func servesAPI(role kops.Role) bool { return role == kops.ControlPlane || role == kops.APIServer }

// mayBePublic takes a prefix list to be so, since its entries are not read.
func mayBePublic(source secgroup.Peer, vpc []netip.Prefix) bool {
	return source.IsPublic(vpc) || source.IsPrefixList()
}

// ruleSeverity says what a rule exposes on a node of that instance group.
//
//	                  SSH, or a service of the cluster  anything else
//	from everyone     critical                          high
//	a public source   high                              high
//	any other source  high                              medium
//
// ICMP reaches no service, and is low from anywhere.
func ruleSeverity(c *kops.Cluster, vpc []netip.Prefix, group kops.InstanceGroup, r secgroup.Rule) finding.Severity {
	// A rule reaches the same services in any of a node's groups as it would in its main one.
	main := cmp.Or(string(group.GroupOverride), c.SecurityGroupName(group.Role))
	givesControl := r.AdmitsSSH() || secgroup.Exposure(c, main, r) != ""
	switch {
	case strings.HasPrefix(r.Protocol, "icmp"):
		return finding.Low
	case givesControl && r.Peer.IsEveryone():
		return finding.Critical
	case givesControl || mayBePublic(r.Peer, vpc):
		return finding.High
	default:
		return finding.Medium
	}
}

// withInboundRules returns those of the groups whose rules could be read, by id.
func (v *Inventory) withInboundRules(ctx context.Context, site *account.Site, ids []string) (map[string]*secgroup.Group, error) {
	return readByID(v, "rules "+site.AWS.Region, ids, func(some []string) (map[string]*secgroup.Group, error) {
		var live secgroup.State
		for _, id := range some {
			live.Groups = append(live.Groups, &secgroup.Group{ID: id})
		}
		client := secgroup.NewClient(site)
		client.Begin(&live)
		if err := client.ReadRules(ctx, some); err != nil {
			return nil, err
		}
		groups := map[string]*secgroup.Group{}
		for _, group := range live.Groups {
			group.Rules = slices.DeleteFunc(group.Rules, func(r secgroup.LiveRule) bool { return r.Egress })
			groups[group.ID] = group
		}
		return groups, nil
	})
}
