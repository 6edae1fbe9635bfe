package breaker

import (
	"slices"
	"time"
)

// Ticket is the proof that a run was admitted, and of when.
type Ticket struct {
	Created    time.Time // of the circuit; zero if it did not exist yet
	Generation int
	Trial      uint64 // 0 unless the run is a trial
	Late       bool   // from the start: the run went past a hold or a failed store
	Began      time.Time
}

// keptTrials bounds the record when forced tickets are never handed back.
const keptTrials = 100

// Refusal gives the reason to skip a call made now, or "" if it may run.
func (c *Circuit) Refusal(now time.Time) string {
	switch c.Status(now).State {
	case Held:
		return SkipHeld
	case Open:
		return SkipOpen
	case HalfOpen:
		if now.Before(c.SlotFreeAt()) {
			return SkipTrial
		}
	case Closed:
	}
	return ""
}

// SlotFreeAt is the latest moment at which the trials now going keep a call out.
func (c *Circuit) SlotFreeAt() (end time.Time) {
	for _, t := range c.Trials {
		end = latest(end, t.End())
	}
	return end
}

// Skip records that a call did not run.
func (c *Circuit) Skip(p *Policy, reason, host string, now time.Time) Event {
	c.catchUp(now)
	c.noteCall(now, now)
	c.Totals.Skips++
	if c.Status(now).State != Closed {
		c.Skipped++
	}
	if reason == SkipOpen && c.Outage.Wait.InRuns() {
		c.Outage.Wait.Runs--
	}
	c.log(Entry{Time: now, Outcome: Skipped, Reason: reason, Host: host})
	return c.announce(p, Event{Entry: c.Latest}, now)
}

// Admit lets a call run, whether or not the circuit would refuse it. During an
// outage the run is a trial: it takes the slot under id, which must be unique
// and not 0. Any other admission leaves the circuit unchanged.
func (c *Circuit) Admit(p *Policy, id uint64, now time.Time) Ticket {
	t := Ticket{Created: c.Created, Generation: c.Generation, Began: now, Late: c.Hold.active(now)}
	if t.Late || !c.Outage.active() {
		return t
	}
	c.catchUp(now)
	c.LastCall = now
	c.dropTrials(func(going Trial) bool { return !now.Before(going.End()) })
	c.Trials = appendCapped(c.Trials, Trial{ID: id, Since: now, Limit: p.TrialLimit}, keptTrials)
	t.Trial = id
	return t
}

// LeaseTrial notes that the owner of a trial holds a lease for it.
func (c *Circuit) LeaseTrial(id uint64) {
	for i := range c.Trials {
		if c.Trials[i].ID == id {
			c.Trials[i].Leased = true
		}
	}
}

// EndTrial frees the slot that a trial holds, if it holds one.
func (c *Circuit) EndTrial(id uint64) {
	c.dropTrials(func(t Trial) bool { return t.ID == id })
}

func (c *Circuit) dropTrials(over func(Trial) bool) {
	c.Trials = slices.DeleteFunc(slices.Clone(c.Trials), over)
}
