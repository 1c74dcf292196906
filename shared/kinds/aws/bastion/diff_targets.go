package bastion

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/text/printable"
)

const (
	targetGroupType = "target group"
	trafficPort     = "traffic-port"

	checkInterval  = 10
	checkThreshold = 2
	checkTimeout   = 10 // ELB's default, which kOps leaves
)

var (
	wantedHealth = settings{
		"protocol": "TCP", "port": trafficPort, "intervalSeconds": strconv.Itoa(checkInterval),
		"healthyThreshold": strconv.Itoa(checkThreshold), "unhealthyThreshold": strconv.Itoa(checkThreshold),
	}
	wantedAttributes = settings{
		"deregistration_delay.timeout_seconds":                "30",
		"deregistration_delay.connection_termination.enabled": "true",
	}
)

func (d *differ) wantedFixed() settings {
	return settings{"protocol": "TCP", "port": strconv.Itoa(sshPort), "targetType": "instance", "vpc": d.live.vpc}
}

// differences returns the wanted settings that live does not have.
func (wanted settings) differences(live settings) []plan.Field {
	var fields []plan.Field
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if live[name] != wanted[name] {
			fields = append(fields, plan.Field{Name: name, Before: live[name], After: wanted[name]})
		}
	}
	return fields
}

func targetGroupResource(name string) finding.Resource {
	return finding.Resource{Type: targetGroupType, Name: name}
}

func scalingGroupResource(name string) finding.Resource {
	return finding.Resource{Type: "Auto Scaling group", Name: name}
}

// targetGroupName takes the name from an ARN that ends in targetgroup/NAME/ID.
func targetGroupName(arn string) string {
	_, rest, _ := strings.Cut(arn, "/")
	name, _, _ := strings.Cut(rest, "/")
	return name
}

func (d *differ) targetsResource() finding.Resource {
	if group := d.live.currentTargets(d.c); group != nil {
		return targetGroupResource(group.name)
	}
	return targetGroupResource(d.c.TargetGroupName(revisionOf(d.c, d.live.current())))
}

// unusableTargets says why nothing may be pointed at the target group, or is empty.
func (d *differ) unusableTargets() string {
	group := d.live.currentTargets(d.c)
	switch {
	case d.live.failed.targetGroups != nil:
		return "the target groups could not be read"
	case group == nil:
		return ""
	case len(d.wantedFixed().differences(group.fixed)) > 0:
		return d.targetsResource().Title() + " is not one for SSH"
	default:
		return d.NotOurs(d.targetsResource(), group.tags)
	}
}

func (d *differ) diffTargetGroup() {
	if d.live.failed.targetGroups != nil {
		return
	}
	resource, group := d.targetsResource(), d.live.currentTargets(d.c)
	d.Covered = append(d.Covered, resource)
	if group == nil {
		op := createTargetGroup{name: resource.Name, revision: revisionOf(d.c, d.live.current())}
		change := d.Create(resource, d.c.BalancerName(""), bastionField, "The target group is missing.", op,
			d.wantedFixed().differences(nil)...)
		d.Add(d.making(change, deleted(targetGroupType, resource.Name)), d.foreignBalancer())
		group = &targetGroup{health: wantedHealth} // It is made with these.
	} else {
		d.diffTags(resource, group.arn, d.c.BalancerName(""), group.tags)
		d.reportUnchangeable(resource, group)
	}
	for _, part := range []struct {
		name         string
		wanted, live settings
		op           operation
		unread       error
	}{
		{healthSettings, wantedHealth, group.health, setHealthCheck{}, nil},
		{attributeSettings, wantedAttributes, group.attributes, setAttributes{}, d.live.failed.attributes},
	} {
		if part.unread != nil {
			d.doubt(resource)
			continue
		}
		fields := part.wanted.differences(part.live)
		puts := d.Put(group.arn != "" && len(fields) == 0, resource, part.name)
		if len(fields) == 0 {
			continue
		}
		change := plan.Change{
			Subject: resource.Part(part.name), Class: plan.Restore, Action: plan.Update, Severity: finding.Low, SpecField: bastionField,
			Summary: "kOps gives it other settings for its " + part.name + ".", Fields: fields, Op: part.op,
			Effect: plan.Effect{Puts: puts, Needs: []finding.Subject{resource.Part("")}},
		}
		if group.arn == "" {
			change.Causes = []finding.Footprint{deleted(targetGroupType, resource.Name)}
		} else {
			for _, field := range fields {
				change.Takes = append(change.Takes, plan.NewItem(resource, part.name, field.Name, field.Before))
				change.Causes = append(change.Causes, settingCauses(group.arn, part.name, field.Name, field.Before)...)
			}
		}
		d.Add(change, d.unusableTargets())
	}
	if d.live.failed.scalingGroups != nil {
		return
	}
	for _, name := range scalingGroupNames(d.c) {
		d.diffAttachment(name, resource, group.arn)
	}
}

