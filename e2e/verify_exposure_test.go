package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/fleetward/fleetward/scripts/localcloud"
	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/node"
)

// nodeOpening is a way into a running node. No apply mends one, so it brings its own end, unless it is over as it begins.
type nodeOpening struct {
	name     string
	severity finding.Severity
	open     func(b *bench, id string) (end func())
}

var exposures = []nodeOpening{
	{"a group that admits SSH from the world", finding.Critical, func(b *bench, id string) func() {
		return b.joinGroup(id, b.extraGroup("ssh", "tcp", 22, world))
	}},
	{"a group that admits the kubelet from an office", finding.High, func(b *bench, id string) func() {
		nic, group := b.primaryInterface(id), b.extraGroup("kubelet", "tcp", 10250, "203.0.113.0/24")
		set := func(c fixture.Clients, groups ...string) {
			input := &ec2.ModifyNetworkInterfaceAttributeInput{NetworkInterfaceId: nic.NetworkInterfaceId, Groups: groups}
			Must(c.EC2.ModifyNetworkInterfaceAttribute(b.t.Context(), input))(b.t)
		}
		set(b.intruder, append(groupIDs(nic), group)...)
		return func() { set(b.quiet, groupIDs(nic)...) }
	}},
	{"a second interface in a group that admits everything", finding.Critical, func(b *bench, id string) func() {
		_, detach := b.attachInterface(b.intruder, id, b.extraGroup("everything", "-1", -1, world))
		return detach
	}},
	{"tokens become optional", finding.High, func(b *bench, id string) func() {
		b.setMetadata(b.intruder, id, "optional", nil)
		return func() { b.setMetadata(b.quiet, id, "required", nil) }
	}},
	{"the hop limit is raised", finding.High, func(b *bench, id string) func() {
		was := b.describeInstance(id).MetadataOptions.HttpPutResponseHopLimit
		b.setMetadata(b.intruder, id, "", new(int32(9)))
		return func() { b.setMetadata(b.quiet, id, "", was) }
	}},
}

var publicAddresses = []nodeOpening{
	{"an Elastic address", finding.Medium, func(b *bench, id string) func() {
		return b.associate(&ec2.AssociateAddressInput{InstanceId: &id})
	}},
	{"an Elastic address on a second interface", finding.Medium, func(b *bench, id string) func() {
		nic, detach := b.attachInterface(b.quiet, id, groupIDs(b.primaryInterface(id))...)
		release := b.associate(&ec2.AssociateAddressInput{NetworkInterfaceId: nic})
		return func() { release(); detach() }
	}},
}

// changedUserData comes last, since it ends with the node.
var changedUserData = nodeOpening{"the user data is changed", finding.Critical, func(b *bench, id string) func() {
	ctx, ids := b.t.Context(), []string{id}
	Must(b.quiet.EC2.StopInstances(ctx, &ec2.StopInstancesInput{InstanceIds: ids}))(b.t)
	Must(b.intruder.EC2.ModifyInstanceAttribute(ctx, &ec2.ModifyInstanceAttributeInput{
		InstanceId: &id, UserData: &types.SecureBlobAttributeValue{Value: []byte("#cloud-boothook\necho hunter2")},
	}))(b.t)
	Must(b.quiet.EC2.StartInstances(ctx, &ec2.StartInstancesInput{InstanceIds: ids}))(b.t)
	return func() {
		b.sweep().done().told()
		b.retire(id)
		b.resizeWorkers(-1)
	}
}}

// nodeOpenings returns those that the cluster has the parts for, each as a whole round on one new worker: made, found with its actor,
// and over. They need the functions of the kinds instance and sshkey.
func (b *bench) nodeOpenings() (drifts []drift) {
	group := "workers." + b.Cluster
	if !slices.ContainsFunc(b.AutoScalingGroups, func(g fixture.AutoScalingGroup) bool { return g.AutoScalingGroupName == group }) {
		return nil
	}
	input := b.LaunchInput(group)
	all := slices.Concat(sideDoors, exposures)
	if len(input.NetworkInterfaces) == 0 {
		all = append(all, publicAddresses...)
	}
	var id string
	for _, o := range append(all, changedUserData) {
		drifts = append(drifts, drift{o.name, "report", func(b *bench) {
			if id == "" {
				b.resizeWorkers(+1)
				id = Must(b.quiet.Join(b.t.Context(), group, input))(b.t)
			}
			b.findAndEnd(o, id)
		}})
	}
	return drifts
}

