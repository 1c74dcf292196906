package iam

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
)

// inheritedPrefix starts the name of the pin that lists the parts of a resource which have differed ever since it was first seen.
const inheritedPrefix = "inherited by "

func inheritedPin(resource finding.Resource) string { return inheritedPrefix + resource.Title() }

// spareInherited leaves to a person what a workload may have come to rely on before fleetward looked.
// It is given all of a resource's changes. A part is spared until it has once been in order.
func (d *differ) spareInherited(resource finding.Resource, changes []plan.Change) {
	if d.known.Pins == nil { // Without a ledger, only a person makes changes.
		return
	}
	var inherited []string
	isFirstSight := json.Unmarshal([]byte(d.known.Pins[inheritedPin(resource)]), &inherited) != nil
	still := []string{}
	for i, change := range changes {
		takesAway := change.Class == plan.Tighten || change.Action != plan.Add
		if !takesAway || !isFirstSight && !slices.Contains(inherited, change.Part) {
			continue
		}
		still = append(still, change.Part)
		if change.Class != plan.Risky {
			changes[i].Class = plan.Risky
			changes[i].Summary += " It has differed since fleetward first saw it, so a workload may rely on that."
		}
	}
	if !slices.Contains(d.inDoubt, resource) {
		text, _ := json.Marshal(still)
		d.setPin(inheritedPin(resource), string(text))
	}
}

// forgetUnwanted drops the pins of what the spec has stopped naming.
func (d *differ) forgetUnwanted() {
	if d.Cluster.ServiceAccounts.Err() != nil {
		return
	}
	roles := wantedRoles(d.Cluster)
	wanted := append(d.Cluster.Stores().Buckets(), inheritedPin(providerResource(d.Cluster.ServiceAccounts.Issuer)))
	for _, w := range roles {
		wanted = append(wanted, inheritedPin(roleResource(w.name)))
	}
	for _, arn := range listedPolicies(d.Cluster, roles) {
		wanted = append(wanted, string(arn))
	}
	for name := range d.known.Pins {
		// No role's name has a colon.
		if (strings.HasPrefix(name, inheritedPrefix) || strings.Contains(name, ":")) && !slices.Contains(wanted, name) {
			d.Pins[name] = ""
		}
	}
}
