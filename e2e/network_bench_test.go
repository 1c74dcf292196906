package e2e

import (
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	dnstypes "github.com/aws/aws-sdk-go-v2/service/route53/types"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
)

// Ways to open the API, etcd and the kubelet. All of them are the intruder's calls.

const (
	apiFront         = "api-elb"
	otherCertificate = "arn:aws:iam::123456789012:server-certificate/other"
	clientRule       = "kubernetes.io/rule/nlb/client=a0123456789abcdef0123456789abcde"
	backendRule      = "elbv2.k8s.aws/targetGroupBinding=shared"
)

// networkOpenings returns the ways in that the cluster has the parts for. Those that hold tcp 22, and the bastion's targets,
// are the kind bastion's to find.
func (b *bench) networkOpenings() (all []drift) {
	has := func(prefix string) bool { return b.GroupID(prefix) != nil }
	add := func(applies bool, drifts []drift) {
		if applies {
			all = append(all, drifts...)
		}
	}
	balancer := b.apiBalancer()
	add(has("masters"), controlPlaneOpenings)
	add(has("nodes"), nodeOpenings)
	add(has("masters") && has("nodes") && !strings.Contains(b.State[b.Cluster+"/config"], "amazonvpc"), etcdOpenings)
	add(has("masters") && has("bastion"), openingsFromTheBastion)
	add(has(apiFront), apiGroupOpenings)
	add(balancer != nil, apiBalancerOpenings)
	add(balancer != nil && slices.ContainsFunc(balancer.Listeners, func(l elbtypes.Listener) bool { return l.Protocol == "TLS" }), tlsOpenings)
	add(b.apiAlias() != nil, apiNameOpenings)
	return all
}

var controlPlaneOpenings = []drift{
	{"the API is open to the world", "tighten", func(b *bench) { b.allow("masters", "tcp", 443, 443, world) }},
	{"the API is open over IPv6", "tighten", func(b *bench) { b.allow("masters", "tcp", 443, 443, "::/0") }},
	{"etcd is open to the world", "tighten", func(b *bench) { b.allow("masters", "tcp", 4001, 4002, world) }},
	{"etcd is open to a private range", "risky", func(b *bench) { b.allow("masters", "tcp", 4001, 4001, "10.0.0.0/8") }},
	{"etcd is open to a prefix list", "risky", func(b *bench) { b.allow("masters", "tcp", 4001, 4001, b.prefixListOf("203.0.113.0/24")) }},
	{"the API is open under a controller's description", "tighten", func(b *bench) { b.allow("masters", "tcp", 443, 443, world, clientRule) }},
	{"every port is open to a private range under that description", "risky", func(b *bench) {
		b.allow("masters", "tcp", 0, 65535, "10.0.0.0/8", backendRule)
	}},
	{"the control plane's egress is gone", "restore", func(b *bench) { b.revoke("masters", "egress -1 -1 0.0.0.0/0") }},
}

var nodeOpenings = []drift{
	{"the kubelet is open to the world", "tighten", func(b *bench) { b.allow("nodes", "tcp", 10250, 10250, world) }},
	{"the kubelet is open under a controller's description", "tighten", func(b *bench) {
		b.allow("nodes", "tcp", 10000, 32767, "::/0", clientRule)
	}},
	{"a node port is open by hand", "tighten", func(b *bench) { b.allow("nodes", "tcp", 31000, 31000, world) }},
	{"every node port is open, as kOps would open them", "tighten", func(b *bench) { b.openNodePorts(world) }},
	{"the nodes have more egress", "risky", func(b *bench) {
		rule := ingress(b.group("nodes"), "tcp", 25, 25, "203.0.113.0/24")
		rule.IsEgress = new(true)
		Check(b.t, b.intruder.Authorize(b.t.Context(), rule))
	}},
}

