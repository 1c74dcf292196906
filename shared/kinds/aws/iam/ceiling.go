package iam

import (
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/cloud/aws/permission"
	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/kops"
)

// The table below, and the list of add-ons with roles, hold for these releases of kOps and for those between.
const oldestTabled, newestTabled kops.Release = 28, 37

func isTabled(c *kops.Cluster) bool {
	return oldestTabled <= c.Release() && c.Release() <= newestTabled
}

// isEarly reports whether the release may still run Kubernetes's own cloud provider, and let nodes read more of the state store.
func isEarly(c *kops.Cluster) bool { return c.Release() != 0 && c.Release() <= 28 }

// need is the most that kOps gives to one thing that runs under a role, whatever the spec.
// In each list, a word that ends in a colon is the service of the actions after it.
type need struct {
	anywhere string
	// tagged are given only on what has the cluster's tag, or is made with it.
	tagged string
	// inZone are given only on hosted zones that are named.
	inZone string
}

var (
	// booting lets a lifecycle hook be completed with or without the cluster's tag, since that opens nothing.
	booting = need{
		anywhere: `autoscaling: CompleteLifecycleAction DescribeAutoScalingInstances DescribeLifecycleHooks
			ec2: AssignIpv6Addresses DescribeInstances DescribeInstanceTypes DescribeRegions
			iam: GetServerCertificate ListServerCertificates  kms: GenerateRandom`,
	}
	pullingImages = need{
		anywhere: `ecr: BatchCheckLayerAvailability BatchGetImage BatchImportUpstreamImage CreateRepository DescribeRepositories
			GetAuthorizationToken GetDownloadUrlForLayer GetRepositoryPolicy ListImages ReplicateImage TagResource`,
	}
	networkPlugins = need{
		anywhere: `ec2: AssignPrivateIpAddresses AttachNetworkInterface CreateNetworkInterface CreateTags DeleteNetworkInterface
			DescribeNetworkInterfaces DescribeRouteTables DescribeSecurityGroups DescribeSubnets DescribeTags DescribeVpcPeeringConnections
			DescribeVpcs DetachNetworkInterface ModifyInstanceAttribute ModifyNetworkInterfaceAttribute UnassignPrivateIpAddresses`,
	}
	usingKeys = need{anywhere: `kms: CreateGrant Decrypt DescribeKey Encrypt GenerateDataKey* ReEncrypt*`}

	inTreeCloud = need{
		anywhere: `ec2: AttachVolume AuthorizeSecurityGroupIngress CreateSecurityGroup DeleteRoute DeleteSecurityGroup DeleteVolume
			DetachVolume ModifyVolume
			elasticloadbalancing: AddTags CreateListener CreateTargetGroup DeleteListener ModifyListener RegisterTargets`,
	}
	keepingRecords = need{
		anywhere: `route53: GetChange ListHostedZones ListTagsForResource`,
		inZone:   `route53: ChangeResourceRecordSets GetHostedZone ListResourceRecordSets`,
	}
	// balancing is what the cloud controller and the load balancer controller have in common.
	balancing = need{
		anywhere: `ec2: DescribeAvailabilityZones DescribeInstances DescribeSecurityGroups DescribeSubnets DescribeVpcs
			elasticloadbalancing: DescribeListeners DescribeLoadBalancerAttributes DescribeLoadBalancers
			DescribeTargetGroupAttributes DescribeTargetGroups DescribeTargetHealth`,
		tagged: `ec2: AuthorizeSecurityGroupIngress CreateSecurityGroup CreateTags DeleteSecurityGroup DeleteTags RevokeSecurityGroupIngress
			elasticloadbalancing: AddTags CreateListener CreateLoadBalancer CreateTargetGroup DeleteListener DeleteLoadBalancer
			DeleteTargetGroup DeregisterTargets ModifyListener ModifyLoadBalancerAttributes ModifyTargetGroup
			ModifyTargetGroupAttributes RegisterTargets SetSecurityGroups`,
	}
)