func (b *bench) findAndEnd(o nodeOpening, id string) {
	end, status := o.open(b, id), open
	if end == nil {
		status = resolved
	}
	f := b.deliver().done().wrote().told(status)
	leaks := strings.Contains(fmt.Sprint(f), "hunter2")
	if f.Actor != intruder.ARN() || f.Severity != o.severity || !slices.Equal(f.Instances, []string{id}) || leaks {
		b.t.Errorf("got %+v", f)
	}
	if end != nil {
		end()
		b.sweep().done().wrote().told(resolved)
	}
}

// resizeWorkers moves the group's maximum, which kOps often sets to its size.
func (b *bench) resizeWorkers(by int32) {
	ctx, name := b.t.Context(), b.named("workers")
	input := &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{*name}}
	group := Must(b.quiet.AutoScaling.DescribeAutoScalingGroups(ctx, input))(b.t).AutoScalingGroups[0]
	if mixed := group.MixedInstancesPolicy; mixed != nil { // moto drops one that it is not given.
		mixed.LaunchTemplate.LaunchTemplateSpecification.LaunchTemplateName = nil
	}
	Must(b.quiet.AutoScaling.UpdateAutoScalingGroup(ctx, &autoscaling.UpdateAutoScalingGroupInput{
		AutoScalingGroupName: name, MaxSize: new(*group.MaxSize + by), MixedInstancesPolicy: group.MixedInstancesPolicy,
	}))(b.t)
}

// retire takes a worker out of its group and terminates it, with no event.
func (b *bench) retire(id string) {
	Must(b.quiet.AutoScaling.DetachInstances(b.t.Context(), &autoscaling.DetachInstancesInput{
		AutoScalingGroupName: b.named("workers"), InstanceIds: []string{id}, ShouldDecrementDesiredCapacity: new(true),
	}))(b.t)
	Must(b.quiet.EC2.TerminateInstances(b.t.Context(), &ec2.TerminateInstancesInput{InstanceIds: []string{id}}))(b.t)
}

func (b *bench) primaryInterface(id string) types.InstanceNetworkInterface {
	return b.describeInstance(id).NetworkInterfaces[0]
}

func groupIDs(nic types.InstanceNetworkInterface) (ids []string) {
	for _, group := range nic.Groups {
		ids = append(ids, *group.GroupId)
	}
	return ids
}

// extraGroup makes a group beside the nodes, which admits nothing if the protocol is empty.
func (b *bench) extraGroup(name, protocol string, port int32, source string) string {
	vpc := b.describeInstance(slices.Collect(maps.Keys(b.members()))[0]).VpcId
	input := &ec2.CreateSecurityGroupInput{GroupName: &name, Description: &name, VpcId: vpc}
	id := Must(b.quiet.EC2.CreateSecurityGroup(b.t.Context(), input))(b.t).GroupId
	if protocol != "" {
		b.admit(b.quiet, *id, protocol, port, source)
	}
	return *id
}

func (b *bench) admit(c fixture.Clients, group, protocol string, port int32, source string) {
	Must(c.EC2.AuthorizeSecurityGroupIngress(b.t.Context(), &ec2.AuthorizeSecurityGroupIngressInput{
		GroupId: &group,
		IpPermissions: []types.IpPermission{
			{IpProtocol: &protocol, FromPort: &port, ToPort: &port, IpRanges: []types.IpRange{{CidrIp: &source}}},
		},
	}))(b.t)
}

func (b *bench) setNodeGroups(c fixture.Clients, id string, groups ...string) {
	Must(c.EC2.ModifyInstanceAttribute(b.t.Context(), &ec2.ModifyInstanceAttributeInput{InstanceId: &id, Groups: groups}))(b.t)
}

