package ec2node

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/node"
)

// keepUnlisted is how long a dossier that still matters outlasts its instance: an event can come again, and a listing can be wrong.
const keepUnlisted = 24 * time.Hour

// readOrigins reads the dossiers on the instances, or with all set every one.
func (v *Verifier) readOrigins(ctx context.Context, ids []string, all bool) error {
	if v.origins == nil {
		v.origins, v.stored = map[string]origin{}, map[string]string{}
	}
	if all {
		ids = nil
	} else if len(ids) == 0 {
		return v.ledgerUnread
	}
	texts, err := v.Known.ReadDossiers(ctx, config.Instance, ids...)
	for id, text := range texts {
		var o origin
		if malformed := json.Unmarshal([]byte(text), &o); malformed != nil {
			err = fmt.Errorf("reading the dossier on %s: %w", id, malformed)
		} else if v.stored[id] == "" {
			v.origins[id], v.stored[id] = o, text
		}
	}
	if err != nil {
		v.ledgerUnread = node.Doubt(err, err.Error())
	}
	return v.ledgerUnread
}

func (v *Verifier) markReported(id string) {
	o := v.origins[id]
	o.Reported = true
	v.origins[id] = o
}

// recordDossiers stores what the look has learnt. Whole says that it has listed every instance.
func (s *session) recordDossiers(survey *plan.Survey, results []node.Result, whole bool) {
	if s.ledgerUnread != nil { // What it would write might replace worse.
		survey.Incomplete = cmp.Or(survey.Incomplete, s.ledgerUnread)
		return
	}
	ends := map[string]node.Result{}
	for _, result := range results {
		if result.Has(codeWrongLauncher) || result.Has(codeAttachedByHand) {
			s.markReported(result.ID)
		} else if result.Has(node.CodeGone) {
			ends[result.ID] = result
		}
	}
	survey.Dossiers = map[string]plan.Dossier{}
	for id, o := range s.origins {
		end, isGone := ends[id]
		var next plan.Dossier
		switch i := s.listed[id]; {
		case i != nil && (s.stored[id] != "" || o.matters(i, s.Now)):
			o.Unlisted = time.Time{}
			next = o.dossier()
		case i != nil, !isGone && !whole:
			continue
		case o.Reported || o.Attach != nil || !end.Terminated && (o.mayBeTooNew(s.Now) || o.UserDataChangedAt != ""):
			o.Unlisted = cmp.Or(o.Unlisted, s.Now.UTC().Truncate(time.Second))
			next = o.dossier()
		}
		if next.Text != s.stored[id] {
			survey.Dossiers[id] = next
		}
	}
}

// matters is false for Auto Scaling's ordinary launches, so that a group's members have no dossiers.
func (o origin) matters(i *instance, now time.Time) bool {
	isOrdinary := o.Launch != nil && o.Launch.By.Service == autoScalingService && i.launcher() == noLauncher
	wasTouched := o.Attach != nil || o.UserDataChangedAt != ""
	return wasTouched || !isOrdinary || i.tags[scalingGroupTag] == "" && now.Sub(i.made) >= node.LaunchGrace
}

func (o origin) mayBeTooNew(now time.Time) bool {
	return o.Launch != nil && o.Launch.By.Service != autoScalingService && now.Sub(o.Launch.At) < node.LaunchGrace
}

func (o origin) dossier() (d plan.Dossier) {
	if o == (origin{}) {
		return d
	}
	text, _ := json.Marshal(o) //nolint:errchkjson // Its times are those of the clock and of parsed events.
	if d.Text = string(text); !o.Unlisted.IsZero() {
		d.Until = o.Unlisted.Add(keepUnlisted)
	}
	return d
}
