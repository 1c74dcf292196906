package nlb

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/route53"

	"github.com/fleetward/fleetward/shared/cloud/aws/dnszone"
	"github.com/fleetward/fleetward/shared/kops"
)

func (s *Client) readRecords(ctx context.Context) error {
	l := s.live
	if len(s.spec.Aliases) > 0 && l.ZoneID == "" {
		z, err := dnszone.Find(ctx, s.dns, s.site.Cluster)
		outside := slices.IndexFunc(s.spec.Aliases, func(name string) bool { return !z.Holds(name) })
		switch {
		case dnszone.IsMismatch(err):
			l.ZoneMismatch = err
			return nil
		case err != nil:
			return err
		case outside >= 0:
			l.ZoneMismatch = fmt.Errorf("%s: %s is not in the zone %s", s.spec.AliasField, s.spec.Aliases[outside], z.Name)
			return nil
		}
		l.ZoneID = z.ID
	}
	for _, name := range s.spec.Aliases {
		if err := s.readRecordsNamed(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func (s *Client) readRecordsNamed(ctx context.Context, name string) error {
	l := s.live
	// Records come sorted by name, so ours end where another name begins.
	pages := route53.NewListResourceRecordSetsPaginator(s.dns, &route53.ListResourceRecordSetsInput{
		HostedZoneId: &l.ZoneID, StartRecordName: &name, MaxItems: new(int32(20)),
	})
	for past := false; pages.HasMorePages() && !past; {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return fmt.Errorf("reading the DNS records: %w", err)
		}
		for _, record := range page.ResourceRecordSets {
			past = kops.DNSName(aws.ToString(record.Name)) != name
			if !past {
				l.Records = append(l.Records, record)
			}
		}
	}
	return nil
}
