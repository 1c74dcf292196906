package template

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
)

// findOpenings tells of each call that made the group launch something wrong, which it no longer would.
func (d *differ) findOpenings() {
	for _, c := range d.calls {
		if number := d.passedVersion(c); number > 0 {
			d.findVersionOpening(c, number)
		}
		if others := d.passedSources(c); len(others) > 0 {
			d.open(d.sourcesChange(others), choseSource(d.name, source{d.next.templateID, d.name})...)
		}
		if d.gaveAnotherSubnet(c) {
			d.open(d.subnetsChange(c.subnets()), choseSubnets(d.name, d.want.subnets))
		}
	}
}

func (d *differ) gaveAnotherSubnet(c call) bool {
	given := c.subnets()
	return !d.isUnread(subnets) && len(given.beyond(d.want.subnets)) > 0 && !d.pin.holds(subnets, given) && !d.mayBeForAnEarlierSpec(c)
}

func (d *differ) open(change plan.Change, undoneBy ...finding.Footprint) {
	d.Openings = append(d.Openings, plan.Opening{Change: change, UndoneBy: undoneBy})
}

// mayBeForAnEarlierSpec reports whether the state store has been written since the call, which may then have been kOps's.
func (d *differ) mayBeForAnEarlierSpec(c call) bool {
	k := d.Cluster.Kops
	return k != nil && c.MayBeKops && slices.ContainsFunc([]time.Time{d.spec.EditedAt, k.KeyPutAt, k.TouchedAt}, func(at time.Time) bool {
		return c.Event.Time.Before(at.Truncate(time.Second))
	})
}

// passedVersion returns the version that a call made the group's next, if that is not its next now. Otherwise it is zero.
func (d *differ) passedVersion(c call) int64 {
	var chosen string
	switch {
	case c.Service == "autoscaling":
		chosen = when(len(d.passedSources(c)) == 0, cmp.Or(numbers(c.Request, "version")...))
	case c.first("launchTemplateId") != d.next.templateID:
	case d.choice == latest:
		chosen = c.made()
	case d.choice == byDefault:
		chosen = c.madeDefault()
	}
	number, _ := strconv.ParseInt(chosen, 10, 64)
	if number == d.next.number {
		return 0
	}
	return number
}

// passedSources returns what a call told the group to launch from, beside its own template.
func (d *differ) passedSources(c call) []source {
	return slices.DeleteFunc(c.sources(), func(s source) bool {
		return s.id == d.next.templateID || s.name == d.name || d.known.IDs[s.id].Name == d.name
	})
}

func (d *differ) findVersionOpening(c call, number int64) {
	id, text := d.next.templateID, strconv.FormatInt(number, 10)
	undoneBy := []finding.Footprint{deletedVersion(id, text)}
	switch {
	case c.Service == "autoscaling":
		undoneBy = append(undoneBy, choseVersion(d.name, d.choice))
	case d.choice == byDefault:
		undoneBy = append(undoneBy, madeDefault(id, strconv.FormatInt(d.next.number, 10)))
	}
	v, found := d.find(func(v version) bool { return v.number == number })
	if !found {
		d.findDeletedOpening(c, number, undoneBy)
		return
	}
	// A value that still stands is no opening that is over, and one that an earlier version brought is not this call's.
	drifts := slices.DeleteFunc(d.judge(v).that(foreign, doubtful, drifted), func(drift verdict) bool {
		isInherited := c.made() != "" && d.firstWith(drift.setting, v).number != number
		mayBeKops := drift.standing == doubtful && v.templateID == d.pin.Template && number < d.pin.Version && c.MayBeKops && c.made() != ""
		return !drift.widens() || drift.has.equal(drift.read(*d.next)) || isInherited || mayBeKops
	})
	if len(drifts) == 0 || d.mayBeForAnEarlierSpec(c) {
		return
	}
	for _, later := range slices.Backward(d.history) {
		if c.made() != "" && later.number > number && !drifts[0].read(later).equal(drifts[0].has) {
			undoneBy = append(undoneBy, madeVersion(id, strconv.FormatInt(later.number, 10)))
			break
		}
	}
	change := d.versionChange(drifts, v)
	change.Causes = footprints(c.Hint)
	d.open(change, undoneBy...)
}

// findDeletedOpening tells of a version that is gone. kOps deletes none, and its event leaves out the user data, so it counts as wrong.
func (d *differ) findDeletedOpening(c call, number int64, undoneBy []finding.Footprint) {
	id, text := d.next.templateID, strconv.FormatInt(number, 10)
	if id == d.pin.Template && number == d.pin.Version || number <= d.history[0].number-historyLength {
		return
	}
	// Until then, the read may merely be from before the call.
	surelyAt := c.Event.Time.Add(finding.ConfirmAfter)
	if d.known.Now.Before(surelyAt) && !slices.ContainsFunc(d.calls, func(other call) bool {
		return slices.Contains(footprints(other.Hint), deletedVersion(id, text))
	}) {
		if d.Again == nil {
			d.Again = map[string]time.Time{}
		}
		d.Again[cmp.Or(c.Names...)] = surelyAt
		return
	}
	change := plan.Change{
		Subject: d.versionSubject(), Class: plan.Tighten, Action: plan.Update, Severity: finding.High, SpecField: "the instance groups",
		Fields:    []plan.Field{{Name: "version", Before: text, After: strconv.FormatInt(d.next.number, 10)}},
		Instances: d.membersThat(func(m member) bool { return m.templateID == id && m.version == text }),
		Effect:    plan.Effect{Causes: footprints(c.Hint)},
	}
	change.Summary = fmt.Sprintf("Version %d was the next to launch, and was deleted before it could be read.%s",
		number, d.aboutMembers(change.Instances))
	d.open(change, undoneBy...)
}
