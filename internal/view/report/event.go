package report

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"cb/internal/breaker"
	"cb/internal/human"
)

// These are cb's lines about a call. People filter mail on the words "opened" and
// "recovered", so only those events use them. A circuit that is never skipped is "failing" and not "opened".

// Skipped says why a call was skipped.
func Skipped(ev *breaker.Event, call *breaker.Request) string {
	c, now := &ev.Circuit, ev.Now
	why := ""
	switch ev.Reason {
	case breaker.SkipOverlap:
		why = "another run is still going: " + ev.Cause
	case breaker.SkipTrial:
		why = "a trial is going; next try when it ends, or at " + human.Moment(c.SlotFreeAt(call.EndedRuns), now)
	case breaker.SkipNeeds:
		why = "it needs " + ev.Cause
	case breaker.SkipRecent:
		why = fmt.Sprintf("a recent run began at %s, within --min-interval %s", human.Moment(c.RecentRun(call, now), now), human.Length(call.Policy.MinInterval))
	default:
		why = fmt.Sprintf("circuit is %s (%s); %s", ev.Reason, c.Status(now).Reason, NextTry(c, now))
	}
	if ev.Reason == breaker.SkipHeld && c.Hold.User != "" {
		why += "; held by " + c.Hold.User
	}
	if ev.Reminder {
		why += "; " + NoSuccess(c, now)
	}
	return "skipped: " + why
}

// SkippedByLine says why no work of a line ran.
func SkippedByLine(reason string) string {
	if reason == breaker.SkipOverlap {
		return "skipped: the line's flock is taken"
	}
	return "skipped: a test in the line kept its work from running"
}

// FailedStep tells of a failure that a line's exit code hid.
func FailedStep(program string, exitCode int) string {
	return fmt.Sprintf("a step failed: %s had exit code %d", program, exitCode)
}

// Recovered tells of the end of an outage, or of a success after a miss.
func Recovered(ev *breaker.Event) string {
	if !ev.Ended.Active() {
		return "recovered: it had been due since " + human.Moment(ev.Overdue, ev.Now)
	}
	return "recovered after " + human.Length(ev.Time.Sub(ev.Ended.Since)) + skipsIfAny(" and ", ev.EndedSkips)
}

// skipsIfAny gives "" for none, since most jobs are never skipped.
func skipsIfAny(joint string, count int) string {
	if count == 0 {
		return ""
	}
	return joint + human.Plural(count, "skip")
}

// Opened tells of the start of an outage, and what comes next.
func Opened(ev *breaker.Event, next string) string {
	if ev.Circuit.Observed {
		return fmt.Sprintf("%s (%s); %s", failing, ev.Circuit.Outage.Reason, next)
	}
	return fmt.Sprintf("circuit opened (%s); %s", ev.Circuit.Outage.Reason, next)
}

// TrialFailed tells that an outage goes on.
func TrialFailed(ev *breaker.Event, next string) string {
	if ev.Circuit.Observed {
		return fmt.Sprintf("still %s (exit code %d); %s", failing, ev.ExitCode, next)
	}
	return fmt.Sprintf("trial failed (exit code %d); %s", ev.ExitCode, next)
}

// Reminder breaks a long silence after a run that did not succeed.
func Reminder(ev *breaker.Event) string {
	if ev.Outcome == breaker.Skipped {
		return SkippedByLine(ev.Reason) + "; " + NoSuccess(&ev.Circuit, ev.Now)
	}
	if ev.Outcome == breaker.Ignored {
		return ev.StallReason() + "; " + NoSuccess(&ev.Circuit, ev.Now)
	}
	return Failed(ev.ExitCode, 0) + "; " + NoSuccess(&ev.Circuit, ev.Now)
}

// Overdue tells of a job that did not run, or did not succeed, in time.
func Overdue(ev *breaker.Event) string {
	if ev.Reason != breaker.ReasonOverdue {
		return "overdue: " + ev.Reason
	}
	return fmt.Sprintf("overdue: it was due at %s; %s", human.Moment(ev.Overdue, ev.Now), NoSuccess(&ev.Circuit, ev.Now))
}

