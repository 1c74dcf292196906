package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/route53"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/shared/cloud/aws/account"
)

// snapshot describes an account by names, so that it is the same after a resource is made anew.
// It shares no code with the product's comparison.
type snapshot map[string]string

// names maps ids and ARNs to names. One that it lacks stays as it is, and so shows up as a difference.
type names map[string]string

func (n names) of(ids ...string) []string {
	named := slices.Clone(ids)
	for i, id := range ids {
		if name, known := n[id]; known {
			named[i] = name
		}
	}
	slices.Sort(named)
	return named
}

func (b *bench) snapshot() snapshot {
	s, n := snapshot{}, names{}
	for _, key := range Must(b.quiet.EC2.DescribeKeyPairs(b.t.Context(), &ec2.DescribeKeyPairsInput{IncludePublicKey: new(true)}))(b.t).KeyPairs {
		s["key pair "+*key.KeyName] = fmt.Sprint(strings.TrimSpace(*key.PublicKey), account.Tags(key.Tags))
	}
	b.snapshotIAM(s)
	b.snapshotGroups(s, n)
	b.snapshotBalancers(s, n)
	for _, zone := range b.HostedZones {
		for _, record := range Must(b.quiet.DNS.ListResourceRecordSets(b.t.Context(), &route53.ListResourceRecordSetsInput{HostedZoneId: &zone.ID}))(b.t).ResourceRecordSets {
			s[fmt.Sprint("record ", *record.Name, record.Type)] = string(Must(json.Marshal(record))(b.t))
		}
	}
	return s
}
