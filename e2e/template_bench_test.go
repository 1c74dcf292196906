package e2e

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	gocmp "github.com/google/go-cmp/cmp"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/finding"
)

const (
	onlyTemplate  = "--only=template"
	autoTemplate  = "repair: {template: auto}, settle: 0s"
	createVersion = "ec2:CreateLaunchTemplateVersion"
	setDefault    = "ec2:ModifyLaunchTemplate"
)

type launchData = types.RequestLaunchTemplateData

func (b *bench) workersGroup() asgtypes.AutoScalingGroup {
	input := &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{*b.named("workers")}}
	return Must(b.quiet.AutoScaling.DescribeAutoScalingGroups(b.t.Context(), input))(b.t).AutoScalingGroups[0]
}

// workersTemplate returns the template that the workers' group names, directly or in its mixed policy.
func (b *bench) workersTemplate() *asgtypes.LaunchTemplateSpecification {
	group := b.workersGroup()
	if group.MixedInstancesPolicy != nil {
		return group.MixedInstancesPolicy.LaunchTemplate.LaunchTemplateSpecification
	}
	return group.LaunchTemplate
}

func (b *bench) templateVersions(name *string, which ...string) []types.LaunchTemplateVersion {
	input := &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateName: name, Versions: which, MaxResults: new(int32(200))}
	return Must(b.quiet.EC2.DescribeLaunchTemplateVersions(b.t.Context(), input))(b.t).LaunchTemplateVersions
}

func (b *bench) latestData() (data *launchData) {
	Check(b.t, json.Unmarshal(Must(json.Marshal(b.templateVersions(b.named("workers"), "$Latest")[0].LaunchTemplateData))(b.t), &data))
	return data
}

// addVersion has the intruder add an altered copy of the workers' latest version, and returns its number.
func (b *bench) addVersion(alter func(*launchData)) string {
	data := b.latestData()
	alter(data)
	made := Must(b.intruder.EC2.CreateLaunchTemplateVersion(b.t.Context(), &ec2.CreateLaunchTemplateVersionInput{
		LaunchTemplateName: b.named("workers"), LaunchTemplateData: data,
	}))(b.t)
	return string(Must(json.Marshal(made.LaunchTemplateVersion.VersionNumber))(b.t))
}

func (b *bench) setDefaultVersion(number string) {
	input := &ec2.ModifyLaunchTemplateInput{LaunchTemplateName: b.named("workers"), DefaultVersion: &number}
	Must(b.intruder.EC2.ModifyLaunchTemplate(b.t.Context(), input))(b.t)
}

func (b *bench) deleteVersion(number string) {
	input := &ec2.DeleteLaunchTemplateVersionsInput{LaunchTemplateName: b.named("workers"), Versions: []string{number}}
	Must(b.intruder.EC2.DeleteLaunchTemplateVersions(b.t.Context(), input))(b.t)
}

func (b *bench) updateWorkers(input autoscaling.UpdateAutoScalingGroupInput) {
	input.AutoScalingGroupName = b.named("workers")
	Must(b.intruder.AutoScaling.UpdateAutoScalingGroup(b.t.Context(), &input))(b.t)
}

// pointWorkers keeps a mixed policy, if the group has one.
func (b *bench) pointWorkers(id *string, version string) {
	named := &asgtypes.LaunchTemplateSpecification{LaunchTemplateId: id, Version: &version}
	input := autoscaling.UpdateAutoScalingGroupInput{MixedInstancesPolicy: b.workersGroup().MixedInstancesPolicy}
	if input.MixedInstancesPolicy == nil {
		input.LaunchTemplate = named
	} else {
		input.MixedInstancesPolicy.LaunchTemplate.LaunchTemplateSpecification = named
	}
	b.updateWorkers(input)
}

