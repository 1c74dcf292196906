// Package dnszone finds a cluster's zone in Route 53.
package dnszone

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"
	"golang.org/x/time/rate"

	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/cloud/aws/awsapi"
	"github.com/fleetward/fleetward/shared/cloud/aws/permission"
	"github.com/fleetward/fleetward/shared/export/desired"
	"github.com/fleetward/fleetward/shared/kops"
)

// ErrNone means that the spec names no zone, and none holds the cluster's name.
var ErrNone = errors.New("spec.dnsZone: not set")

// mismatch means that the zones could be read, and none or several are the spec's.
type mismatch struct{ error }

func (m mismatch) Unwrap() error { return m.error }

// IsMismatch reports whether Find failed for what the account holds, so that no retry would help.
func IsMismatch(err error) bool { return errors.As(err, new(mismatch)) }

// pace stays under the five calls a second that Route 53 allows an account.
var pace = rate.NewLimiter(4, 5)

// NewClient returns a client that shares one pace with every other in the program.
func NewClient(config aws.Config) *route53.Client {
	return route53.NewFromConfig(awsapi.Paced(config, pace))
}

// Zone is a hosted zone.
type Zone struct {
	ID, Name string
	Private  bool
}

func newZone(found types.HostedZone) Zone {
	return Zone{
		ID: path.Base(aws.ToString(found.Id)), Name: kops.DNSName(aws.ToString(found.Name)),
		Private: found.Config != nil && found.Config.PrivateZone,
	}
}

// Holds reports whether a DNS name lies in the zone.
func (z Zone) Holds(name string) bool { return strings.HasSuffix("."+name, "."+z.Name) }

// ID returns spec.dnsZone if that is an id. A zone's name has a dot.
func ID(c *kops.Cluster) (id string, isID bool) {
	return c.DNSZone, c.DNSZone != "" && !strings.Contains(c.DNSZone, ".")
}

// Reference returns the zone as far as the spec names it.
func Reference(c *kops.Cluster) *desired.Zone {
	if id, isID := ID(c); isID {
		return &desired.Zone{ID: id, Private: c.DNS == kops.PrivateDNS}
	}
	return &desired.Zone{Name: kops.DNSName(c.DNSZone), Private: c.DNS == kops.PrivateDNS}
}

// choose returns the zone that spec.dnsZone names, or else the one whose name is the longest suffix of the cluster's.
func choose(c *kops.Cluster, zones []Zone) (Zone, error) {
	private := c.DNS == kops.PrivateDNS
	var best []Zone
	for _, z := range zones {
		fits := z.Name == kops.DNSName(c.DNSZone) || c.DNSZone == "" && z.Holds(c.Name)
		switch {
		case !fits || z.Private != private:
		case len(best) == 0 || len(z.Name) > len(best[0].Name):
			best = []Zone{z}
		case z.Name == best[0].Name:
			best = append(best, z)
		}
	}
	visibility := map[bool]string{true: "private", false: "public"}[private]
	switch {
	case len(best) == 1:
		return best[0], nil
	case len(best) > 1:
		return Zone{}, fmt.Errorf("spec.dnsZone: %d %s zones are called %s, such as %s and %s: give the id of one",
			len(best), visibility, best[0].Name, best[0].ID, best[1].ID)
	case c.DNSZone == "":
		return Zone{}, fmt.Errorf("%w, and no %s zone holds %s", ErrNone, visibility, c.Name)
	default:
		return Zone{}, fmt.Errorf("spec.dnsZone: no %s zone is called %s", visibility, c.DNSZone)
	}
}

// Find returns the cluster's zone.
func Find(ctx context.Context, client *route53.Client, c *kops.Cluster) (Zone, error) {
	if id, isID := ID(c); isID {
		reply, err := client.GetHostedZone(ctx, &route53.GetHostedZoneInput{Id: &id})
		switch {
		case awsapi.HasCode(err, "NoSuchHostedZone"):
			return Zone{}, mismatch{fmt.Errorf("spec.dnsZone: this account has no zone with the id %s", id)}
		case err != nil:
			return Zone{}, fmt.Errorf("reading the DNS zone: %w", err)
		case reply.HostedZone == nil:
			return Zone{}, errors.New("reading the DNS zone: Route 53's reply holds none")
		}
		return newZone(*reply.HostedZone), nil
	}
	listed := false // Route 53 sends even an empty list.
	pages := route53.NewListHostedZonesPaginator(client, &route53.ListHostedZonesInput{})
	zones, err := account.All(ctx, pages, func(page *route53.ListHostedZonesOutput) (zones []Zone) {
		listed = page.HostedZones != nil || page.MaxItems != nil
		for _, found := range page.HostedZones {
			zones = append(zones, newZone(found))
		}
		return zones
	})
	if err != nil {
		return Zone{}, fmt.Errorf("listing the DNS zones: %w", err)
	}
	if !listed {
		return Zone{}, errors.New("listing the DNS zones: Route 53's reply holds no list")
	}
	zone, err := choose(c, zones)
	if err != nil {
		return Zone{}, mismatch{err}
	}
	return zone, nil
}

// Pattern returns the zone's ARN for a policy: a wildcard, unless the spec gives the id.
func Pattern(c *kops.Cluster, partition string) string {
	if id, isID := ID(c); isID {
		return ARN(partition, permission.Literal(id))
	}
	return ARN(partition, "*")
}

// ARN returns the ARN of the zone with that id.
func ARN(partition, id string) string { return "arn:" + partition + ":route53:::hostedzone/" + id }
