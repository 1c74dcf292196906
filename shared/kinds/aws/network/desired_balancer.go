package network

import (
	"slices"

	"github.com/fleetward/fleetward/shared/kinds/aws/edge/nlb"
	"github.com/fleetward/fleetward/shared/kinds/aws/edge/secgroup"
	"github.com/fleetward/fleetward/shared/kops"
)

// healthzSince is the first release that checks kops-controller over HTTPS.
const healthzSince kops.Release = 36

// balancerOf returns the network load balancer that kOps builds if the spec asks for one.
func balancerOf(c *kops.Cluster) *nlb.Spec {
	b := c.Network.Balancer
	spec := &nlb.Spec{
		Cluster: c, Serves: "the API", Name: c.ELBName(kops.APIELB), TagName: "api." + c.Name, Production: true,
		Group: secgroup.APIKey(c), Additional: b.AdditionalGroups, Aliases: c.APIAliases(),
		Field: balancerField, AdditionalField: balancerField + ".additionalSecurityGroups", AliasField: "spec.masterPublicName",
	}
	if edited := c.Edited(); edited != nil {
		spec.EditedAdditional = edited.Network.Balancer.AdditionalGroups
	}
	addAPI(spec, b)
	if anyBuildOf(c).bootstrap {
		addBootstrap(spec, !buildOf(c).bootstrap)
	}
	return spec
}

// addAPI forwards TCP as it is. With a certificate that is on the second port, since TLS that ends here loses client certificates.
func addAPI(spec *nlb.Spec, b kops.APIBalancer) {
	c := spec.Cluster
	plain := nlb.WantedTargets{
		Name: c.ELBName(kops.APITargets), Traffic: "HTTPS", Protocol: "TCP", Port: secgroup.APIPort, HealthChecks: []nlb.Settings{nlb.TCPCheck},
		ScalingGroups: nlb.ScalingGroupNames(c, kops.ControlPlane, kops.APIServer),
	}
	if b.Certificate == "" {
		spec.TargetGroups = []nlb.WantedTargets{plain}
		spec.Listeners = []nlb.WantedListener{{Port: secgroup.APIPort, Traffic: "HTTPS", Targets: plain.Name}}
		return
	}
	secure := plain
	secure.Name, secure.Protocol = c.ELBName(kops.APITLSTargets), "TLS"
	spec.TargetGroups, spec.Listeners = []nlb.WantedTargets{plain, secure}, []nlb.WantedListener{
		{Port: secgroup.APIPort, Traffic: "HTTPS", Targets: secure.Name, Certificate: b.Certificate, TLSPolicy: b.TLSPolicy},
		{Port: secgroup.SecondAPIPort, Traffic: "HTTPS with client certificates", Targets: plain.Name},
	}
}

// addBootstrap forwards what nodes need where they cannot find the control plane by DNS.
func addBootstrap(spec *nlb.Spec, optional bool) {
	c := spec.Cluster
	add := func(prefix, traffic string, port int32, checks ...nlb.Settings) {
		name := c.ELBName(prefix)
		spec.Listeners = append(spec.Listeners, nlb.WantedListener{Port: port, Traffic: traffic, Targets: name, Optional: optional})
		spec.TargetGroups = append(spec.TargetGroups, nlb.WantedTargets{
			Name: name, Traffic: traffic, Protocol: "TCP", Port: port, HealthChecks: checks,
			ScalingGroups: nlb.ScalingGroupNames(c, kops.ControlPlane), Optional: optional,
		})
	}
	checks := []nlb.Settings{nlb.HTTPSCheck("/healthz"), nlb.TCPCheck}
	if c.Release() < healthzSince {
		slices.Reverse(checks)
	}
	add(kops.BootstrapTargets, "kops-controller", secgroup.BootstrapPort, checks...)
	if c.Network.CiliumEtcd {
		add(kops.CiliumTargets, "Cilium's etcd", secgroup.CiliumEtcdPort, nlb.TCPCheck)
	}
}
