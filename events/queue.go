package events

import "time"

// How events reach a function, in the stack and in the local cloud alike.
const (
	// SweepInterval is how often every function looks at everything, to find what events missed.
	SweepInterval = 10 * time.Minute
	// FunctionTimeout bounds one batch.
	FunctionTimeout = 2 * time.Minute
	// VisibilityTimeout is the six function timeouts that Lambda's guide asks for.
	VisibilityTimeout = 6 * FunctionTimeout
	// BatchSize is the most that needs no batching window, which could add 20 s.
	BatchSize = 10
	// MaxReceives is generous, because each wait for the lease, the settle time or a slow resource uses one.
	MaxReceives = 30
)
