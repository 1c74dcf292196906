package template

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/kops"
)

// network is what the VPC holds of the things that a spec calls by name.
type network struct {
	securityGroups map[string]string // ids by name
	subnets        []account.Subnet
	// unread holds the settings that rest on a read which has failed.
	unread failures
}

func (vpc network) idsOf(c *kops.Cluster, subnets []kops.Subnet) value {
	var ids []string
	for _, subnet := range subnets {
		found, _ := account.FindSubnet(c, subnet, vpc.subnets)
		ids = append(ids, cmp.Or(found.ID, subnet.ID, subnet.Name))
	}
	return setOf(ids...)
}

// desired is what the spec asks of one group. What the VPC does not hold yet goes by its name, in place of an id.
type desired struct {
	// model is a version with all that the spec gives of the guarded settings, and values are those settings.
	model   version
	values  values
	subnets value
	// anySubnet holds all of the cluster's, out of which an earlier file of the group has chosen too.
	anySubnet value
}

func desire(c *kops.Cluster, group kops.InstanceGroup, vpc network) (desired, error) {
	if err := group.Template.Err(); err != nil {
		return desired{}, err
	}
	subnets, err := c.LaunchSubnets(group)
	if err != nil {
		return desired{}, err
	}
	d := desired{model: modelOf(c, group, subnets, vpc), subnets: vpc.idsOf(c, subnets), anySubnet: vpc.idsOf(c, c.Subnets)}
	d.values = valuesOf(d.model)
	if !group.Template.HasImageID() {
		delete(d.values, machineImage)
	}
	if group.Role != kops.Bastion {
		delete(d.values, bootScript)
	}
	if c.Kops == nil && c.SSHKeyName == nil && c.PublicKey == nil { // A manifest need not hold the cluster's key.
		delete(d.values, keyPair)
	}
	return d, nil
}

func modelOf(c *kops.Cluster, group kops.InstanceGroup, subnets []kops.Subnet, vpc network) version {
	spec, own := group.Template, c.SecurityGroupName(group.Role)
	isPublic := subnets[0].Type == kops.PublicSubnet || subnets[0].Type == kops.UtilitySubnet
	n := networkInterface{
		Groups:                   append(c.AdditionalGroups(group), cmp.Or(string(group.GroupOverride), vpc.securityGroups[own], own)),
		AssociatePublicIpAddress: new(isPublic && !spec.NoPublicAddress), Ipv6AddressCount: new(int32(0)),
	}
	options := &types.LaunchTemplateInstanceMetadataOptionsRequest{
		HttpTokens: "required", HttpPutResponseHopLimit: &spec.HopLimit, HttpProtocolIpv6: "disabled",
	}
	if spec.TokensOptional {
		options.HttpTokens = "optional"
	}
	if slices.ContainsFunc(subnets, func(s kops.Subnet) bool { return s.IPv6CIDR != "" }) {
		n.Ipv6AddressCount, options.HttpProtocolIpv6 = new(int32(1)), "enabled"
	}
	key, _ := c.KeyPairName()
	data := launchData{
		KeyName: orNil(key), ImageId: orNil(spec.Image), NetworkInterfaces: []networkInterface{n}, MetadataOptions: options,
		IamInstanceProfile: &types.LaunchTemplateIamInstanceProfileSpecificationRequest{Name: new(c.ProfileName(group))},
	}
	for _, volume := range append([]kops.Volume{spec.Root}, spec.Volumes...) {
		data.BlockDeviceMappings = append(data.BlockDeviceMappings, blockDevice{
			DeviceName: new(cmp.Or(volume.Device, usualRoot)),
			Ebs:        &types.LaunchTemplateEbsBlockDeviceRequest{Encrypted: &volume.Encrypted, KmsKeyId: orNil(volume.Key)},
		})
	}
	return version{data: data, userData: userData{additional: spec.UserData}}
}

func orNil(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func intents(c *kops.Cluster) (all []plan.Intent) {
	groups := c.ScalingGroups()
	for _, name := range names(c) {
		group := groups[name]
		want, err := desire(c, group, network{})
		if err != nil {
			continue
		}
		all = append(all, plan.Intent{Resource: groupResource(name), Text: "subnets: " + subnets.show(want.subnets)})
		for _, s := range settings {
			stated, isStated := want.values[s]
			if !isStated {
				continue
			}
			all = append(all, plan.Intent{
				Resource: templateResource(name), Text: fmt.Sprintf("%s: %s", s.name, s.show(stated)),
				Access: len(stated) > 0 && s != machineImage && s != volumes,
				Grave:  s == profile && group.Role != kops.ControlPlane && stated.equal(controlPlaneProfile(c)),
			})
		}
	}
	return all
}

// unreadable returns why intents has left some groups out.
func unreadable(c *kops.Cluster) (all error) {
	for _, group := range c.ScalingGroups() {
		_, err := desire(c, group, network{})
		all = errors.Join(all, err)
	}
	return all
}

func controlPlaneProfile(c *kops.Cluster) value {
	named := &types.LaunchTemplateIamInstanceProfileSpecificationRequest{Name: new(c.RoleName(kops.ControlPlane))}
	return readProfile(version{data: launchData{IamInstanceProfile: named}})
}