// Ignored says why a run counts neither way.
func Ignored(e breaker.Entry) string {
	return "ignored: " + cmp.Or(e.Reason, "exit code "+strconv.Itoa(e.ExitCode))
}

// Failed gives a failure's exit code, and the signal behind it if that is not 0.
func Failed(exitCode int, sig syscall.Signal) string {
	if sig == 0 {
		return fmt.Sprintf("failed (exit code %d)", exitCode)
	}
	return fmt.Sprintf("killed by %s (exit code %d)", SignalName(sig), exitCode)
}

// SignalName gives "" for 0.
func SignalName(sig syscall.Signal) string {
	if sig == 0 {
		return ""
	}
	return cmp.Or(unix.SignalName(sig), "signal "+strconv.Itoa(int(sig)))
}

// BadOutput tells why a run that exited well is a failure. The line may be empty.
func BadOutput(line string) string { return "failed because of its output" + quoted(line) }

func quoted(line string) string {
	line = strings.ReplaceAll(line, "\r", " ") // what CR redrew may be the part that matched
	if line = strings.TrimSpace(asDisplayed(line)); line == "" {
		return ""
	}
	return ": " + line
}

// CutShort follows a run whose output was held back.
const CutShort = "the output is cut short: a background process was still writing when cb stopped reading"

// TimedOut tells of a run that cb ended, or tried to.
func TimedOut(took time.Duration, survivors bool) string {
	if survivors {
		return "timed out after " + human.Length(took) + ", but cb could not end all of its processes"
	}
	return "timed out, and was ended after " + human.Length(took)
}

// TooSlow tells why a success counts as a failure.
func TooSlow(took, limit time.Duration) string {
	return fmt.Sprintf("took %s, which --slow %s counts as a failure", human.Length(took), human.Length(limit))
}

// Lost tells of a run whose cb is gone.
func Lost(ev *breaker.Event) string {
	return fmt.Sprintf("a run on %s was lost: its cb was last seen at %s, and left no result", ev.Host, human.Moment(ev.Time, ev.Now))
}

// Retrying tells of the pause after a failed attempt.
func Retrying(failed breaker.Entry, attempts int, pause time.Duration) string {
	why := fmt.Sprintf("(exit code %d)", failed.ExitCode)
	if failed.Reason == breaker.BadOutput {
		why = "because of its output"
	}
	return fmt.Sprintf("attempt %d of %d failed %s; next in %s", failed.Attempts, attempts, why, human.Length(pause))
}

// CooldownHint is for a cooldown that is over before the next call.
func CooldownHint(pace, cooldown time.Duration) string {
	return fmt.Sprintf("hint: calls come about %s apart, so --cooldown %s skips none at first; --cooldown 1run would pause the job for about %s",
		human.Length(pace), human.Length(cooldown), human.Length(2*pace))
}

// WindowHint is for a window that failures leave before they add up.
func WindowHint(pace, window time.Duration) string {
	return fmt.Sprintf("hint: calls come about %s apart, so too few failures fit into --window %s to begin an outage; widen it, or count in runs",
		human.Length(pace), human.Length(window))
}

// Variables tell a hook, a fallback or an alert's command about an event. What does not
// apply is empty.
func Variables(name string, f *breaker.Facts) []string {
	exitCode := ""
	if f.Ran {
		exitCode = strconv.Itoa(f.ExitCode)
	}
	return []string{
		"CB_CIRCUIT=" + name,
		"CB_STATE=" + string(f.State),
		"CB_REASON=" + f.Reason,
		"CB_EXIT_CODE=" + exitCode,
		"CB_FAILURES=" + strconv.Itoa(f.Failures),
		"CB_SKIPPED=" + strconv.Itoa(f.Skipped),
		"CB_RETRY_AT=" + human.Stamp(f.RetryAt),
		"CB_LAST_ERROR=" + strings.ReplaceAll(f.LastError, "\x00", ""), // a NUL would stop the command from starting
	}
}

// Relayed tells what root's record says of another user's circuit.
func Relayed(record *breaker.Circuit) string {
	switch record.Incident.Kind {
	case breaker.Failing:
		return failing + ": " + record.LastError
	case breaker.Overdue:
		return "overdue since " + human.Clock(record.Incident.Since)
	default:
		return "no longer failing or overdue"
	}
}
