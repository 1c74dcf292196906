package finding

import "time"

// Result is what a pass has learnt.
type Result struct {
	Now time.Time
	// Calls are those that the pass's events told of.
	Calls []Call
	// LookedAt is when the last pass that looked at everything began. An older call has not made what is new now.
	LookedAt time.Time
	// Slow is set where a finding can follow its call by many passes, as the verdict on a new node does.
	Slow bool
	// Interim is set before the pass has ended. Until then, no call is known to be without a finding.
	Interim bool

	// Observed is what is wrong now.
	Observed []Observation
	// Ended holds, by id, the findings that are over. They close after Observed is taken in.
	Ended map[string]Closing
	// Undone is the access that the calls gave. What no finding is put down to has been undone.
	Undone []Opening
	// Records tell of a change to the spec, or of a call that leaves nothing to read. Each is over as it begins.
	Records []Record
}

// Observation is one thing that is wrong now.
type Observation struct {
	Finding Finding
	// Class is that of the change that would mend it, if there is one.
	Class  string
	Causes []Footprint
	Stage  Stage
	// Quiet keeps it from being announced by this pass.
	Quiet bool
	// Interrupted is set when it is the gap between the two halves of fleetward's own replacement.
	Interrupted bool
	// Pinned is set when what the finding would put back is news too: a Deny that is lost shows only there.
	Pinned bool
	// Removed and By go with the stage Written, as in Write.
	Removed []string
	By      string
}

// Stage says how far a repair has got.
type Stage int

// The stages.
const (
	Untouched Stage = iota
	Beginning       // its first write comes next
	Deferred        // the cloud is not ready for it
	Written         // the cloud took it
	Failing
)

// Closing says how a finding ends. With no Reason, the drift was mended.
type Closing struct {
	Ending
	By     string
	Remedy string
	// UnlessAnnounced drops the finding without a word if people never heard of it.
	UnlessAnnounced bool
}

// Opening is access that some call gave.
type Opening struct {
	Finding          Finding
	Causes, UndoneBy []Footprint
}

// Record tells of something that happened.
type Record struct {
	Finding Finding
	Causes  []Footprint
	// Continues is set when it adds to the last record with its id.
	Continues bool
	// Call, if set, is all that it tells of. It is then told once, however often the event comes.
	Call *Call
}
