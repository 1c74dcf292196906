package bastion

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
)

func (l listener) String() string {
	names := make([]string, len(l.targets))
	for i, arn := range l.targets {
		names[i] = targetGroupName(arn)
	}
	return fmt.Sprintf("%s %d to %s", l.protocol, l.port, strings.Join(names, ", "))
}

const listenerType = "listener"

func listenerResource(balancer finding.Resource, port int32) finding.Resource {
	return finding.Resource{Type: listenerType, Name: fmt.Sprint(port, " on ", balancer.Name)}
}

func (d *differ) diffListeners(live []listener) {
	resource, targets := d.balancerResource(), d.targetsResource()
	want := fmt.Sprintf("TCP %d to %s", sshPort, targets.Name)
	ssh := partChange(resource, plan.Add, "listener", fmt.Sprint(sshPort))
	ssh.Summary, ssh.Fields[0].After, ssh.SpecField, ssh.Op = "It has no listener for SSH.", want, bastionField, putListener{}
	ssh.Needs = []finding.Subject{resource.Part(""), targets.Part("")}

	inPlace := false
	var surplus []plan.Change
	for _, l := range live {
		d.Identify(l.arn, listenerResource(resource, l.port))
		takes := []plan.Item{plan.NewItem(resource, "listener", l.String())}
		if group := d.live.currentTargets(d.c); l.port == sshPort {
			inPlace = group != nil && l.protocol == "TCP" && slices.Equal(l.targets, []string{group.arn})
			ssh.Action, ssh.Severity, ssh.Summary = plan.Update, finding.High, "Its listener for SSH does not forward TCP to the bastion."
			ssh.Fields[0].Before, ssh.Op = l.String(), putListener{arn: l.arn}
			ssh.Takes, ssh.Causes = takes, d.listenerCauses(l)
			continue
		}
		change := partChange(resource, plan.Remove, "listener", fmt.Sprint(l.port))
		change.Class, change.Severity, change.SpecField, change.Fields[0].Before = plan.Tighten, finding.High, bastionField, l.String()
		change.Op, change.Needs = deleteListener{arn: l.arn}, []finding.Subject{ssh.Subject}
		change.Takes, change.Causes, change.IDs = takes, d.listenerCauses(l), []string{l.arn}
		surplus = append(surplus, change)
	}
	if ssh.Action == plan.Add {
		ssh.Causes = d.missingListenerCauses(live)
	}
	ssh.Puts, ssh.AtOnce = d.Put(inPlace, resource, "listener", want), len(surplus) > 0
	switch {
	case ssh.Action == plan.Update && d.live.failed.targetGroups != nil:
		d.doubt(resource)
	case !inPlace:
		d.Add(ssh, d.foreignBalancer(), d.unusableTargets())
	}
	for _, change := range surplus {
		d.Add(change, d.foreignBalancer())
	}
}
