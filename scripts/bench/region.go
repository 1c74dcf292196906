package main

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/fleetward/fleetward/scripts/localcloud"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
)

const (
	regionClusters = 10
	instancesEach  = 500
	// A function keeps each file under its URL, so one version does for all.
	fileVersion = `"1"`
)

// region generates the state store, Auto Scaling groups and instances of some clusters: at this size, moto would only measure itself.
// Each cluster's last instance is in no Auto Scaling group, to show that all were judged.
type region struct {
	clusters   []*fixture.Loaded
	groupsEach int
}

func (r region) replies() []localcloud.Fault {
	files := r.stateFiles()
	return []localcloud.Fault{
		{Call: "s3:ListObjectsV2", Answer: func(call localcloud.Call) []byte { return listing(files, call.Params.Get("prefix")) }},
		{Call: "s3:GetObject", ETag: fileVersion, Answer: func(call localcloud.Call) []byte {
			return []byte(files[strings.TrimPrefix(call.Path, "/"+fixture.Bucket+"/")])
		}},
		{Call: "ec2:DescribeInstances", Answer: r.instancesPage},
		{Call: "autoscaling:DescribeAutoScalingGroups", Answer: r.groupsPage},
	}
}

// groupName has the example's three instance groups first.
func groupName(n int) string {
	if own := []string{"bastions", "control-plane", "workers"}; n < len(own) {
		return own[n]
	}
	return fmt.Sprintf("workers-%03d", n)
}

// homeOf spreads a cluster's instances over its groups of workers.
func (r region) homeOf(instance int) int { return 2 + instance%instancesEach%(r.groupsEach-2) }

func (r region) stateFiles() map[string]string {
	files := map[string]string{}
	for _, c := range r.clusters {
		maps.Copy(files, c.State)
		folder := c.Cluster + "/instancegroup/"
		for n := range r.groupsEach {
			name := groupName(n)
			if files[folder+name] == "" {
				files[folder+name] = strings.Replace(files[folder+"workers"], "name: workers", "name: "+name, 1)
			}
			files[c.Cluster+"/igconfig/node/"+name+"/nodeupconfig.yaml"] = "listed, and never read"
		}
	}
	return files
}

func listing(files map[string]string, prefix string) []byte {
	body := []byte("<ListBucketResult><IsTruncated>false</IsTruncated>")
	for _, key := range slices.Sorted(maps.Keys(files)) {
		if strings.HasPrefix(key, prefix) {
			body = fmt.Appendf(body, `<Contents><Key>%s</Key><LastModified>2026-01-01T00:00:00.000Z</LastModified><ETag>%s</ETag>`+
				`<Size>%d</Size><StorageClass>STANDARD</StorageClass></Contents>`, key, fileVersion, len(files[key]))
		}
	}
	return append(body, "</ListBucketResult>"...)
}

// page returns the items that a call asks for, and the token of the next page or "".
func page(call localcloud.Call, sizeKey string, count int) (first, end int, next string) {
	first, _ = strconv.Atoi(call.Params.Get("NextToken"))
	size, _ := strconv.Atoi(call.Params.Get(sizeKey))
	if end = first + size; size == 0 || end >= count {
		return first, count, ""
	}
	return first, end, strconv.Itoa(end)
}

func (r region) instancesPage(call localcloud.Call) []byte {
	first, end, next := page(call, "MaxResults", len(r.clusters)*instancesEach)
	return instancesReply(first, end, next, func(instance int) *fixture.Loaded { return r.clusters[instance/instancesEach] })
}

