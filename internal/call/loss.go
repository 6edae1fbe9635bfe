package call

import (
	"context"

	"cb/internal/breaker"
	"cb/internal/proc"
	"cb/store"
)

// mostLosses is how often one call stops to record lost runs. More are left to the next.
const mostLosses = 5

// recordLoss records lost runs as a death by KILL, by this call's rules. It gives nil if
// there are none, or if the store fails, which leaves them to a later call.
func (c *Call) recordLoss(ctx context.Context, view *store.View, lost []breaker.Run) *breaker.Event {
	if len(lost) == 0 || view.Unwritable != nil || c.losses == mostLosses {
		return nil
	}
	c.losses++
	result := c.Settings.Judge.Judge(breaker.Result{ExitCode: proc.CodeKilled})
	if c.lossFailed { // the runs of one crash can come to light one by one, and are still one failure
		result.Outcome = breaker.Ignored
	}
	ev, err := c.apply(ctx, store.Change{Op: &breaker.Loss{Finish: c.finishing(breaker.Ticket{}, result), Runs: lost}, Lost: lost})
	if err != nil {
		return nil
	}
	c.lossFailed = c.lossFailed || ev.Outcome == breaker.Failure
	return &ev
}

// tellOfLoss comes before the call decides for itself. The alerts wait until its end.
func (c *Call) tellOfLoss(stopped context.Context, ev *breaker.Event) error {
	c.hook(ev)
	c.Signals.WatchAgain()
	c.announce(ev, c.isShown(ev), ending{})
	if c.ctrlC {
		return proc.CtrlC
	}
	return context.Cause(stopped)
}
