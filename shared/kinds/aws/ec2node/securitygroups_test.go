package ec2node

import (
	"testing"

	"github.com/fleetward/fleetward/shared/kops"
)

func (x *trial) join(id, name string) {
	x.i.groups = append(x.i.groups, securityGroup{id, name, "vpc"})
}

// templatesGive sets the security group of the version that it came from, and of the current one.
func (x *trial) templatesGive(then, now string) {
	for ref, id := range map[string]string{"lt-1 1": then, "lt-1 $Latest": now} {
		x.e.templates[ref] = answer[template]{Value: template{exists: true, profile: "nodes.c", key: "key", groups: []string{id}}}
	}
}

func TestSecurityGroups(t *testing.T) {
	const rejected = "rejected security-group-of-other-role"
	masters := func(x *trial) { x.join("sg-masters", "masters.c") }
	overriding := func(x *trial) { x.c.Groups[0].GroupOverride = "sg-own"; x.join("sg-own", "own") }
	trials{
		"the control plane's":        {masters, rejected},
		"the bastion's balancer's":   {func(x *trial) { x.join("sg-elb", "bastion-elb.c") }, rejected},
		"an organisation's":          {func(x *trial) { x.join("sg-org", "baseline") }, "verified"},
		"a namesake in another VPC":  {func(x *trial) { masters(x); x.i.groups[1].vpc = "other" }, "verified"},
		"another cluster's":          {func(x *trial) { x.join("sg-next", "masters.next.c") }, "verified"},
		"given by the spec":          {func(x *trial) { masters(x); x.c.Groups[1].SecurityGroups = []string{"sg-masters"} }, "verified"},
		"given to another group":     {func(x *trial) { masters(x); x.c.Groups[2].SecurityGroups = []string{"sg-masters"} }, rejected},
		"given to the API servers":   {func(x *trial) { masters(x); x.c.Launch.APISecurityGroups = []string{"sg-masters"} }, rejected},
		"an API server":              {func(x *trial) { x.asAPIServer(); x.i.groups = nil; masters(x) }, "verified"},
		"with its balancer's":        {func(x *trial) { x.asAPIServer(); x.c.Launch.APISecurityGroups = []string{"sg-nodes"} }, "verified"},
		"with the workers'":          {(*trial).asAPIServer, rejected},
		"another role's override":    {overriding, rejected},
		"an override for both roles": {func(x *trial) { overriding(x); x.c.Groups[1].GroupOverride = "sg-own" }, "verified"},
		"an override not applied":    {func(x *trial) { x.c.Groups[1].GroupOverride = "sg-new" }, "verified"},
		"a shared override, edited": {func(x *trial) {
			x.i.groups, x.c.Groups[1].GroupOverride = nil, "sg-new"
			overriding(x)
			x.templatesGive("sg-own", "sg-own")
		}, "verified outdated"},
		"an override added to the template": {func(x *trial) { overriding(x); x.templatesGive("sg-own", "sg-own") }, rejected},
		"kOps's own added to the template":  {func(x *trial) { masters(x); x.templatesGive("sg-masters", "sg-masters") }, rejected},
		"a rolling update that drops it":    {func(x *trial) { masters(x); x.templatesGive("sg-masters", "sg-nodes") }, "verified outdated"},
		"a launch from the old version":     {func(x *trial) { masters(x); x.templatesGive("sg-masters", "sg-nodes"); x.young() }, rejected},
		"Karpenter's":                       {func(x *trial) { masters(x); x.karpenter() }, rejected + " provenance-unproven"},
	}.run(t)
}

func (x *trial) asAPIServer() {
	x.c.Groups[1].Role, x.i.profile = kops.APIServer, "apiservers.c"
	x.e.groups.Value["nodes.apiservers.c"] = x.e.groups.Value["nodes.c"]
	x.in("nodes.apiservers.c", "InService")
}