func (b *bench) joinGroup(id, group string) (leave func()) {
	own := groupIDs(b.primaryInterface(id))
	b.setNodeGroups(b.intruder, id, append(own, group)...)
	return func() { b.setNodeGroups(b.quiet, id, own...) }
}

func (b *bench) attachInterface(c fixture.Clients, id string, groups ...string) (nic *string, detach func()) {
	ctx, found := b.t.Context(), b.describeInstance(id)
	nic = Must(b.quiet.EC2.CreateNetworkInterface(ctx, &ec2.CreateNetworkInterfaceInput{SubnetId: found.SubnetId, Groups: groups}))(b.t).
		NetworkInterface.NetworkInterfaceId
	attachment := Must(c.EC2.AttachNetworkInterface(ctx, &ec2.AttachNetworkInterfaceInput{
		InstanceId: &id, NetworkInterfaceId: nic, DeviceIndex: new(int32(len(found.NetworkInterfaces))),
	}))(b.t).AttachmentId
	return nic, func() {
		Must(b.quiet.EC2.DetachNetworkInterface(ctx, &ec2.DetachNetworkInterfaceInput{AttachmentId: attachment}))(b.t)
		Must(b.quiet.EC2.DeleteNetworkInterface(ctx, &ec2.DeleteNetworkInterfaceInput{NetworkInterfaceId: nic}))(b.t)
	}
}

func (b *bench) associate(input *ec2.AssociateAddressInput) (release func()) {
	ctx := b.t.Context()
	input.AllocationId = Must(b.quiet.EC2.AllocateAddress(ctx, &ec2.AllocateAddressInput{Domain: "vpc"}))(b.t).AllocationId
	association := Must(b.intruder.EC2.AssociateAddress(ctx, input))(b.t).AssociationId
	return func() {
		Must(b.quiet.EC2.DisassociateAddress(ctx, &ec2.DisassociateAddressInput{AssociationId: association}))(b.t)
		Must(b.quiet.EC2.ReleaseAddress(ctx, &ec2.ReleaseAddressInput{AllocationId: input.AllocationId}))(b.t)
	}
}

func (b *bench) setMetadata(c fixture.Clients, id string, tokens types.HttpTokensState, hopLimit *int32) {
	Must(c.EC2.ModifyInstanceMetadataOptions(b.t.Context(), &ec2.ModifyInstanceMetadataOptionsInput{
		InstanceId: &id, HttpTokens: tokens, HttpPutResponseHopLimit: hopLimit,
	}))(b.t)
}

func (r run) report() (report node.Report) {
	Check(r.t, json.Unmarshal([]byte(r.stdout), &report))
	return report
}

func TestTheCatalogueOfOpeningsOnRunningNodes(t *testing.T) {
	b := newBench(t)
	b.deploy("", config.Instance, config.SSHKey)
	b.sweep().done().told()
	b.eachDrift(b.nodeOpenings(), func(d drift) { d.damage(b) })
	b.cli(0, "verify", "-o", "json").judged(b.members())
}

func TestVerifyShowsAChangeOfUserDataThatTheFunctionHasHeardOf(t *testing.T) {
	b := guardInstances(t)
	Check(t, b.stack.Publish(t.Context(), config.Instance))
	changed, other := b.Instances[fixture.Workers][0], Must(b.Launch(t.Context(), fixture.Workers))(t)
	changedUserData.open(b, changed)
	f := b.deliver().done().told(open)
	b.cli(2, "verify").says("The user data of " + changed)
	b.cli(2, "verify", changed).says("The user data of " + changed)
	b.cli(0, "verify", other)
	b.cli(0, "exempt", "--finding", f.ID, "--for", "1d", "--reason", "replacing it")
	b.cli(0, "verify").says("replacing it")

	// No read shows the change, so it must outlast its exemption.
	b.sweep().done()
	b.sweep().done().told()
	b.cli(0, "exempt", "--finding", f.ID, "--end")
	b.cli(2, "verify").says("The user data of " + changed)
	told := b.sweep().done().findings
	if !slices.ContainsFunc(told, func(again finding.Finding) bool { return again.ID == f.ID && again.Status == open }) {
		t.Errorf("told %+v", told)
	}
	b.sweep().done().told()
}

