package localcloud_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	scaling "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	dns "github.com/aws/aws-sdk-go-v2/service/route53/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"golang.org/x/crypto/ssh"

	"github.com/fleetward/fleetward/scripts/localcloud"
	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
)

func TestMain(m *testing.M) { Main(m) }

type record struct {
	EventName, ErrorCode                string
	RequestParameters, ResponseElements any
}

// agentsCall is in no client of the SDK: only SSM's agent makes it.
const agentsCall = "RegisterManagedInstance"

func TestEventsAreSpeltAsCloudTrailSpellsThem(t *testing.T) {
	cloud := Cloud(t)
	c := caller{t: t, Clients: fixture.NewClients(cloud.Config("someone")), cloud: cloud}
	c.Loaded = Must(fixture.Load(t.Context(), cloud.Config(localcloud.Setup), Must(fixture.Example())(t)))(t)
	made := map[string]record{}
	defer cloud.WatchEvents(func(_ localcloud.Call, detail []byte) {
		var r record
		if json.Unmarshal(detail, &r) == nil {
			made[r.EventName] = r
		}
	})()
	c.callEC2()
	c.callInstances()
	c.callBalancing()
	c.callIAM()
	c.callOthers()

	compare := func(t *testing.T, path string, ignored ...string) {
		want := readRecord(t, path)
		if want.EventName == "" || want.EventName == agentsCall {
			return
		}
		got, found := made[want.EventName]
		if !found || got.ErrorCode != "" {
			t.Errorf("%s: no such call succeeded: %+v", want.EventName, got)
			return
		}
		lacks := missing("request", want.RequestParameters, got.RequestParameters)
		lacks = append(lacks, missing("response", want.ResponseElements, got.ResponseElements)...)
		lacks = slices.DeleteFunc(lacks, func(field string) bool { return slices.Contains(ignored, field) })
		if len(lacks) > 0 {
			t.Errorf("%s lacks %v:\n%s", want.EventName, lacks, Must(json.Marshal(got))(t))
		}
	}
	for _, path := range Must(filepath.Glob("../../events/samples/*/*.json"))(t) {
		compare(t, path)
	}
	t.Run("as others have published them", func(t *testing.T) {
		for _, path := range Reference(t, "events/aws/*cloudtrail-*") {
			if !strings.Contains(path, "run-instances") { // Those are mostly defaults that EC2 fills in.
				compare(t, path, "response.changeInfo.comment")
			}
		}
	})

	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(fixture.StrangersKey))
	Check(t, err)
	for name, texts := range map[string][]string{
		"AuthorizeSecurityGroupIngress": {
			`"ipv6Ranges":{}`, `"tags":[{"key":"team","value":"true"}]`, `"cidrIpv4":"0.0.0.0/0"`, `"isEgress":false`,
		},
		"RevokeSecurityGroupEgress": {`"revokedSecurityGroupRuleSet":{"items":[{"cidrIpv4":"0.0.0.0/0","fromPort":22,`},
		"ModifySecurityGroupRules":  {`"tag":1`},
		"ImportKeyPair":             {`"keyFingerprint":"` + strings.TrimPrefix(ssh.FingerprintSHA256(key), "SHA256:") + `="`},
		"PutRolePolicy":             {`"ResponseElements":null`},
		"RunInstances":              {`"instancesSet":{"items":[{"imageId":"ami-`, `"groupSet":{"items":[{"groupId":"sg-`},
	} {
		got := string(Must(json.Marshal(made[name]))(t))
		for _, text := range texts {
			if !strings.Contains(got, text) {
				t.Errorf("%s lacks %s: %s", name, text, got)
			}
		}
	}
}

// readRecord takes an EventBridge event, a CloudTrail log or a bare record.
func readRecord(t *testing.T, path string) record {
	var file struct {
		record
		Detail  *record
		Records []record
	}
	Check(t, json.Unmarshal(Must(os.ReadFile(path))(t), &file))
	switch {
	case file.Detail != nil:
		return *file.Detail
	case len(file.Records) > 0:
		return file.Records[0]
	default:
		return file.record
	}
}