var addonNeeds = map[kops.Addon][]need{
	kops.Autoscaler: {{
		anywhere: `autoscaling: DescribeAutoScalingGroups DescribeAutoScalingInstances DescribeLaunchConfigurations DescribeScalingActivities
			ec2: DescribeImages DescribeInstanceTypes DescribeLaunchTemplateVersions GetInstanceTypesFromInstanceRequirements`,
		tagged: `autoscaling: SetDesiredCapacity TerminateInstanceInAutoScalingGroup`,
	}},
	kops.BalancerController: {balancing, {
		anywhere: `acm: DescribeCertificate ListCertificates  cognito-idp: DescribeUserPoolClient
			ec2: DescribeAccountAttributes DescribeInternetGateways DescribeNetworkInterfaces DescribeVpcPeeringConnections
			GetSecurityGroupsForVpc
			elasticloadbalancing: DescribeCapacityReservation DescribeListenerAttributes DescribeListenerCertificates DescribeRules
			DescribeTags DescribeTrustStores SetRulePriorities SetWebACL
			shield: CreateProtection DeleteProtection DescribeProtection GetSubscriptionState
			waf-regional: AssociateWebACL DisassociateWebACL GetWebACL GetWebACLForResource
			wafv2: AssociateWebACL DisassociateWebACL GetWebACL GetWebACLForResource`,
		tagged: `elasticloadbalancing: AddListenerCertificates CreateRule DeleteRule ModifyCapacityReservation ModifyListenerAttributes
			ModifyRule RemoveListenerCertificates RemoveTags SetIpAddressType SetSubnets`,
	}},
	kops.CertManager: {{
		anywhere: `route53: GetChange ListHostedZonesByName`,
		inZone:   `route53: ChangeResourceRecordSets ListResourceRecordSets`,
	}},
	kops.CloudController: {balancing, {
		anywhere: `autoscaling: DescribeAutoScalingGroups DescribeTags  ec2: DescribeInstanceTopology DescribeRegions DescribeRouteTables
			elasticloadbalancing: DescribeLoadBalancerPolicies  iam: CreateServiceLinkedRole  kms: DescribeKey`,
		tagged: `ec2: CreateRoute DeleteRoute ModifyInstanceAttribute
			elasticloadbalancing: ApplySecurityGroupsToLoadBalancer AttachLoadBalancerToSubnets ConfigureHealthCheck
			CreateLoadBalancerListeners CreateLoadBalancerPolicy DeleteLoadBalancerListeners DeregisterInstancesFromLoadBalancer
			DetachLoadBalancerFromSubnets RegisterInstancesWithLoadBalancer SetLoadBalancerPoliciesForBackendServer
			SetLoadBalancerPoliciesOfListener`,
	}},
	kops.DNSController: {keepingRecords},
	kops.EBSDriver: {usingKeys, {
		anywhere: `ec2: CreateSnapshot DescribeAccountAttributes DescribeAvailabilityZones DescribeInstances DescribeInstanceTypes
			DescribeSnapshots DescribeTags DescribeVolumes DescribeVolumesModifications DescribeVolumeStatus`,
		tagged: `ec2: AttachVolume CopyVolumes CreateTags CreateVolume DeleteSnapshot DeleteTags DeleteVolume DetachVolume
			EnableFastSnapshotRestores ModifyInstanceAttribute ModifyVolume`,
	}},
	kops.ExternalDNS: {keepingRecords},
	kops.KarpenterAddon: {usingKeys, {
		anywhere: `ec2: CreateFleet CreateLaunchTemplate CreateTags DeleteLaunchTemplate DescribeAvailabilityZones
			DescribeCapacityReservations DescribeImages DescribeInstances DescribeInstanceStatus DescribeInstanceTypeOfferings
			DescribeInstanceTypes DescribeLaunchTemplates DescribePlacementGroups DescribeSecurityGroups DescribeSpotPriceHistory
			DescribeSubnets RunInstances TerminateInstances
			iam: AddRoleToInstanceProfile DeleteInstanceProfile GetInstanceProfile ListInstanceProfiles PassRole
			RemoveRoleFromInstanceProfile TagInstanceProfile
			pricing: GetProducts  ssm: GetParameter`,
		tagged: `ec2: DeleteTags RebootInstances  sqs: DeleteMessage GetQueueUrl ReceiveMessage`,
	}},
	kops.KubeRouterAddon: {{tagged: `ec2: ModifyInstanceAttribute`}},
	kops.TerminationHandler: {{
		anywhere: `autoscaling: DescribeAutoScalingInstances DescribeTags  ec2: DescribeInstances  sqs: DeleteMessage ReceiveMessage`,
		tagged:   `autoscaling: CompleteLifecycleAction`,
	}},
}

