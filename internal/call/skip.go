package call

import (
	"fmt"

	"cb/internal/breaker"
	"cb/internal/proc"
	"cb/internal/report"
)

// skip follows a call that does not run: it says why, and runs the fallback.
func (c *Call) skip(d *decision) (code int, _ error) {
	c.Signals.Release()
	ping := c.ping(c.pings(), d.Entry, "")
	if why := report.Skipped(&d.Event, &d.asked); d.unrecorded() {
		c.Log.Warn(fmt.Errorf("%s; the skip is not recorded: %w", why, d.fault))
	} else if c.isShown(&d.Event) {
		c.Log.Printf("%s", why)
	}

	code = c.Settings.SkipExit
	if c.Settings.Fallback != "" && d.Reason != breaker.SkipRecent { // after a recent run, nothing is missing
		facts := d.Facts()
		facts.Reason = d.Reason
		c.Signals.Shield()
		exit := proc.Script(c.Settings.Fallback, report.Variables(c.Name, &facts)).Run(c.Signals)
		c.Signals.Release()
		code, c.ctrlC = exit.Code, exit.DiedOfCtrlC
		if exit.Err != nil {
			c.Log.Error(fmt.Errorf("--fallback: %w", exit.Err))
		}
	}
	c.deliver(&d.Event, !d.unrecorded(), ping)
	if c.ctrlC {
		return 0, proc.CtrlC
	}
	return code, nil
}
