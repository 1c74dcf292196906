package bastion

import (
	"cmp"
	"slices"

	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/text/printable"
)

func vpcResource(c *kops.Cluster) finding.Resource {
	return finding.Resource{Type: "VPC", Name: c.Name}
}

// diffVPC checks the Name tag, by which kOps finds a VPC that it made. The user's own is known by its id.
func (d *differ) diffVPC() {
	if d.c.NetworkID != "" || d.live.vpc == "" {
		return
	}
	resource := vpcResource(d.c)
	d.Identify(d.live.vpc, resource)
	d.Covered = append(d.Covered, resource)
	name, named := d.live.vpcTags[kops.NameTag]
	if name == d.c.Name {
		return
	}
	f := finding.Finding{
		Subject: resource.Part("tag " + kops.NameTag), Severity: finding.Medium, SpecField: "metadata.name",
		Summary: "The VPC " + d.live.vpc + " has lost the cluster's name. kOps finds it by that tag, " +
			"so the next update would make another VPC.",
		After: finding.State{"tags." + kops.NameTag: d.c.Name},
		Remedy: printable.Command("aws", "ec2", "create-tags", "--resources", d.live.vpc, "--region", d.c.Region,
			"--tags", "Key="+kops.NameTag+",Value="+d.c.Name),
	}
	if named {
		f.Before = finding.State{"tags." + kops.NameTag: cmp.Or(name, `""`)}
	}
	d.Findings = append(d.Findings, f)
	d.Attribute(f.Subject, tagCauses(d.live.vpc, kops.NameTag, d.live.vpcTags)...)
}

// vpcPin names the pin that holds the id of the VPC in which the cluster's security groups were last seen.
const vpcPin = "vpc"

// followVPC keeps a survey of another VPC from speaking for the cluster's resources. Otherwise whoever points spec.networkID
// elsewhere for one pass would have all that the spec gave forgotten, and then revoked.
func (d *differ) followVPC(comparedGroups bool) {
	isHere := func(key string) bool {
		group := d.live.groups.find(key)
		return group != nil && d.c.Owns(group.tags)
	}
	switch was := d.live.earlier.vpc; {
	case was == d.live.vpc || d.c.Kops == nil:
	case comparedGroups && slices.ContainsFunc(kopsKeys(d.c), isHere):
		d.Pins = map[string]string{vpcPin: d.live.vpc}
	case was != "":
		d.Partial, d.Covered = true, nil
	}
}

// followsFirstRelease reports whether the earlier surveys were those of the first release, which pinned no VPC.
func (d *differ) followsFirstRelease() bool {
	return d.c.Kops != nil && d.live.earlier.vpc == "" && len(d.live.earlier.ids) > 0
}
