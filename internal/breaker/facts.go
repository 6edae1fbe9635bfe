package breaker

import "time"

// Facts are what a hook, a fallback or an alert is told about an event.
type Facts struct {
	Job       Job
	State     State
	Reason    string // why the circuit is not closed, or was not; of a skip, its reason
	Ran       bool   // the circuit has had a run, so ExitCode means something
	ExitCode  int
	Failures  int
	Skipped   int
	RetryAt   time.Time
	SkipsLeft int
	Since     time.Time // the start of the outage, the hold or the stall; or the time that was missed
	LastError string

	Observed     bool      // no call is skipped because of an outage
	Due          time.Time // the time that was missed, if the event is about that
	LastSuccess  time.Time
	LastFailure  FailedRun // zero unless there was one since the last success
	SkipTime     time.Time // of the last call, if that was skipped
	SkipReason   string
	SkipCause    string    // see [Entry]
	RunningSince time.Time // of a miss: the start of the oldest run that is still going
	LineGone     bool      // of a reset: the watchdog made it, because the crontab line or the timer is gone

	Incident time.Time // of an alert: the same in all that are about one incident, and zero if there is none

	Relayed string // the name of the circuit, if that is another user's and the alert waits in a record of root's
}

// FailedRun is what happened to a run that failed.
type FailedRun struct {
	Time     time.Time
	ExitCode int
	Reason   string
	Step     string
	Details
}

// Details are what an alert says of a failure, beyond its exit code and its reason.
type Details struct {
	Signal  string // the name of the one that the command died of
	Match   string // the line of output that made it a failure
	Output  string // what the last error lacks: the end of stdout, or why the command did not start
	Scripts string // those that failed under run-parts
}

// Facts describes a circuit.
func (c *Circuit) Facts(now time.Time) Facts {
	s := c.Status(now)
	f := Facts{
		Job: c.Job, State: s.State, Reason: s.Reason, Ran: !c.LastAttempt.IsZero(), ExitCode: c.LastExit, Failures: c.Failures,
		Skipped: s.Skipped, RetryAt: s.RetryAt, SkipsLeft: s.SkipsLeft, Since: c.troubleSince(), LastError: c.LastError,
		Observed: c.Observed, LastSuccess: c.LastSuccess, LastFailure: c.LastFailure,
	}
	if c.Latest.Outcome == Skipped {
		f.SkipTime, f.SkipReason, f.SkipCause = c.Latest.Time, c.Latest.Reason, c.Latest.Cause
	}
	return f
}

// Facts describes the circuit as the event left it.
func (ev *Event) Facts() Facts {
	f := ev.Circuit.Facts(ev.Time)
	f.LineGone = ev.saysJobIsGone()
	if ev.Ended.Active() {
		f.Reason, f.Skipped, f.Since = ev.Ended.Reason, ev.EndedSkips, ev.Ended.Since
	}
	if ev.Outcome == Skipped && ev.Reason == SkipOpen {
		f.State = Open // even on the last skip of a wait in runs
	}
	return f
}

// troubleSince is the start of the outage or the hold, whichever came first.
func (c *Circuit) troubleSince() time.Time {
	if !c.Outage.Active() || !c.Hold.Since.IsZero() && c.Hold.Since.Before(c.Outage.Since) {
		return c.Hold.Since
	}
	return c.Outage.Since
}

// saysJobIsGone reports whether the entry is a reset that the watchdog has made.
func (e Entry) saysJobIsGone() bool {
	return e.Outcome == WasReset && (e.Reason == ReasonLineGone || e.Reason == ReasonTimerGone)
}
