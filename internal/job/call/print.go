package call

import (
	"slices"
	"strings"
	"time"

	"cb/internal/breaker"
	"cb/internal/config"
	"cb/internal/human"
	"cb/internal/job/proc"
	"cb/internal/view/report"
)

// These three are the rule of --show. Under cron, to print is to send a mail.

// isQuiet reports whether a long silence calls for a reminder.
func (c *Call) isQuiet() bool { return c.Settings.Show != config.ShowAll }

func (c *Call) showsEveryFailure() bool { return c.Settings.Show != config.ShowChanges }

// isShown reports whether a call that did not succeed prints.
func (c *Call) isShown(ev *breaker.Event) bool {
	return ev.Reminder || ev.Change == breaker.Opened ||
		ev.Outcome == breaker.Skipped && !c.isQuiet() || ev.Outcome == breaker.Failure && c.showsEveryFailure()
}

func (c *Call) print(lines []string) {
	for _, line := range lines {
		c.Log.Printf("%s", line)
	}
}

// describeRun gives what a run prints: the output that was held back, and then cb's own lines.
func (c *Call) describeRun(ev *breaker.Event, recorded bool, last *attempt, output *proc.Output) (held *proc.Output, lines []string) {
	// Nothing would ever report a failure that is not recorded, so that is shown whatever --show says.
	shown := c.isShown(ev) || !recorded && ev.Outcome == breaker.Failure
	if ev.Outcome == breaker.Skipped {
		shown = ev.Reminder // the line has decided that itself, and it said nothing before cb was its shell
	}
	if c.Settings.Capture && shown {
		held = output
		if last.cutShort {
			lines = append(lines, report.CutShort)
		}
	}
	if shown && last.noRetry != nil {
		lines = append(lines, "not retried: "+last.noRetry.Error())
	}
	cause := ""
	if shown && c.needsCause(ev, last, output) {
		cause = c.cause(last, true)
	}
	return held, slices.Concat(lines, c.tryLines(ev), c.resultLines(ev, shown, cause))
}

// tryLines tell a person who has started a line what it hides from cron.
func (c *Call) tryLines(ev *breaker.Event) (lines []string) {
	switch {
	case !c.IsTry || c.Line == nil:
	case ev.Outcome == breaker.Skipped:
		lines = append(lines, report.SkippedByLine(ev.Reason))
	case ev.Outcome == breaker.Failure && (c.Line.Discards() || len(c.Line.Logs) > 0):
		for line := range strings.Lines(ev.Circuit.LastError) {
			lines = append(lines, "it said: "+strings.TrimSuffix(line, "\n"))
		}
	}
	return lines
}

// needsCause reports whether a failure would be a riddle without a line of cb's. A plain exit code
// needs one only if output was held back, there was none, and no other line gives the code.
func (c *Call) needsCause(ev *breaker.Event, last *attempt, output *proc.Output) bool {
	switch {
	case ev.Outcome != breaker.Failure || last.exit.Err != nil:
		return false
	case ev.Reason != "" || !c.Settings.Capture:
		return ev.Reason != ""
	}
	text, _ := output.End()
	codeFollows := ev.Change == breaker.TrialFailed || ev.Reminder && ev.Change == breaker.Unchanged
	return last.exit.Signal != 0 || text == "" && !codeFollows
}

// cause is cb's own line about a failed attempt. It may be told to quote nothing of the job.
func (c *Call) cause(a *attempt, quotes bool) string {
	switch {
	case a.exit.Err != nil && quotes:
		return a.exit.Err.Error()
	case a.result.Reason == breaker.TimedOut:
		return report.TimedOut(a.exit.Duration, a.exit.Survivors)
	case a.result.Reason == breaker.FailedStep:
		return report.FailedStep(a.result.Step, a.result.ExitCode)
	case a.result.Reason == breaker.TooSlow:
		return report.TooSlow(a.exit.Duration, c.Settings.Slow)
	case a.result.Reason == breaker.BadOutput && quotes:
		return report.BadOutput(a.match)
	case a.result.Reason == breaker.BadOutput:
		return report.BadOutput("")
	}
	return report.Failed(a.exit.Code, a.exit.Signal)
}

// resultLines are cb's own lines about a result, which for most is none. The cause may be "".
func (c *Call) resultLines(ev *breaker.Event, shown bool, cause string) (lines []string) {
	if shown && cause != "" {
		lines = append(lines, cause)
	}
	switch {
	case ev.Change == breaker.Recovered, !ev.Overdue.IsZero() && !ev.Circuit.Outage.Active():
		lines = append(lines, report.Recovered(ev))
	case !shown:
	case ev.Change == breaker.Opened:
		lines = append(lines, report.Opened(ev, c.nextTry(ev)))
	case ev.Change == breaker.TrialFailed:
		lines = append(lines, report.TrialFailed(ev, c.nextTry(ev)))
	case ev.Reminder:
		lines = append(lines, report.Reminder(ev))
	}
	if hint := c.hint(ev); hint != "" {
		lines = append(lines, hint)
	}
	return lines
}

// nextTry says what becomes of the calls after a failure that begins or prolongs an outage.
func (c *Call) nextTry(ev *breaker.Event) string {
	if c.Settings.IsLine() && c.Settings.Observe {
		return "cron goes on running the line; see " + human.ShellWords("cb", "status", c.Name)
	}
	return report.NextTry(&ev.Circuit, ev.Now)
}

// hint points out a rule that does nothing at the pace of this job's calls. One comes when the
// circuit first opens, and the other when it would have opened but for the window.
func (c *Call) hint(ev *breaker.Event) string {
	if ev.Outcome != breaker.Failure || ev.Late {
		return ""
	}
	p, pace := &c.Settings.Policy, ev.Circuit.Pace()
	if ev.IdleCooldown {
		return report.CooldownHint(pace, p.Cooldown.Time)
	}
	enough := p.Threshold
	if enough == 0 && p.FailureRate > 0 {
		enough = p.MinRuns
	}
	tooFew := p.Window.Time > 0 && pace*time.Duration(max(enough-1, 0)) > p.Window.Time
	if tooFew && !ev.Circuit.Outage.Active() && ev.Circuit.Window.Streak() == enough {
		return report.WindowHint(pace, p.Window.Time)
	}
	return ""
}
