package network

import (
	"slices"

	"github.com/fleetward/fleetward/shared/kinds/aws/edge/secgroup"
	"github.com/fleetward/fleetward/shared/kops"
)

const (
	apiAccessField = "spec.kubernetesApiAccess"
	balancerField  = "spec.api.loadBalancer"
	nodePortField  = "spec.nodePortAccess"
	cniField       = "spec.networking"
	groupsField    = "the instance groups"
)

// forwardable lists the ports that the API's load balancer has under some spec.
var forwardable = []int32{secgroup.APIPort, secgroup.SecondAPIPort, secgroup.BootstrapPort, secgroup.CiliumEtcdPort}

// build holds the parts that depend on the release of kOps as well as on the spec.
type build struct {
	// bootstrap is set where nodes join through the API's load balancer.
	bootstrap bool
	// secondPort is set where that ends TLS on the first, and so has another for client certificates.
	secondPort bool
}

// gossipThroughBalancer is the release that has the nodes of a gossip cluster join through a network load balancer.
const gossipThroughBalancer kops.Release = 36

// buildOf returns what the cluster's own release builds, as far as that is known.
func buildOf(c *kops.Cluster) build {
	// Where the spec has no class, one release builds a classic load balancer and another a network one.
	isNLB := c.Network.Balancer.Class == kops.NetworkBalancer
	most := anyBuildOf(c)
	return build{
		bootstrap:  most.bootstrap && (c.DNS == kops.NoDNS || isNLB && c.Release() == gossipThroughBalancer),
		secondPort: most.secondPort && isNLB,
	}
}

// anyBuildOf returns what some supported release builds. None of that is ever surplus.
func anyBuildOf(c *kops.Cluster) build {
	mayBeNLB := c.Network.HasBalancer && !isClassicAPI(c)
	return build{
		bootstrap:  c.Network.HasBalancer && c.DNS == kops.NoDNS || mayBeNLB && c.WhyNoDNS() != "",
		secondPort: mayBeNLB && c.Network.Balancer.Certificate != "",
	}
}

func isClassicAPI(c *kops.Cluster) bool { return c.Network.Balancer.Class == kops.ClassicBalancer }

// machines holds the keys of the groups between which kOps makes rules.
type machines struct{ controlPlane, nodes []string }

func machinesOf(c *kops.Cluster) machines {
	return machines{controlPlane: secgroup.KeysOf(c, kops.ControlPlane), nodes: secgroup.KeysOf(c, kops.Node)}
}

// desiredGrants returns the rules that kOps makes, apart from those for SSH.
func desiredGrants(c *kops.Cluster, b build) secgroup.Grants { return machinesOf(c).grants(c, b) }

func (m machines) grants(c *kops.Cluster, b build) secgroup.Grants {
	g := secgroup.Grants{}
	m.admitEachOther(c, g)
	if c.Network.HasBalancer {
		m.admitBalancer(c, b, g)
	}
	for _, api := range secgroup.APIGrants(c, m.controlPlane) {
		g.Add(apiAccessField, api.Group, api.Rule)
	}
	for _, nodePorts := range secgroup.NodePortGrants(c) {
		g.Add(nodePortField, nodePorts.Group, nodePorts.Rule)
	}
	return g
}

func (m machines) admitEachOther(c *kops.Cluster, g secgroup.Grants) {
	for _, group := range slices.Concat(m.controlPlane, m.nodes) {
		g.Add(groupsField, group, secgroup.AllEgress...)
		for _, source := range m.controlPlane {
			g.Add(groupsField, group, secgroup.AllFrom(secgroup.GroupPeer(source)))
		}
	}
	for _, source := range m.nodes {
		for _, group := range m.nodes {
			g.Add(groupsField, group, secgroup.AllFrom(secgroup.GroupPeer(source)))
		}
		for _, group := range m.controlPlane {
			g.Add(groupsField, group, allButEtcdFrom(c, secgroup.GroupPeer(source))...)
			if c.Network.IPInIP {
				g.Add(cniField, group, ipInIPFrom(secgroup.GroupPeer(source)))
			}
			if c.Network.PodsInVPC {
				g.Add(cniField, group, secgroup.AllFrom(secgroup.GroupPeer(source)))
			}
		}
	}
}

func ipInIPFrom(source secgroup.Peer) secgroup.Rule {
	return secgroup.NewRule(false, "4", 0, 0, source)
}

// allButEtcdFrom admits every UDP port, and every TCP port but those of etcd.
func allButEtcdFrom(c *kops.Cluster, source secgroup.Peer) []secgroup.Rule {
	const lastPort = 65535
	closed := []int32{2380, 2381, 4001, 4002, lastPort + 1}
	if c.Network.CiliumEtcd {
		closed = append(closed, 2382)
	}
	if c.Network.LeasesEtcd {
		closed = append(closed, 2383, 4004)
	}
	slices.Sort(closed)
	rules, from := []secgroup.Rule{secgroup.NewRule(false, secgroup.UDP, 1, lastPort, source)}, int32(1)
	for _, port := range closed {
		if from < port {
			rules = append(rules, secgroup.NewRule(false, secgroup.TCP, from, port-1, source))
		}
		from = port + 1
	}
	return rules
}

func (m machines) admitBalancer(c *kops.Cluster, b build, g secgroup.Grants) {
	front, public := secgroup.APIKey(c), []int32{secgroup.APIPort}
	if b.secondPort {
		public = append(public, secgroup.SecondAPIPort)
	}
	g.Add(balancerField, front, secgroup.AllEgress...)
	for _, source := range c.Network.APIAccess {
		g.Add(apiAccessField, front, secgroup.PathMTUFrom(secgroup.SpecPeer(source))...)
		for _, port := range public {
			g.Add(apiAccessField, front, secgroup.TCPFrom(secgroup.SpecPeer(source), port))
		}
	}
	forwarded := public
	if b.bootstrap {
		forwarded = append(forwarded, secgroup.BootstrapPort)
		if c.Network.CiliumEtcd {
			forwarded = append(forwarded, secgroup.CiliumEtcdPort)
		}
		for _, nodes := range m.nodes {
			g.Add(balancerField, front, secgroup.AllFrom(secgroup.GroupPeer(nodes)))
		}
	}
	for _, group := range m.controlPlane {
		g.Add(balancerField, front, secgroup.TooBigFrom(secgroup.GroupPeer(group)))
		g.Add(balancerField, group, secgroup.TooBigFrom(secgroup.GroupPeer(front)))
		for _, port := range forwarded {
			g.Add(balancerField, group, secgroup.TCPFrom(secgroup.GroupPeer(front), port))
		}
	}
}