func needsOf(c *kops.Cluster, w wantedRole) []need {
	machine := []need{booting, pullingImages, networkPlugins}
	switch w.kind {
	case addonRole:
		return addonNeeds[w.account.Addon]
	case kops.Node:
		return machine
	case kops.APIServer:
		return append(machine, usingKeys)
	case kops.ControlPlane: // It stands in for these add-ons where they have no roles. What etcd needs is among the EBS driver's.
		if isEarly(c) {
			machine = append(machine, inTreeCloud)
		}
		return slices.Concat(machine, addonNeeds[kops.Autoscaler], addonNeeds[kops.BalancerController], addonNeeds[kops.CloudController],
			addonNeeds[kops.DNSController], addonNeeds[kops.EBSDriver], addonNeeds[kops.TerminationHandler])
	default:
		return []need{{anywhere: `ec2: DescribeRegions`}}
	}
}

func actionsIn(list string) (all []string) {
	var service string
	for word := range strings.FieldsSeq(list) {
		if strings.HasSuffix(word, ":") {
			service = word
		} else {
			all = append(all, service+word)
		}
	}
	return all
}

// ceilingOf returns the most that kOps can put in a role's main policy.
func ceilingOf(c *kops.Cluster, w wantedRole) policy.Ceiling {
	arn, everything := "arn:"+c.Partition(), []string{"*"}
	tagKeys := []string{"aws:ResourceTag/" + kops.ClusterTag, "aws:RequestTag/" + kops.ClusterTag}
	var ceiling policy.Ceiling
	for _, n := range needsOf(c, w) {
		ceiling = append(ceiling,
			policy.Allowance{Actions: actionsIn(n.anywhere), Resources: everything},
			policy.Allowance{Actions: actionsIn(n.tagged), Resources: everything, Keys: tagKeys, Value: c.Name},
			policy.Allowance{Actions: actionsIn(n.inZone), Resources: []string{arn + ":route53:::hostedzone/*"}, Named: true})
		if n == balancing { // The call is checked against the VPC too, which has no tag of the request's.
			ceiling = append(ceiling, policy.Allowance{Actions: []string{"ec2:CreateSecurityGroup"}, Resources: []string{arn + ":ec2:*:vpc/*"}})
		}
	}
	if slices.Contains(machines, w.kind) {
		ceiling = append(ceiling, storeCeiling(c, w.kind)...)
		if edited := c.Edited(); edited != nil {
			ceiling = append(ceiling, storeCeiling(edited, w.kind)...)
		}
	}
	return ceiling
}

// storeCeiling lets a node read only what it boots from, and only the servers write: etcd's backups.
func storeCeiling(c *kops.Cluster, kind kops.Role) policy.Ceiling {
	stores, prefix := c.Stores(), "arn:"+c.Partition()+":s3:::"
	var buckets []string
	within := func(folders []string, files ...string) (arns []string) {
		for _, folder := range folders {
			path, onS3 := strings.CutPrefix(folder, "s3://")
			if !onS3 {
				path = "placeholder-read-bucket/" + strings.TrimPrefix(folder, "file://") // As kOps spells a store on disk.
			}
			bucket, _, _ := strings.Cut(permission.Literal(path), "/")
			buckets = append(buckets, prefix+bucket)
			for _, file := range files {
				arns = append(arns, prefix+permission.Literal(path)+file)
			}
		}
		return arns
	}
	readable := []string{"/*"}
	if kind == kops.Node {
		readable = []string{"/cluster-completed.spec", "/igconfig/node/*"}
		if isEarly(c) {
			readable = append(readable, "/addons/*", "/secrets/dockerconfig")
		}
	}
	roots := []string{stores.Config, stores.Keys, stores.Secrets}
	ceiling := policy.Ceiling{{Actions: []string{"s3:Get*"}, Resources: within(roots, readable...)}}
	if slices.Contains(servers, kind) {
		ceiling = append(ceiling, policy.Allowance{Actions: backupActions, Resources: within(stores.Backups, "/*")})
	}
	return append(ceiling, policy.Allowance{Actions: bucketActions, Resources: buckets})
}
