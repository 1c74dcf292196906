// Package gcenode verifies the Compute Engine instances that claim a kOps cluster. It only reads.
package gcenode

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"path"
	"regexp"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/fleetward/fleetward/shared/cluster"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/googleapi"
	"github.com/fleetward/fleetward/shared/identity"
	"github.com/fleetward/fleetward/shared/nodeip"
)

// Permissions lists what the calls in this file need, in the cluster's project. A shared VPC's host needs the last.
var Permissions = []string{
	"compute.instanceGroupManagers.get", "compute.instanceTemplates.get", "compute.instances.get", "compute.instances.list",
	"compute.projects.get", "compute.subnetworks.get",
}

// API reads Compute Engine.
type API struct{ service *compute.Service }

// Connect uses the caller's default credentials, or the stand-in that the environment names.
func Connect(ctx context.Context) (*API, error) {
	service, err := compute.NewService(ctx, googleapi.Options(os.Getenv(config.ComputeEndpointVariable), compute.ComputeReadonlyScope)...)
	return &API{service}, googleapi.ExplainSignIn(err)
}

// Resource is a managed instance group or a template. It has a zone, a region, or neither.
type Resource struct{ Project, Zone, Region, Name string }

// resourcePath admits only plain names, so that no text can steer a request.
var resourcePath = regexp.MustCompile(`^(?:https://[a-z.]+/compute/\w+/)?projects/([a-z0-9][a-z0-9.:-]*)/` +
	`(?:zones/([a-z0-9-]+)|regions/([a-z0-9-]+)|global)/(\w+)/([a-z0-9][a-z0-9-]*)$`)

// ParseResource reads the path or URL of a resource in a collection, such as instanceTemplates.
func ParseResource(text, collection string) (Resource, bool) {
	match := resourcePath.FindStringSubmatch(text)
	if match == nil || match[4] != collection {
		return Resource{}, false
	}
	return Resource{Project: match[1], Zone: match[2], Region: match[3], Name: match[5]}, true
}

// instance is as much of an instance as a verdict needs.
type instance struct {
	ref            identity.Ref
	id             uint64
	status         string
	created        time.Time
	serviceAccount string
	// An instance can edit its own metadata, so these only claim and point.
	clusterName, clusterLabel, createdBy, template string
	primary, addresses                             []netip.Addr
}

func metadata(m *compute.Metadata, key string) string {
	if m != nil {
		for _, item := range m.Items {
			if item.Key == key && item.Value != nil {
				return *item.Value
			}
		}
	}
	return ""
}

func firstAccount(accounts []*compute.ServiceAccount) string {
	if len(accounts) == 0 {
		return ""
	}
	return accounts[0].Email
}

func newInstance(project, zone string, found *compute.Instance) *instance {
	i := &instance{
		ref: identity.Ref{Provider: cluster.GCE, Project: project, Zone: zone, Name: found.Name},
		id:  found.Id, status: found.Status, serviceAccount: firstAccount(found.ServiceAccounts), clusterLabel: found.Labels[cluster.ClusterLabel],
		clusterName: metadata(found.Metadata, cluster.ClusterMetadata), createdBy: metadata(found.Metadata, "created-by"),
		template: metadata(found.Metadata, "instance-template"),
	}
	i.created, _ = time.Parse(time.RFC3339, found.CreationTimestamp)
	var all []string
	for n, nic := range found.NetworkInterfaces {
		if all = append(all, nic.NetworkIP, nic.Ipv6Address); n == 0 {
			i.primary = nodeip.Parse(all...)
		}
		for _, access := range append(nic.AccessConfigs, nic.Ipv6AccessConfigs...) {
			all = append(all, access.NatIP, access.ExternalIpv6)
		}
	}
	i.addresses = nodeip.Parse(all...)
	return i
}

func (a *API) instance(ctx context.Context, ref identity.Ref) (*instance, error) {
	found, err := googleapi.Call(ctx, "compute.instances.get", func(ctx context.Context) (*compute.Instance, error) {
		return a.service.Instances.Get(ref.Project, ref.Zone, ref.Name).Context(ctx).Do()
	})
	if err != nil {
		return nil, err
	}
	return newInstance(ref.Project, ref.Zone, found), nil
}

