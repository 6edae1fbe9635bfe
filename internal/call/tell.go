package call

import (
	"cmp"
	"time"

	"cb/internal/breaker"
	"cb/internal/config"
	"cb/internal/proc"
	"cb/internal/report"
)

// These three are the rule of --show. Under cron, to print is to send a mail.

// isQuiet reports whether output is captured, and whether a long silence calls for a reminder.
func (c *Call) isQuiet() bool { return c.Settings.Show != config.ShowAll }

func (c *Call) showsEveryFailure() bool { return c.Settings.Show != config.ShowChanges }

// isShown reports whether a skip or a failure prints.
func (c *Call) isShown(ev *breaker.Event) bool {
	return ev.Reminder || ev.Change == breaker.Opened ||
		ev.Outcome == breaker.Skipped && !c.isQuiet() || ev.Outcome == breaker.Failure && c.showsEveryFailure()
}

// tell prints the captured output, if the event calls for it, and then cb's own lines.
func (j *job) tell(ev *breaker.Event, recorded bool) {
	j.Signals.Release() // the result is safe, and the reader may be slow

	// Nothing would ever report a failure that is not recorded, so that is shown whatever --show says.
	shown := j.isShown(ev) || !recorded && ev.Outcome == breaker.Failure
	end := ending{Exit: j.exit}
	if shown && j.isQuiet() {
		j.command.Output.Show()
		end.needsWords = j.exit.Err == nil && (j.outputEnd() == "" || j.exit.Signal != 0)
	}
	if shown && j.cutShort && j.isQuiet() {
		j.Log.Printf("the output is cut short: a background process was still writing when cb stopped reading")
	}
	if shown && j.noRetry != nil {
		j.Log.Printf("not retried: %v", j.noRetry)
	}
	j.announce(ev, shown, end)
}

// ending is what is known of how a job ended, beyond its event.
type ending struct {
	proc.Exit
	needsWords bool // its captured output does not tell of the failure
}

// announce prints cb's own lines about a result, which for most is none.
func (c *Call) announce(ev *breaker.Event, shown bool, end ending) {
	var lines []string
	if ev.Change == breaker.Recovered {
		lines = append(lines, report.Recovered(ev))
	}
	if shown {
		lines = c.failureLines(ev, end)
	}
	if hint := c.hint(ev); hint != "" {
		lines = append(lines, hint)
	}
	for _, line := range lines {
		c.Log.Printf("%s", line)
	}
}

func (c *Call) failureLines(ev *breaker.Event, end ending) (lines []string) {
	reminds := ev.Reminder && ev.Change == breaker.Unchanged
	codeFollows := ev.Change == breaker.TrialFailed || reminds
	switch {
	case ev.Reason == breaker.WasLost:
		lines = append(lines, report.Lost(ev))
	case ev.Reason == breaker.TimedOut:
		lines = append(lines, report.TimedOut(end.Duration, end.Survivors))
	case ev.Reason == breaker.TooSlow:
		lines = append(lines, report.TooSlow(cmp.Or(end.Duration, ev.Duration), c.Settings.Slow))
	case end.needsWords && (end.Signal != 0 || !codeFollows):
		lines = append(lines, report.Failed(ev.ExitCode, end.Signal))
	}
	switch {
	case ev.Change == breaker.Opened:
		lines = append(lines, report.Opened(ev, c.Settings.Observe))
	case ev.Change == breaker.TrialFailed:
		lines = append(lines, report.TrialFailed(ev, c.Settings.Observe))
	case reminds:
		lines = append(lines, report.Failed(ev.ExitCode, 0)+"; "+report.NoSuccess(&ev.Circuit, ev.Now))
	}
	return lines
}

// hint points out a rule that does nothing at the pace of this job's calls. Each comes once:
// when the circuit opens, or when it would have opened but for the window.
func (c *Call) hint(ev *breaker.Event) string {
	if ev.Outcome != breaker.Failure || ev.Late {
		return ""
	}
	p, pace := &c.Settings.Policy, ev.Circuit.Pace()
	if ev.Change == breaker.Opened && !p.Cooldown.InRuns() && !p.Observe && pace > 2*p.Cooldown.Time && pace >= 2*time.Minute {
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
