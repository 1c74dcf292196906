package statestore

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/cloud/aws/awsapi"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
)

const reportOnly = "fleetward never writes a bucket's settings"

// pin holds the outsiders who are taken to be meant. A source is absent until it has been read. Its JSON is stored in the ledger.
type pin map[source]exposure

func (p pin) text() string {
	text, _ := json.Marshal(p)
	return string(text)
}

// judge compares one bucket. It is pure.
type judge struct {
	cluster *kops.Cluster
	vpc     string
	Bucket
	// pinned is nil without a ledger.
	pinned pin
}

func resourceOf(url string) finding.Resource {
	return finding.Resource{Type: string(config.StateStore), Name: url}
}

// Compare adds what is wrong with a bucket to the survey, whose Pins must be a map.
func Compare(survey *plan.Survey, c *kops.Cluster, vpc string, b Bucket, known engine.Known) {
	j := judge{cluster: c, vpc: vpc, Bucket: b}
	if known.Pins != nil {
		j.pinned = pin{}
		_ = json.Unmarshal([]byte(known.Pins[b.url]), &j.pinned)
		j.pinFirstSight(known.Hints)
	}
	changes := j.changes()
	survey.Changes = append(survey.Changes, changes...)
	j.replay(survey, changes, known.Hints)
	j.reportHidden(survey, known)
	j.cover(survey, known)
	j.note(survey)
	if next := j.nextPin(false); j.pinned != nil && len(next) > 0 && next.text() != known.Pins[b.url] {
		survey.Pins[b.url] = next.text()
	}
}

// exposures returns what each source that was read gives to outsiders and to the cluster's workers.
func (j judge) exposures() map[source]exposure {
	all := map[source]exposure{
		byPolicy: exposureBy(j.policy, j.cluster, j.url, workersOf(j.cluster, j.account, j.vpc)),
		byACL:    exposureByACL(j.grants),
	}
	maps.DeleteFunc(all, func(from source, _ exposure) bool { return j.unread[from] != nil })
	for _, e := range all {
		delete(e, accountParty(j.account))
		delete(e, networkParty(j.vpc))
		delete(e, canonicalParty(j.owner))
	}
	return all
}

// mayBeBlocked also holds for a block that a retry will show, which must not be taken for none.
func (j judge) mayBeBlocked(from source) bool {
	return from == byACL && (j.ignoresACL || j.unread[byBlock] != nil && !isRefusal(j.unread[byBlock]))
}

// pinFirstSight takes as meant the outsiders in a source that is read for the first time, unless a call has just let them in.
func (j judge) pinFirstSight(hints []engine.Hint) {
	for from, e := range j.exposures() {
		if _, seen := j.pinned[from]; seen {
			continue
		}
		_, j.pinned[from] = e.split()
		maps.DeleteFunc(j.pinned[from], func(who party, _ []access) bool {
			return slices.ContainsFunc(hints, func(hint engine.Hint) bool { return finding.Overlap(j.causes(from, who), Footprints(hint)) })
		})
	}
}

// newcomers returns those of a source's outsiders whom nothing shows to be meant. Without a ledger, that is every other account.
func (j judge) newcomers(from source, named exposure) exposure {
	if j.pinned == nil {
		accounts := maps.Clone(named)
		maps.DeleteFunc(accounts, func(who party, _ []access) bool { return !who.isAccount() })
		return accounts
	}
	if was, seen := j.pinned[from]; seen {
		return named.beyond(was)
	}
	return nil
}

// nextPin forgets those who have gone, and takes in those who have come only when a person accepts them.
func (j judge) nextPin(accepted bool) pin {
	next := pin{}
	maps.Copy(next, j.pinned)
	for from, e := range j.exposures() {
		_, next[from] = e.split()
		if !accepted {
			next[from] = next[from].beyond(j.newcomers(from, next[from]))
		}
	}
	return next
}

func (j judge) changes() (changes []plan.Change) {
	public, newcomers := exposure{}, exposure{}
	var publicCauses, newCauses []finding.Footprint
	exposures := j.exposures()
	for _, from := range slices.Sorted(maps.Keys(exposures)) {
		open, named := exposures[from].split()
		if len(open) > 0 && !j.mayBeBlocked(from) {
			public.add(everyone, open[everyone]...)
			publicCauses = append(publicCauses, j.causes(from, everyone)...)
		}
		for who, accesses := range j.newcomers(from, named) {
			newcomers.add(who, accesses...)
			newCauses = append(newCauses, j.causes(from, who)...)
		}
	}
	if len(public) > 0 {
		change := j.change("public access", "The state store is public", public, publicCauses)
		if exposures[byPolicy][everyone] != nil {
			change.Summary += " Even under a public access block, the policy admits every role in the bucket's account, and AWS's services."
		}
		changes = append(changes, change)
	}
	if len(newcomers) > 0 {
		changes = append(changes, j.outsideAccess(newcomers, newCauses))
	}
	if accesses := exposures[byPolicy][workers]; len(accesses) > 0 {
		changes = append(changes, j.workerAccess(accesses))
	}
	return changes
}

