package breaker

import (
	"slices"
	"time"
)

// Outcome is the kind of a history entry.
type Outcome string

// The outcomes of calls, then of steering by hand.
const (
	Success  Outcome = "success"
	Failure  Outcome = "failure"
	Ignored  Outcome = "ignored"
	Skipped  Outcome = "skipped"
	WasHeld  Outcome = "held"
	WasReset Outcome = "reset"
)

// Why a call was skipped.
const (
	SkipOpen    = "open"
	SkipTrial   = "trial"
	SkipHeld    = "held"
	SkipOverlap = "overlap"
)

// Why a run did not count as its exit code alone would.
const (
	TimedOut    = "timeout"
	TooSlow     = "slow"
	Interrupted = "interrupted"
)

// Change is what a run did to its circuit.
type Change string

// The changes that a run can make.
const (
	Unchanged   Change = ""
	Opened      Change = "opened"
	TrialFailed Change = "trial failed"
	Recovered   Change = "recovered"
)

// Entry is one line of a circuit's history.
type Entry struct {
	Time     time.Time // of the last skip, when several share the entry
	Since    time.Time // of the first, and otherwise zero
	Outcome  Outcome
	Reason   string
	Count    int
	Host     string
	ExitCode int           // of a run
	Duration time.Duration // of a run
	Late     bool
	Change   Change
}

// Ran reports whether the entry is about a run of the command.
func (e Entry) Ran() bool {
	return e.Outcome == Success || e.Outcome == Failure || e.Outcome == Ignored
}

const keptOutcomes = 20

// log makes e the newest history entry. A change logs at most once, so a store
// keeps the history whole by saving Latest with every write.
func (c *Circuit) log(e Entry) {
	e.Count = 1
	if last := c.Latest; e.Outcome == Skipped && last.Outcome == Skipped && last.Reason == e.Reason {
		e.Count, e.Since = last.Count+1, last.Since
		if last.Count == 1 {
			e.Since = last.Time
		}
	} else {
		c.Entries++
		c.Recent = appendCapped(c.Recent, e.Outcome, keptOutcomes)
	}
	c.Latest = e
}

// appendCapped returns the last n of list and v. It leaves list as it was,
// since copies of a circuit share their slices.
func appendCapped[T any](list []T, v T, n int) []T {
	return append(slices.Clip(list[max(0, len(list)+1-n):]), v)
}