// strangersTemplate returns the id of a template that is like the workers' in all but its key.
func (b *bench) strangersTemplate(name string) *string {
	data := b.latestData()
	strangersKey(data)
	input := &ec2.CreateLaunchTemplateInput{LaunchTemplateName: &name, LaunchTemplateData: data}
	return Must(b.quiet.EC2.CreateLaunchTemplate(b.t.Context(), input))(b.t).LaunchTemplate.LaunchTemplateId
}

func strangersKey(d *launchData) { d.KeyName = new("stranger") }

func setUserData(text string) func(*launchData) {
	return func(d *launchData) { d.UserData = new(base64.StdEncoding.EncodeToString([]byte(text))) }
}

// nextLaunch describes all that the workers' group would launch, guarded or not. It shares no code with the product.
func (b *bench) nextLaunch() string {
	group, template := b.workersGroup(), b.workersTemplate()
	version := b.templateVersions(template.LaunchTemplateName, cmp.Or(aws.ToString(template.Version), "$Default"))[0]
	subnets := slices.Sorted(strings.SplitSeq(*group.VPCZoneIdentifier, ","))
	return string(Must(json.MarshalIndent([]any{template, group.MixedInstancesPolicy, subnets, version.LaunchTemplateData}, "", " "))(b.t))
}

// wantSameLaunch runs a drift and its repair, and checks that the group then launches what it did, and that no version is lost.
func (b *bench) wantSameLaunch(driftAndRepair func()) {
	b.t.Helper()
	before := b.nextLaunch()
	driftAndRepair()
	if diff := gocmp.Diff(before, b.nextLaunch()); diff != "" {
		b.t.Errorf("the group launches something else (-before +now):\n%s", diff)
	}
	versions := b.templateVersions(b.named("workers"))
	if last := versions[len(versions)-1]; int(*last.VersionNumber) != len(versions) {
		b.t.Errorf("%d versions are left of %d", len(versions), *last.VersionNumber)
	}
	b.wantEmptyPlan(onlyTemplate)
}

// closeTemplateOpening leaves an opening to the function, and to a person only where its class says so.
func (b *bench) closeTemplateOpening(d drift) {
	b.forgetRepairs(config.Template)
	b.wantSameLaunch(func() {
		d.damage(b)
		p, want := b.deliver().done(), finding.Repaired
		if d.classes == "risky" {
			want = finding.Open
			p.wrote()
			b.cli(2, "apply", "--yes", onlyTemplate)
			b.cli(0, "apply", "--yes", "--force", onlyTemplate)
			b.deliver().done().wrote()
		} else {
			p.wrote(createVersion, setDefault)
		}
		if f := p.told(want); f.Actor != intruder.ARN() || f.Name != *b.named("workers") || !f.Severity.Exceeds(finding.Medium) {
			b.t.Errorf("got %+v", f)
		}
	})
}

