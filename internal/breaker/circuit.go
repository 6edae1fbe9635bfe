// Package breaker is the state machine of a circuit.
//
// It is pure. Every change is an [Op], a value that holds all it needs, and
// [Circuit.Apply] gives the same [Event] for the same circuit, op and time. A store
// can therefore apply an op under a lock, or write it down for any reader to apply.
//
// Nothing here runs on a timer: an open circuit turns half-open because the next look
// finds its cooldown over.
package breaker

import (
	"slices"
	"time"
)

// Circuit is all that is remembered of one circuit, apart from its history, its kept
// output and its runs in flight. One with only a name is closed and was never called.
//
// Copies of a circuit share their slices, so no slice is ever changed in place.
type Circuit struct {
	Name      string
	Command   string // only when the name was derived from the command, or from a crontab line
	Directory string // likewise
	Job       Job

	// Created and Generation together never repeat, even when a circuit is
	// forgotten and made again. A ticket that bears another pair is late.
	Created    time.Time
	Generation int

	Failures int // in a row
	Window   Window
	Outage   Outage
	Hold     Hold
	Mute     Hold     // while it lasts the job runs, and no alert tells of new trouble
	Observed bool     // the last call was one that no outage skips
	Trials   []Trial  // those that may still be going
	Claim    Claim    // the last run that --min-interval let through, until it ends
	Lost     []uint64 // the last runs that were taken for lost, in case they do finish
	Skipped  int      // in this outage or hold
	Totals   Totals

	LastAttempt  time.Time
	LastSuccess  time.Time
	SuccessBegan time.Time // the latest start of a run that succeeded
	LastExit     int       // meaningless before the first attempt
	LastError    string
	LastFailure  FailedRun // until the next success
	LastReset    time.Time

	LastCall time.Time
	Calls    []time.Time // when the last few calls began

	Schedule    Schedule
	WaivedUntil time.Time // no run was wanted up to here: the end of a hold, or a skip that meets the schedule
	Guard       Guard
	Stall       Stall
	Past        Past

	Timer  Watch
	Cursor string // only in the watchdog's own record of the journal

	Incident    Incident
	Hinted      bool    // Event.IdleCooldown has been set once
	Queues      []Queue // of the alerts that wait
	HookError   string  // how the last hook failed; empty if it did not
	HookTime    time.Time
	PingFailing bool // the last ping did not arrive

	Entries   int       // how many history entries there have ever been
	Inherited int       // how many of them were stored in format 1
	Latest    Entry     // the newest of them
	Recent    []Outcome // the outcomes of the last few, oldest first
}

// Job says what calls a circuit.
type Job struct {
	Kind  Kind
	Owner string // the name of its user

	// Where a line stands, once a watchdog has read it.
	Crontab string
	Number  int
}

// Kind is a sort of job.
type Kind string

// The kinds of job.
const (
	Command Kind = ""      // under cb run, or a part of a script
	Line    Kind = "line"  // of a crontab, under cb -c
	Timer   Kind = "timer" // of systemd, whose runs the watchdog finds in the journal
)

// Outage lasts from the opening of a circuit until it closes. It is zero on a
// closed circuit.
type Outage struct {
	Since        time.Time
	Reason       string
	ExitCode     int  // of the run that opened it
	HasExitCode  bool // an older release did not keep that
	FailedTrials int
	Passed       []uint64 // the IDs of the successful trials in a row
	WaitFrom     time.Time
	Wait         Cooldown // a wait in runs is counted down by skips
}

// Hold keeps a circuit open by hand. It is zero when there is none.
type Hold struct {
	Since  time.Time
	For    time.Duration // 0 is until it is lifted
	Reason string
	User   string // who set it
}

// Trial is a run that keeps other calls out of a half-open circuit. One that is
// not registered, such as a ticket's, does so until its limit.
type Trial struct {
	ID         uint64
	Since      time.Time
	Limit      time.Duration
	Registered bool // it is over once its run is no longer running
}

// Claim lets exactly one of many callers through a --min-interval that has run out.
type Claim struct {
	ID    uint64
	Since time.Time
}

// Totals count over the whole life of a circuit.
type Totals struct {
	Successes, Failures, Ignored, Skips, Opens int
}

// Exists reports whether anything has been recorded on the circuit.
func (c *Circuit) Exists() bool { return !c.Created.IsZero() }

// IsDerived reports whether `cb run` made the name from a command. No pattern in the config
// file applies to such a circuit.
func (c *Circuit) IsDerived() bool { return c.Command != "" && c.Job.Kind == Command }

// Active reports whether there is an outage.
func (o Outage) Active() bool { return !o.Since.IsZero() }

// Active reports whether the hold is in force.
func (h Hold) Active(now time.Time) bool {
	return !h.Since.IsZero() && (h.For == 0 || now.Before(h.End()))
}

// End is when the hold runs out, or zero if it never does.
func (h Hold) End() time.Time {
	if h.For == 0 {
		return time.Time{}
	}
	return h.Since.Add(h.For)
}

// End is when the trial stops keeping other calls out, if it lasts that long.
func (t Trial) End() time.Time { return t.Since.Add(t.Limit) }

// appendCapped returns the last n of list and v, and leaves list as it was.
func appendCapped[T any](list []T, v T, n int) []T {
	return append(slices.Clip(list[max(0, len(list)+1-n):]), v)
}

// without returns the items that fail the test, and leaves list as it was.
func without[T any](list []T, test func(T) bool) (kept []T) {
	for _, v := range list {
		if !test(v) {
			kept = append(kept, v)
		}
	}
	return kept
}
