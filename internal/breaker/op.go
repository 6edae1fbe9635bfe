package breaker

import (
	"cmp"
	"time"
)

// Op is one change to a circuit: a [Request], a [Finish] or a [Loss]; a step by hand, such as a
// [Reset]; a note on what followed, such as a [Delivery]; or one of the watchdog's, such as a [Review].
type Op interface {
	// apply changes ev.Circuit, and says in ev what came of it.
	apply(ev *Event, now time.Time)
}

// Caller is the part of an op that says who makes it, and by what rules.
type Caller struct {
	ID     uint64 // of the call, and of its run if it becomes one; random, and not 0
	Host   string
	Policy Policy
	Notify []Destination // where this caller can send alerts

	Kind               Kind
	Owner              string
	Command, Directory string // stored with the circuit if they are set
	DropsCommand       bool   // one that is stored already is to be erased

	SetsSchedule bool // without it, the stored schedule stays
	Timetable    Timetable
	Grace        time.Duration
}

// Event is what came of an op.
type Event struct {
	Entry             // the skip, the result or the step by hand; zero for anything else
	Circuit Circuit   // as the op left it
	Now     time.Time // when the op was applied; only a lost run's entry has another time
	Changed bool      // the circuit must be saved
	Logged  []Entry   // the history entries that the op made or amended

	EndedDays    []Day // to be kept beside the history
	EndedOutages []PastOutage

	RunID   uint64  // of the run whose result the entry is
	Verdict Verdict // of a Request
	Ticket  Ticket  // of a Request that may run

	// These are decided inside the change, so that among many callers exactly one acts.
	Reminder     bool // a miss is to be printed, or a long silence broken in print
	Alerted      bool // an alert was stored
	FirstFailure bool // a destination or a ping has begun to fail
	IdleCooldown bool // for the first time, the circuit has opened with a cooldown that will skip nothing

	Ended      Outage // the outage that a recovery or a reset ended
	EndedSkips int
	Overdue    time.Time // the missed time that was reported, or that a success or a reset put an end to
	Replaced   Hold      // the hold that was in force before a PutOnHold
}

// Apply returns what op does to the circuit, which itself stays as it is.
func (c Circuit) Apply(op Op, now time.Time) Event {
	ev := Event{Circuit: c, Now: now}
	if op.apply(&ev, now); ev.Changed {
		ev.keepPast(&c)
	}
	return ev
}

// edit begins a change, and returns the circuit to make it on.
func (ev *Event) edit(now time.Time) *Circuit {
	ev.Changed = true
	ev.Circuit.catchUp(now)
	return &ev.Circuit
}

// noteCall keeps what the circuit remembers of every call.
func (c *Circuit) noteCall(by *Caller, began, now time.Time) {
	const keptCalls = 4
	c.describe(by, now)
	c.Calls = appendCapped(c.Calls, began, keptCalls)
}

// describe keeps what a caller says of the circuit.
func (c *Circuit) describe(by *Caller, now time.Time) {
	c.LastCall, c.Schedule = now, c.scheduleAfter(by, now)
	c.Job.Kind, c.Job.Owner, c.Observed = by.Kind, cmp.Or(by.Owner, c.Job.Owner), by.Policy.Observe
	if by.Command != "" || by.DropsCommand {
		c.Command, c.Directory = by.Command, by.Directory
	}
}
