package bastion

import (
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/fleetward/fleetward/shared/cluster"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/plan"
)

const nameField = "spec.topology.bastion.bastionPublicName"

func recordResource(c *cluster.Cluster) finding.Resource {
	return finding.Resource{Type: "DNS record", Name: c.Bastion.PublicName}
}

func aliasTo(dnsName string) string { return "alias to " + dnsName }

// describeRecord gives the same text for every spelling of the same answer.
func describeRecord(record types.ResourceRecordSet) string {
	if alias := record.AliasTarget; alias != nil {
		text := aliasTo(strings.TrimPrefix(cluster.DNSName(aws.ToString(alias.DNSName)), "dualstack.")) // The console adds that.
		if alias.EvaluateTargetHealth {
			text += ", with target health"
		}
		return text
	}
	values := make([]string, len(record.ResourceRecords))
	for i, value := range record.ResourceRecords {
		values[i] = aws.ToString(value.Value)
	}
	return fmt.Sprintf("%.1000s", strings.Join(values, ", "))
}

func (d *differ) diffRecords() {
	if d.c.Bastion.PublicName == "" {
		return
	}
	resource, want := recordResource(d.c), aliasTo("the new load balancer")
	if b := d.live.current(); b != nil {
		want = aliasTo(b.dnsName)
	}
	// The name is pointed at a new load balancer only once that can carry SSH.
	needs := []finding.Subject{d.balancerResource().Part(""), d.balancerResource().Part(fmt.Sprint("listener ", sshPort))}
	found := map[types.RRType]string{}
	for _, record := range d.live.records {
		isAddress := record.Type == types.RRTypeA || record.Type == types.RRTypeAaaa
		switch {
		case isAddress && record.SetIdentifier == nil:
			found[record.Type] = describeRecord(record)
		case isAddress || record.Type == types.RRTypeCname:
			change := plan.Change{
				Subject: resource.Part(strings.TrimSpace(string(record.Type) + " " + aws.ToString(record.SetIdentifier))),
				Class:   plan.Risky, Action: plan.Remove, Severity: finding.High, SpecField: nameField,
				Summary: "This record answers for the bastion's name, and no alias can stand beside it.",
				Fields:  []plan.Field{{Name: string(record.Type), Before: describeRecord(record)}}, Op: deleteRecord{record},
				Effect: plan.Effect{Needs: needs[:2:2]},
			}
			d.Add(change, d.foreignBalancer())
			needs = append(needs, change.Subject)
		}
	}
	for _, recordType := range []types.RRType{types.RRTypeA, types.RRTypeAaaa} {
		answer, exists := found[recordType]
		puts := d.Put(answer == want, resource, d.live.zoneID, string(recordType), want)
		change := plan.Change{
			Subject: resource.Part(string(recordType)), Class: plan.Restore, Action: plan.Add, Severity: finding.Medium, SpecField: nameField,
			Summary: "The record is missing.", Fields: []plan.Field{{Name: string(recordType), Before: answer, After: want}},
			Op: putAlias(recordType), Effect: plan.Effect{Puts: puts, Needs: needs},
		}
		if exists {
			change.Action, change.Severity, change.Summary = plan.Update, finding.High, "The record is not a plain alias to the bastion's load balancer."
		}
		if answer != want {
			d.Add(change, d.foreignBalancer())
		}
	}
}
