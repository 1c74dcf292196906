// Package kinds lists every kind that fleetward reconciles, for the CLI and
// the stack. A function imports only its own kind, and so links only its SDKs.
package kinds

import (
	"github.com/fleetward/fleetward/shared/guard"
	"github.com/fleetward/fleetward/shared/sshkey"
)

// All is in the order in which kinds are shown and applied.
var All = []guard.Kind{sshkey.Kind}
