package template

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
)

// differ compares one instance group with the cloud. Its methods do no I/O.
type differ struct {
	*plan.Draft
	known engine.Known
	name  string
	spec  kops.InstanceGroup
	want  desired
	live
	// err is why the group cannot be judged.
	err error
	// pin is as the ledger has it, and newPin as this survey leaves it.
	pin, newPin pin
	// calls are those that name the group or its template.
	calls []call
	// refreshes are the calls that start an instance refresh with a configuration of its own. They change no group until they end.
	refreshes []call
}

func newDiffer(draft *plan.Draft, known engine.Known, name string, vpc network) *differ {
	c := draft.Cluster
	d := &differ{Draft: draft, known: known, name: name, spec: c.ScalingGroups()[name]}
	d.want, d.err = desire(c, d.spec, vpc)
	d.unread = failures{}
	maps.Copy(d.unread, vpc.unread)
	if d.keepsPins() {
		d.pin = parsePin(known.Pins[name])
	}
	d.newPin = d.pin
	for _, hint := range hintsAbout(name, known) {
		switch {
		case hint.Actor == "":
		case hint.Event.Name != refreshCall:
			d.calls = append(d.calls, call{hint})
		case len(call{hint}.sources()) > 0:
			d.refreshes = append(d.refreshes, call{hint})
		}
	}
	return d
}

// doWithoutImages takes in a failed read of them. An image names the root volume, and its owner tells whether kOps can have chosen it.
func (d *differ) doWithoutImages(err error) {
	d.unread[volumes] = cmp.Or(d.unread[volumes], err)
	if !d.isStated(machineImage) {
		d.unread[machineImage] = cmp.Or(d.unread[machineImage], d.unread[volumes])
	}
}

func diff(draft *plan.Draft, differs []*differ) {
	var failed []error
	fail := func(err error) {
		if err != nil && !slices.ContainsFunc(failed, func(known error) bool { return known.Error() == err.Error() }) {
			failed = append(failed, err)
		}
	}
	for _, d := range differs {
		if d.err != nil {
			fail(fmt.Errorf("%s: %w", d.name, d.err))
			continue
		}
		for _, s := range append([]*setting{subnets}, settings...) {
			fail(d.unread[s])
		}
		d.diff()
	}
	draft.Incomplete = errors.Join(failed...)
	draft.Partial = draft.Partial || draft.Incomplete != nil
}

func (d *differ) diff() {
	if !slices.ContainsFunc(settings, d.isUnread) {
		d.Covered = append(d.Covered, templateResource(d.name))
	}
	if !d.isUnread(subnets) {
		d.Covered = append(d.Covered, groupResource(d.name))
	}
	switch {
	case d.group == nil:
		d.diffMissingGroup()
	case d.next == nil:
		d.diffMissingVersion()
		d.diffSubnets()
	default:
		d.Identify(d.next.templateID, templateResource(d.name))
		d.newPin.Awaited = false
		if d.parameterRefusal != "" {
			d.Notes = append(d.Notes, d.parameterRefusal)
		}
		d.diffVersion()
		d.diffSources()
		d.diffSubnets()
		d.findOpenings()
		d.recordRefreshes()
	}
	if text := d.newPin.text(); d.keepsPins() && text != d.pin.text() {
		storePin(d.Draft, d.name, text)
	}
}

func storePin(draft *plan.Draft, name, text string) {
	if draft.Pins == nil {
		draft.Pins = map[string]string{}
	}
	draft.Pins[name] = text
}

func (d *differ) isUnread(s *setting) bool { return d.unread[s] != nil }

// keepsPins is false without a ledger, and for a manifest, which shows nothing of kOps's applies.
func (d *differ) keepsPins() bool { return d.known.Pins != nil && d.Cluster.Kops != nil }

// isWatched reports whether this is a function's look, in which the engine follows kOps's progress from one pass to the next.
func (d *differ) isWatched() bool { return len(d.known.Hints) > 0 && len(d.known.Pins) > 0 }

