package call

import (
	"context"
	"errors"
	"fmt"
	"time"

	"cb/internal/breaker"
	"cb/internal/job/proc"
	"cb/internal/notify/alert"
	"cb/internal/notify/outbox"
	"cb/internal/view/report"
)

// outcome is how a call went: a run, a skip or the result of a ticket.
type outcome struct {
	event    breaker.Event // if it is not recorded, what is known of it without the store
	recorded bool
	ran      bool // the job was started, even if that came to a skip
	code     int
	ctrlC    bool // cb is to die of SIGINT in the end, which stops the caller's loop

	output *proc.Output // held back, and now to be shown; or nil
	lines  []string     // cb's own
}

// skip gives the outcome of a call that is refused.
func (c *Call) skip(r *refusal, pings *alert.Pings) outcome {
	o := outcome{event: r.event, recorded: r.fault == nil, code: c.Settings.SkipExit}
	why := report.Skipped(&r.event, &r.request)
	pings.End(r.request.ID, alert.Result{Outcome: breaker.Skipped, Line: why})
	if !o.recorded {
		o.lines = []string{fmt.Sprintf("warning: %s; the skip is not recorded: %v", why, r.fault)}
	} else if c.isShown(&r.event) {
		o.lines = []string{why}
	}
	return o
}

// finish ends every call that has an outcome. The hook comes before any printing, since no later
// call would run it if a stalled reader had kept cb from doing so. After Ctrl-C the alerts are
// left to the next call.
func (c *Call) finish(o outcome, losses lossAlerts, pings *alert.Pings) (int, error) {
	ev, code := &o.event, o.code
	ctrlC := c.runHook(ev) || o.ctrlC
	c.Signals.Release() // the result is safe, and the reader may be slow

	if o.output != nil {
		o.output.Show()
	}
	c.print(o.lines)
	if exit, ran := c.runFallback(&o); ran {
		code, ctrlC = exit.Code, exit.DiedOfCtrlC
	}

	if !ctrlC {
		losses.wait()
	}
	if !ctrlC && o.recorded {
		c.sendAlerts(ev, losses)
	}
	c.awaitPings(pings, ev, o.recorded)
	if ctrlC {
		return 0, proc.CtrlC
	}
	return code, nil
}

// giveUp ends a call that has no outcome. Unless a signal stopped it, cb will exit 125, and
// the monitors hear of that.
func (c *Call) giveUp(cause error, pings *alert.Pings) error {
	if _, stopped := errors.AsType[proc.Stop](cause); !stopped {
		c.Signals.Release()
		pings.End(c.Client.Caller().ID, alert.Result{Outcome: breaker.Failure, ExitCode: breaker.CodeError, Line: cause.Error()})
		c.awaitPings(pings, &breaker.Event{}, false)
	}
	return cause
}

func (c *Call) sender() *outbox.Sender {
	return &outbox.Sender{Client: c.Client, Signals: c.Signals, Log: c.Log}
}

func (c *Call) sendAlerts(ev *breaker.Event, losses lossAlerts) {
	to := c.Settings.Destinations()
	if ev.Ended.Active() || !ev.Overdue.IsZero() { // the bad news may have gone to one that this call's own settings override
		to = c.Settings.Mentioned
	}
	c.sender().Send(outbox.Item{Circuit: ev.Circuit, Now: ev.Now, To: to, Stored: ev.Alerted || losses.stored})
}

// awaitPings notes whether the last ping arrived, and warns when pings begin to fail.
func (c *Call) awaitPings(pings *alert.Pings, ev *breaker.Event, recorded bool) {
	sentToAll, missed := pings.Wait()
	failed := len(missed) > 0
	isNews := failed && !ev.Circuit.PingFailing
	// A monitor that has no use for this call may still have missed its own last ping.
	if recorded && (failed || sentToAll) && failed != ev.Circuit.PingFailing {
		if noted, err := c.note(&breaker.Pinged{Failed: failed}); err == nil {
			isNews = noted.FirstFailure
		}
	}
	if isNews {
		for _, err := range missed {
			c.Log.Warn(err)
		}
	}
}

// note stores what is good to know, and not worth a long wait.
func (c *Call) note(op breaker.Op) (breaker.Event, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	return c.Client.Apply(ctx, c.Name, op)
}