// groupXML has the fields of a group that kOps made. With its eight tags, that is about 4 KB.
const groupXML = `<member><AutoScalingGroupName>%[1]s</AutoScalingGroupName><AutoScalingGroupARN>arn:aws:autoscaling:us-east-1:123456789012:` +
	`autoScalingGroup:00000000-0000-0000-0000-000000000000:autoScalingGroupName/%[1]s</AutoScalingGroupARN>%[2]s
<MinSize>1</MinSize><MaxSize>500</MaxSize><DesiredCapacity>3</DesiredCapacity><DefaultCooldown>300</DefaultCooldown>
<AvailabilityZones><member>us-east-1a</member></AvailabilityZones><LoadBalancerNames/><TargetGroupARNs/><SuspendedProcesses/>
<HealthCheckType>EC2</HealthCheckType><HealthCheckGracePeriod>0</HealthCheckGracePeriod><CreatedTime>2026-01-01T00:00:00.000Z</CreatedTime>
<VPCZoneIdentifier>subnet-0123456789abcdef0</VPCZoneIdentifier><TerminationPolicies><member>Default</member></TerminationPolicies>
<NewInstancesProtectedFromScaleIn>false</NewInstancesProtectedFromScaleIn><ServiceLinkedRoleARN>arn:aws:iam::123456789012:` +
	`role/aws-service-role/autoscaling.amazonaws.com/AWSServiceRoleForAutoScaling</ServiceLinkedRoleARN>
<EnabledMetrics>%[3]s</EnabledMetrics><Tags>%[4]s</Tags><Instances>%[5]s</Instances></member>`

func (r region) group(cluster, n int) []byte {
	c := r.clusters[cluster].Cluster
	name := strings.Replace(groupName(n), "control-plane", "control-plane.masters", 1) + "." + c
	template := "<LaunchTemplate><LaunchTemplateId>lt-0123456789abcdef0</LaunchTemplateId><LaunchTemplateName>" + name +
		"</LaunchTemplateName><Version>1</Version></LaunchTemplate>"
	metrics := strings.Repeat("<member><Metric>GroupDesiredCapacity</Metric><Granularity>1Minute</Granularity></member>", 8)
	var tags, members []byte
	for key, value := range map[string]string{
		"KubernetesCluster": c, "kubernetes.io/cluster/" + c: "owned", "Name": name, "kops.k8s.io/instancegroup": groupName(n),
		"k8s.io/role/node": "1", "aws-node-termination-handler/managed": "",
		"k8s.io/cluster-autoscaler/node-template/label/node-role.kubernetes.io/node": "",
		"k8s.io/cluster-autoscaler/node-template/label/kops.k8s.io/instancegroup":    groupName(n),
	} {
		tags = fmt.Appendf(tags, `<member><ResourceId>%s</ResourceId><ResourceType>auto-scaling-group</ResourceType><Key>%s</Key>`+
			`<Value>%s</Value><PropagateAtLaunch>true</PropagateAtLaunch></member>`, name, key, value)
	}
	for i := cluster * instancesEach; i < (cluster+1)*instancesEach-1; i++ {
		if r.homeOf(i) == n {
			members = fmt.Appendf(members, `<member><InstanceId>i-%017x</InstanceId><InstanceType>m7i.large</InstanceType>
<AvailabilityZone>us-east-1a</AvailabilityZone><LifecycleState>InService</LifecycleState><HealthStatus>Healthy</HealthStatus>
<ProtectedFromScaleIn>false</ProtectedFromScaleIn>%s</member>`, i, template)
		}
	}
	return fmt.Appendf(nil, groupXML, name, template, metrics, tags, members)
}

func (r region) groupsPage(call localcloud.Call) []byte {
	first, end, next := page(call, "MaxRecords", len(r.clusters)*r.groupsEach)
	body := []byte("<DescribeAutoScalingGroupsResponse><DescribeAutoScalingGroupsResult><AutoScalingGroups>")
	for n := first; n < end; n++ {
		body = append(body, r.group(n/r.groupsEach, n%r.groupsEach)...)
	}
	if body = append(body, "</AutoScalingGroups>"...); next != "" {
		body = fmt.Appendf(body, "<NextToken>%s</NextToken>", next)
	}
	return append(body, "</DescribeAutoScalingGroupsResult></DescribeAutoScalingGroupsResponse>"...)
}
