package bastion

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/route53"

	"github.com/fleetward/fleetward/shared/cloud/aws/dnszone"
	"github.com/fleetward/fleetward/shared/kops"
)

func (s *session) readRecords(ctx context.Context, l *live) error {
	name := s.site.Cluster.Bastion.PublicName
	if !hasRecords(s.site.Cluster) {
		return nil
	}
	if s.live != nil {
		l.zoneID = s.live.zoneID // Route 53 allows an account five calls a second.
	}
	if l.zoneID == "" {
		z, err := dnszone.Find(ctx, s.dns, s.site.Cluster)
		switch {
		case dnszone.IsMismatch(err):
			l.zoneMismatch = err
			return nil
		case err != nil:
			return err
		case !z.Holds(name):
			l.zoneMismatch = fmt.Errorf("%s: %s is not in the zone %s", nameField, name, z.Name)
			return nil
		}
		l.zoneID = z.ID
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
			past = kops.DNSName(aws.ToString(record.Name)) != name
			if !past {
				l.records = append(l.records, record)
			}
		}
	}
	return nil
}
