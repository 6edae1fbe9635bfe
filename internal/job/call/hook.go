package call

import (
	"fmt"
	"time"

	"cb/internal/breaker"
	"cb/internal/config"
	"cb/internal/job/proc"
	"cb/internal/view/report"
)

// How long a hook may take, and how long it then has to heed TERM.
const (
	hookTimeout = 30 * time.Second
	hookGrace   = time.Second
)

// runHook runs the one that a stored result calls for, if any. It leaves cb shielded from signals.
func (c *Call) runHook(ev *breaker.Event) (ctrlC bool) {
	var flag, script string
	if ev.Change == breaker.Opened {
		flag, script = config.OnOpen, c.Settings.OnOpen
	}
	if ev.Change == breaker.Recovered {
		flag, script = config.OnClose, c.Settings.OnClose
	}
	if script == "" {
		return false
	}
	c.Signals.Shield()
	c.Signals.DropMissed() // a TERM that came while the result was stored must not cost the hook
	output := proc.NewOutput(proc.ToStderr, c.Streams, c.Log.Warn)
	exit, err := proc.Script(script, report.Variables(c.Name, new(ev.Facts()))).RunAside(c.Signals, output, hookTimeout, hookGrace)

	note := &breaker.HookRan{}
	if err != nil {
		note.Error = fmt.Sprintf("--%s: %v", flag, err)
		c.Log.Warn(fmt.Errorf("the --%s hook failed: %w", flag, err))
	}
	if err != nil || ev.Circuit.HookError != "" {
		_, _ = c.note(note) // the warning has been given
	}
	return exit.Interrupted
}

// runFallback runs it in place of a skipped call. After a recent run, nothing is missing.
func (c *Call) runFallback(o *outcome) (_ proc.Exit, ran bool) {
	ev := &o.event
	if c.Settings.Fallback == "" || o.ran || ev.Outcome != breaker.Skipped || ev.Reason == breaker.SkipRecent {
		return proc.Exit{}, false
	}
	facts := ev.Facts()
	facts.Reason = ev.Reason
	c.Signals.Shield()
	defer c.Signals.Release()
	exit := c.Runner(proc.Script(c.Settings.Fallback, report.Variables(c.Name, &facts)), c.Signals)
	if exit.Err != nil {
		c.Log.Error(fmt.Errorf("--fallback: %w", exit.Err))
	}
	return exit, true
}
