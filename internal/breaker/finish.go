package breaker

import (
	"fmt"
	"slices"
	"time"
)

// Finish records the result of the run that a ticket admitted.
type Finish struct {
	Caller
	Ticket Ticket
	Result Judged
	Dice   float64 // in [0, 1); it decides the jitter

	Quiet   bool // a long silence is to be broken in print
	Printed bool // a failure prints even if it is no reminder and opens nothing
	NoPing  bool // the run reports to no monitor, so none can be missing its pings

	IsPeriodic bool // see [Guard]
	IsTry      bool // a person has started the run, so its failure makes the job no more due than it was
}

func (f *Finish) apply(ev *Event, now time.Time) { f.record(ev, now, now) }

// record takes a result that came about at ended, which for a lost run is before now.
func (f *Finish) record(ev *Event, ended, now time.Time) {
	e := f.Result.Entry()
	e.Time, e.Host, e.Late = ended, f.Host, ev.Circuit.isLate(f.ID, f.Ticket)

	c := ev.edit(now)
	c.noteCall(&f.Caller, f.Ticket.Began, now)
	c.endRuns(f.ID, f.Ticket.Trial)
	c.Lost = without(c.Lost, func(id uint64) bool { return id == f.ID })
	c.Incident.Hung = without(c.Incident.Hung, func(id uint64) bool { return id == f.ID })
	c.PingFailing = c.PingFailing && !f.NoPing
	if e.Outcome == Skipped {
		f.skip(ev, ended, now)
		return
	}
	f.count(c, ended, now)

	if !e.Late && e.Outcome == Success {
		e.Change = f.succeed(ev, ended)
	} else if !e.Late && e.Outcome == Failure {
		e.Change = f.fail(c, ended)
	}
	ev.Entry, ev.RunID = ev.log(e), f.ID

	if e.Change == Opened {
		c.Incident.begin(Failing, ended)
		ev.tell(EventOpened, Failing, &f.Caller, ev.Facts(), f.Notify)
		ev.IdleCooldown = !c.Hinted && f.Policy.cooldownIsIdle(c.Pace())
		c.Hinted = c.Hinted || ev.IdleCooldown
	}
	if e.Outcome == Success {
		ev.tellEnd(EventRecovered, &f.Caller)
		ev.tellWithheld(&f.Caller)
	}
	if e.Outcome == Failure {
		ev.remind(&f.Caller, f.Quiet, f.Printed || e.Change == Opened, now)
	} else if e.Outcome == Ignored && !c.troubleSince().IsZero() { // on a closed circuit it is part of a stall
		ev.remind(&f.Caller, f.Quiet, false, now)
	}
	ev.watchProgress(&f.Caller, now)
}

// isLate reports whether the circuit has moved on since it issued t. A trial that has
// passed already is late too, so that one ticket counts once.
func (c *Circuit) isLate(run uint64, t Ticket) bool {
	forgotten := !t.Created.IsZero() && !t.Created.Equal(c.Created)
	return t.Late || forgotten || t.Generation != c.Generation ||
		slices.Contains(c.Outage.Passed, t.Trial) || slices.Contains(c.Lost, run)
}

// count keeps the facts that even a late run adds to.
func (f *Finish) count(c *Circuit, ended, now time.Time) {
	// A lost run can have ended before the last one that was recorded.
	if newest := ended.Equal(now) || ended.After(c.LastAttempt); newest {
		c.LastAttempt, c.LastExit = ended, f.Result.ExitCode
	}
	switch f.Result.Outcome {
	case Success:
		c.Totals.Successes++
		c.LastSuccess, c.LastFailure, c.Schedule.Owed = ended, FailedRun{}, time.Time{}
		if !f.Result.Idle {
			c.Guard.noteWork()
		}
		if f.Ticket.Began.After(c.SuccessBegan) || c.SuccessBegan.After(now) {
			c.SuccessBegan = f.Ticket.Began
		}
	case Failure:
		c.Totals.Failures++
		c.LastError = f.Result.LastError
		c.LastFailure = FailedRun{ended, f.Result.ExitCode, f.Result.Reason, f.Result.Step, f.Result.Details}
		if !f.IsTry {
			c.oweFailure(f.Ticket.Began, ended)
		}
	default:
		c.Totals.Ignored++
	}
}

func (f *Finish) succeed(ev *Event, ended time.Time) Change {
	c := &ev.Circuit
	c.Failures = 0
	if !c.Outage.Active() {
		c.Window.push(false, &f.Policy, ended)
		return Unchanged
	}
	// A forced trial can pass before the wait is over. That ends the wait.
	c.Outage.Wait = Cooldown{}
	c.Outage.Passed = appendCapped(c.Outage.Passed, f.Ticket.Trial, max(f.Policy.Successes, 1))
	if len(c.Outage.Passed) < f.Policy.Successes {
		return Unchanged
	}
	ev.close()
	return Recovered
}

func (f *Finish) fail(c *Circuit, ended time.Time) Change {
	c.Failures++
	change := TrialFailed
	if c.Outage.Active() {
		c.Outage.FailedTrials++
		c.Outage.Passed = nil
	} else {
		c.Window.push(true, &f.Policy, ended)
		reason := f.tripReason(c, ended)
		if reason == "" {
			return Unchanged
		}
		c.Outage, change = Outage{Since: ended, Reason: reason, ExitCode: f.Result.ExitCode, HasExitCode: true}, Opened
		c.Totals.Opens++
	}
	c.Generation++
	c.Outage.WaitFrom, c.Outage.Wait = ended, f.Policy.wait(c.Outage.FailedTrials, f.Dice)
	return change
}

// tripReason names the rule that the latest failure meets, or gives "". First it takes
// the failures that have left a timed window off the count.
func (f *Finish) tripReason(c *Circuit, ended time.Time) string {
	p := &f.Policy
	runs, failures := c.Window.tally(p.Window, ended)
	if p.Window.Time > 0 && runs < MaxWindow {
		c.Failures = min(c.Failures, runs)
	}
	switch {
	case f.Result.Trips:
		return fmt.Sprintf("exit code %d", f.Result.ExitCode)
	case p.Threshold == 1 && c.Failures == 1:
		return "1 failure"
	case p.Threshold > 0 && c.Failures >= p.Threshold:
		return fmt.Sprintf("%d failures in a row", c.Failures)
	case p.FailureRate > 0 && runs >= p.MinRuns && float64(failures)/float64(runs) >= p.FailureRate:
		return fmt.Sprintf("%d of the last %d runs failed", failures, runs)
	}
	return ""
}

// close ends the outage, if there is one, and makes every ticket that is out late.
func (ev *Event) close() {
	c := &ev.Circuit
	ev.Ended, ev.EndedSkips = c.Outage, c.Skipped
	c.Generation++
	c.Failures, c.Skipped = 0, 0
	c.Window, c.Outage, c.Trials = Window{}, Outage{}, nil
}
