package breaker

import (
	"cmp"
	"slices"
	"time"
)

// State says what a circuit does with a call.
type State string

// The states of a circuit.
const (
	Closed   State = "closed"
	Open     State = "open"
	HalfOpen State = "half-open"
	Held     State = "held"
)

// Status is how a circuit reads at one moment.
type Status struct {
	State     State
	Reason    string    // empty when closed
	RetryAt   time.Time // zero unless calls are skipped until a known time
	SkipsLeft int       // 0 unless open for a number of runs
	Skipped   int
}

// Status reads the circuit and changes nothing.
func (c *Circuit) Status(now time.Time) Status {
	s := Status{State: Closed}
	if o := c.Outage; o.Active() {
		s = Status{State: HalfOpen, Reason: o.Reason, SkipsLeft: o.Wait.Runs, Skipped: c.Skipped}
		if end := o.WaitFrom.Add(o.Wait.Time); o.Wait.Time > 0 && now.Before(end) {
			s.RetryAt = end
		}
		if s.SkipsLeft > 0 || !s.RetryAt.IsZero() {
			s.State = Open
		}
	}
	if !c.Hold.Active(now) {
		return s
	}
	held := Status{State: Held, Reason: cmp.Or(c.Hold.Reason, "held by hand"), Skipped: c.Skipped}
	if c.Hold.For > 0 {
		held.RetryAt = Later(c.Hold.End(), s.RetryAt)
	}
	return held
}

// SlotFreeAt is the latest moment at which the trials now going keep a call out. The
// runs with the given IDs are known to be over.
func (c *Circuit) SlotFreeAt(over []uint64) (end time.Time) {
	for _, t := range c.Trials {
		if !slices.Contains(over, t.ID) {
			end = Later(end, t.End())
		}
	}
	return end
}

// Idle reports whether the circuit is not held, is scheduled by no crontab or timer, has none of these
// runs going, and has had no call for so long.
func (c *Circuit) Idle(length time.Duration, runs []Run, now time.Time) bool {
	if c.Schedule.Crontab != "" && c.Schedule.IsSet() || c.Timer.IsWatched() {
		return false
	}
	last := Later(c.LastCall, c.Schedule.Since)
	for _, r := range runs {
		if r.InProgress() {
			return false
		}
		last = Later(last, r.LastHeartbeat)
	}
	return !c.Hold.Active(now) && now.Sub(last) >= length
}
