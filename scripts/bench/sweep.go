package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/fleetward/fleetward/events/aws/awsevent"
	"github.com/fleetward/fleetward/scripts/localcloud"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kinds/aws/ec2node"
)

// largeSweeps takes generated replies: at these sizes, moto would only measure itself.
func (b *bench) largeSweeps(ctx context.Context) error {
	small, peak, calls, err := b.sweepOf(ctx, 5_000)
	if err != nil {
		return err
	}
	b.row("A sweep of 5,000 instances", float64(peak)/(1<<20), 64, "MiB", fmt.Sprintf("%.1f s, %d calls", small.Seconds(), calls))
	const most = awsevent.FunctionMemoryMB * ec2node.InstancesPerMB
	function := b.stack.Functions[config.Instance]
	function.Setenv("GOMEMLIMIT", awsevent.FunctionHeapLimit)
	full, peak, calls, err := b.sweepOf(ctx, most)
	function.Setenv("GOMEMLIMIT", "off") // The next is larger than any deployed function's.
	if err != nil {
		return err
	}
	label := fmt.Sprintf("  of %d, a deployed function's limit", most)
	detail := fmt.Sprintf("%.1f s, %d calls", full.Seconds(), calls)
	b.row(label, float64(peak)/(1<<20), awsevent.FunctionMemoryMB, "MiB", detail)
	large, peak, calls, err := b.sweepOf(ctx, 50_000)
	b.row("  and of 50,000", large.Seconds()/small.Seconds(), 12, "times as long", fmt.Sprintf("%.1f s, %d calls, %d MiB", large.Seconds(), calls, peak>>20))
	return err
}

// sweepOf has a new function sweep that many workers. The last is in no group, to show that all were judged.
func (b *bench) sweepOf(ctx context.Context, count int) (took time.Duration, peak, calls int, err error) {
	function := b.stack.Functions[config.Instance]
	function.Kill()
	for call, answer := range map[string]func(localcloud.Call) []byte{
		"ec2:DescribeInstances":                    func(call localcloud.Call) []byte { return b.instancesPage(call, count) },
		"autoscaling:DescribeAutoScalingGroups":    func(call localcloud.Call) []byte { return groupOf(call, count-1) },
		"autoscaling:DescribeAutoScalingInstances": func(call localcloud.Call) []byte { return membershipOf(call, count-1) },
	} {
		defer b.cloud.Inject(localcloud.Fault{Call: call, Answer: answer})()
	}
	want := []finding.Status{finding.Open}
	if count > 5_000 {
		want = append(want, finding.Resolved) // The smaller sweep's impostor is a member now.
	}
	began := time.Now()
	unsent := b.stack.Send(ctx, function, `{"detail-type": "Scheduled Event"}`)
	made, err := b.deliver(ctx, want...)
	return time.Since(began), function.PeakMemory(), len(made.Guarded()), errors.Join(unsent, err)
}

// numberOf returns the place of a generated instance in the listing.
func numberOf(id string) int {
	number, _ := strconv.ParseInt(strings.TrimPrefix(id, "i-"), 16, 0)
	return int(number)
}

// membershipOf answers for one instance, which is all that these sweeps ask about.
func membershipOf(call localcloud.Call, members int) []byte {
	body := []byte("<DescribeAutoScalingInstancesResponse><DescribeAutoScalingInstancesResult><AutoScalingInstances>")
	if id := call.Params.Get("InstanceIds.member.1"); numberOf(id) < members {
		body = fmt.Appendf(body, `<member><InstanceId>%s</InstanceId><AutoScalingGroupName>%s</AutoScalingGroupName>
		<LifecycleState>InService</LifecycleState>
		<LaunchTemplate><LaunchTemplateId>lt-0123456789abcdef0</LaunchTemplateId><Version>1</Version></LaunchTemplate></member>`,
			id, fixture.Workers)
	}
	return append(body, "</AutoScalingInstances></DescribeAutoScalingInstancesResult></DescribeAutoScalingInstancesResponse>"...)
}

func groupOf(call localcloud.Call, members int) []byte {
	if call.Params.Get("IncludeInstances") == "false" {
		members = 0
	}
	body := fmt.Appendf(nil, `<DescribeAutoScalingGroupsResponse><DescribeAutoScalingGroupsResult><AutoScalingGroups><member><AutoScalingGroupName>%s</AutoScalingGroupName>
		<Tags><member><Key>KubernetesCluster</Key><Value>%s</Value></member></Tags><Instances>`, fixture.Workers, fixture.Cluster)
	for i := range members {
		body = fmt.Appendf(body, `<member><InstanceId>i-%017x</InstanceId><InstanceType>m7i.large</InstanceType><AvailabilityZone>us-east-1a</AvailabilityZone>
		<LifecycleState>InService</LifecycleState><HealthStatus>Healthy</HealthStatus><ProtectedFromScaleIn>false</ProtectedFromScaleIn>
		<LaunchTemplate><LaunchTemplateId>lt-0123456789abcdef0</LaunchTemplateId><LaunchTemplateName>%s</LaunchTemplateName><Version>1</Version></LaunchTemplate></member>`, i, fixture.Workers)
	}
	return append(body, "</Instances></member></AutoScalingGroups></DescribeAutoScalingGroupsResult></DescribeAutoScalingGroupsResponse>"...)
}

