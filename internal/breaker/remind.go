package breaker

import (
	"fmt"
	"slices"
	"time"
)

// Bad news is repeated each Policy.Remind, in two ways: in print, for a caller that would
// otherwise be silent, and as an alert to each destination.

// Notice is the last alert to a destination about a stall or a miss. Route.Notified cannot
// serve for these, since an older release erases that on a closed circuit.
type Notice struct {
	Destination
	Time    time.Time
	Overdue time.Time // of the last that was about a miss
}

func (c *Circuit) notice(destination uint64) Notice {
	if i := slices.IndexFunc(c.Notices, func(n Notice) bool { return n.ID == destination }); i >= 0 {
		return c.Notices[i]
	}
	return Notice{}
}

func (c *Circuit) setNotice(n Notice) {
	c.Notices = appendCapped(without(c.Notices, func(old Notice) bool { return old.ID == n.ID }), n, keptRoutes)
}

// outageNotified is when a destination last heard of the outage that is going on, or zero.
func (c *Circuit) outageNotified(destination uint64) time.Time {
	if !c.Outage.Active() {
		return time.Time{}
	}
	return c.route(destination).Notified
}

// remind follows a call that did not succeed. The caller is quiet if it would otherwise be silent
// for long, and printed says that this very call prints anyway.
func (ev *Event) remind(by *Caller, quiet, printed bool, now time.Time) {
	c, every, since := &ev.Circuit, by.Policy.Remind, ev.Circuit.troubleSince()
	enough := every
	if !since.IsZero() {
		// The call that is nearest to the time takes it. Otherwise a nightly job that ends a
		// moment earlier than the night before would be a day late.
		enough = max(every-max(c.Pace(), 0)/2, every/2)
	}
	ev.Reminder = quiet && every > 0 && now.Sub(c.SilentSince) >= enough
	if printed || ev.Reminder {
		c.SilentSince = now
	}
	if every > 0 && !since.IsZero() && !ev.Alerted {
		ev.alertOfTrouble(EventReminder, by, without(by.Notify, func(d Destination) bool {
			return now.Sub(latest(since, c.route(d.ID).Notified)) < enough || now.Sub(c.notice(d.ID).Time) < every
		}))
	}
}

// Stall is a row of calls on a closed circuit that came to nothing: each was ignored, or
// skipped because another run had the lock.
type Stall struct {
	Since    time.Time
	Reminded time.Time // zero until it has lasted for a whole Policy.Remind
	Progress int       // as it was when the stall began
}

// progress grows with every success, failure, hold and reset, whichever release records it.
func (c *Circuit) progress() int { return c.Totals.Successes + c.Totals.Failures + c.Generation }

// Stalled reports whether a stall has lasted long enough to be a problem.
func (c *Circuit) Stalled() bool {
	return !c.Stall.Reminded.IsZero() && c.Stall.Progress == c.progress()
}

// watchProgress follows every call, and reminds of a stall.
func (ev *Event) watchProgress(by *Caller, quiet bool, now time.Time) {
	c, every := &ev.Circuit, by.Policy.Remind
	inVain := (ev.Outcome == Ignored || ev.Reason == SkipOverlap) && c.Status(now).State == Closed
	if every == 0 || c.Stall.Progress != c.progress() || !inVain && !c.Stalled() {
		c.Stall = Stall{}
	}
	if every == 0 || !inVain {
		return
	}
	if c.Stall.Since.IsZero() {
		c.Stall = Stall{Since: now, Progress: c.progress()}
	}
	if now.Sub(c.Stall.Since) < every {
		return
	}

	isItsTurn := now.Sub(c.Stall.Reminded) >= every
	if isItsTurn {
		c.Stall.Reminded = now
	}
	if quiet && now.Sub(c.SilentSince) >= every || !quiet && isItsTurn {
		ev.Reminder, c.SilentSince = true, now
	}
	facts := ev.Facts()
	facts.Reason, facts.Since = ev.StallReason(), c.Stall.Since
	to := without(by.Notify, func(d Destination) bool { return now.Sub(c.notice(d.ID).Time) < every })
	ev.alert(EventReminder, by, facts, to)
	for _, d := range to {
		c.setNotice(Notice{Destination: d, Time: now, Overdue: c.notice(d.ID).Overdue})
	}
}

// StallReason says why the call of this entry came to nothing.
func (e Entry) StallReason() string {
	switch {
	case e.Outcome == Skipped && e.Reason == SkipOverlap:
		return "calls are skipped for overlap: " + e.Cause
	case e.Outcome != Ignored:
		return "calls are ignored, or skipped for overlap"
	case e.Reason != "":
		return "runs are ignored: the last was " + e.Reason
	}
	return fmt.Sprintf("runs are ignored: the last had exit code %d", e.ExitCode)
}
