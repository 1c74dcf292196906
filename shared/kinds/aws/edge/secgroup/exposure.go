package secgroup

import (
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/kops"
)

// The ports that the API's load balancer may forward.
const (
	APIPort        = 443
	SecondAPIPort  = 8443 // for client certificates, where the first ends TLS
	BootstrapPort  = 3988 // kops-controller's, at which nodes join
	CiliumEtcdPort = 4003
)

// service is something that gives a hold on the cluster to whoever can reach it.
type service struct {
	name, protocol string
	ports          []int32
}

var (
	controlPlaneServices = []service{
		{"the Kubernetes API", TCP, []int32{APIPort, SecondAPIPort}},
		{"etcd", TCP, []int32{2379, 2380, 2381, 2382, 2383, 4001, 4002, CiliumEtcdPort, 4004}},
		{"kops-controller", TCP, []int32{BootstrapPort}},
	}
	machineServices = []service{
		{"the kubelet", TCP, []int32{10250, 10255}},
		{"the pods' overlay network", UDP, []int32{4789, 6081, 8472}},
	}
)

// IsControlPlanes reports whether machines that run the API server have the group.
func IsControlPlanes(c *kops.Cluster, key string) bool {
	return slices.Contains(KeysOf(c, kops.ControlPlane, kops.APIServer), key) ||
		slices.Contains(c.Network.Balancer.AdditionalGroups, kops.GroupID(key))
}

// Exposure names the services that a rule of that group reaches, or is empty.
func Exposure(c *kops.Cluster, key string, r Rule) string {
	var behind []service
	if IsControlPlanes(c, key) || key == APIKey(c) {
		behind = controlPlaneServices
	}
	if IsControlPlanes(c, key) || slices.Contains(KeysOf(c, kops.Node), key) {
		behind = slices.Concat(behind, machineServices)
	}
	var reached []string
	for _, s := range behind {
		if r.Admits(s.protocol, s.ports...) {
			reached = append(reached, s.name)
		}
	}
	return strings.Join(reached, ", ")
}

// APIGrants returns the rules by which people's requests reach those groups of the control plane.
func APIGrants(c *kops.Cluster, controlPlane []string) (all []Grant) {
	sources := []Peer{GroupPeer(APIKey(c))}
	if !c.Network.HasBalancer {
		sources = nil
		for _, source := range c.Network.APIAccess {
			sources = append(sources, SpecPeer(source))
		}
	}
	for _, group := range controlPlane {
		for _, source := range sources {
			all = append(all, Grant{Group: group, Rule: TCPFrom(source, APIPort)})
		}
	}
	return all
}
