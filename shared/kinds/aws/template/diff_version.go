package template

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/sorted"
)

// standing is how one setting of a version stands.
//
//	the spec     the version                             standing
//	states it    has that value                          inOrder
//	states it    has the value from before an edit       edited
//	states it    has another                             drifted
//	does not     has the pinned value                    inOrder
//	does not     has one that kOps can have written      moved
//	does not     has one that kOps never writes          drifted, or foreign without a pin
//	does not     has another                             doubtful, or unpinned without a pin
//	either       cannot be judged after a failed read    unread
type standing int

const (
	inOrder standing = iota
	edited
	unpinned
	moved
	foreign
	doubtful
	drifted
	unread
)

// verdict is the standing of one setting, with the value that it has and the one that the spec or the pin gives.
type verdict struct {
	*setting
	standing  standing
	has, want value
}

func (v verdict) widens() bool { return len(v.has.beyond(v.want)) > 0 }

type verdicts []verdict

func (all verdicts) that(standings ...standing) verdicts {
	return slices.DeleteFunc(slices.Clone(all), func(v verdict) bool { return !slices.Contains(standings, v.standing) })
}

func (all verdicts) names() string {
	var names []string
	for _, v := range all {
		names = append(names, v.name)
	}
	return strings.Join(names, ", ")
}

// versionSubject stands for all the settings that have drifted. A version is written whole, so one change mends them all, or none.
func (d *differ) versionSubject() finding.Subject {
	return templateResource(d.name).Part("next version")
}

func (d *differ) isStated(s *setting) bool {
	_, stated := d.want.values[s]
	return stated
}

func (d *differ) judge(v version) (all verdicts) {
	for _, s := range settings {
		judged := verdict{setting: s, has: s.read(v), want: d.want.values[s]}
		switch {
		case d.isUnread(s):
			judged.standing = unread
		case !d.isStated(s):
			judged.want, _ = d.pin.value(s)
			judged.standing = d.standingByPin(s, v)
		case judged.has.equal(judged.want):
		case d.predatesEdit(judged):
			judged.standing = edited
		default:
			judged.standing = drifted
		}
		all = append(all, judged)
	}
	return all
}

// predatesEdit reports whether a value is the one from before the spec last changed. Without a pin, only the times can tell.
func (d *differ) predatesEdit(judged verdict) bool {
	s, has := judged.setting, judged.has
	if d.pin.has(s) {
		return d.pin.holds(s, has)
	}
	// The file may have been written for any reason, so it does not excuse a template that has left what the spec asks for more.
	if _, hadWanted := d.find(values{s: judged.want}.areIn); hadWanted && judged.widens() {
		return false
	}
	at, unapplied := d.editedAt(s)
	then, found := d.find(func(v version) bool { return v.created.Before(at) })
	return unapplied && found && s.read(then).equal(has) && !d.isAnnounced(s, has)
}

// isAnnounced keeps a write to the state store from closing a finding.
func (d *differ) isAnnounced(s *setting, has value) bool {
	return d.known.Open[d.versionSubject()].Before[s.name] == s.show(has)
}

func (d *differ) isPlainlyForeign(s *setting, v version) bool {
	has := s.read(v)
	switch {
	case d.isStated(s) || d.pin.holds(s, has):
		return false
	case s == bootScript:
		_, hadOne := d.find(func(h version) bool { return h.number < v.number && h.userData.script != "" })
		return v.userData.isForeign(d.spec) || len(has) == 0 && hadOne
	default:
		return s == machineImage && !isResolved(has)
	}
}

func (d *differ) standingByPin(s *setting, v version) standing {
	has := s.read(v)
	switch {
	case !d.pin.has(s) && d.isPlainlyForeign(s, v):
		return foreign
	case !d.pin.has(s):
		return unpinned
	case d.pin.holds(s, has):
		return inOrder
	}
	inParameter := when(v.imageID() == d.next.imageID(), d.inParameter) // It says nothing of an image that has since been replaced.
	from := d.pin.originOfImage(v, inParameter, d.Cluster, d.spec, d.known.Now)
	if s == bootScript {
		from = d.pin.originOfScript(v.userData, d.Cluster, d.spec, d.known.Now)
	}
	wentBack := v.templateID == d.pin.Template && v.number < d.pin.Version // kOps only ever adds a version.
	switch {
	case from == notByKops:
		return drifted
	case from == byKops && !wentBack && !d.isAnnounced(s, has):
		return moved
	default:
		return doubtful
	}
}

