package localcloud

import (
	"bytes"
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

var launchCorrections = corrections{
	"autoscaling:CreateAutoScalingGroup": launchAsTheTemplateSays,
	"ec2:DescribeImages":                 giveImagesAnArchitecture,
}

// giveImagesAnArchitecture: moto registers an image without one.
func giveImagesAnArchitecture(e *exchange) (reply, error) {
	answer, err := e.send()
	if element(answer.body, "architecture") == "" {
		answer.body = bytes.ReplaceAll(answer.body, []byte("</imageId>"), []byte("</imageId><architecture>x86_64</architecture>"))
	}
	return answer, err
}

// launchAsTheTemplateSays: moto's own launches lose the template's profile, key and security groups.
// So a new group starts empty, and its first members are launched and attached here.
func launchAsTheTemplateSays(e *exchange) (reply, error) {
	minimum := e.Params.Get("MinSize")
	members, _ := strconv.Atoi(cmp.Or(e.Params.Get("DesiredCapacity"), minimum))
	e.Params.Set("MinSize", "0")
	e.Params.Set("DesiredCapacity", "0")
	answer, err := e.send()
	if err != nil || !answer.ok() || members == 0 {
		return answer, err
	}

	// Past the proxy, which is busy with this call.
	defer e.reads.clear()
	ctx, config := e.request.Context(), e.Config(Setup)
	config.BaseEndpoint, config.Region = &e.motoURL, e.Region
	name, groups, machines := e.Params.Get("AutoScalingGroupName"), autoscaling.NewFromConfig(config), ec2.NewFromConfig(config)
	input, err := e.launchInput(ctx, machines)
	if err != nil {
		return answer, err
	}
	subnets := strings.Split(e.Params.Get("VPCZoneIdentifier"), ",")
	for i := range members { // One at a time: moto gives only the first of a launch its profile.
		input.SubnetId, input.ClientToken = &subnets[i%len(subnets)], nil
		run, err := machines.RunInstances(ctx, input)
		if err != nil {
			return answer, err
		}
		attach := &autoscaling.AttachInstancesInput{AutoScalingGroupName: &name, InstanceIds: []string{*run.Instances[0].InstanceId}}
		if _, err := groups.AttachInstances(ctx, attach); err != nil {
			return answer, err
		}
	}
	// The whole request again, since moto's update drops a mixed instances policy that it is not given.
	e.Params.Set("Action", "UpdateAutoScalingGroup")
	e.Params.Set("MinSize", minimum)
	e.Params.Set("DesiredCapacity", strconv.Itoa(members))
	_, err = e.send()
	return answer, err
}

// launchInput spells out what the group's template says, and gives the template too, for the tags that follow from it.
func (e *exchange) launchInput(ctx context.Context, machines *ec2.Client) (*ec2.RunInstancesInput, error) {
	param := func(name string) *string {
		value := cmp.Or(e.Params.Get("LaunchTemplate."+name), e.Params.Get("MixedInstancesPolicy.LaunchTemplate.LaunchTemplateSpecification."+name))
		if value == "" {
			return nil
		}
		return &value
	}
	versions, err := machines.DescribeLaunchTemplateVersions(ctx, &ec2.DescribeLaunchTemplateVersionsInput{
		LaunchTemplateId: param("LaunchTemplateId"), LaunchTemplateName: param("LaunchTemplateName"),
		Versions: []string{cmp.Or(aws.ToString(param("Version")), "$Default")},
	})
	if err != nil {
		return nil, err
	}
	version := versions.LaunchTemplateVersions[0]
	data := version.LaunchTemplateData
	input := &ec2.RunInstancesInput{
		MinCount: new(int32(1)), MaxCount: new(int32(1)), LaunchTemplate: &types.LaunchTemplateSpecification{LaunchTemplateId: version.LaunchTemplateId},
		ImageId: data.ImageId, InstanceType: data.InstanceType, KeyName: data.KeyName, SecurityGroupIds: data.SecurityGroupIds,
	}
	if profile := data.IamInstanceProfile; profile != nil {
		input.IamInstanceProfile = &types.IamInstanceProfileSpecification{Name: profile.Name, Arn: profile.Arn}
	}
	for _, primary := range data.NetworkInterfaces {
		input.SecurityGroupIds = primary.Groups
	}
	return input, nil
}
