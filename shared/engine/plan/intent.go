package plan

import "github.com/fleetward/fleetward/shared/finding"

// Intent is one thing that a spec asks of a resource. The record of a change to the spec lists the intents that came and went.
// They are stored in the ledger, so respelling one reads as a change to the spec.
type Intent struct {
	finding.Resource
	// Text says it in a few words, as in "tcp 22 from 192.0.2.0/24". It differs whenever what is asked differs.
	Text string `json:"text"`
	// Access is set where it lets someone in or gives a permission, and Limit where it takes one away, as a Deny or a boundary does.
	Access bool `json:"access,omitempty"`
	Limit  bool `json:"limit,omitempty"`
	// Grave is set where that access is open to all, or is a way to administrator.
	Grave bool `json:"grave,omitempty"`
	// Edition is that of the kind which first listed intents of this sort.
	Edition int `json:"-"`
}

// CompareIntents returns those that only the new list has, and those that only the old one has.
func CompareIntents(before, after []Intent) (came, went []Intent) {
	return without(after, before), without(before, after)
}

// without goes by what is asked alone, so that a release which grades it otherwise changes nothing.
func without(intents, others []Intent) (rest []Intent) {
	listed := map[finding.Subject]bool{}
	for _, intent := range others {
		listed[intent.Part(intent.Text)] = true
	}
	for _, intent := range intents {
		if key := intent.Part(intent.Text); !listed[key] {
			listed[key] = true
			rest = append(rest, intent)
		}
	}
	return rest
}