func (d *differ) diffVersion() {
	resource, all := templateResource(d.name), d.judge(*d.next)
	isSound := len(all.that(foreign, doubtful, drifted, unread)) == 0
	if _, vouched := d.find(targetOf(all).areIn); !isSound && !vouched || len(all.that(foreign)) > 0 {
		d.doubtWhatCameWithDrift(all)
	}
	for _, v := range all {
		switch v.standing {
		case unread:
		case edited:
			d.addEdit(resource, v.setting, v.has, v.want)
			d.Want(itemOf(resource, v.setting, v.want), false)
		case doubtful, drifted:
			d.Want(itemOf(resource, v.setting, v.want), false)
		case foreign:
			d.reportForeign(v)
		default:
			d.keep(v, isSound)
		}
	}
	if len(all.that(doubtful, drifted)) > 0 {
		d.addRepair(all)
	}
	if isSound && d.keepsPins() {
		d.newPin = d.newPin.renewed(d.Cluster.Kops, d.known.Now)
		d.newPin.Template, d.newPin.Version = d.next.templateID, d.next.number
	}
}

// doubtWhatCameWithDrift is for a script or an image that is foreign, or that no version has without the drift. That one may look like
// kOps's work, and is not taken for it.
// Without a pin, the last version from before the drift stands in for one, unless a later one may have been deleted.
func (d *differ) doubtWhatCameWithDrift(all verdicts) {
	rest := targetOf(all)
	for _, v := range all.that(unpinned, foreign) {
		delete(rest, v.setting)
	}
	before, found := d.find(func(v version) bool {
		return rest.areIn(v) && !d.isPlainlyForeign(bootScript, v) && !d.isPlainlyForeign(machineImage, v)
	})
	standsIn := found && d.isUnbrokenSince(before)
	for i, v := range all {
		canBeTakenBack := standsIn && !v.read(before).equal(v.has)
		switch {
		case v.standing == moved:
			all[i].standing = doubtful
		case v.standing == unpinned && canBeTakenBack:
			all[i].standing, all[i].want = doubtful, v.read(before)
		case v.standing == foreign && canBeTakenBack:
			all[i].standing, all[i].want = drifted, v.read(before)
		}
	}
}

// keep takes a setting for the one to compare with. Nothing new is pinned from a version that has drifted in another.
func (d *differ) keep(v verdict, isSound bool) {
	resource := templateResource(d.name)
	switch {
	case v.standing == moved && !isSound:
		d.Want(itemOf(resource, v.setting, v.want), false)
		return
	case v.standing == unpinned && (!isSound || !d.keepsPins()):
		d.Uncompared = append(d.Uncompared, fmt.Sprintf("the %s of %s", v.name, d.name))
	case !d.keepsPins():
	case d.isStated(v.setting):
		d.newPin = d.newPin.taking(v.setting, *d.next, d.Cluster, d.spec)
	case v.standing != inOrder:
		d.newPin = d.newPin.taking(v.setting, *d.next, d.Cluster, d.spec).after(d.Cluster, d.spec)
	}
	d.Want(itemOf(resource, v.setting, v.has), true)
	if v.standing == moved {
		d.tellOfMove(v)
	}
}

// tellOfMove says how far a script has changed, since its hash tells a reader nothing.
func (d *differ) tellOfMove(v verdict) {
	var how string
	switch {
	case v.setting == machineImage:
		how = fmt.Sprintf("to %s of account %s", d.next.image.name, d.next.image.owner)
	case d.next.userData.outline == d.pin.Outline:
		how = "only in the certificates that nodes trust, or in their configuration's checksum"
	default:
		how = "in more than its certificates and its configuration's checksum"
	}
	const summary = "Version %d changes its %s %s. That matches what a kOps update does, so fleetward has pinned it."
	notice := finding.Finding{
		Subject: templateResource(d.name).Part("new pin for " + v.name), Severity: finding.Medium, SpecField: "its pin",
		Summary: fmt.Sprintf(summary, d.next.number, v.name, how),
		Before:  finding.State{v.name: v.show(v.want)}, After: finding.State{v.name: v.show(v.has)},
	}
	d.Notices = append(d.Notices, notice)
	d.Attribute(notice.Subject, d.causesOf(verdicts{v}, *d.next)...)
	d.Notes = append(d.Notes, d.name+": "+notice.Summary)
}

