package call

import (
	"context"
	"fmt"
	"time"

	"cb/internal/alert"
	"cb/internal/breaker"
	"cb/internal/config"
	"cb/internal/outbox"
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
	switch ev.Change {
	case breaker.Opened:
		flag, script = config.OnOpen, c.Settings.OnOpen
	case breaker.Recovered:
		flag, script = config.OnClose, c.Settings.OnClose
	default:
	}
	if script == "" {
		return
	}
	c.Signals.Shield()
	c.Signals.Forget() // a TERM that came while the result was stored must not cost the hook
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

// note stores what is good to know, and not worth a long wait.
func (c *Call) note(op breaker.Op) (breaker.Event, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	return c.Circuits.Apply(ctx, c.Name, op)
}

func (c *Call) warnOfHooksLeftBehind(ticket Ticket) {
	for flag, hook := range map[string]string{config.OnOpen: c.Settings.OnOpen, config.OnClose: c.Settings.OnClose} {
		if _, given := ticket.Flags[flag]; given && hook == "" {
			c.Log.Warn(fmt.Errorf("cb allow was given --%s, but hooks run in cb record, which was not", flag))
		}
	}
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
		sender := outbox.Sender{Circuits: c.Circuits, Signals: c.Signals, Log: c.Log}
		sender.Send(ev, c.Settings.Destinations())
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
