package nlb

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kinds/aws/edge"
)

// This file lists, for each sort of drift, the footprints of the calls that could have made it.

// ListCauses are for something that a list lacks. A call that set another list has been overwritten since.
func ListCauses(id, name string, live []string) []finding.Footprint {
	return []finding.Footprint{listSet(id, name, live), listSet(id, name, []string{edge.Unlogged})}
}

// MemberCauses are for something that a list should not have.
func MemberCauses(id, name, member string) []finding.Footprint {
	return []finding.Footprint{memberSet(id, name, member), memberSet(id, name, edge.Unlogged)}
}

// SettingCauses are for a setting that has that value.
func SettingCauses(id, which, name, value string) []finding.Footprint {
	return []finding.Footprint{settingSet(id, which, name, value), settingSet(id, which, edge.Unlogged, edge.Unlogged)}
}

// listenerCauses are for a listener that should not be so, or not be there if wanted is for another port.
func (d *Differ) listenerCauses(l Listener, wanted WantedListener) []finding.Footprint {
	balancer, port := d.live.Current().ARN, fmt.Sprint(l.Port)
	all := []finding.Footprint{listenerMade(balancer, l.route()), listenerMade(balancer, port), listenerMade(balancer, edge.Unlogged)}
	all = append(all, settingSet(l.ARN, listenerSettings, edge.Unlogged, edge.Unlogged))
	if l.Port != wanted.Port {
		return append(all, settingSet(l.ARN, listenerSettings, "port", port))
	}
	should := Settings{"protocol": wanted.protocol(), "certificate": wanted.Certificate, "sslPolicy": wanted.TLSPolicy}
	for _, field := range should.differences(l.settings()) {
		all = append(all, settingSet(l.ARN, listenerSettings, field.Name, field.Before))
	}
	if !d.forwardsTo(l, wanted.Targets) {
		all = append(all, settingSet(l.ARN, listenerSettings, "targets", l.settings()["targets"]))
	}
	return all
}

// settings returns what a call can modify. What a call leaves as it is, is empty in the listener that is read from it.
func (l Listener) settings() Settings {
	all := Settings{"protocol": l.Protocol, "targets": strings.Join(l.Targets, " "), "certificate": l.Certificate, "sslPolicy": l.TLSPolicy}
	if l.Port != 0 {
		all["port"] = fmt.Sprint(l.Port)
	}
	return all
}

func (d *Differ) missingListenerCauses(live []Listener, port int32) []finding.Footprint {
	resource := d.Resource()
	all := []finding.Footprint{edge.Deleted(BalancerType, resource.Name)}
	for _, arn := range d.FormerIDs(listenerResource(resource, port)) {
		all = append(all, edge.Deleted(listenerType, arn))
		if i := slices.IndexFunc(live, func(l Listener) bool { return l.ARN == arn }); i >= 0 {
			all = append(all, SettingCauses(arn, listenerSettings, "port", fmt.Sprint(live[i].Port))...)
		}
	}
	return all
}

// targetCauses allow for a call that left the port to the target group.
func targetCauses(arn string, t Target, usualPort int32) []finding.Footprint {
	all := MemberCauses(arn, registeredList, t.String())
	if t.port == usualPort {
		all = append(all, memberSet(arn, registeredList, Target{id: t.id}.String()))
	}
	return all
}

func recordCauses(zone string, record types.ResourceRecordSet) (all []finding.Footprint) {
	for _, zone := range []string{zone, ""} {
		all = append(all, recordSet(zone, record, describeRecord(record)), recordSet(zone, record, edge.Unlogged))
	}
	return all
}

func missingRecordCauses(zone, name string, recordType types.RRType) []finding.Footprint {
	return []finding.Footprint{recordDeleted(zone, name, recordType), recordDeleted("", name, recordType)}
}