var etcdOpenings = []drift{
	{"nodes reach etcd", "risky", func(b *bench) { b.allow("masters", "tcp", 4001, 4001, *b.group("nodes")) }},
	{"nodes reach all of the control plane", "risky", func(b *bench) { b.allow("masters", "-1", 0, 0, *b.group("nodes")) }},
	{"a rule for the nodes is stretched over etcd", "restore risky", func(b *bench) {
		Must(b.intruder.EC2.ModifySecurityGroupRules(b.t.Context(), &ec2.ModifySecurityGroupRulesInput{
			GroupId: b.group("masters"), SecurityGroupRules: []types.SecurityGroupRuleUpdate{{
				SecurityGroupRuleId: &b.rules("masters", "ingress tcp 1 "+*b.group("nodes"))[0],
				SecurityGroupRule: &types.SecurityGroupRuleRequest{
					IpProtocol: new("tcp"), FromPort: new(int32(1)), ToPort: new(int32(4002)), ReferencedGroupId: b.group("nodes"),
				},
			}},
		}))(b.t)
	}},
}

var openingsFromTheBastion = []drift{
	{"the bastion reaches etcd", "risky", func(b *bench) { b.allow("masters", "tcp", 4001, 4001, *b.group("bastion")) }},
	{"the bastion reaches all of the control plane", "risky", func(b *bench) { b.allow("masters", "-1", 0, 0, *b.group("bastion")) }},
	{"a stranger gets the bastion's traffic", "tighten", func(b *bench) { b.register(b.targets(), b.anyMember("masters")) }},
}

var apiGroupOpenings = []drift{
	{"the API's load balancer is open to the world", "tighten", func(b *bench) { b.allow(apiFront, "tcp", 443, 443, world) }},
	{"its source is widened in place", "restore tighten", func(b *bench) { b.openInPlaceTo(apiFront, "tcp 443 19", 443) }}, // An IPv4 one.
}

var apiBalancerOpenings = []drift{
	{"the API's load balancer has another group", "tighten", func(b *bench) {
		lb := b.apiBalancer()
		Must(b.intruder.ELB.SetSecurityGroups(b.t.Context(), &elb.SetSecurityGroupsInput{
			LoadBalancerArn: lb.LoadBalancerArn, SecurityGroups: append(slices.Clone(lb.SecurityGroups), b.defaultGroup()),
		}))(b.t)
	}},
	{"it has another listener", "tighten", func(b *bench) {
		Must(b.intruder.ELB.CreateListener(b.t.Context(), &elb.CreateListenerInput{
			LoadBalancerArn: b.apiBalancer().LoadBalancerArn, Protocol: "TCP", Port: new(int32(6443)), DefaultActions: forward(b.apiTargets()),
		}))(b.t)
	}},
	{"its listener is gone", "restore", func(b *bench) {
		Must(b.intruder.ELB.DeleteListener(b.t.Context(), &elb.DeleteListenerInput{ListenerArn: b.apiListener()}))(b.t)
	}},
	{"a worker gets the API's traffic", "tighten", func(b *bench) { b.register(b.apiTargets(), b.anyMember("workers")) }},
	{"the workers' group is put behind the API", "risky", func(b *bench) {
		Must(b.intruder.AutoScaling.AttachLoadBalancerTargetGroups(b.t.Context(), &autoscaling.AttachLoadBalancerTargetGroupsInput{
			AutoScalingGroupName: new("workers." + b.Cluster), TargetGroupARNs: []string{*b.apiTargets()},
		}))(b.t)
	}},
}

var tlsOpenings = []drift{
	{"the API has another certificate", "risky", func(b *bench) {
		b.modifyAPIListener(elb.ModifyListenerInput{Certificates: []elbtypes.Certificate{{CertificateArn: new(otherCertificate)}}})
	}},
	{"it has a weaker TLS policy", "restore", func(b *bench) {
		b.modifyAPIListener(elb.ModifyListenerInput{SslPolicy: new("ELBSecurityPolicy-TLS13-1-0-2021-06")})
	}},
	{"it forwards elsewhere", "restore", func(b *bench) {
		b.modifyAPIListener(elb.ModifyListenerInput{DefaultActions: forward(b.apiTargets())})
	}},
	{"it offers one more certificate", "risky", func(b *bench) {
		Must(b.intruder.ELB.AddListenerCertificates(b.t.Context(), &elb.AddListenerCertificatesInput{
			ListenerArn: b.apiListener(), Certificates: []elbtypes.Certificate{{CertificateArn: new(otherCertificate)}},
		}))(b.t)
	}},
}