// templateOpenings returns the ways to make the workers' group launch something else. A function must have pinned its template.
func (b *bench) templateOpenings() []drift {
	version := func(name string, alter func(*bench, *launchData)) drift {
		return drift{name, "tighten", func(b *bench) { b.addVersion(func(d *launchData) { alter(b, d) }) }}
	}
	rival := func(b *bench) string { return *b.SecurityGroups[0].GroupId }
	drifts := []drift{
		version("another key, on a larger machine", func(_ *bench, d *launchData) {
			d.KeyName, d.InstanceType = new("stranger"), "m5.24xlarge"
		}),
		version("the control plane's profile, by its ARN", func(b *bench, d *launchData) {
			arn := "arn:aws:iam::123456789012:instance-profile/" + *b.named("masters")
			d.IamInstanceProfile = &types.LaunchTemplateIamInstanceProfileSpecificationRequest{Arn: &arn}
		}),
		version("one more security group", func(_ *bench, d *launchData) {
			d.NetworkInterfaces[0].Groups = append(d.NetworkInterfaces[0].Groups, "sg-0123456789abcdef0")
		}),
		version("a security group beside the interface", func(_ *bench, d *launchData) {
			d.SecurityGroupIds = []string{"sg-0123456789abcdef0"}
		}),
		version("a second interface", func(b *bench, d *launchData) {
			d.NetworkInterfaces = append(d.NetworkInterfaces, types.LaunchTemplateInstanceNetworkInterfaceSpecificationRequest{
				DeviceIndex: new(int32(1)), Groups: []string{rival(b)},
			})
		}),
		version("metadata without tokens", func(_ *bench, d *launchData) { d.MetadataOptions.HttpTokens = "optional" }),
		version("metadata within reach of pods", func(_ *bench, d *launchData) {
			d.MetadataOptions.HttpPutResponseHopLimit = new(int32(9))
		}),
		version("no metadata options", func(_ *bench, d *launchData) { d.MetadataOptions = nil }),
		version("unencrypted volumes", func(_ *bench, d *launchData) {
			for _, device := range d.BlockDeviceMappings {
				device.Ebs.Encrypted = new(false)
			}
		}),
		version("a volume from a snapshot", func(_ *bench, d *launchData) {
			d.BlockDeviceMappings = append(d.BlockDeviceMappings, types.LaunchTemplateBlockDeviceMappingRequest{
				DeviceName: new("/dev/xvdz"),
				Ebs:        &types.LaunchTemplateEbsBlockDeviceRequest{SnapshotId: new("snap-1"), Encrypted: new(true)},
			})
		}),
		version("an image from a parameter", func(_ *bench, d *launchData) { d.ImageId = new("resolve:ssm:/stranger/image") }),
		version("another script", func(_ *bench, d *launchData) { setUserData("#!/bin/sh\necho stranger\n")(d) }),
		{"another template", "risky", func(b *bench) { b.pointWorkers(b.strangersTemplate("stranger"), "$Latest") }},
		{"a wrong version by its number, under a right one", "risky", func(b *bench) {
			right := b.latestData()
			input := &ec2.CreateLaunchTemplateVersionInput{LaunchTemplateName: b.named("workers"), LaunchTemplateData: b.latestData()}
			strangersKey(input.LaunchTemplateData)
			wrong := Must(b.quiet.EC2.CreateLaunchTemplateVersion(b.t.Context(), input))(b.t).LaunchTemplateVersion
			input.LaunchTemplateData = right
			Must(b.quiet.EC2.CreateLaunchTemplateVersion(b.t.Context(), input))(b.t)
			b.pointWorkers(wrong.LaunchTemplateId, string(Must(json.Marshal(wrong.VersionNumber))(b.t)))
		}},
	}
	if !aws.ToBool(b.latestData().NetworkInterfaces[0].AssociatePublicIpAddress) {
		drifts = append(drifts, version("a public address", func(_ *bench, d *launchData) {
			d.NetworkInterfaces[0].AssociatePublicIpAddress = new(true)
		}))
	}
	for _, subnet := range b.Subnets {
		if !strings.Contains(*b.workersGroup().VPCZoneIdentifier, *subnet.SubnetId) {
			drifts = append(drifts, drift{"another subnet", "risky", func(b *bench) {
				b.updateWorkers(autoscaling.UpdateAutoScalingGroupInput{VPCZoneIdentifier: subnet.SubnetId})
			}})
			break
		}
	}
	if b.workersGroup().MixedInstancesPolicy != nil {
		drifts = append(drifts, drift{"an override with its own template", "risky", func(b *bench) {
			policy := b.workersGroup().MixedInstancesPolicy
			policy.LaunchTemplate.LaunchTemplateSpecification.LaunchTemplateName = nil
			policy.LaunchTemplate.Overrides[0].LaunchTemplateSpecification = &asgtypes.LaunchTemplateSpecification{
				LaunchTemplateId: b.strangersTemplate("strangers-override"), Version: new("$Latest"),
			}
			b.updateWorkers(autoscaling.UpdateAutoScalingGroupInput{MixedInstancesPolicy: policy})
		}})
	}
	return drifts
}
