package breaker

import (
	"fmt"
	"slices"
	"time"
)

// Record takes the result of the run that t admitted. The dice, in [0, 1),
// decide the jitter.
func (c *Circuit) Record(p *Policy, t Ticket, r Result, host string, dice float64, now time.Time) Event {
	ev := Event{Entry: p.Judge(r), hasOutput: r.Output != ""}
	ev.Time, ev.Host, ev.Late = now, host, c.isLate(t)

	c.catchUp(now)
	c.noteCall(t.Began, now)
	c.EndTrial(t.Trial)
	c.count(ev.Outcome, r, now)

	switch {
	case ev.Late || ev.Outcome == Ignored:
	case ev.Outcome == Success:
		ev.Ended, ev.EndedSkips = c.Outage, c.Skipped
		ev.Change = c.succeed(p, t)
	default:
		ev.Change = c.fail(p, r.ExitCode, dice, now)
	}
	c.log(ev.Entry)
	return c.announce(p, ev, now)
}

// isLate reports whether the circuit has moved on since it issued t. A trial
// that has passed already is late too, so that one ticket counts once.
func (c *Circuit) isLate(t Ticket) bool {
	forgotten := !t.Created.IsZero() && !t.Created.Equal(c.Created)
	return t.Late || forgotten || t.Generation != c.Generation || slices.Contains(c.Outage.Passed, t.Trial)
}

// count keeps the facts that even a late run adds to.
func (c *Circuit) count(outcome Outcome, r Result, now time.Time) {
	c.LastAttempt, c.LastExit = now, r.ExitCode
	switch outcome {
	case Success:
		c.Totals.Successes++
		c.LastSuccess = now
	case Failure:
		c.Totals.Failures++
		c.LastError = r.Output
	default:
		c.Totals.Ignored++
	}
}

func (c *Circuit) succeed(p *Policy, t Ticket) Change {
	c.Failures = 0
	if !c.Outage.active() {
		c.Window.push(false)
		return Unchanged
	}
	// A forced trial can pass before the wait is over. That ends the wait.
	c.Outage.Wait = Cooldown{}
	c.Outage.Passed = appendCapped(c.Outage.Passed, t.Trial, p.Successes)
	if len(c.Outage.Passed) < p.Successes {
		return Unchanged
	}
	c.close()
	return Recovered
}

func (c *Circuit) fail(p *Policy, code int, dice float64, now time.Time) Change {
	c.Failures++
	change := TrialFailed
	if c.Outage.active() {
		c.Outage.FailedTrials++
		c.Outage.Passed = nil
	} else {
		c.Window.push(true)
		reason := c.tripReason(p, code)
		if reason == "" {
			return Unchanged
		}
		c.Outage, change = Outage{Since: now, Reason: reason}, Opened
		c.Totals.Opens++
	}
	c.Generation++
	c.Outage.WaitFrom, c.Outage.Wait = now, p.wait(c.Outage.FailedTrials, dice)
	return change
}

// tripReason names the rule that the latest failure meets, or gives "".
func (c *Circuit) tripReason(p *Policy, code int) string {
	runs, failures := c.Window.last(p.Window)
	switch {
	case p.TripExit[code]:
		return fmt.Sprintf("exit code %d", code)
	case p.Threshold == 1 && c.Failures == 1:
		return "1 failure"
	case p.Threshold > 0 && c.Failures >= p.Threshold:
		return fmt.Sprintf("%d failures in a row", c.Failures)
	case p.FailureRate > 0 && runs >= p.MinRuns && float64(failures)/float64(runs) >= p.FailureRate:
		return fmt.Sprintf("%d of the last %d runs failed", failures, runs)
	}
	return ""
}

func (c *Circuit) close() {
	c.Generation++
	c.Failures, c.Skipped = 0, 0
	c.Window, c.Outage, c.Trials = Window{}, Outage{}, nil
}