var apiNameOpenings = []drift{
	{"the API's name leads elsewhere", "restore", func(b *bench) { b.pointName(*b.apiAlias().Name, "203.0.113.9") }},
	{"it is delegated to other servers", "risky", func(b *bench) {
		b.changeRecord("CREATE", dnstypes.ResourceRecordSet{
			Name: b.apiAlias().Name, Type: "NS", TTL: new(int64(60)),
			ResourceRecords: []dnstypes.ResourceRecord{{Value: new("ns.example.net.")}},
		})
	}},
}

func (b *bench) openNodePorts(source string) {
	b.allow("nodes", "tcp", 30000, 32767, source)
	b.allow("nodes", "udp", 30000, 32767, source)
}

func (b *bench) prefixListOf(cidr string) string {
	return *Must(b.quiet.EC2.CreateManagedPrefixList(b.t.Context(), &ec2.CreateManagedPrefixListInput{
		PrefixListName: new("theirs"), AddressFamily: new("IPv4"), MaxEntries: new(int32(1)),
		Entries: []types.AddPrefixListEntry{{Cidr: &cidr}},
	}))(b.t).PrefixList.PrefixListId
}

// apiBalancer returns the API's load balancer as it was loaded, or nil.
func (b *bench) apiBalancer() *fixture.LoadBalancer {
	for _, lb := range b.LoadBalancers {
		if strings.HasPrefix(*lb.LoadBalancerName, "api-") {
			return &lb
		}
	}
	return nil
}

// apiTargets returns the target group that takes plain TCP.
func (b *bench) apiTargets() *string {
	isPlain := func(g fixture.TargetGroup) bool { return strings.HasPrefix(*g.TargetGroupName, "tcp-") }
	return b.TargetGroups[slices.IndexFunc(b.TargetGroups, isPlain)].TargetGroupArn
}

func (b *bench) apiListener() *string {
	input := &elb.DescribeListenersInput{LoadBalancerArn: b.apiBalancer().LoadBalancerArn}
	all := Must(b.quiet.ELB.DescribeListeners(b.t.Context(), input))(b.t)
	return all.Listeners[slices.IndexFunc(all.Listeners, func(l elbtypes.Listener) bool { return *l.Port == 443 })].ListenerArn
}

func (b *bench) modifyAPIListener(input elb.ModifyListenerInput) {
	input.ListenerArn = b.apiListener()
	Must(b.intruder.ELB.ModifyListener(b.t.Context(), &input))(b.t)
}

// apiAlias returns the first record that leads to the API's load balancer, or nil.
func (b *bench) apiAlias() *dnstypes.ResourceRecordSet {
	for _, zone := range b.HostedZones {
		for _, record := range zone.Records {
			if record.Type == "A" && record.AliasTarget != nil && strings.HasPrefix(*record.AliasTarget.DNSName, "api-") {
				return &record
			}
		}
	}
	return nil
}

func (b *bench) pointName(name, address string) {
	b.changeRecord("UPSERT", dnstypes.ResourceRecordSet{
		Name: &name, Type: "A", TTL: new(int64(60)), ResourceRecords: []dnstypes.ResourceRecord{{Value: &address}},
	})
}

// anyMember returns a running instance of an Auto Scaling group whose name holds the word.
func (b *bench) anyMember(word string) string {
	for _, group := range Must(b.quiet.AutoScaling.DescribeAutoScalingGroups(b.t.Context(), nil))(b.t).AutoScalingGroups {
		if strings.Contains(*group.AutoScalingGroupName, word+".") && len(group.Instances) > 0 {
			return *group.Instances[0].InstanceId
		}
	}
	b.t.Fatalf("no group of %s has an instance", word)
	return ""
}

func (b *bench) register(targets *string, id string) {
	Must(b.intruder.ELB.RegisterTargets(b.t.Context(), &elb.RegisterTargetsInput{
		TargetGroupArn: targets, Targets: []elbtypes.TargetDescription{{Id: &id}},
	}))(b.t)
}

// defaultGroup returns the id of the group that the VPC has had from the start.
func (b *bench) defaultGroup() string {
	for _, group := range Must(b.quiet.EC2.DescribeSecurityGroups(b.t.Context(), &ec2.DescribeSecurityGroupsInput{}))(b.t).SecurityGroups {
		if *group.GroupName == "default" && *group.VpcId == *b.Vpcs[0].VpcId {
			return *group.GroupId
		}
	}
	b.t.Fatal("the VPC has no default group")
	return ""
}