// needsHistory reports whether anything is neither as the spec asks nor as it last stood.
func (d *differ) needsHistory() bool {
	if d.group == nil || d.next == nil {
		return false
	}
	hasSubnets := d.group.subnets()
	subnetsDiffer := !d.isUnread(subnets) && !hasSubnets.equal(d.want.subnets) && !d.pin.holds(subnets, hasSubnets)
	tellsOfAnother := func(c call) bool { return d.passedVersion(c) > 0 || len(d.passedSources(c)) > 0 }
	return slices.ContainsFunc(settings, d.isInQuestion) || subnetsDiffer || len(d.group.otherSources(d.next.templateID)) > 0 ||
		slices.ContainsFunc(d.calls, tellsOfAnother) || len(d.refreshes) > 0
}

// isInQuestion reports whether it takes the template's history to judge a setting of the next version.
func (d *differ) isInQuestion(s *setting) bool {
	has := s.read(*d.next)
	switch {
	case d.isUnread(s) || d.pin.holds(s, has):
		return false
	case d.isStated(s):
		return !has.equal(d.want.values[s])
	default:
		mayBeLost := len(has) == 0 && d.next.number > 1
		return d.pin.has(s) || mayBeLost || d.isPlainlyForeign(s, *d.next)
	}
}

// editedAt returns when the file that gives a setting was written, if kOps is not known to have applied anything since.
func (d *differ) editedAt(s *setting) (at time.Time, unapplied bool) {
	k := d.Cluster.Kops
	if k == nil {
		return at, false
	}
	at = d.spec.EditedAt
	if s == keyPair {
		at = k.KeyPutAt
	}
	return at, at.After(k.AppliedAt)
}

// addEdit tells of a setting that has stayed as it was while the spec has moved. Only kOps carries such an edit out.
// The engine is given it as a change that it may never make, and holds that back in silence until kOps has had its time.
func (d *differ) addEdit(resource finding.Resource, s *setting, has, want value) {
	if d.isWatched() && d.pin.holds(s, has) {
		d.Add(plan.Change{
			Subject: resource.Part("edited " + s.name), Class: plan.Risky, Action: plan.Update, Severity: finding.Medium,
			SpecField: s.specField, Summary: fmt.Sprintf("The %s still has the %s of an earlier spec.", resource.Type, s.name),
			Fields: []plan.Field{fieldOf(s, has, want)},
			Effect: plan.Effect{Puts: []plan.Item{itemOf(resource, s, want)}, Takes: []plan.Item{itemOf(resource, s, has)}},
		}, "only kOps applies an edit: "+d.Cluster.UpdateCommand())
		return
	}
	const note = "%s has the %s %s, and the spec asks for %s. That looks like an edit that kOps has not applied."
	d.Notes = append(d.Notes, fmt.Sprintf(note, resource.Title(), s.name, s.show(has), s.show(want)))
	d.Uncompared = append(d.Uncompared, fmt.Sprintf("the %s of %s", s.name, d.name))
}

func itemOf(resource finding.Resource, s *setting, v value) plan.Item {
	return plan.NewItem(resource, append([]string{s.name}, v...)...)
}

func fieldOf(s *setting, before, after value) plan.Field {
	return plan.Field{Name: s.name, Before: s.show(before), After: s.show(after)}
}

func (d *differ) report(f finding.Finding, causes ...finding.Footprint) {
	f.Remedy = d.Cluster.UpdateCommand()
	d.Findings = append(d.Findings, f)
	d.Attribute(f.Subject, causes...)
}

// aboutMembers returns the end of a summary, for the instances that a drift has reached.
func (d *differ) aboutMembers(ids []string) string {
	switch {
	case d.unlisted != "":
		return fmt.Sprintf(" Instances launched meanwhile keep that setting. Listing them failed (%s).", d.unlisted)
	case len(ids) > 0:
		return fmt.Sprintf(" These instances launched that way, and stay so until you replace them: %s.", listOf(ids))
	default:
		return ""
	}
}

func listOf(words []string) string {
	const shown = 10
	list := strings.Join(words[:min(shown, len(words))], ", ")
	if len(words) > shown {
		list += fmt.Sprintf(" and %d more", len(words)-shown)
	}
	return list
}