func (d *differ) reportUnchangeable(resource finding.Resource, group *targetGroup) {
	change := plan.Change{
		Subject: resource.Part("as a whole"), Severity: finding.Medium, SpecField: bastionField,
		Fields: d.wantedFixed().differences(group.fixed),
		Summary: "These settings cannot be changed. Delete the target group and any listener that uses it, " +
			"and `fleetward apply` makes both anew.",
	}
	if f := change.Finding(); len(change.Fields) > 0 {
		f.Remedy = printable.Command("aws", "elbv2", "describe-target-groups", "--region", d.c.Region, "--target-group-arns", group.arn)
		d.Findings = append(d.Findings, f)
		d.Attribute(f.Subject, created(group.arn))
	}
}

func (d *differ) diffAttachment(name string, targets finding.Resource, arn string) {
	resource := scalingGroupResource(name)
	d.Covered = append(d.Covered, resource)
	group, exists := d.live.scalingGroups[name]
	attached := group.targetGroups
	inPlace := slices.Contains(attached, arn)
	puts := d.Put(inPlace, resource, "target group", targets.Name)
	if !exists {
		d.Notes = append(d.Notes, "There is no Auto Scaling group "+name+", so perhaps nothing is behind the load balancer. "+
			"fleetward makes none.")
		return
	}
	foreign := d.NotOurs(resource, group.tags)
	if foreign != "" {
		d.DiffTags(resource, name, group.tags, scalingGroupTagCommand(d.c, name), nil)
		d.attributeOwnership(resource, name, group.tags)
	}
	needs := []finding.Subject{targets.Part("")}
	// A group that still names a deleted target group cannot launch.
	for _, old := range attached {
		if oldName := targetGroupName(old); !d.live.targetGroupARNs[old] && (oldName == targets.Name || oldName == d.c.BalancerName("")) {
			change := partChange(resource, plan.Remove, "deleted target group", old)
			change.Action = plan.Update // It takes no access away, and a cluster that kOps is deleting has it too.
			change.SpecField, change.Op = bastionField, detachTargets{group: name, arn: old}
			change.Needs = []finding.Subject{targets.Part("")}
			change.Takes = []plan.Item{plan.NewItem(resource, "deleted target group", old)}
			change.Causes = []finding.Footprint{deleted(targetGroupType, oldName)}
			d.Add(change, foreign)
			needs = append(needs, change.Subject)
		}
	}
	if !inPlace {
		change := partChange(resource, plan.Add, "target group", targets.Name)
		change.SpecField, change.Op, change.Puts, change.Needs = bastionField, attachTargets{group: name}, puts, needs
		change.Causes = append(listCauses(name, targetList, attached), detached(name, arn), detached(name, unlogged))
		if arn == "" {
			change.Causes = []finding.Footprint{deleted(targetGroupType, targets.Name)}
		}
		d.Add(d.sendingUsers(change), foreign, d.foreignBalancer(), d.unusableTargets())
	}
}
