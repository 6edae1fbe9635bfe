package call

import (
	"context"
	"fmt"

	"cb/internal/breaker"
	"cb/internal/config"
	"cb/internal/view/report"
	"cb/store"
)

// Allow is Run up to the job's start, for a script that does the work itself. Unless the call
// is skipped, it prints a ticket that carries the rules.
func (c *Call) Allow(rules config.Flags) (int, error) {
	a, err := c.admit(c.Signals.Watch(), nil)
	if err != nil {
		return 0, err
	}
	if a.grant == nil {
		return c.finish(c.skip(a.refusal, nil), c.sendLossAlerts(a.losses), nil)
	}
	c.Signals.Release()
	ticket := PrintedTicket{a.grant.ticket, c.Name, rules}
	if _, err := c.Streams.Stdout.WriteNow([]byte(ticket.String() + "\n")); err != nil {
		return 0, fmt.Errorf("cannot print the ticket: %w", err)
	}
	return 0, nil
}

// Record is Run from the job's end. The job has lasted since its ticket was issued.
func (c *Call) Record(ticket PrintedTicket, exitCode int) (int, error) {
	c.warnOfHooksLeftBehind(ticket)
	stopped := c.Signals.Watch()
	ev, err := c.recordTicket(stopped, ticket.Ticket, exitCode)
	if stopped.Err() != nil && err != nil {
		return 0, context.Cause(stopped)
	}
	if err != nil {
		err = fmt.Errorf("the result is not recorded: %w", c.Client.Named(err))
		if c.Settings.RequireStore {
			return 0, err
		}
		c.Log.Warn(err)
		return 0, nil
	}
	cause := ""
	if ev.Reason == breaker.TooSlow {
		cause = report.TooSlow(ev.Duration, c.Settings.Slow)
	}
	return c.finish(outcome{event: ev, recorded: true, lines: c.resultLines(&ev, c.isShown(&ev), cause)}, lossAlerts{}, nil)
}

func (c *Call) recordTicket(ctx context.Context, ticket breaker.Ticket, exitCode int) (breaker.Event, error) {
	ctx, cancel := c.Client.Within(ctx)
	defer cancel()
	view, err := c.Client.Store.Query(ctx, store.Query{Name: c.Name}) // for the store's time
	if err != nil {
		return breaker.Event{}, err
	}
	result := c.Settings.Judge.Judge(breaker.Result{ExitCode: exitCode, Duration: max(view.Now.Sub(ticket.Began), 0)})
	op := c.finishOp(c.Client.Caller().ID, ticket, result)
	op.Printed = op.Printed && (result.Reason != "" || ticket.Trial != 0) // there is no output to show
	return c.apply(ctx, store.Change{Op: &op})
}

func (c *Call) warnOfHooksLeftBehind(ticket PrintedTicket) {
	for flag, hook := range map[string]string{config.OnOpen: c.Settings.OnOpen, config.OnClose: c.Settings.OnClose} {
		if _, given := ticket.Flags[flag]; given && hook == "" {
			c.Log.Warn(fmt.Errorf("cb allow was given --%s, but hooks run in cb record, which was not", flag))
		}
	}
}