// missing lists the fields of want that got lacks, or has with another type. Samples are abridged, so got may have more.
func missing(path string, want, got any) (fields []string) {
	if want == nil {
		return nil
	}
	if list, isList := want.([]any); isList && strings.HasSuffix(path, ".item") && reflect.TypeOf(want) != reflect.TypeOf(got) {
		want = list[0] // A single item stands without a list.
	}
	if reflect.TypeOf(want) != reflect.TypeOf(got) {
		return []string{path}
	}
	switch want := want.(type) {
	case map[string]any:
		for key, child := range want {
			fields = append(fields, missing(path+"."+key, child, got.(map[string]any)[key])...)
		}
	case []any:
		return missing(path+"[]", want[0], got.([]any)[0])
	}
	return fields
}

// caller makes each call of the triggers once. A call that fails shows in its event.
type caller struct {
	fixture.Clients
	*fixture.Loaded
	t     *testing.T
	cloud *localcloud.Cloud
}

func (c caller) callEC2() {
	ctx, name := c.t.Context(), new("probe")
	group := Must(c.EC2.CreateSecurityGroup(ctx, &ec2.CreateSecurityGroupInput{
		GroupName: name, Description: name, VpcId: c.Vpcs[0].VpcId,
	}))(c.t).GroupId
	port, tags := new(int32(22)), []types.Tag{{Key: new("team"), Value: new("true")}}
	open := []types.IpPermission{
		{IpProtocol: new("tcp"), FromPort: port, ToPort: port, IpRanges: []types.IpRange{{CidrIp: new("0.0.0.0/0")}}},
	}
	rule := Must(c.EC2.AuthorizeSecurityGroupIngress(ctx, &ec2.AuthorizeSecurityGroupIngressInput{
		GroupId: group, IpPermissions: open, TagSpecifications: []types.TagSpecification{{ResourceType: "security-group-rule", Tags: tags}},
	}))(c.t).SecurityGroupRules[0].SecurityGroupRuleId
	_, _ = c.EC2.AuthorizeSecurityGroupEgress(ctx, &ec2.AuthorizeSecurityGroupEgressInput{GroupId: group, IpPermissions: open})
	_, _ = c.EC2.ModifySecurityGroupRules(ctx, &ec2.ModifySecurityGroupRulesInput{
		GroupId: group,
		SecurityGroupRules: []types.SecurityGroupRuleUpdate{{
			SecurityGroupRuleId: rule,
			SecurityGroupRule: &types.SecurityGroupRuleRequest{
				IpProtocol: new("tcp"), FromPort: port, ToPort: port, CidrIpv4: new("0.0.0.0/0"),
			},
		}},
	})
	_, _ = c.EC2.UpdateSecurityGroupRuleDescriptionsIngress(ctx, &ec2.UpdateSecurityGroupRuleDescriptionsIngressInput{
		GroupId: group, IpPermissions: open,
	})
	_, _ = c.EC2.UpdateSecurityGroupRuleDescriptionsEgress(ctx, &ec2.UpdateSecurityGroupRuleDescriptionsEgressInput{
		GroupId: group, IpPermissions: open,
	})
	_, _ = c.EC2.RevokeSecurityGroupEgress(ctx, &ec2.RevokeSecurityGroupEgressInput{GroupId: group, IpPermissions: open})
	_, _ = c.EC2.RevokeSecurityGroupIngress(ctx, &ec2.RevokeSecurityGroupIngressInput{GroupId: group, GroupName: name, IpPermissions: open})
	_, _ = c.EC2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: []string{*group}, Tags: tags})
	_, _ = c.EC2.DeleteTags(ctx, &ec2.DeleteTagsInput{Resources: []string{*group}, Tags: tags})
	_, _ = c.EC2.DeleteSecurityGroup(ctx, &ec2.DeleteSecurityGroupInput{GroupId: group})

	_, _ = c.EC2.CreateKeyPair(ctx, &ec2.CreateKeyPairInput{KeyName: new("made"), KeyType: "ed25519"})
	key := Must(c.EC2.ImportKeyPair(ctx, &ec2.ImportKeyPairInput{KeyName: name, PublicKeyMaterial: []byte(fixture.StrangersKey)}))(c.t)
	_, _ = c.EC2.DeleteKeyPair(ctx, &ec2.DeleteKeyPairInput{KeyPairId: key.KeyPairId})
}