func (j judge) workerAccess(accesses []access) plan.Change {
	const heading = "The bucket's policy lets in more than the control plane"
	change := j.change("worker access", heading, exposure{workers: accesses}, j.causes(byPolicy, workers))
	change.Summary += " Name the account or the roles that need access as the principal, in place of `*` or a worker's role."
	return change
}

func (j judge) outsideAccess(newcomers exposure, causes []finding.Footprint) plan.Change {
	const part = "outside access"
	if j.pinned == nil {
		change := j.change(part, "Another account has access", newcomers, causes)
		change.Summary += " Only a deployed stack can tell whether that is new. If you intend it, exempt the bucket."
		return change
	}
	change := j.change(part, "Someone new has access from outside the account", newcomers, causes)
	change.Summary += " If you intend that, `fleetward accept` pins it."
	change.Pins = map[string]string{j.url: j.nextPin(true).text()}
	return change
}

func (j judge) change(part, heading string, e exposure, causes []finding.Footprint) plan.Change {
	change := plan.Change{
		Subject: resourceOf(j.url).Part(part), Class: plan.Risky, Action: plan.Remove, Severity: finding.High, SpecField: "spec.configBase",
		Summary: fmt.Sprintf("%s: %.1000s.", heading, e), Effect: plan.Effect{Causes: causes, Foreign: reportOnly},
	}
	if e.allows(readKeys, write) {
		change.Severity = finding.Critical
		change.Summary += " That is enough to take over the cluster."
	}
	for _, who := range slices.Sorted(maps.Keys(e)) {
		change.Fields = append(change.Fields, plan.Field{Name: string(who), Before: e.of(who)})
	}
	return change
}

// reportHidden reports a policy or an ACL that the function once read, and is now denied: it can hide any access.
// A person's own credentials may simply lack the permission.
func (j judge) reportHidden(survey *plan.Survey, known engine.Known) {
	if known.Person != nil || slices.ContainsFunc(survey.Changes, func(c plan.Change) bool { return c.Resource == resourceOf(j.url) }) {
		return
	}
	change := plan.Change{
		Subject: resourceOf(j.url).Part("unreadable"), Class: plan.Risky, Action: plan.Remove, Severity: finding.High,
		SpecField: "spec.configBase", Effect: plan.Effect{Foreign: reportOnly},
	}
	var hidden []string
	for _, from := range []source{byPolicy, byACL} {
		if _, seen := j.pinned[from]; seen && awsapi.IsDenied(j.unread[from]) {
			hidden = append(hidden, string(from))
			change.Fields = append(change.Fields, plan.Field{Name: string(from), Before: "denied", After: "readable"})
		}
	}
	if len(hidden) == 0 {
		return
	}
	const summary = "fleetward is now denied the bucket's %s, so it cannot tell who has access to the state store. " +
		"Look for a new Deny in the bucket's policy or a service control policy."
	change.Summary = fmt.Sprintf(summary, strings.Join(hidden, " or "))
	survey.Changes = append(survey.Changes, change)
}

// cover keeps a read that has failed, or was refused, from closing a finding.
func (j judge) cover(survey *plan.Survey, known engine.Known) {
	resource := resourceOf(j.url)
	if err := j.Failure(); err != nil {
		survey.Incomplete, survey.Partial = errors.Join(survey.Incomplete, err), true
		return
	}
	if j.unread[byPolicy] == nil && j.unread[byACL] == nil {
		survey.Covered = append(survey.Covered, resource)
		return
	}
	for subject := range known.Open {
		survey.Partial = survey.Partial || subject.Resource == resource
	}
}

func (j judge) note(survey *plan.Survey) {
	note := func(format string, args ...any) { survey.Notes = append(survey.Notes, fmt.Sprintf(format, args...)) }
	exposures, meant := j.exposures(), j.nextPin(false)
	for _, from := range []source{byPolicy, byACL, byBlock} {
		if err := j.unread[from]; isRefusal(err) {
			note("The %s of %s was not read: %s.", from, j.url, strings.TrimSuffix(awsapi.Explain(err), "."))
			survey.Uncompared = append(survey.Uncompared, fmt.Sprintf("the %s of %s", from, j.url))
		}
		if from == byACL && exposures[from][everyone] != nil && j.ignoresACL {
			note("The %s of %s is public, and only its public access block keeps that from taking effect.", from, j.url)
		}
		if exposures[from] == nil || len(meant[from]) == 0 {
			continue
		}
		note("By the %s of %s, %s.", from, j.url, meant[from])
		if j.pinned == nil {
			survey.Uncompared = append(survey.Uncompared, fmt.Sprintf("the outsiders in the %s of %s", from, j.url))
		}
	}
}
