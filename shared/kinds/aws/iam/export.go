package iam

import (
	"slices"

	"github.com/fleetward/fleetward/shared/cloud/aws/dnszone"
	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/export/desired"
	"github.com/fleetward/fleetward/shared/kops"
)

func export(c *kops.Cluster, r *desired.Resources) error {
	if err := checkCounts(c); err != nil {
		return err
	}
	if c.Kops != nil && len(c.ManagedRoles()) > 0 {
		r.Notes = append(r.Notes, "The roles lack their main inline policies, which only kOps can generate. "+
			"Export a manifest to get fleetward's own.")
	}
	if c.ServiceAccounts.IsUsed() || c.ServiceAccounts.Err() != nil {
		r.Notes = append(r.Notes, "The roles of service accounts and the OIDC provider are left out: "+
			"they rest on the account's id and on the issuer, which an export does not look up.")
	}
	for _, kind := range c.ManagedRoles() {
		name, wanted := c.RoleName(kind), machineRole(c, kind)
		role := desired.Role{
			Name: name, Trust: []byte(trustFor(c)[0].Text), Boundary: string(c.IAM.Boundary), Tags: c.OwnedTags(name),
			Inline: []desired.Policy{}, Attached: []string{},
		}
		if c.Kops == nil {
			role.Inline = append(role.Inline, exportMain(c, kind, r)...)
		}
		if additional := c.IAM.Additional[kind]; additional.Exists() {
			role.Inline = append(role.Inline, desired.Policy{Name: c.AdditionalPolicyName(kind), Document: []byte(additional.Text)})
		}
		size := 0
		for _, inline := range role.Inline {
			size += policy.Size(string(inline.Document))
		}
		if err := checkInlineSize(wanted, size); err != nil {
			return err
		}
		r.Notes = append(r.Notes, wanted.ignoredNotes()...)
		for _, arn := range c.IAM.External[kind] {
			role.Attached = append(role.Attached, string(arn))
		}
		r.Roles = append(r.Roles, role)
		if !c.SharesProfile(name) {
			r.Profiles = append(r.Profiles, desired.Profile{Name: name, Tags: c.OwnedTags(name)})
		}
	}
	for _, name := range c.SharedProfiles() {
		r.Profiles = append(r.Profiles, desired.Profile{Name: name, Existing: true})
	}
	return nil
}

func exportMain(c *kops.Cluster, kind kops.Role, r *desired.Resources) []desired.Policy {
	zone := ""
	if kind == kops.ControlPlane && usesDNS(c) {
		zone, r.Network.Zone = desired.ZoneMarker, dnszone.Reference(c)
	}
	if id, stated := dnszone.ID(c); zone != "" && stated {
		zone = id
	}
	main, note := ownPolicy(c, kind, zone)
	if note != "" && !slices.Contains(r.Notes, note) {
		r.Notes = append(r.Notes, note)
	}
	if !main.Exists() {
		return nil
	}
	return []desired.Policy{{Name: c.RoleName(kind), Document: []byte(main.Text), HasZone: zone == desired.ZoneMarker}}
}
