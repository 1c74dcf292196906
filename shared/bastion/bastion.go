// Package bastion guards the way in by SSH: the bastion's load balancer,
// security groups and DNS records, and the rules that admit SSH to the nodes.
package bastion

import (
	"context"
	"slices"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/route53"

	"github.com/fleetward/fleetward/shared/account"
	"github.com/fleetward/fleetward/shared/cluster"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/dnszone"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/guard"
	"github.com/fleetward/fleetward/shared/plan"
)

// Kind is the bastion, or direct SSH where there is none.
var Kind = guard.Kind{
	Name: config.Bastion,
	Open: func(site *account.Site, known guard.Known) guard.Session {
		return &session{
			site: site, elb: elb.NewFromConfig(site.AWS), dns: dnszone.NewClient(site.AWS),
			focus: focusOn(site.Cluster, known), made: map[string]bool{}, full: map[string]error{},
		}
	},
	Desire:      export,
	Permissions: permissions,
}

const sshPort = 22

type session struct {
	site  *account.Site
	elb   *elb.Client
	dns   *route53.Client
	focus focus
	live  *live // from the latest survey

	retagged bool
	made     map[string]bool  // the security groups that this session created, by name
	full     map[string]error // the security groups that are at their quota, by id
}

func (s *session) Survey(ctx context.Context) (plan.Survey, error) {
	if err := s.observe(ctx); err != nil {
		return plan.Survey{}, err
	}
	if s.focus.scope == nothing {
		return plan.Survey{Partial: true}, nil
	}
	return diff(s.site.Cluster, s.live, s.focus.scope)
}

// differ builds a survey. It is pure.
type differ struct {
	plan.Draft
	c    *cluster.Cluster
	live *live
}

func diff(c *cluster.Cluster, l *live, scope scope) (plan.Survey, error) {
	d := &differ{c: c, live: l, Draft: plan.Draft{Cluster: c, Survey: plan.Survey{Partial: scope != everything}}}
	network, err := resolveNetwork(c, l.subnets, scope == everything)
	if err != nil {
		return plan.Survey{}, err
	}
	d.diffGroups(network)
	if l.classic != "" {
		d.leaveClassic()
		return d.Survey, nil
	}
	if scope == everything && hasBastion(c) {
		d.diffTargetGroup()
		d.diffBalancer(network)
		d.diffRecords()
		d.Covered = append(d.Covered, d.targetsResource(), d.balancerResource(), recordResource(c))
	}
	return d.Survey, nil
}

// leaveClassic keeps only what is wrong with the machines' own groups, and only to report it.
func (d *differ) leaveClassic() {
	const why = "the bastion is behind a classic load balancer, from kOps 1.25 or earlier, which is unsupported"
	isBastions := func(resource finding.Resource) bool { return !slices.Contains(machineKeys(d.c), resource.Name) }
	d.Changes = slices.DeleteFunc(d.Changes, func(change plan.Change) bool { return isBastions(change.Resource) })
	for i := range d.Changes {
		d.Changes[i].Foreign = why
	}
	d.Partial = true // The bastion's findings that are open stay open.
	d.Covered = append(slices.DeleteFunc(d.Covered, isBastions), classicResource(d.live.classic))
	d.Findings = []finding.Finding{{
		Subject: classicResource(d.live.classic).Part(""), Severity: finding.Medium, SpecField: "spec.topology.bastion",
		Summary: "The bastion is not checked, and nothing of this kind is written: " + why + ".", Remedy: d.c.UpdateCommand(),
	}}
}

func hasBastion(c *cluster.Cluster) bool { return len(c.GroupsOf(cluster.Bastion)) > 0 }

// diffTags compares the tags of a resource that exists.
func (d *differ) diffTags(resource finding.Resource, id, name string, live cluster.Tags) {
	d.Identify(id, resource)
	d.DiffTags(resource, name, live, tagCommand(d.c, id), func(tags cluster.Tags) any { return setTags{ids: []string{id}, tags: tags} })
}
