package call

import (
	"fmt"
	"time"

	"cb/internal/breaker"
	"cb/internal/config"
	"cb/internal/proc"
	"cb/internal/report"
)

// How long a hook may take, and how long it then has to heed TERM.
const (
	hookTimeout = 30 * time.Second
	hookGrace   = time.Second
)

// hook runs the one that a stored result calls for. It comes before any printing,
// since no later call would run it if a stalled reader had kept cb from doing so.
func (c *Call) hook(ev *breaker.Event) {
	var flag, script string
	if ev.Change == breaker.Opened {
		flag, script = config.OnOpen, c.Settings.OnOpen
	}
	if ev.Change == breaker.Recovered {
		flag, script = config.OnClose, c.Settings.OnClose
	}
	if script == "" {
		return
	}
	c.Signals.Shield()
	c.Signals.DropMissed() // a TERM that came while the result was stored must not cost the hook
	exit, err := proc.Script(script, report.Variables(c.Name, new(ev.Facts()))).RunAside(c.Signals, c.newOutput(proc.ToStderr), hookTimeout, hookGrace)
	c.ctrlC = c.ctrlC || exit.Interrupted

	note := &breaker.HookRan{}
	if err != nil {
		note.Error = fmt.Sprintf("--%s: %v", flag, err)
		c.Log.Warn(fmt.Errorf("the --%s hook failed: %w", flag, err))
	}
	if err != nil || ev.Circuit.HookError != "" {
		_, _ = c.note(note) // the warning has been given
	}
}
