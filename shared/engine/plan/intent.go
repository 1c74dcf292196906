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
}
