package gcenode

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/fleetward/fleetward/shared/identity"
	"github.com/fleetward/fleetward/shared/nodeip"
)

// evidence is what the cloud says about the instances that claim a cluster.
type evidence struct {
	project        string
	groups         identity.Lookup[Resource, members]
	templates      identity.Lookup[Resource, template]
	defaultAccount identity.Answer[string]
	ranges         identity.Answer[nodeip.Ranges]
}

// groupOf returns the group that an instance's created-by points to. The pointer's
// own project is ignored, and its zone or region must be the instance's.
func groupOf(i *instance) (Resource, bool) {
	group, ok := ParseResource(i.createdBy, "instanceGroupManagers")
	group.Project = i.ref.Project
	return group, ok && (group.Zone == i.ref.Zone || group.Region != "" && strings.HasPrefix(i.ref.Zone, group.Region+"-"))
}

// memberOf returns the instance's entry in the group that it points to, if it has exactly one.
func (e *evidence) memberOf(i *instance) (member, bool) {
	group, _ := groupOf(i)
	if entries := e.groups[group].Value.byID[i.id]; len(entries) == 1 {
		return entries[0], true
	}
	return member{}, false
}

// bootedFrom returns the template that an instance says that it came from, in its own project.
func bootedFrom(i *instance) (Resource, bool) {
	ref, ok := ParseResource(i.template, "instanceTemplates")
	ref.Project = i.ref.Project
	return ref, ok
}

// gather reads each group, template and subnet once. Known holds the groups that have been read already.
func (v Verifier) gather(ctx context.Context, instances []*instance, known identity.Lookup[Resource, members]) *evidence {
	e := &evidence{project: v.Project}
	var groups, templates, earlier []Resource
	for _, i := range instances {
		if group, ok := groupOf(i); ok && i.status == running {
			groups = append(groups, group)
		}
	}
	e.groups = identity.LookUp(groups, func(group Resource) (members, error) {
		if answer, read := known[group]; read {
			return answer.Value, answer.Err
		}
		return v.API.members(ctx, group)
	})
	readTemplate := func(ref Resource) (template, error) { return v.API.template(ctx, ref) }
	intended := func(i *instance) (Resource, bool) {
		entry, _ := e.memberOf(i)
		return ParseResource(entry.template, "instanceTemplates")
	}
	for _, i := range instances {
		if ref, ok := intended(i); ok {
			templates = append(templates, ref)
		}
	}
	e.templates = identity.LookUp(templates, readTemplate)

	usesDefault := false
	for _, i := range instances {
		ref, listed := intended(i)
		account := e.templates[ref].Value.serviceAccount
		if from, ok := bootedFrom(i); listed && ok && account != i.serviceAccount && from != ref {
			earlier = append(earlier, from)
		}
	}
	for ref, answer := range identity.LookUp(earlier, readTemplate) {
		if _, read := e.templates[ref]; !read {
			e.templates[ref] = answer
		}
	}
	for _, answer := range e.templates {
		usesDefault = usesDefault || answer.Value.serviceAccount == defaultAccount
	}
	if usesDefault {
		e.defaultAccount.Value, e.defaultAccount.Err = v.API.defaultAccount(ctx, v.Project)
	}
	if len(instances) > 0 {
		e.ranges.Value, e.ranges.Err = v.readRanges(ctx)
	}
	return e
}

func (v Verifier) readRanges(ctx context.Context) (nodeip.Ranges, error) {
	var ranges nodeip.Ranges
	for n, s := range v.Cluster.Subnets {
		subnet := Resource{Project: cmp.Or(v.Cluster.NetworkProject(), v.Project), Region: s.Region, Name: v.Cluster.SubnetName(s)}
		cidrs, err := v.API.ranges(ctx, subnet)
		if err != nil {
			return nil, fmt.Errorf("spec.subnets[%d], %s in %s: %w", n, subnet.Name, subnet.Project, err)
		}
		ranges.Add(cidrs...)
	}
	return ranges, nil
}
