package iam

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
)

// kopsWindow is how long after kOps has written to the state store a new main policy is taken as its work.
const kopsWindow = time.Hour

// maxPinned is above any policy that kOps writes, and lets the pins of four roles share one ledger item.
const maxPinned = 16 << 10

// pin is a main policy as it was first seen. Its JSON is stored in the ledger.
type pin struct {
	Policy string `json:"policy"` // empty where the role had none
	// Stamp is the state store's when the pin was made. kOps has not run again while it is the same.
	Stamp string `json:"stamp"`
}

func (r *roleDiffer) diffMain() {
	name, live := r.inline(r.name)
	switch {
	case !r.hasRead(inlineRead(r.name, name), r.resource):
	case r.Cluster.Kops != nil:
		r.checkMainEscalation(live)
		r.diffKopsMain(name, live)
	case r.kind != kops.ControlPlane || r.hasRead(zoneRead, r.resource):
		r.diffOwnMain(name, live)
	default:
		r.checkMainEscalation(live)
	}
}

// escalates is false for every main policy that kOps or fleetward generates. Karpenter's iam:PassRole goes to a role of its own.
func (r *roleDiffer) escalates(main policy.Document) bool {
	return main.AllowsAllOfIAM() || len(r.escalations(main)) > 0
}

// checkMainEscalation needs nothing to compare with.
func (r *roleDiffer) checkMainEscalation(live policy.Document) {
	if !r.escalates(live) {
		return
	}
	f := finding.Finding{
		Subject: r.resource.Part("wildcard in " + inlinePart(r.name)), Severity: finding.Critical, SpecField: groupsField,
		Summary: "Its main policy allows * or iam:*, which kOps never writes.",
		Before:  plan.Change{Fields: statementFields(live, policy.Document{})}.Finding().Before,
	}
	if !live.AllowsAllOfIAM() {
		f.Summary = "Its main policy allows what kOps never writes." + escalationWarning(r.escalations(live))
	}
	if r.Cluster.Kops != nil {
		f.Summary += " `kops update cluster --yes` writes it again."
		f.Remedy = r.Cluster.UpdateCommand()
	}
	r.Findings = append(r.Findings, f)
}

func (r *roleDiffer) diffKopsMain(name string, live policy.Document) {
	pinned, stamp, isPinned := r.pinned()
	switch {
	case !isPinned && r.lacksMain(live):
		r.Findings = append(r.Findings, finding.Finding{
			Subject: r.resource.Part("absent " + inlinePart(r.name)), Severity: finding.Medium, SpecField: groupsField,
			Summary: "It has no main policy, without which it cannot read the state store. Only kOps can generate it.",
			Remedy:  r.Cluster.UpdateCommand(),
		})
	case !isPinned:
		r.unpinned = append(r.unpinned, r.name)
		maps.Copy(r.Pins, r.pin(live))
	case !live.Equal(pinned):
		r.diffPinned(name, live, pinned, stamp)
	}
}

func (r *roleDiffer) pinned() (document policy.Document, stamp string, ok bool) {
	var p pin
	err := json.Unmarshal([]byte(r.known.Pins[r.name]), &p)
	if err == nil && p.Policy != "" {
		document, err = policy.Parse(p.Policy)
	}
	return document, p.Stamp, err == nil
}

func (r *roleDiffer) lacksMain(live policy.Document) bool {
	return !live.Exists() && (r.kind == kops.ControlPlane || r.kind == kops.APIServer)
}

// pin never takes for normal what kOps does not make, nor anything from a role that is not the cluster's.
func (r *roleDiffer) pin(live policy.Document) map[string]string {
	if !r.exists || r.foreign != "" || len(live.Text) > maxPinned || r.escalates(live) || r.lacksMain(live) {
		return nil
	}
	p := pin{Policy: live.Text, Stamp: r.Cluster.Kops.Stamp}
	if !live.Exists() && r.kind == kops.Node {
		p.Stamp = "" // kOps may be between making the role and giving it its policy.
	}
	text, _ := json.Marshal(p)
	return map[string]string{r.name: string(text)}
}

func (r *roleDiffer) diffPinned(name string, live, pinned policy.Document, stamp string) {
	change := plan.Change{
		Subject: r.resource.Part(inlinePart(r.name)), Class: plan.Risky, Action: plan.Update, Severity: finding.High, SpecField: "its pin",
		Summary: fmt.Sprintf("Its main policy has %s since it was pinned.", effectOf(live, pinned)),
		Fields:  statementFields(live, pinned), Op: putInline{role: r.name, name: name, document: pinned},
		Effect: plan.Effect{Needs: r.needs()},
	}
	escalate(&change, r.escalations(live, pinned))
	if isShownWhole(live, pinned) { // Nobody can accept what they were not shown.
		change.Pins = r.pin(live)
	}
	if change.Pins != nil {
		change.Summary += " `kops update cluster --yes` writes it again, and `fleetward accept` pins it as it is."
	} else {
		change.Summary += " `kops update cluster --yes` writes it again."
	}
	if !pinned.Exists() {
		change.Action = plan.Remove
	}
	progress := r.Cluster.Kops
	byKops := stamp != progress.Stamp && r.known.Now.Sub(progress.TouchedAt) <= kopsWindow
	if !byKops || r.known.Open[change.Subject].ID != "" || change.Pins == nil {
		r.add(change)
		return
	}
	maps.Copy(r.Pins, change.Pins)
	change.Part, change.Severity, change.Fields = "new pin for "+change.Part, finding.Low, statementFields(pinned, live)
	change.Summary = fmt.Sprintf("Its main policy has %s, within an hour of a kOps update. That is taken as kOps's work, and pinned.",
		effectOf(live, pinned))
	r.Notices, r.Notes = append(r.Notices, change.Finding()), append(r.Notes, r.name+": "+change.Summary)
}

// diffOwnMain compares with fleetward's own policy, which it knows again by its Sids.
func (r *roleDiffer) diffOwnMain(name string, live policy.Document) {
	want, note := ownPolicy(r.Cluster, r.kind, r.live.zoneID)
	if note != "" && !slices.Contains(r.Notes, note) {
		r.Notes = append(r.Notes, note)
	}
	change, differs := r.diffDocument(document{
		part: inlinePart(r.name), specField: groupsField, forms: []policy.Document{want}, live: live,
		op: putInline{role: r.name, name: name, document: want},
	})
	ours := slices.ContainsFunc(live.Statements, func(s policy.Statement) bool { return strings.HasPrefix(s.Sid, sidPrefix) })
	if live.Exists() && !ours {
		change.Class = plan.Risky
		change.Summary += " fleetward did not write it."
	}
	if differs {
		r.add(change)
	}
}