func (c caller) callInstances() {
	ctx, input := c.t.Context(), c.LaunchInput("workers."+c.Cluster)
	profile, groups := input.IamInstanceProfile, input.SecurityGroupIds
	input.IamInstanceProfile = nil
	id := Must(c.EC2.RunInstances(ctx, input))(c.t).Instances[0].InstanceId
	associated := Must(c.EC2.AssociateIamInstanceProfile(ctx, &ec2.AssociateIamInstanceProfileInput{
		InstanceId: id, IamInstanceProfile: profile,
	}))(c.t)
	replaced := Must(c.EC2.ReplaceIamInstanceProfileAssociation(ctx, &ec2.ReplaceIamInstanceProfileAssociationInput{
		AssociationId: associated.IamInstanceProfileAssociation.AssociationId, IamInstanceProfile: profile,
	}))(c.t).IamInstanceProfileAssociation
	_, _ = c.EC2.DisassociateIamInstanceProfile(ctx, &ec2.DisassociateIamInstanceProfileInput{AssociationId: replaced.AssociationId})
	_, _ = c.EC2.ModifyInstanceAttribute(ctx, &ec2.ModifyInstanceAttributeInput{InstanceId: id, Groups: groups})
	second := Must(c.EC2.CreateNetworkInterface(ctx, &ec2.CreateNetworkInterfaceInput{
		SubnetId: input.SubnetId,
	}))(c.t).NetworkInterface.NetworkInterfaceId
	_, _ = c.EC2.AttachNetworkInterface(ctx, &ec2.AttachNetworkInterfaceInput{
		NetworkInterfaceId: second, InstanceId: id, DeviceIndex: new(int32(1)),
	})
	_, _ = c.EC2.ModifyNetworkInterfaceAttribute(ctx, &ec2.ModifyNetworkInterfaceAttributeInput{NetworkInterfaceId: second, Groups: groups})

	template := Must(c.EC2.CreateLaunchTemplate(ctx, &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: new("probe"), LaunchTemplateData: &types.RequestLaunchTemplateData{
			ImageId: input.ImageId, InstanceType: "t3.micro",
		},
	}))(c.t).LaunchTemplate.LaunchTemplateId
	_, _ = c.EC2.CreateFleet(ctx, &ec2.CreateFleetInput{
		Type: "instant",
		LaunchTemplateConfigs: []types.FleetLaunchTemplateConfigRequest{{
			LaunchTemplateSpecification: &types.FleetLaunchTemplateSpecificationRequest{LaunchTemplateId: template, Version: new("1")},
		}},
		TargetCapacitySpecification: &types.TargetCapacitySpecificationRequest{
			TotalTargetCapacity: new(int32(1)), OnDemandTargetCapacity: new(int32(1)), DefaultTargetCapacityType: "on-demand",
		},
	})
	_, _ = c.AutoScaling.CreateAutoScalingGroup(ctx, &autoscaling.CreateAutoScalingGroupInput{
		AutoScalingGroupName: new("probe"), MinSize: new(int32(0)), MaxSize: new(int32(1)), VPCZoneIdentifier: input.SubnetId,
		LaunchTemplate: &scaling.LaunchTemplateSpecification{LaunchTemplateId: template},
	})
}

