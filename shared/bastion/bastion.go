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
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/guard"
	"github.com/fleetward/fleetward/shared/plan"
)

// Kind is the bastion, or direct SSH where there is none.
var Kind = guard.Kind{
	Name: config.Bastion,
	Open: func(site *account.Site, hints []guard.Hint) guard.Session {
		return &session{
			site: site, elb: elb.NewFromConfig(site.AWS), dns: route53.NewFromConfig(site.AWS),
			focus: focusOn(site.Cluster, hints), made: map[string]bool{}, full: map[string]error{},
		}
	},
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
	plan.Survey
	c    *cluster.Cluster
	live *live
}

func diff(c *cluster.Cluster, l *live, scope scope) (plan.Survey, error) {
	d := &differ{c: c, live: l, Survey: plan.Survey{Partial: scope != everything}}
	if l.classic != "" {
		d.Partial = true // Findings that are open stay open: nothing was compared.
		d.Covered = []finding.Resource{classicResource(l.classic)}
		d.Findings = []finding.Finding{{
			Subject: classicResource(l.classic).Part(""), Severity: finding.Medium, SpecField: "spec.topology.bastion",
			Summary: "The bastion is behind a classic load balancer, from kOps 1.25 or earlier. That is unsupported: nothing of this bastion is checked or written.",
			Remedy:  kopsUpdate(c),
		}}
		return d.Survey, nil
	}
	network, err := resolveNetwork(c, l.subnets, scope == everything)
	if err != nil {
		return plan.Survey{}, err
	}
	d.diffGroups(network)
	if scope == everything && hasBastion(c) {
		d.diffTargetGroup()
		d.diffBalancer(network)
		d.diffRecords()
		d.Covered = append(d.Covered, d.targetsResource(), d.balancerResource(), recordResource(c))
	}
	return d.Survey, nil
}

func hasBastion(c *cluster.Cluster) bool { return len(c.GroupsOf(cluster.Bastion)) > 0 }

// add records a change. An empty reason means that the change is ours to make.
func (d *differ) add(change plan.Change, foreign ...string) {
	if i := slices.IndexFunc(foreign, func(reason string) bool { return reason != "" }); i >= 0 {
		change.Foreign = foreign[i]
	}
	d.Changes = append(d.Changes, change)
}

// want records that the spec wants some content in the resource, and returns it as what a change would put in.
func (d *differ) want(inPlace bool, resource finding.Resource, content ...string) []plan.Item {
	item := plan.NewItem(resource, content...)
	d.Want(item, inPlace)
	return []plan.Item{item}
}

// notOurs says why a resource with these tags may not be written or relied on, or is empty.
func (d *differ) notOurs(resource finding.Resource, tags cluster.Tags) string {
	if d.c.Owns(tags) {
		return ""
	}
	return resource.Title() + " is not tagged as the cluster's"
}

// diffTags compares the tags of a resource that exists, and reports one that has lost its ownership.
func (d *differ) diffTags(resource finding.Resource, id, name string, live cluster.Tags) {
	d.Identify(id, resource)
	d.WantTags(resource, d.c.OwnedTags(name), live)
	if d.c.Owns(live) {
		for _, change := range plan.TagChanges(d.c, resource, d.c.OwnedTags(name), live) {
			change.Op = setTags{ids: []string{id}, tags: cluster.Tags(change.Op.(plan.SetTags))}
			d.add(change)
		}
		return
	}
	d.Findings = append(d.Findings, finding.Finding{
		Subject: resource.Part("ownership"), Severity: finding.High, SpecField: "metadata.name",
		Summary: "It is not tagged as the cluster's, so fleetward repairs nothing on it. Tag it only if you know that it is the cluster's own.",
		After:   finding.State{"tags." + cluster.ClusterTag: d.c.Name, "tags." + d.c.OwnershipTag(): cluster.Owned},
		Remedy:  tagCommand(d.c, id),
	})
}

// create returns the change that makes a resource with its tags.
func (d *differ) create(resource finding.Resource, name, specField, summary string, op operation, fields ...plan.Field) plan.Change {
	d.WantTags(resource, d.c.OwnedTags(name), nil)
	return plan.Change{
		Subject: resource.Part(""), Class: plan.Create, Action: plan.Add, Severity: finding.Medium, SpecField: specField, Summary: summary,
		Fields: append(fields, plan.TagFields(d.c.OwnedTags(name), nil)...), Op: op,
		Effect: plan.Effect{Labels: d.c.Labels},
	}
}
