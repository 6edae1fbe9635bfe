package breaker

import (
	"cmp"
	"fmt"
	"time"
)

// remind follows a call that did not succeed, and repeats bad news that is Policy.Remind old.
// The caller is quiet if it would otherwise be silent for long, and printed says that this very
// call prints anyway.
func (ev *Event) remind(by *Caller, quiet, printed bool, now time.Time) {
	c, every, since := &ev.Circuit, by.Policy.Remind, ev.Circuit.troubleSince()
	enough := every
	if !since.IsZero() {
		// The call that is nearest to the time takes it. Otherwise a nightly job that ends a
		// moment earlier than the night before would be a day late.
		enough = max(every-max(c.Pace(), 0)/2, every/2)
	}
	ev.Reminder = quiet && every > 0 && c.silence(now) >= enough
	if printed || ev.Reminder {
		c.Incident.note(Console, "", now)
	}
	ev.tellWithheld(by)
	if every == 0 || since.IsZero() || ev.Alerted {
		return
	}
	var of Trouble
	if c.Outage.Active() {
		of = Failing
	}
	ev.tell(EventReminder, of, by, ev.Facts(), without(by.Notify, func(d Destination) bool {
		return now.Sub(Later(since, c.Incident.notice(d).Time)) < enough
	}))
}

// Stall is a row of calls on a closed circuit that came to nothing: each was ignored, or
// skipped because another run had the lock. A success, a failure, a hold or a reset ends it.
type Stall struct {
	Since   time.Time
	Lasting bool // it has gone on for a whole Policy.Remind, and so is a problem
}

// watchProgress follows every call, and reminds of a stall.
func (ev *Event) watchProgress(by *Caller, now time.Time) {
	c, every := &ev.Circuit, by.Policy.Remind
	inVain := (ev.Outcome == Ignored || ev.Reason == SkipOverlap) && c.Status(now).State == Closed
	if every == 0 || ev.Outcome == Success || ev.Outcome == Failure || !inVain && !c.Stall.Lasting {
		c.Stall = Stall{}
	}
	if every == 0 || !inVain {
		return
	}
	if c.Stall.Since = cmp.Or(c.Stall.Since, now); now.Sub(c.Stall.Since) < every {
		return
	}
	c.Stall.Lasting = true
	if c.silence(now) >= every {
		ev.Reminder = true
		c.Incident.note(Console, "", now)
	}
	facts := ev.Facts()
	facts.Reason, facts.Since = ev.StallReason(), c.Stall.Since
	ev.tell(EventReminder, "", by, facts, without(by.Notify, func(d Destination) bool { return now.Sub(c.Incident.notice(d).Time) < every }))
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
