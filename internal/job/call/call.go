// Package call is the life of one call: admit, run, finish. It is the one place where the
// breaker's rules meet the store and the job. Each step takes values and returns one, and
// nothing changes a Call.
//
// The job matters more than the bookkeeping. Unless the caller insists on the store, a
// fault in it is a warning and the job runs. But a refusal that has been read stands,
// whether or not the skip can be recorded.
package call

import (
	"context"
	"math/rand/v2"

	"cb/internal/breaker"
	"cb/internal/client"
	"cb/internal/config"
	"cb/internal/console"
	"cb/internal/cron/steps"
	"cb/internal/job/proc"
	"cb/internal/job/secret"
	"cb/internal/notify/alert"
	"cb/internal/notify/destination"
	"cb/store"
)

// Call is one `cb run`, `cb -c`, `cb allow` or `cb record`. Its methods return the exit code,
// or an error if cb itself has failed or must die of a signal, which is a [proc.Stop].
type Call struct {
	Name      string
	Args      []string    // the job; nil for allow and record
	Line      *steps.Line // nil unless the job is a crontab's line
	LineIndex int         // of the line among the Args
	Owner     string      // the name of the user who makes the call, or ""
	IsTry     bool        // a person has started the line, and not cron
	Settings  *config.Settings

	// Command and Directory say what a derived name stands for, and are stored with its circuit.
	Command, Directory string
	// Secrets gives those of the job. Only a call that stores or sends its words asks.
	Secrets func() *secret.Set

	Client  *client.Client
	Signals *proc.Signals
	Streams proc.Streams
	Log     console.Log
	Clock   Clock
	Runner  func(proc.Command, *proc.Signals) proc.Exit // for the job and the fallback
}

// Run guards the job.
func (c *Call) Run() (int, error) {
	stopped := c.Signals.Watch()
	pings := alert.NewPings(c.Settings.Monitors)

	a, err := c.admit(stopped, pings)
	if err != nil {
		return 0, c.giveUp(err, pings)
	}
	losses := c.sendLossAlerts(a.losses)

	var o outcome
	if a.grant != nil {
		o = c.run(stopped, a.grant, pings)
	} else {
		o = c.skip(a.refusal, pings)
	}
	return c.finish(o, losses, pings)
}

// hasJob is false for allow and record.
func (c *Call) hasJob() bool { return c.Args != nil }

// caller is what every op of the call says about it.
func (c *Call) caller(id uint64) breaker.Caller {
	s := c.Settings
	by := breaker.Caller{
		ID: id, Host: c.Client.Host, Owner: c.Owner, Policy: s.Policy, Notify: destination.Stored(s.Destinations()),
		Command: c.Command, Directory: c.Directory, DropsCommand: s.IsLine() && c.Command == "",
	}
	if s.IsLine() {
		by.Kind = breaker.Line
	}
	if s.Schedule != nil {
		by.SetsSchedule, by.Timetable, by.Grace = true, *s.Schedule, s.WholeGrace()
	}
	return by
}

// finishOp is the op that records a run's result by this call's rules.
func (c *Call) finishOp(id uint64, ticket breaker.Ticket, result breaker.Judged) breaker.Finish {
	return breaker.Finish{
		Caller: c.caller(id), Ticket: ticket, Result: result, Dice: rand.Float64(),
		Quiet: c.isQuiet(), Printed: c.showsEveryFailure(), NoPing: c.hasJob() && len(c.Settings.Monitors) == 0,
		IsPeriodic: c.Line != nil && c.Line.IsPeriodic, IsTry: c.IsTry,
	}
}

// apply makes a change to the call's circuit.
func (c *Call) apply(ctx context.Context, change store.Change) (breaker.Event, error) {
	change.Name = c.Name
	return c.Client.Store.Apply(ctx, change)
}