func TestAChangeOfUserDataOutlastsAnExemptionInTheFile(t *testing.T) {
	b := guardInstances(t)
	Check(t, b.stack.Publish(t.Context(), config.Instance))
	exemptUntil := func(id, day string) {
		b.configure("exemptions: [{resource: " + id + ", until: " + day + "}]")
		b.stack.Functions[config.Instance].Kill()
	}
	before, during := b.Instances[fixture.Workers][0], Must(b.Launch(t.Context(), fixture.Workers))(t)
	opened := func(p pass) (names []string) {
		for _, f := range p.done().findings {
			if f.Type == string(config.UserData) && f.Status == open {
				names = append(names, f.Name)
			}
		}
		return names
	}
	changedUserData.open(b, before)
	b.deliver().done().told(open)
	exemptUntil(before, "2999-01-01")
	b.sweep().done().told(resolved)
	b.sweep().done().told()

	exemptUntil(during, "2999-01-01")
	if got := opened(b.sweep()); !slices.Equal(got, []string{before}) {
		t.Errorf("after its exemption was removed, opened %v", got)
	}
	changedUserData.open(b, during)
	b.deliver().done().told()
	b.sweep().done().told()

	exemptUntil(during, "2020-01-01")
	if got := opened(b.sweep()); !slices.Equal(got, []string{during}) {
		t.Errorf("after its exemption ran out, opened %v", got)
	}
	b.cli(2, "verify", during).says("The user data of " + during)

	b.terminate(before)
	b.terminate(during)
	b.sweep().done()
	if left := b.originsInLedger(); len(left) > 0 {
		t.Errorf("the ledger keeps dossiers on %v", left)
	}
}

func TestAFindingAboutAGroupFollowsItsRulesAndItsMembers(t *testing.T) {
	b := guardInstances(t)
	first, second := b.Instances[fixture.Workers][0], Must(b.Launch(t.Context(), fixture.Workers))(t)
	group, own := b.extraGroup("debug", "", 0, ""), b.securityGroupID("nodes")
	b.joinGroup(first, group)
	if f := b.deliver().done().told(open); f.Name != group || f.Severity != finding.Low || f.Actor != intruder.ARN() {
		t.Errorf("got %+v", f)
	}
	b.cli(2, "verify", "-o", "json").judged(b.members()).says(group)

	// Of calls within one second, none is known to be the last.
	names := func(f finding.Finding, caller localcloud.Caller) bool {
		return f.Actor == caller.ARN() || slices.Contains(f.OtherActors, caller.ARN())
	}
	b.admit(fixture.NewClients(b.cloud.Config(operator)), group, "tcp", 22, world)
	if f := b.deliver().done().told(open); f.Severity != finding.Critical || !names(f, operator) {
		t.Errorf("got %+v", f)
	}
	b.setNodeGroups(fixture.NewClients(b.cloud.Config("third")), second, own, group)
	if f := b.deliver().done().told(open); len(f.Instances) != 2 || !names(f, "third") {
		t.Errorf("got %+v", f)
	}

	for _, call := range []string{"ec2:DescribeSecurityGroupRules", "autoscaling:*", "ec2:DescribeLaunchTemplateVersions"} {
		remove := b.cloud.Inject(localcloud.Fault{Call: call, Status: 403, Code: "AccessDenied"})
		b.stack.Functions[config.Instance].Kill() // A warm one remembers the template.
		b.sweep().told()
		remove()
	}

	b.setNodeGroups(b.intruder, first, own)
	if f := b.deliver().done().told(open); !slices.Equal(f.Instances, []string{second}) {
		t.Errorf("got %+v", f)
	}
	b.setNodeGroups(b.intruder, second, own)
	wantText(t, b.deliver().done().told(resolved).Remedy, "fleetward verify")
}