func (d *differ) reportForeign(v verdict) {
	const summary = "The launch template's %s is not one that kOps writes, and there is no pin to restore it from.%s"
	instances := d.launchedWith(verdicts{v}, *d.next)
	d.report(finding.Finding{
		Subject: templateResource(d.name).Part(v.name), Severity: d.severityOf(v), SpecField: v.specField, Instances: instances,
		Summary: fmt.Sprintf(summary, v.name, d.aboutMembers(instances)),
		Before:  finding.State{v.name: v.show(v.has)},
	}, d.causesOf(verdicts{v}, *d.next)...)
}

// versionChange describes the settings that have drifted in a version.
func (d *differ) versionChange(drifts verdicts, v version) plan.Change {
	resource := templateResource(d.name)
	change := plan.Change{
		Subject: d.versionSubject(), Class: plan.Restore, Action: plan.Update, Severity: finding.Medium,
		Instances: d.launchedWith(drifts, v), Effect: plan.Effect{Causes: d.causesOf(drifts, v), IDs: []string{v.id()}},
	}
	for _, drift := range drifts {
		if drift.widens() {
			change.Class = plan.Tighten
		}
		if severity := d.severityOf(drift); severity.Exceeds(change.Severity) {
			change.Severity, change.SpecField = severity, d.fieldGiving(drift.setting)
		}
		change.Fields = append(change.Fields, fieldOf(drift.setting, drift.has, drift.want))
		change.Puts = append(change.Puts, itemOf(resource, drift.setting, drift.want))
		change.Takes = append(change.Takes, itemOf(resource, drift.setting, drift.has))
	}
	if change.SpecField == "" {
		change.SpecField = d.fieldGiving(drifts[0].setting)
	}
	change.Summary = fmt.Sprintf("Version %d of the launch template has the wrong %s.", v.number, drifts.names())
	change.Summary += d.aboutMembers(change.Instances)
	return change
}

// severityOf is never below high for a script or an image, which nobody but kOps has a reason to touch.
func (d *differ) severityOf(v verdict) finding.Severity {
	switch {
	case v.widens() && v.standing != doubtful:
		return v.severity
	case d.isStated(v.setting):
		return finding.Medium
	default:
		return finding.High
	}
}

func (d *differ) fieldGiving(s *setting) string {
	switch {
	case d.isStated(s):
		return s.specField
	case d.pin.has(s):
		return "its pin"
	default:
		return "the template's earlier versions"
	}
}

// causesOf returns the calls that can have made a group launch those values: the one that wrote each, or one that chose the version.
func (d *differ) causesOf(drifts verdicts, v version) (causes []finding.Footprint) {
	number := strconv.FormatInt(v.number, 10)
	for _, drift := range drifts {
		causes = append(causes, madeVersion(v.templateID, strconv.FormatInt(d.firstWith(drift.setting, v).number, 10)))
	}
	switch {
	case d.choice == byDefault:
		causes = append(causes, madeDefault(v.templateID, number), choseVersion(d.name, byDefault))
	case d.choice != latest:
		causes = append(causes, choseVersion(d.name, number))
	case v.templateID == d.pin.Template && v.number < d.pin.Version:
		causes = append(causes, deletedVersion(v.templateID, strconv.FormatInt(d.pin.Version, 10)))
	}
	return sorted.Set(causes)
}

// launchedWith returns the members that got one of the values. Where EC2 has not tagged one with its version, the time decides.
func (d *differ) launchedWith(drifts verdicts, v version) []string {
	return d.membersThat(func(m member) bool {
		from, tagged := d.find(func(h version) bool {
			return h.templateID == m.templateID && strconv.FormatInt(h.number, 10) == m.version
		})
		return slices.ContainsFunc(drifts, func(drift verdict) bool {
			first := d.firstWith(drift.setting, v)
			if tagged {
				return from.number >= first.number && drift.read(from).equal(drift.has)
			}
			_, wasOver := d.find(func(h version) bool { return d.choice == latest && h.number > v.number && h.created.Before(m.launched) })
			return !wasOver && !m.launched.Before(first.created.Truncate(time.Second))
		})
	})
}
