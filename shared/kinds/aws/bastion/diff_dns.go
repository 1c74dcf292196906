package bastion

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/text/printable"
)

const (
	nameField     = "spec.topology.bastion.bastionPublicName"
	longestAnswer = 1000
)

// hasRecords reports whether the spec gives the bastion DNS records.
func hasRecords(c *kops.Cluster) bool {
	return hasBastion(c) && c.Bastion.PublicName != "" && c.WhyNoDNS() == ""
}

func nameConflict(c *kops.Cluster) string {
	return fmt.Sprintf("%s asks for the DNS name %s, but %s, so there is no record for it.", nameField, c.Bastion.PublicName, c.WhyNoDNS())
}

func recordResource(c *kops.Cluster) finding.Resource {
	return finding.Resource{Type: "DNS record", Name: c.Bastion.PublicName}
}

func aliasTo(dnsName string) string { return "alias to " + dnsName }

// describeRecord gives the same text for every spelling of the same answer.
func describeRecord(record types.ResourceRecordSet) string {
	if alias := record.AliasTarget; alias != nil {
		text := aliasTo(strings.TrimPrefix(kops.DNSName(aws.ToString(alias.DNSName)), "dualstack.")) // The console adds that.
		if alias.EvaluateTargetHealth {
			text += ", with target health"
		}
		return text
	}
	values := make([]string, len(record.ResourceRecords))
	for i, value := range record.ResourceRecords {
		values[i] = aws.ToString(value.Value)
	}
	slices.Sort(values)
	text := strings.Join(values, ", ")
	if len(text) > longestAnswer { // The digest keeps two long answers apart.
		return fmt.Sprintf("%.*s… (cut; SHA-256 %.8x)", longestAnswer, text, sha256.Sum256([]byte(text)))
	}
	return text
}

func (d *differ) diffRecords() {
	if d.c.Bastion.PublicName == "" || d.live.failed.records != nil {
		return
	}
	zone := fieldResource("spec.dnsZone")
	d.Covered = append(d.Covered, zone)
	switch {
	case !hasRecords(d.c):
		d.Findings = append(d.Findings, finding.Finding{
			Subject: zone.Part(""), Severity: finding.Medium, SpecField: nameField, Summary: nameConflict(d.c) + " Remove the name.",
			Remedy: printable.Command("kops", "edit", "cluster", "--name", d.c.Name),
		})
	case d.live.zoneMismatch != nil:
		d.Partial = true
		d.reportMismatch(zone, "The bastion's DNS records", d.live.zoneMismatch)
	default:
		d.Covered = append(d.Covered, recordResource(d.c))
		d.diffAliases()
	}
}

func (d *differ) diffAliases() {
	resource, want := recordResource(d.c), aliasTo("the new load balancer")
	if b := d.live.current(); b != nil {
		want = aliasTo(b.dnsName)
	}
	// The name is pointed at a new load balancer only once that can carry SSH.
	needs := []finding.Subject{d.balancerResource().Part(""), d.balancerResource().Part(fmt.Sprint("listener ", sshPort))}
	found := map[types.RRType]types.ResourceRecordSet{}
	for _, record := range d.live.records {
		isAddress := record.Type == types.RRTypeA || record.Type == types.RRTypeAaaa
		switch {
		case isAddress && record.SetIdentifier == nil:
			found[record.Type] = record
		case isAddress || record.Type == types.RRTypeCname:
			change := plan.Change{
				Subject: resource.Part(recordPart(record)),
				Class:   plan.Risky, Action: plan.Remove, Severity: finding.High, SpecField: nameField,
				Summary: "This record answers for the bastion's name, and no alias can stand beside it.",
				Fields:  []plan.Field{{Name: string(record.Type), Before: describeRecord(record)}}, Op: deleteRecord{record},
				Effect: plan.Effect{Needs: needs[:2:2], Causes: recordCauses(d.live.zoneID, record)},
			}
			change.Takes = []plan.Item{plan.NewItem(resource, d.live.zoneID, change.Part, describeRecord(record))}
			d.Add(change, d.foreignBalancer(), d.unknownListener())
			needs = append(needs, change.Subject)
		}
	}
	for _, recordType := range []types.RRType{types.RRTypeA, types.RRTypeAaaa} {
		record, exists := found[recordType]
		answer := describeRecord(record)
		puts := d.Put(answer == want, resource, d.live.zoneID, string(recordType), want)
		change := plan.Change{
			Subject: resource.Part(string(recordType)), Class: plan.Restore, Action: plan.Add, Severity: finding.Medium,
			SpecField: nameField,
			Summary:   "The record is missing.", Fields: []plan.Field{{Name: string(recordType), Before: answer, After: want}},
			Op: putAlias(recordType), Effect: plan.Effect{Puts: puts, Needs: needs},
		}
		if answer == want {
			continue
		}
		if exists {
			change = d.overwriting(change, record)
		} else {
			change.Causes = missingRecordCauses(d.live.zoneID, resource.Name, recordType)
		}
		d.Add(d.sendingUsers(change), d.foreignBalancer(), d.unknownListener())
	}
}

// placeholders are the addresses that kOps gives a name until it knows the real one. They lead nowhere.
var placeholders = []string{"203.0.113.123", "fd00:dead:add::"}

// overwriting completes the change that puts the alias in the place of another answer. One that leads nowhere is only as bad as none.
func (d *differ) overwriting(change plan.Change, record types.ResourceRecordSet) plan.Change {
	answer := describeRecord(record)
	change.Action = plan.Update
	change.Takes = []plan.Item{plan.NewItem(change.Resource, d.live.zoneID, string(record.Type), answer)}
	change.Causes = recordCauses(d.live.zoneID, record)
	target := strings.TrimPrefix(answer, aliasTo(""))
	former := d.live.earlier.ids[target]
	switch {
	case record.AliasTarget != nil && former.Type == balancerType && d.live.current() == nil && len(d.live.claimants) == 0:
		change.Summary = "The record is an alias to the bastion's load balancer, which is gone."
		change.Causes = []finding.Footprint{deleted(balancerType, former.Name)}
		d.lost[target] = former
		d.Want(change.Takes[0], true)
	case slices.Contains(placeholders, answer):
		change.Summary = "The record holds kOps's placeholder."
	default:
		change.Severity, change.Summary = finding.High, "The record is not a plain alias to the bastion's load balancer."
	}
	return change
}

// unknownListener says why it is not known that the load balancer carries SSH, or is empty.
func (d *differ) unknownListener() string {
	if d.live.failed.listeners != nil || d.live.failed.targetGroups != nil {
		return "the load balancer's listener could not be checked"
	}
	return ""
}
