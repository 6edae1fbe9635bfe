package breaker

import "time"

// Outcome is the kind of a history entry.
type Outcome string

// The outcomes of calls, then of steps by hand.
const (
	Success    Outcome = "success"
	Failure    Outcome = "failure"
	Ignored    Outcome = "ignored"
	Skipped    Outcome = "skipped"
	WasHeld    Outcome = "held"
	WasMuted   Outcome = "muted"
	WasReset   Outcome = "reset"
	WasResumed Outcome = "resumed"
)

// Why a call was skipped. If several apply, the first of these is given.
const (
	SkipHeld    = "held"
	SkipRecent  = "recent"
	SkipNeeds   = "needs"
	SkipOpen    = "open"
	SkipTrial   = "trial"
	SkipOverlap = "overlap"
	SkipGuard   = "guard" // a question in a line kept all its work from running
)

// Why a run did not count as its exit code alone would.
const (
	TimedOut    = "timeout"
	BadOutput   = "output"
	FailedStep  = "step"
	TooSlow     = "slow"
	Interrupted = "interrupted"
	WasLost     = "lost"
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
	Serial        int // how many entries came before it
	FailureSerial int // of a failure: how many failures came before it

	Time     time.Time // of the last skip, when several share the entry
	Since    time.Time // of the first, and otherwise zero
	Outcome  Outcome
	Reason   string
	Cause    string // of a skip: the circuit that it needed, who had the lock, or a guard's question
	Count    int
	Host     string
	ExitCode int           // of a run
	Duration time.Duration // of a run, from its first attempt to the end of its last
	Attempts int           // of a run; 0 is read as 1
	Step     string        // of a failure that the exit code hid: the program
	Idle     bool          // of a success: no work ran
	Usage    Usage         // of a run
	User     string        // of a step by hand
	Observed bool          // no outage skipped the circuit's calls
	Late     bool
	Change   Change
}

// Ran reports whether the entry is about a run of the command.
func (e Entry) Ran() bool {
	return e.Outcome == Success || e.Outcome == Failure || e.Outcome == Ignored
}

const keptOutcomes = 20

// log makes e the newest history entry, and returns it as it was stored. Skips in a row
// for one reason share an entry.
func (ev *Event) log(e Entry) Entry {
	c := &ev.Circuit
	if e.Ran() || e.Outcome == Skipped {
		ev.countToday(e)
	}
	e.Count, e.Observed = 1, c.Observed
	if last := c.Latest; e.Outcome == Skipped && last.Outcome == Skipped && last.Reason == e.Reason {
		e.Count, e.Since = last.Count+1, last.Since
		if last.Count == 1 {
			e.Since = last.Time
		}
	} else {
		c.Entries++
		c.Recent = appendCapped(c.Recent, e.Outcome, keptOutcomes)
	}
	e.Serial = max(c.Entries-1, 0)
	if e.Outcome == Failure {
		e.FailureSerial = c.Totals.Failures - 1
	}
	c.Latest, ev.Logged = e, append(ev.Logged, e)
	return e
}