func TestAnExposureThatIsUndoneBeforeTheLookIsStillTold(t *testing.T) {
	b := guardInstances(t)
	id := b.Instances[fixture.Workers][0]
	for _, o := range []nodeOpening{exposures[0], exposures[3], publicAddresses[0]} {
		o.open(b, id)()
		findings := b.deliver().findings
		if len(findings) == 0 { // The read may only have been stale.
			findings = b.retry().done().findings
		}
		if len(findings) != 1 || findings[0].Status != resolved ||
			findings[0].Actor != intruder.ARN() || findings[0].Severity != o.severity {
			t.Errorf("%s: got %+v", o.name, findings)
		}
	}
	b.sweep().done().told()
}

func TestAGroupThatTheOrganisationAddsToEveryNodeIsOneFindingAndOneExemption(t *testing.T) {
	b := guardInstances(t)
	for range 7 {
		Must(b.Launch(t.Context(), fixture.Workers))(t)
	}
	baseline := b.extraGroup("Baseline", "tcp", 9100, "10.0.0.0/8")
	b.tag(baseline, "Name", "masters."+b.Cluster, "KubernetesCluster", b.Cluster) // Tags do not make it the control plane's.
	for id := range b.members() {
		b.joinGroup(id, baseline)
	}
	if f := b.sweep().done().told(open); f.Name != baseline || f.Severity != finding.Medium || len(f.Instances) != 10 {
		t.Errorf("got %+v", f)
	}
	b.joinGroup(Must(b.Launch(t.Context(), fixture.Workers))(t), baseline)
	p := b.deliver().done()
	if p.told(); len(p.calls.Where(func(c localcloud.Call) bool { return c.Action == "DescribeInstances" })) != 1 {
		t.Errorf("one more of many took %v", p.calls.Names())
	}
	b.sweep().done().told()

	for _, keys := range []string{"resource: " + baseline, "source: " + baseline, "resource: baseline"} {
		b.configure("exemptions: [{until: 2999-01-01, " + keys + "}]")
		b.cli(0, "verify", "-o", "json").judged(b.members()).says("exempt until")
	}
	b.stack.Functions[config.Instance].Kill()
	wantText(t, b.sweep().done().told(resolved).Reason, "exempt until")

	id := b.Instances[fixture.Workers][0]
	b.setMetadata(b.intruder, id, "optional", nil)
	b.deliver().done().told(open)
	if findings := b.cli(2, "verify", "-o", "json", id).report().Findings; len(findings) != 1 || findings[0].Type != "metadata options" {
		t.Errorf("got %+v", findings)
	}
}

func TestVerifyHonoursTheExemptionOfARejectedInstance(t *testing.T) {
	b := newBench(t)
	id := b.launch(fixture.Workers, func(in *ec2.RunInstancesInput) { in.KeyName = new("theirs") })
	for keys, code := range map[string]int{
		"until: 2999-01-01": 0, "until: 2020-01-01": 2, "until: 2999-01-01, kind: iam": 2, "until: 2999-01-01, actor: " + intruder.ARN(): 2,
	} {
		b.configure("exemptions: [{resource: " + id + ", " + keys + "}]")
		b.cli(code, "verify").says("1 rejected")
	}
}