func (c caller) callBalancing() {
	ctx, name, port := c.t.Context(), new("probe"), new(int32(22))
	subnets, groups := []string{*c.Subnets[0].SubnetId, *c.Subnets[1].SubnetId}, []string{*c.SecurityGroups[0].GroupId}
	balancer := Must(c.ELB.CreateLoadBalancer(ctx, &elb.CreateLoadBalancerInput{
		Name: name, Type: "network", Scheme: "internet-facing", Subnets: subnets, SecurityGroups: groups,
	}))(c.t).LoadBalancers[0].LoadBalancerArn
	targets := Must(c.ELB.CreateTargetGroup(ctx, &elb.CreateTargetGroupInput{
		Name: name, Protocol: "TCP", Port: port, VpcId: c.Vpcs[0].VpcId,
	}))(c.t).TargetGroups[0].TargetGroupArn
	listener := Must(c.ELB.CreateListener(ctx, &elb.CreateListenerInput{
		LoadBalancerArn: balancer, Protocol: "TCP", Port: port, DefaultActions: []elbtypes.Action{
			{Type: "forward", TargetGroupArn: targets},
		},
	}))(c.t).Listeners[0].ListenerArn
	_, _ = c.ELB.AddTags(ctx, &elb.AddTagsInput{ResourceArns: []string{*balancer}, Tags: []elbtypes.Tag{{Key: name, Value: name}}})
	_, _ = c.ELB.RemoveTags(ctx, &elb.RemoveTagsInput{ResourceArns: []string{*balancer}, TagKeys: []string{*name}})
	_, _ = c.ELB.ModifyListener(ctx, &elb.ModifyListenerInput{ListenerArn: listener, Port: new(int32(2222))})
	_, _ = c.ELB.ModifyTargetGroup(ctx, &elb.ModifyTargetGroupInput{TargetGroupArn: targets, HealthCheckIntervalSeconds: new(int32(30))})
	_, _ = c.ELB.ModifyTargetGroupAttributes(ctx, &elb.ModifyTargetGroupAttributesInput{
		TargetGroupArn: targets, Attributes: []elbtypes.TargetGroupAttribute{
			{Key: new("deregistration_delay.timeout_seconds"), Value: new("0")},
		},
	})
	_, _ = c.ELB.SetIpAddressType(ctx, &elb.SetIpAddressTypeInput{LoadBalancerArn: balancer, IpAddressType: "ipv4"})
	_, _ = c.ELB.SetSecurityGroups(ctx, &elb.SetSecurityGroupsInput{LoadBalancerArn: balancer, SecurityGroups: groups})
	_, _ = c.ELB.SetSubnets(ctx, &elb.SetSubnetsInput{LoadBalancerArn: balancer, Subnets: subnets})

	arns, sources := []string{*targets}, []scaling.TrafficSourceIdentifier{{Identifier: targets}}
	_, _ = c.AutoScaling.AttachLoadBalancerTargetGroups(ctx, &autoscaling.AttachLoadBalancerTargetGroupsInput{
		AutoScalingGroupName: name, TargetGroupARNs: arns,
	})
	_, _ = c.AutoScaling.DetachLoadBalancerTargetGroups(ctx, &autoscaling.DetachLoadBalancerTargetGroupsInput{
		AutoScalingGroupName: name, TargetGroupARNs: arns,
	})
	_, _ = c.AutoScaling.AttachTrafficSources(ctx, &autoscaling.AttachTrafficSourcesInput{
		AutoScalingGroupName: name, TrafficSources: sources,
	})
	_, _ = c.AutoScaling.DetachTrafficSources(ctx, &autoscaling.DetachTrafficSourcesInput{
		AutoScalingGroupName: name, TrafficSources: sources,
	})

	_, _ = c.ELB.DeleteListener(ctx, &elb.DeleteListenerInput{ListenerArn: listener})
	_, _ = c.ELB.DeleteLoadBalancer(ctx, &elb.DeleteLoadBalancerInput{LoadBalancerArn: balancer})
	_, _ = c.ELB.DeleteTargetGroup(ctx, &elb.DeleteTargetGroupInput{TargetGroupArn: targets})
}

