// Package call is the life of one call: wait, decide, begin, attempt, finish, tell. It is
// the one place where the breaker's rules meet the store and the job.
//
// The job matters more than the bookkeeping. Unless the caller insists on the store, a
// fault in it is a warning and the job runs. But a refusal that has been read stands,
// whether or not the skip can be recorded.
package call

import (
	"context"
	"math/rand/v2"

	"cb/internal/alert"
	"cb/internal/breaker"
	"cb/internal/circuits"
	"cb/internal/config"
	"cb/internal/proc"
	"cb/internal/report"
	"cb/store"
)

// Call is one `cb run`, `cb allow` or `cb record`. Its methods return the exit code, or an
// error if cb itself has failed or must die of a signal, which is a [proc.Stop].
type Call struct {
	Name     string
	Args     []string // the job; nil for allow and record
	Settings *config.Settings
	Circuits *circuits.Circuits
	Signals  *proc.Signals
	Streams  proc.Streams
	Log      report.Log

	// Command and Directory say what a derived name stands for, and are stored with its circuit.
	Command, Directory string

	by    breaker.Caller
	run   breaker.Run // what the mark says
	mark  store.Mark  // nil unless the run is marked
	lease store.Lease // nil unless the call has its locks

	refusal    *decision       // the last that was read, which stands if the store then fails
	warned     map[string]bool // the warnings that a wait would otherwise repeat
	losses     int             // how often the call has recorded lost runs
	lossFailed bool            // and one of them counted as a failure
	alerted    bool            // a change by this call has stored an alert
	outputs    []*proc.Output  // of the job and of hooks, to be closed at the end
	ctrlC      bool            // cb is to die of SIGINT in the end, which stops the caller's loop
}

// Run guards the job.
func (c *Call) Run() (int, error) {
	ctx := c.start()
	if err := c.splay(ctx); err != nil {
		return 0, err
	}
	d, err := c.await(ctx) // decides, again and again if the call is to wait
	if err != nil {
		return 0, err
	}
	if d.Verdict == breaker.Skip {
		return c.skip(d)
	}

	j := c.begin(d) // from here until the result is safe, no signal ends cb
	j.attempt(ctx)
	ping := c.ping(j.pings, j.result.Entry(), j.outputEnd())
	ev, recorded := j.finish() // and the locks are free

	c.hook(&ev)
	j.tell(&ev, recorded)
	c.deliver(&ev, recorded, ping)
	if c.ctrlC {
		return 0, proc.CtrlC
	}
	return j.exit.Code, nil
}

// hasJob is false for allow and record.
func (c *Call) hasJob() bool { return c.Args != nil }

// start gives the call its identity. A signal that asks cb to stop cancels the context.
func (c *Call) start() context.Context {
	c.by, c.warned = c.Circuits.Caller(), map[string]bool{}
	c.by.Policy, c.by.Notify = c.Settings.Policy, alert.Stored(c.Settings.Destinations())
	c.by.Command, c.by.Directory = c.Command, c.Directory
	return c.Signals.Watch()
}

// apply makes a change to the call's circuit.
func (c *Call) apply(ctx context.Context, change store.Change) (breaker.Event, error) {
	change.Name = c.Name
	ev, err := c.Circuits.Store.Apply(ctx, change)
	c.alerted = c.alerted || ev.Alerted
	return ev, err
}

// finishing is the op that records a result by this call's rules.
func (c *Call) finishing(ticket breaker.Ticket, result breaker.Judged) breaker.Finish {
	return breaker.Finish{
		Caller: c.by, Ticket: ticket, Result: result, Dice: rand.Float64(),
		Quiet: c.isQuiet(), Printed: c.showsEveryFailure(),
	}
}

// release gives up the mark and then the locks, so that whoever gets one next sees no run.
func (c *Call) release(ctx context.Context) {
	if c.mark != nil {
		c.mark.Release(ctx)
	}
	if c.lease != nil {
		c.lease.Release(ctx)
	}
	c.mark, c.lease = nil, nil
}

// close waits until all output is written.
func (c *Call) close() {
	for _, output := range c.outputs {
		output.Close(c.Signals)
	}
}

func (c *Call) warnOnce(err error) {
	if !c.warned[err.Error()] {
		c.warned[err.Error()] = true
		c.Log.Warn(err)
	}
}