// instances returns the project's instances that keep accepts. A zone that does not answer fails the call.
func (a *API) instances(ctx context.Context, project string, keep func(*instance) bool) ([]*instance, error) {
	var all []*instance
	err := googleapi.Pages(ctx, "compute.instances.list", func(ctx context.Context, token string) (string, error) {
		page, err := a.service.Instances.AggregatedList(project).MaxResults(500).PageToken(token).Context(ctx).Do()
		if err != nil {
			return "", err
		}
		if len(page.Unreachables) > 0 {
			return "", fmt.Errorf("%v could not be reached", page.Unreachables)
		}
		for scope, list := range page.Items {
			for _, found := range list.Instances {
				if i := newInstance(project, path.Base(scope), found); keep(i) {
					all = append(all, i)
				}
			}
		}
		return page.NextPageToken, nil
	})
	return all, err
}

// member is an entry of a managed instance group's list.
type member struct {
	ref              identity.Ref
	id               uint64 // 0 until the instance exists
	action, template string
}

// members indexes a group's list. The API's own filter is not trusted to match ids.
type members struct {
	all    []member
	byID   map[uint64][]member
	byName map[identity.Ref]member
}

func newMembers() members {
	return members{byID: map[uint64][]member{}, byName: map[identity.Ref]member{}}
}

func (a *API) members(ctx context.Context, group Resource) (members, error) {
	m := newMembers()
	err := googleapi.Pages(ctx, "compute.instanceGroupManagers.get", func(ctx context.Context, token string) (next string, err error) {
		var listed []*compute.ManagedInstance
		if group.Zone != "" {
			page, err := a.service.InstanceGroupManagers.ListManagedInstances(group.Project, group.Zone, group.Name).PageToken(token).Context(ctx).Do()
			if err != nil {
				return "", err
			}
			listed, next = page.ManagedInstances, page.NextPageToken
		} else {
			page, err := a.service.RegionInstanceGroupManagers.ListManagedInstances(group.Project, group.Region, group.Name).PageToken(token).Context(ctx).Do()
			if err != nil {
				return "", err
			}
			listed, next = page.ManagedInstances, page.NextPageToken
		}
		for _, found := range listed {
			m.add(group.Project, found)
		}
		return next, nil
	})
	return m, err
}

func (m *members) add(project string, found *compute.ManagedInstance) {
	entry := member{id: found.Id, action: found.CurrentAction}
	if found.Version != nil {
		entry.template = found.Version.InstanceTemplate
	}
	// The URL ends in zones/ZONE/instances/NAME, and is empty while a regional group has not chosen a zone.
	if found.Instance != "" {
		entry.ref = identity.Ref{Provider: cluster.GCE, Project: project, Zone: path.Base(path.Dir(path.Dir(found.Instance))), Name: path.Base(found.Instance)}
		m.all, m.byName[entry.ref] = append(m.all, entry), entry
	}
	if entry.id != 0 {
		m.byID[entry.id] = append(m.byID[entry.id], entry)
	}
}

type template struct {
	cluster, group, serviceAccount string
	created                        time.Time
}

func (a *API) template(ctx context.Context, ref Resource) (template, error) {
	found, err := googleapi.Call(ctx, "compute.instanceTemplates.get", func(ctx context.Context) (*compute.InstanceTemplate, error) {
		if ref.Region != "" {
			return a.service.RegionInstanceTemplates.Get(ref.Project, ref.Region, ref.Name).Context(ctx).Do()
		}
		return a.service.InstanceTemplates.Get(ref.Project, ref.Name).Context(ctx).Do()
	})
	if err != nil || found.Properties == nil {
		return template{}, err
	}
	p := found.Properties
	created, _ := time.Parse(time.RFC3339, found.CreationTimestamp)
	return template{metadata(p.Metadata, cluster.ClusterMetadata), metadata(p.Metadata, cluster.GroupMetadata), firstAccount(p.ServiceAccounts), created}, nil
}

func (a *API) defaultAccount(ctx context.Context, project string) (string, error) {
	return googleapi.Call(ctx, "compute.projects.get", func(ctx context.Context) (string, error) {
		found, err := a.service.Projects.Get(project).Context(ctx).Do()
		if err != nil {
			return "", err
		}
		return found.DefaultServiceAccount, nil
	})
}

func (a *API) ranges(ctx context.Context, subnet Resource) ([]string, error) {
	return googleapi.Call(ctx, "compute.subnetworks.get", func(ctx context.Context) ([]string, error) {
		found, err := a.service.Subnetworks.Get(subnet.Project, subnet.Region, subnet.Name).Context(ctx).Do()
		if err != nil {
			return nil, err
		}
		return []string{found.IpCidrRange, found.Ipv6CidrRange, found.InternalIpv6Prefix, found.ExternalIpv6Prefix}, nil
	})
}
