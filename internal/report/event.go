package report

import (
	"fmt"
	"strconv"
	"strings"

	"cb/internal/breaker"
)

// Event writes what there is to say about a call, which for most is nothing. People
// filter mail on the words "opened" and "recovered", so only those events use them.
func (l Log) Event(ev breaker.Event, p *breaker.Policy) {
	c := &ev.Circuit
	if ev.Change == breaker.Recovered {
		l.Printf("recovered after %s and %s", length(ev.Time.Sub(ev.Ended.Since)), plural(ev.EndedSkips, "skip"))
	}
	if !ev.Shown {
		return
	}
	switch ev.Reason {
	case breaker.TimedOut:
		l.Printf("timed out, and was ended after %s", length(ev.Duration))
	case breaker.TooSlow:
		l.Printf("took %s, which --slow %s counts as a failure", length(ev.Duration), length(p.Slow))
	}
	switch {
	case ev.Outcome == breaker.Skipped && ev.Reminder:
		l.Printf("skipped: %s; %s", whySkipped(ev), lastSuccess(c, ev.Time))
	case ev.Outcome == breaker.Skipped:
		l.Printf("skipped: %s", whySkipped(ev))
	case ev.Change == breaker.Opened:
		l.Printf("circuit opened (%s); %s", c.Outage.Reason, nextTry(c, ev.Time))
	case ev.Change == breaker.TrialFailed:
		l.Printf("trial failed (exit code %d); %s", ev.ExitCode, nextTry(c, ev.Time))
	case ev.Reminder:
		l.Printf("failed (exit code %d); %s", ev.ExitCode, lastSuccess(c, ev.Time))
	}
	if ev.Pace > 0 {
		l.Printf("hint: calls come about %s apart, so --cooldown %s skips none at first; --cooldown 1run would pause the job for about %s",
			length(ev.Pace), length(p.Cooldown.Time), length(2*ev.Pace))
	}
}

func whySkipped(ev breaker.Event) string {
	c, now := &ev.Circuit, ev.Time
	switch status := c.Status(now); ev.Reason {
	case breaker.SkipOverlap:
		return "another run is still going (--no-overlap); the first call after it runs"
	case breaker.SkipTrial:
		return "a trial is going; next try when it ends, or at " + moment(c.SlotFreeAt(), now)
	case breaker.SkipHeld:
		return fmt.Sprintf("circuit is held (%s); %s", status.Reason, nextTry(c, now))
	default:
		return fmt.Sprintf("circuit is open (%s); %s", status.Reason, nextTry(c, now))
	}
}

// HookEnv gives the variables that tell a hook or a fallback about a call. What
// does not apply is empty.
func HookEnv(name string, ev breaker.Event) []string {
	c := &ev.Circuit
	status := c.Status(ev.Time)
	exitCode := ""
	if !c.LastAttempt.IsZero() {
		exitCode = strconv.Itoa(c.LastExit)
	}
	switch {
	case ev.Outcome == breaker.Skipped:
		status.Reason = ev.Reason
	case ev.Change == breaker.Recovered:
		status.Reason, status.Skipped = ev.Ended.Reason, ev.EndedSkips
	}
	if ev.Reason == breaker.SkipOpen {
		status.State = breaker.Open // even on the last skip of a wait in runs
	}
	return []string{
		"CB_CIRCUIT=" + name,
		"CB_STATE=" + string(status.State),
		"CB_REASON=" + status.Reason,
		"CB_EXIT_CODE=" + exitCode,
		"CB_FAILURES=" + strconv.Itoa(c.Failures),
		"CB_SKIPPED=" + strconv.Itoa(status.Skipped),
		"CB_RETRY_AT=" + stamp(status.RetryAt),
		"CB_LAST_ERROR=" + strings.ReplaceAll(c.LastError, "\x00", ""), // a NUL would stop the hook from starting
	}
}
