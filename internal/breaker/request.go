package breaker

import (
	"slices"
	"time"
)

// Request asks whether a job may run now. A skip is recorded, and so is an admission that
// must keep other calls out. A healthy admission changes nothing.
type Request struct {
	Caller
	Force bool

	// What the caller found outside the circuit.
	EndedRuns    []uint64  // the trials and the claim whose runs are no longer running
	RunningSince time.Time // when the newest other run began that is still going
	Needs        string    // a needed circuit that is not closed
	Overlap      string    // who has the lock that the caller failed to get

	Prepared   bool // the caller has taken its locks and tried to register its run
	Registered bool // and the registration is there, so others can tell whether the run is alive
	CanWait    bool // the caller would rather wait than be skipped
	Quiet      bool // a skip prints only as a reminder
}

// Verdict is the answer to a Request.
type Verdict int

// The verdicts. The last two change nothing, and the caller is to ask again.
const (
	Admit   Verdict = iota + 1
	Skip            // for the event's reason
	Wait            // the event's reason to skip may pass
	Prepare         // the call would be admitted, once it is Prepared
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

func (req *Request) apply(ev *Event, now time.Time) {
	reason := ev.Circuit.refusal(req, now)
	switch {
	case reason == "" && !req.Prepared:
		ev.Verdict = Prepare
	case reason == "":
		req.admit(ev, now)
	case req.CanWait && ev.Circuit.passesWithTime(reason):
		ev.Verdict, ev.Entry = Wait, req.skipEntry(reason, now)
	default:
		req.skip(ev, reason, now)
	}
}

// refusal gives the first reason to skip that applies, or "".
func (c *Circuit) refusal(req *Request, now time.Time) string {
	if !req.Force {
		switch state := c.Status(now).State; {
		case state == Held:
			return SkipHeld
		case !c.RecentRun(req, now).IsZero():
			return SkipRecent
		case req.Needs != "":
			return SkipNeeds
		case state == Open && !req.Policy.Observe:
			return SkipOpen
		case state == HalfOpen && !req.Policy.Observe && now.Before(c.SlotFreeAt(req.EndedRuns)):
			return SkipTrial
		}
	}
	if req.Overlap != "" {
		return SkipOverlap
	}
	return ""
}

// RecentRun gives the start of the run that --min-interval makes this call give way to,
// or zero. A start in the future means that the clock went back, and keeps nobody out.
func (c *Circuit) RecentRun(req *Request, now time.Time) (began time.Time) {
	starts := []time.Time{c.SuccessBegan, req.RunningSince}
	if !slices.Contains(req.EndedRuns, c.Claim.ID) {
		starts = append(starts, c.Claim.Since)
	}
	for _, start := range starts {
		if !start.IsZero() && !start.After(now) && now.Sub(start) < req.Policy.MinInterval {
			began = Later(began, start)
		}
	}
	return began
}

// passesWithTime reports whether a reason to skip is worth waiting for.
func (c *Circuit) passesWithTime(reason string) bool {
	return reason != SkipRecent && !c.SpendsARun(reason)
}

// SpendsARun reports whether a skip for this reason counts down a wait in runs. Such a
// wait would never end if its skips could not be recorded.
func (c *Circuit) SpendsARun(reason string) bool {
	return reason == SkipOpen && c.Outage.Wait.InRuns()
}

func (req *Request) skipEntry(reason string, now time.Time) Entry {
	e := Entry{Time: now, Outcome: Skipped, Reason: reason, Host: req.Host}
	switch reason {
	case SkipNeeds:
		e.Cause = req.Needs
	case SkipOverlap:
		e.Cause = req.Overlap
	}
	return e
}

func (req *Request) skip(ev *Event, reason string, now time.Time) {
	c := ev.edit(now)
	c.noteCall(&req.Caller, now, now)
	c.endRuns(req.EndedRuns...)
	c.countSkip(now)
	if reason == SkipRecent || reason == SkipNeeds {
		c.waive(now)
	}
	if c.SpendsARun(reason) {
		c.Outage.Wait.Runs--
	}
	ev.Verdict, ev.Entry = Skip, ev.log(req.skipEntry(reason, now))
	if reason != SkipRecent { // which is no trouble, and so nothing to be reminded of
		// The line about an overlap does not say for how long the job has made no progress.
		ev.remind(&req.Caller, req.Quiet, !req.Quiet && reason != SkipOverlap, now)
	}
	ev.tellWithheld(&req.Caller)
	ev.watchProgress(&req.Caller, now)
}

func (c *Circuit) countSkip(now time.Time) {
	c.Totals.Skips++
	if c.Status(now).State != Closed {
		c.Skipped++
	}
}

// admit lets a call run. During an outage the run is a trial, and takes the slot.
func (req *Request) admit(ev *Event, now time.Time) {
	c := &ev.Circuit
	late := c.Hold.Active(now)
	isTrial := !late && c.Outage.Active()
	claims := req.Policy.MinInterval > 0 && req.Registered
	// These must be known even if the run never ends.
	introduces := req.Command != "" && c.LastCall.IsZero() || c.scheduleAfter(&req.Caller, now) != c.Schedule
	if isTrial || claims || introduces {
		ev.edit(now)
		c.describe(&req.Caller, now)
		c.endRuns(req.EndedRuns...)
	}
	ev.Verdict, ev.Ticket = Admit, Ticket{Created: c.Created, Generation: c.Generation, Began: now, Late: late}
	if isTrial {
		going := without(c.Trials, func(t Trial) bool { return !now.Before(t.End()) })
		c.Trials = appendCapped(going, Trial{ID: req.ID, Since: now, Limit: req.Policy.TrialLimit, Registered: req.Registered}, keptTrials)
		ev.Ticket.Trial = req.ID
	}
	if claims {
		c.Claim = Claim{ID: req.ID, Since: now}
	}
}

// endRuns frees the slots and the claim that these runs hold.
func (c *Circuit) endRuns(ids ...uint64) {
	c.Trials = without(c.Trials, func(t Trial) bool { return slices.Contains(ids, t.ID) })
	if slices.Contains(ids, c.Claim.ID) {
		c.Claim = Claim{}
	}
}

// StopsRetries reports whether the circuit is held, or has opened since it issued t. A run that
// was forced past a hold is stopped only by a newer one.
func (c *Circuit) StopsRetries(p *Policy, t Ticket, forced bool, now time.Time) bool {
	moved := c.Generation != t.Generation || !c.Created.Equal(t.Created)
	if c.Hold.Active(now) && (!forced || !t.Late || moved && c.Hold.Since.After(t.Began)) {
		return true
	}
	opened := moved && c.Outage.Active() && c.Outage.WaitFrom.After(t.Began)
	wasOpen := t.Late && !forced && c.Status(now).State == Open // the store failed when the run began
	return (opened || wasOpen) && !p.Observe
}