func TestEverydayChangesToNodesRaiseNothing(t *testing.T) {
	b, ctx := newBench(t), t.Context()
	b.deploy("", config.Instance)
	old, own := b.Instances[fixture.Workers][0], b.securityGroupID("nodes")
	cni := fixture.NewClients(b.cloud.Config(localcloud.Role("nodes")))
	b.eachDrift([]drift{
		{name: "the CNI attaches an interface", damage: func(b *bench) { b.attachInterface(cni, old, own) }},
		{name: "a trunk interface, and a branch in a pod's own group", damage: func(b *bench) {
			b.attachInterface(cni, old, own)
			pods := []string{b.extraGroup("pods", "tcp", 8080, world)}
			branch := Must(cni.EC2.CreateNetworkInterface(ctx, &ec2.CreateNetworkInterfaceInput{SubnetId: b.Subnets[0].SubnetId}))(b.t)
			Must(cni.EC2.ModifyNetworkInterfaceAttribute(ctx, &ec2.ModifyNetworkInterfaceAttributeInput{
				NetworkInterfaceId: branch.NetworkInterface.NetworkInterfaceId, Groups: pods,
			}))(b.t)
		}},
		{name: "a stop, a new type and a start", damage: func(b *bench) {
			Must(cni.EC2.StopInstances(ctx, &ec2.StopInstancesInput{InstanceIds: []string{old}}))(b.t)
			Must(cni.EC2.ModifyInstanceAttribute(ctx, &ec2.ModifyInstanceAttributeInput{
				InstanceId: &old, InstanceType: &types.AttributeValue{Value: new("t3.large")},
			}))(b.t)
			Must(cni.EC2.StartInstances(ctx, &ec2.StartInstancesInput{InstanceIds: []string{old}}))(b.t)
		}},
		{name: "a rolling update to a stricter spec", damage: func(b *bench) {
			former, data := b.extraGroup("former", "tcp", 22, world), b.LaunchTemplates[2].Data
			loose := data
			loose.MetadataOptions = &types.LaunchTemplateInstanceMetadataOptionsRequest{
				HttpTokens: "optional", HttpPutResponseHopLimit: new(int32(3)),
			}
			loose.NetworkInterfaces = []types.LaunchTemplateInstanceNetworkInterfaceSpecificationRequest{{
				DeviceIndex: new(int32(0)), Groups: []string{own, former}, AssociatePublicIpAddress: new(true),
			}}
			addVersion := func(data types.RequestLaunchTemplateData) *string {
				input := &ec2.CreateLaunchTemplateVersionInput{LaunchTemplateName: new(fixture.Workers), LaunchTemplateData: &data}
				return Must(b.quiet.EC2.CreateLaunchTemplateVersion(ctx, input))(b.t).LaunchTemplateVersion.LaunchTemplateId
			}
			template := addVersion(loose)
			id := Must(b.quiet.Join(ctx, fixture.Workers, localcloud.LaunchInput(loose, *b.Subnets[0].SubnetId)))(b.t)
			b.tag(id, "aws:ec2launchtemplate:id", *template, "aws:ec2launchtemplate:version", "2")
			b.putState(b.Cluster+"/instancegroup/workers", b.State[b.Cluster+"/instancegroup/workers"]+"  rootVolumeSize: 80\n")
			addVersion(data)
			b.stateChange(id)
			b.attachWorker(localcloud.AutoScaling, b.scaleOut(fixture.Workers))
		}},
		{name: "a rule on a group that no node is in", damage: func(b *bench) {
			b.admit(b.intruder, b.extraGroup("theirs", "", 0, ""), "tcp", 22, world)
		}},
	}, func(d drift) {
		d.damage(b)
		b.deliver().done().told()
		b.sweep().done().told()
	})
	b.cli(0, "verify")
}

func TestANodeInAPublicSubnetMayHaveAnAddress(t *testing.T) {
	b := newBench(t, func(a *fixture.Account) {
		key := a.Cluster + "/instancegroup/workers"
		a.State[key] = replaced(a.State[key], "private-a", "utility-a")
		a.LaunchTemplates[2].Data.NetworkInterfaces[0].AssociatePublicIpAddress = new(true)
	})
	b.deploy("", config.Instance)
	id := b.Instances[fixture.Workers][0]
	if b.describeInstance(id).PublicIpAddress == nil {
		t.Fatal("it was launched without one")
	}
	b.associate(&ec2.AssociateAddressInput{InstanceId: &id})
	b.sweep().done().told()
}

func TestAnExemptionForAKeyPairOfTheClustersNameHidesNothingAboutNodes(t *testing.T) {
	b := newBench(t)
	b.kopsEdit("\nspec:\n", "\nspec:\n  sshKeyName: "+b.Cluster+"\n")
	b.kopsUpdateBegins()
	b.deploy("exemptions: [{resource: "+b.Cluster+", until: 2999-01-01}]", config.Instance)
	b.setMetadata(b.intruder, b.Instances[fixture.Workers][0], "optional", nil)
	if report := b.cli(2, "verify", "-o", "json").report(); len(report.Findings) != 1 || report.Count(node.Rejected) > 0 {
		t.Errorf("got %+v", report)
	}
	b.deliver().done().told(open)
}
