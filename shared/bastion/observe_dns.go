package bastion

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/fleetward/fleetward/shared/account"
	"github.com/fleetward/fleetward/shared/awsapi"
	"github.com/fleetward/fleetward/shared/cluster"
)

type zone struct {
	id, name string
	private  bool
}

func newZone(found types.HostedZone) zone {
	return zone{
		id: path.Base(aws.ToString(found.Id)), name: cluster.DNSName(aws.ToString(found.Name)),
		private: found.Config != nil && found.Config.PrivateZone,
	}
}

func (z zone) holds(name string) bool { return strings.HasSuffix("."+name, "."+z.name) }

// zoneID returns spec.dnsZone if that is an id. A zone's name has a dot.
func zoneID(c *cluster.Cluster) (id string, isID bool) {
	return c.DNSZone, c.DNSZone != "" && !strings.Contains(c.DNSZone, ".")
}

// chooseZone returns the zone that spec.dnsZone names, or else the one whose name is the longest suffix of the cluster's.
func chooseZone(c *cluster.Cluster, zones []zone) (zone, error) {
	private := c.DNS == cluster.PrivateDNS
	var best []zone
	for _, z := range zones {
		fits := z.name == cluster.DNSName(c.DNSZone) || c.DNSZone == "" && z.holds(c.Name)
		switch {
		case !fits || z.private != private:
		case len(best) == 0 || len(z.name) > len(best[0].name):
			best = []zone{z}
		case z.name == best[0].name:
			best = append(best, z)
		}
	}
	visibility := map[bool]string{true: "private", false: "public"}[private]
	switch {
	case len(best) == 1:
		return best[0], nil
	case len(best) > 1:
		return zone{}, fmt.Errorf("spec.dnsZone: %d %s zones are called %s, such as %s and %s: give the id of one", len(best), visibility, best[0].name, best[0].id, best[1].id)
	case c.DNSZone == "":
		return zone{}, fmt.Errorf("spec.dnsZone: not set, and no %s zone holds %s", visibility, c.Name)
	default:
		return zone{}, fmt.Errorf("spec.dnsZone: no %s zone is called %s", visibility, c.DNSZone)
	}
}

func (s *session) findZone(ctx context.Context) (zone, error) {
	if id, isID := zoneID(s.site.Cluster); isID {
		reply, err := s.dns.GetHostedZone(ctx, &route53.GetHostedZoneInput{Id: &id})
		if awsapi.HasCode(err, "NoSuchHostedZone") {
			return zone{}, fmt.Errorf("spec.dnsZone: this account has no zone with the id %s", id)
		} else if err != nil {
			return zone{}, fmt.Errorf("reading the DNS zone: %w", err)
		}
		return newZone(*reply.HostedZone), nil
	}
	zones, err := account.All(ctx, route53.NewListHostedZonesPaginator(s.dns, &route53.ListHostedZonesInput{}), func(page *route53.ListHostedZonesOutput) (zones []zone) {
		for _, found := range page.HostedZones {
			zones = append(zones, newZone(found))
		}
		return zones
	})
	if err != nil {
		return zone{}, fmt.Errorf("listing the DNS zones: %w", err)
	}
	return chooseZone(s.site.Cluster, zones)
}

func (s *session) readRecords(ctx context.Context, l *live) error {
	name := s.site.Cluster.Bastion.PublicName
	if name == "" {
		return nil
	}
	if s.live != nil {
		l.zoneID = s.live.zoneID // Route 53 allows an account five calls a second.
	}
	if l.zoneID == "" {
		z, err := s.findZone(ctx)
		if err != nil {
			return err
		}
		if !z.holds(name) {
			return fmt.Errorf("spec.topology.bastion.bastionPublicName: %s is not in the zone %s", name, z.name)
		}
		l.zoneID = z.id
	}
	// Records come sorted by name, so ours end where another name begins.
	pages := route53.NewListResourceRecordSetsPaginator(s.dns, &route53.ListResourceRecordSetsInput{
		HostedZoneId: &l.zoneID, StartRecordName: &name, MaxItems: new(int32(20)),
	})
	for past := false; pages.HasMorePages() && !past; {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return fmt.Errorf("reading the DNS records: %w", err)
		}
		for _, record := range page.ResourceRecordSets {
			if past = cluster.DNSName(aws.ToString(record.Name)) != name; !past {
				l.records = append(l.records, record)
			}
		}
	}
	return nil
}
