// Package breaker is the state machine of a circuit.
//
// It is pure. The policy, the time and the dice are arguments, and what
// happened is a returned [Event]. Nothing here runs on a timer: an open circuit
// turns half-open because the next look finds its cooldown over.
//
// A call goes through [Circuit.Refusal], then through either [Circuit.Skip] or
// [Circuit.Admit] and [Circuit.Record].
package breaker

import "time"

// State says what a circuit does with a call.
type State string

// The states of a circuit.
const (
	Closed   State = "closed"
	Open     State = "open"
	HalfOpen State = "half-open"
	Held     State = "held"
)

// Circuit is all that is remembered of one circuit, apart from its history.
// One with nothing but a name is closed and has never been called.
type Circuit struct {
	Name      string
	Command   string // only when the name was derived from the command
	Directory string // likewise

	// Created and Generation together never repeat, even when a circuit is
	// forgotten and made again. A ticket that bears another pair is late.
	Created    time.Time
	Generation int

	Failures int // in a row
	Window   Window
	Outage   Outage
	Hold     Hold
	Trials   []Trial // those that may still be going
	Skipped  int     // in this outage or hold
	Totals   Totals

	LastAttempt time.Time
	LastSuccess time.Time
	LastExit    int // meaningless before the first attempt
	LastError   string

	LastCall    time.Time
	Calls       []time.Time // when the last few calls began
	SilentSince time.Time   // the last success, or the last time anything was printed

	Entries int       // how many history entries there have ever been
	Latest  Entry     // the newest of them
	Recent  []Outcome // the outcomes of the last few, oldest first
}

// Outage lasts from the opening of a circuit until it closes. It is zero on a
// closed circuit.
type Outage struct {
	Since        time.Time
	Reason       string
	FailedTrials int
	Passed       []uint64 // the IDs of the successful trials in a row
	WaitFrom     time.Time
	Wait         Cooldown // a wait in runs is counted down by skips
}

// Hold keeps a circuit open by hand. It is zero when there is none.
type Hold struct {
	Since  time.Time
	For    time.Duration // 0 is until reset
	Reason string
}

// Trial is a run that keeps other calls out of a half-open circuit.
type Trial struct {
	ID     uint64
	Since  time.Time
	Limit  time.Duration
	Leased bool // its owner holds a lease, so it is over once the lease is
}

// Totals count over the whole life of a circuit.
type Totals struct {
	Successes, Failures, Ignored, Skips, Opens int
}

// Status is how a circuit reads at one moment.
type Status struct {
	State     State
	Reason    string    // empty when closed
	RetryAt   time.Time // zero unless calls are skipped until a known time
	SkipsLeft int       // 0 unless open for a number of runs
	Skipped   int
}

// Exists reports whether anything has been recorded on the circuit.
func (c *Circuit) Exists() bool { return !c.Created.IsZero() }

// Status reads the circuit and changes nothing.
func (c *Circuit) Status(now time.Time) Status {
	s := Status{State: Closed}
	if o := c.Outage; o.active() {
		s = Status{State: HalfOpen, Reason: o.Reason, SkipsLeft: o.Wait.Runs, Skipped: c.Skipped}
		if end := o.WaitFrom.Add(o.Wait.Time); o.Wait.Time > 0 && now.Before(end) {
			s.RetryAt = end
		}
		if s.SkipsLeft > 0 || !s.RetryAt.IsZero() {
			s.State = Open
		}
	}
	if !c.Hold.active(now) {
		return s
	}
	held := Status{State: Held, Reason: c.Hold.Reason, Skipped: c.Skipped}
	if held.Reason == "" {
		held.Reason = "held by hand"
	}
	if c.Hold.For > 0 {
		held.RetryAt = latest(c.Hold.Since.Add(c.Hold.For), s.RetryAt)
	}
	return held
}

func (o Outage) active() bool { return !o.Since.IsZero() }

func (h Hold) active(now time.Time) bool {
	return !h.Since.IsZero() && (h.For == 0 || now.Before(h.Since.Add(h.For)))
}

// End is when the trial stops keeping other calls out, if it lasts that long.
func (t Trial) End() time.Time { return t.Since.Add(t.Limit) }

// catchUp brings the circuit to now before a change. A wait that begins in the
// future means the clock has gone back, perhaps by years, so it begins again.
func (c *Circuit) catchUp(now time.Time) {
	if !c.Exists() {
		c.Created, c.SilentSince = now, now
	}
	starts := []*time.Time{&c.Outage.Since, &c.Outage.WaitFrom, &c.Hold.Since, &c.SilentSince}
	for i := range c.Trials {
		starts = append(starts, &c.Trials[i].Since)
	}
	for _, start := range starts {
		if start.After(now) {
			*start = now
		}
	}
	c.Skipped = c.Status(now).Skipped
	if !c.Hold.active(now) {
		c.Hold = Hold{}
	}
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
