package call

import (
	"context"
	"fmt"
	"time"

	"cb/internal/alert"
	"cb/internal/breaker"
	"cb/internal/outbox"
)

// note stores what is good to know, and not worth a long wait.
func (c *Call) note(op breaker.Op) (breaker.Event, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	return c.Circuits.Apply(ctx, c.Name, op)
}

// pings gives nil without --ping.
func (c *Call) pings() *alert.Pings {
	if c.Settings.Monitor == nil {
		return nil
	}
	return c.Settings.Monitor.Pings(c.by.ID)
}

// pinged is how a call's last ping went.
type pinged struct {
	sent bool
	err  error
}

// ping sends a call's last ping in the background, so that it waits neither for the store
// nor for a hook. The channel is nil if there is no monitor.
func (c *Call) ping(pings *alert.Pings, e breaker.Entry, output string) <-chan pinged {
	if pings == nil {
		return nil
	}
	done := make(chan pinged, 1)
	go func() {
		sent, err := pings.End(&e, output)
		done <- pinged{sent, err}
	}()
	return done
}

// deliver is the end of every call. It sends the alerts that are due, sees how the ping went,
// and waits until all output is written. After Ctrl-C it leaves the alerts to the next call.
func (c *Call) deliver(ev *breaker.Event, recorded bool, ping <-chan pinged) {
	defer c.close()
	if recorded && !c.ctrlC {
		ev.Alerted = c.alerted
		to := c.Settings.Destinations()
		if ev.Ended.Active() { // the outage may have been told to one that this call's own settings override
			to = c.Settings.Mentioned
		}
		sender := outbox.Sender{Circuits: c.Circuits, Signals: c.Signals, Log: c.Log}
		sender.Send(ev, to)
	}
	if ping == nil {
		return
	}
	last := <-ping
	isNews := last.err != nil && !ev.Circuit.PingFailing
	if recorded && last.sent && (last.err != nil) != ev.Circuit.PingFailing {
		if noted, err := c.note(&breaker.Pinged{Failed: last.err != nil}); err == nil {
			isNews = noted.FirstFailure
		}
	}
	if isNews {
		c.Log.Warn(fmt.Errorf("the ping to %s did not arrive: %w", c.Settings.Monitor.Label(), last.err))
	}
}