// instanceXML has the fields, and the dozen tags, of a kOps node: about 4 KB.
const instanceXML = `<item><reservationId>r-%017[1]x</reservationId><ownerId>123456789012</ownerId><instancesSet><item><instanceId>i-%017[1]x</instanceId>
<imageId>ami-0123456789abcdef0</imageId><instanceState><code>16</code><name>running</name></instanceState><privateDnsName>i-%017[1]x.ec2.internal</privateDnsName>
<keyName>%[2]s</keyName><instanceType>m7i.large</instanceType><launchTime>2026-01-01T00:00:00.000Z</launchTime><architecture>x86_64</architecture>
<placement><availabilityZone>us-east-1a</availabilityZone><tenancy>default</tenancy></placement><monitoring><state>disabled</state></monitoring>
<subnetId>%[3]s</subnetId><vpcId>%[4]s</vpcId><privateIpAddress>%[5]s</privateIpAddress><sourceDestCheck>true</sourceDestCheck>
<groupSet><item><groupId>sg-0123456789abcdef0</groupId><groupName>nodes.%[6]s</groupName></item></groupSet><rootDeviceType>ebs</rootDeviceType><rootDeviceName>/dev/sda1</rootDeviceName>
<blockDeviceMapping><item><deviceName>/dev/sda1</deviceName><ebs><volumeId>vol-%017[1]x</volumeId><status>attached</status><attachTime>2026-01-01T00:00:01.000Z</attachTime>
<deleteOnTermination>true</deleteOnTermination></ebs></item></blockDeviceMapping><virtualizationType>hvm</virtualizationType><hypervisor>xen</hypervisor>
<tagSet><item><key>KubernetesCluster</key><value>%[6]s</value></item><item><key>kubernetes.io/cluster/%[6]s</key><value>owned</value></item>
<item><key>kops.k8s.io/instancegroup</key><value>workers</value></item><item><key>aws:ec2launchtemplate:id</key><value>lt-0123456789abcdef0</value></item>
<item><key>aws:ec2launchtemplate:version</key><value>1</value></item>%[7]s</tagSet>
<networkInterfaceSet><item><networkInterfaceId>eni-%017[1]x</networkInterfaceId><subnetId>%[3]s</subnetId><vpcId>%[4]s</vpcId><ownerId>123456789012</ownerId><status>in-use</status>
<macAddress>0a:00:00:00:00:00</macAddress><privateIpAddress>%[5]s</privateIpAddress><groupSet><item><groupId>sg-0123456789abcdef0</groupId><groupName>nodes.%[6]s</groupName></item></groupSet>
<attachment><attachmentId>eni-attach-%017[1]x</attachmentId><deviceIndex>0</deviceIndex><status>attached</status><attachTime>2026-01-01T00:00:00.000Z</attachTime></attachment>
<privateIpAddressesSet><item><privateIpAddress>%[5]s</privateIpAddress><primary>true</primary></item></privateIpAddressesSet></item></networkInterfaceSet>
<iamInstanceProfile><arn>arn:aws:iam::123456789012:instance-profile/nodes.%[6]s</arn><id>AIPA0123456789ABCDEF0</id></iamInstanceProfile>
<cpuOptions><coreCount>1</coreCount><threadsPerCore>2</threadsPerCore></cpuOptions><enaSupport>true</enaSupport><platformDetails>Linux/UNIX</platformDetails>
<metadataOptions><state>applied</state><httpTokens>required</httpTokens><httpPutResponseHopLimit>1</httpPutResponseHopLimit><httpEndpoint>enabled</httpEndpoint></metadataOptions>
</item></instancesSet></item>`

func (b *bench) instancesPage(call localcloud.Call, count int) []byte {
	first, end, next := page(call, "MaxResults", count)
	if call.Params.Get("Filter.1.Name") == "instance-id" {
		first = numberOf(call.Params.Get("Filter.1.Value.1"))
		end, next = first+1, ""
	}
	return instancesReply(first, end, next, func(int) *fixture.Loaded { return b.account })
}

// instancesReply lists the generated instances from first up to end, as one page.
func instancesReply(first, end int, next string, clusterOf func(instance int) *fixture.Loaded) []byte {
	otherTags := bytes.Repeat([]byte("<item><key>k8s.io/cluster-autoscaler/node-template/label/role</key><value>node</value></item>"), 7)
	body := []byte("<DescribeInstancesResponse><reservationSet>")
	for i := first; i < end; i++ {
		c, address := clusterOf(i), fmt.Sprintf("10.40.%d.%d", 64+i/256%128, i%256)
		key := strings.Replace(fixture.KeyPair, fixture.Cluster, c.Cluster, 1)
		body = fmt.Appendf(body, instanceXML, i, key, *c.Subnets[0].SubnetId, *c.Vpcs[0].VpcId, address, c.Cluster, otherTags)
	}
	if body = append(body, "</reservationSet>"...); next != "" {
		body = fmt.Appendf(body, "<nextToken>%s</nextToken>", next)
	}
	return append(body, "</DescribeInstancesResponse>"...)
}