func (c caller) callIAM() {
	ctx, name := c.t.Context(), new("probe")
	const statement = `{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", %s}]}`
	trust := new(fmt.Sprintf(statement, `"Action": "sts:AssumeRole", "Principal": {"Service": "ec2.amazonaws.com"}`))
	document := new(fmt.Sprintf(statement, `"Action": "s3:GetObject", "Resource": "*"`))
	tags, keys := []iamtypes.Tag{{Key: name, Value: name}}, []string{*name}
	policy := Must(c.IAM.CreatePolicy(ctx, &iam.CreatePolicyInput{PolicyName: name, PolicyDocument: document}))(c.t).Policy.Arn
	_, _ = c.IAM.CreatePolicyVersion(ctx, &iam.CreatePolicyVersionInput{PolicyArn: policy, PolicyDocument: document, SetAsDefault: true})
	_, _ = c.IAM.SetDefaultPolicyVersion(ctx, &iam.SetDefaultPolicyVersionInput{PolicyArn: policy, VersionId: new("v1")})
	_, _ = c.IAM.CreateRole(ctx, &iam.CreateRoleInput{RoleName: name, AssumeRolePolicyDocument: trust})
	_, _ = c.IAM.UpdateRole(ctx, &iam.UpdateRoleInput{RoleName: name, MaxSessionDuration: new(int32(43200))})
	_, _ = c.IAM.UpdateAssumeRolePolicy(ctx, &iam.UpdateAssumeRolePolicyInput{RoleName: name, PolicyDocument: trust})
	_, _ = c.IAM.TagRole(ctx, &iam.TagRoleInput{RoleName: name, Tags: tags})
	_, _ = c.IAM.UntagRole(ctx, &iam.UntagRoleInput{RoleName: name, TagKeys: keys})
	_, _ = c.IAM.PutRolePolicy(ctx, &iam.PutRolePolicyInput{RoleName: name, PolicyName: name, PolicyDocument: document})
	_, _ = c.IAM.DeleteRolePolicy(ctx, &iam.DeleteRolePolicyInput{RoleName: name, PolicyName: name})
	_, _ = c.IAM.AttachRolePolicy(ctx, &iam.AttachRolePolicyInput{RoleName: name, PolicyArn: policy})
	_, _ = c.IAM.DetachRolePolicy(ctx, &iam.DetachRolePolicyInput{RoleName: name, PolicyArn: policy})
	_, _ = c.IAM.PutRolePermissionsBoundary(ctx, &iam.PutRolePermissionsBoundaryInput{RoleName: name, PermissionsBoundary: policy})
	_, _ = c.IAM.DeleteRolePermissionsBoundary(ctx, &iam.DeleteRolePermissionsBoundaryInput{RoleName: name})
	_, _ = c.IAM.CreateInstanceProfile(ctx, &iam.CreateInstanceProfileInput{InstanceProfileName: name})
	_, _ = c.IAM.TagInstanceProfile(ctx, &iam.TagInstanceProfileInput{InstanceProfileName: name, Tags: tags})
	_, _ = c.IAM.UntagInstanceProfile(ctx, &iam.UntagInstanceProfileInput{InstanceProfileName: name, TagKeys: keys})
	_, _ = c.IAM.AddRoleToInstanceProfile(ctx, &iam.AddRoleToInstanceProfileInput{InstanceProfileName: name, RoleName: name})
	_, _ = c.IAM.RemoveRoleFromInstanceProfile(ctx, &iam.RemoveRoleFromInstanceProfileInput{InstanceProfileName: name, RoleName: name})
	_, _ = c.IAM.DeleteInstanceProfile(ctx, &iam.DeleteInstanceProfileInput{InstanceProfileName: name})
	_, _ = c.IAM.DeleteRole(ctx, &iam.DeleteRoleInput{RoleName: name})
}

func (c caller) callOthers() {
	ctx, config := c.t.Context(), c.cloud.Config("someone")
	_, _ = c.DNS.ChangeResourceRecordSets(ctx, &route53.ChangeResourceRecordSetsInput{
		HostedZoneId: &c.HostedZones[0].ID,
		ChangeBatch: &dns.ChangeBatch{
			Comment: new("probe"),
			Changes: []dns.Change{{Action: "UPSERT", ResourceRecordSet: &dns.ResourceRecordSet{
				Name: new("probe.example.com."), Type: "A", TTL: new(int64(60)), ResourceRecords: []dns.ResourceRecord{
					{Value: new("192.0.2.1")},
				},
			}}},
		},
	})

	node, managed := c.cloud.Register("hybrid", "10.80.0.1"), ssm.NewFromConfig(config)
	_, _ = managed.UpdateManagedInstanceRole(ctx, &ssm.UpdateManagedInstanceRoleInput{InstanceId: &node, IamRole: new("other")})
	_, _ = managed.DeregisterManagedInstance(ctx, &ssm.DeregisterManagedInstanceInput{InstanceId: &node})

	clusters := eks.NewFromConfig(config)
	Must(clusters.CreateCluster(ctx, &eks.CreateClusterInput{
		Name: new("edge"), RoleArn: new("arn:aws:iam::123456789012:role/edge"),
		ResourcesVpcConfig: &ekstypes.VpcConfigRequest{SubnetIds: []string{*c.Subnets[0].SubnetId}},
	}))(c.t)
	_, _ = clusters.UpdateClusterConfig(ctx, &eks.UpdateClusterConfigInput{
		Name: new("edge"),
		RemoteNetworkConfig: &ekstypes.RemoteNetworkConfigRequest{
			RemoteNodeNetworks: []ekstypes.RemoteNodeNetwork{{Cidrs: []string{"10.80.0.0/16"}}},
		},
	})
}
