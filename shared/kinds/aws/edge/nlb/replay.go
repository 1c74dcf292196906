package nlb

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kinds/aws/edge"
	"github.com/fleetward/fleetward/shared/kops"
)

// balancerReplay makes one call on a copy of what was read.
type balancerReplay struct {
	edge.Replay
	spec          *Spec
	before, after *Live
}

// Replayed returns what the cloud held right after a call, and notes what would undo that. It copies all that it writes.
func (l *Live) Replayed(spec *Spec, call edge.Replay) Live {
	after := *l
	after.Records, after.Balancers, after.TargetGroups = slices.Clone(l.Records), slices.Clone(l.Balancers), slices.Clone(l.TargetGroups)
	if l.Current() != nil {
		after.Balancers[0] = new(*l.Current())
	}
	r := balancerReplay{Replay: call, spec: spec, before: l, after: &after}
	switch call.Call.Event.Name {
	case "CreateListener", "ModifyListener":
		r.putListener()
	case "AddListenerCertificates":
		r.addCertificates()
	case "SetSecurityGroups":
		r.setGroups()
	case "RegisterTargets":
		r.register()
	case "ChangeResourceRecordSets":
		r.putRecords()
	}
	return after
}

func (r balancerReplay) putListener() {
	b, put := r.after.Current(), readListener(r.Call)
	if b == nil || !slices.Contains(r.Call.Values("loadBalancerArn"), b.ARN) && NameInARN(put.ARN) != b.Name {
		return
	}
	if r.spec.Production && r.PredatesSpec() { // Its listeners depend on the spec.
		return
	}
	undo := []finding.Footprint{edge.Deleted(listenerType, put.ARN)}
	if i := slices.IndexFunc(b.Listeners, func(l Listener) bool { return l.ARN == put.ARN }); i >= 0 {
		now := b.Listeners[i]
		for _, field := range put.settings().differences(now.settings()) {
			if field.After != "" {
				undo = append(undo, settingSet(now.ARN, listenerSettings, field.Name, field.Before))
			}
		}
		if len(put.Targets) == 0 {
			put.Targets = now.Targets
		}
		put.Port, put.Protocol = cmp.Or(put.Port, now.Port), cmp.Or(put.Protocol, now.Protocol)
		put.Certificate, put.TLSPolicy = cmp.Or(put.Certificate, now.Certificate), cmp.Or(put.TLSPolicy, now.TLSPolicy)
	}
	if put.Port == 0 || slices.ContainsFunc(r.spec.Listeners, put.mayBe) {
		return
	}
	b.Listeners = slices.DeleteFunc(slices.Clone(b.Listeners), func(l Listener) bool { return l.Port == put.Port })
	b.Listeners = append(b.Listeners, put)
	r.Undo[listenerPart(put.Port)] = undo
}

// mayBe reports whether nothing that is known of a listener tells it from the wanted one. Its target group may have been made anew since.
func (l Listener) mayBe(wanted WantedListener) bool {
	isWanted := func(arn string) bool { return wanted.Targets.MayName(NameInARN(arn)) }
	sameTLS := cmp.Or(l.Certificate, wanted.Certificate) == wanted.Certificate && cmp.Or(l.TLSPolicy, wanted.TLSPolicy) == wanted.TLSPolicy
	return l.Port == wanted.Port && sameTLS && (len(l.Targets) == 0 || slices.ContainsFunc(l.Targets, isWanted))
}

func (r balancerReplay) addCertificates() {
	b, arn := cmp.Or(r.after.Current(), &Balancer{}), readListener(r.Call).ARN
	i := slices.IndexFunc(b.Listeners, func(l Listener) bool { return l.ARN == arn })
	if i < 0 {
		return
	}
	b.Listeners = slices.Clone(b.Listeners)
	b.Listeners[i].MoreCertificates = edge.Texts(r.Call.Request, "certificateArn")
	for _, certificate := range b.Listeners[i].MoreCertificates {
		r.Undo["certificate "+certificate] = []finding.Footprint{memberRemoved(arn, certificateList, certificate)}
	}
}

// register leaves out Auto Scaling's own calls, and those from before the spec: a member of that time may be gone by now.
func (r balancerReplay) register() {
	arn := edge.Text(r.Call.Request, "targetGroupArn")
	i := slices.IndexFunc(r.after.TargetGroups, func(group *TargetGroup) bool { return group.ARN == arn })
	byAutoScaling := r.Call.Actor == "autoscaling.amazonaws.com" || strings.Contains(r.Call.Actor, "/AWSServiceRoleForAutoScaling")
	if i < 0 || byAutoScaling || r.PredatesSpec() {
		return
	}
	group := new(*r.after.TargetGroups[i])
	r.after.TargetGroups[i] = group
	usualPort, _ := strconv.ParseInt(group.Fixed["port"], 10, 32)
	for _, logged := range readLoggedTargets(r.Call) {
		t := Target{id: logged.id, port: cmp.Or(logged.port, int32(usualPort))}
		if !slices.Contains(group.Targets, t) {
			group.Targets = append(slices.Clip(group.Targets), t)
		}
		r.Undo["target "+t.String()] = []finding.Footprint{
			memberRemoved(arn, registeredList, t.String()), memberRemoved(arn, registeredList, logged.String()),
		}
	}
}

func (r balancerReplay) setGroups() {
	b, groups := r.after.Current(), edge.Texts(r.Call.Request, "securityGroups")
	if b == nil || b.Groupless() || len(groups) == 0 || edge.Text(r.Call.Request, "loadBalancerArn") != b.ARN || r.PredatesSpec() {
		return
	}
	for _, id := range groups {
		r.Undo["security group "+id] = []finding.Footprint{listSet(b.ARN, groupList, b.Groups)}
	}
	b.Groups = groups
}

func (r balancerReplay) putRecords() {
	if r.PredatesSpec() {
		return
	}
	for _, change := range readRecordChanges(r.Call) {
		put, zone := change.record, r.before.ZoneID
		switch {
		case change.deletes, zone == "", change.zone != "" && change.zone != zone, !slices.Contains(r.spec.Aliases, *put.Name):
			continue
		case describeRecord(put) == "":
			continue
		case put.AliasTarget != nil && r.spec.Name.MayName(strings.TrimPrefix(describeRecord(put), aliasTo(""))):
			continue // It may be the cluster's own load balancer, made anew since.
		}
		undo := missingRecordCauses(zone, *put.Name, put.Type)
		isSame := func(record types.ResourceRecordSet) bool {
			return kops.DNSName(aws.ToString(record.Name)) == *put.Name && recordPart(record) == recordPart(put)
		}
		if i := slices.IndexFunc(r.before.Records, isSame); i >= 0 && describeRecord(r.before.Records[i]) != describeRecord(put) {
			undo = append(undo, recordCauses(zone, r.before.Records[i])...)
		}
		r.after.Records = append(slices.DeleteFunc(r.after.Records, isSame), put)
		r.Undo[recordPart(put)] = undo
	}
}
