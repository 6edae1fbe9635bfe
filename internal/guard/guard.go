// Package guard puts a stored circuit in front of a job: admit, run, record. It
// is the one place where the breaker's rules meet the store.
//
// The job matters more than the bookkeeping. Unless the caller insists on the
// store, a fault in it is a warning and the job runs.
package guard

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"cb/internal/breaker"
)

// Guard is one call on one circuit.
type Guard struct {
	*Circuits
	Name               string
	Command, Directory string // stored with the circuit if they are set
	Policy             *breaker.Policy

	Force, NoOverlap, RequireStore bool
}

// Run runs the job unless the circuit refuses, and says what became of the call.
// An error means that the job did not run. The store is closed when Run returns.
func (g *Guard) Run(job func() breaker.Result) (breaker.Event, error) {
	defer g.store.Close()
	a, err := g.admit(true)
	if err != nil || a.skipped() {
		return a.skip, err
	}
	result := job()
	if a.unguarded {
		g.release()
		return g.unrecorded(result), nil
	}
	ev, err := g.record(a.ticket, func(time.Time) breaker.Result { return result })
	if err != nil {
		g.warn(err)
		return g.unrecorded(result), nil
	}
	return ev, nil
}

// Allow is the first half of Run, for a job that cb does not start. It gives a
// ticket or, if the call is skipped, that event.
func (g *Guard) Allow() (breaker.Ticket, breaker.Event, error) {
	defer g.store.Close()
	a, err := g.admit(false)
	return a.ticket, a.skip, err
}

// Record is the second half of Run. The job has lasted since its ticket was issued.
func (g *Guard) Record(t breaker.Ticket, exitCode int) (breaker.Event, error) {
	defer g.store.Close()
	ev, err := g.record(t, func(now time.Time) breaker.Result {
		return breaker.Result{ExitCode: exitCode, Duration: max(now.Sub(t.Began), 0)}
	})
	if err != nil && !g.RequireStore {
		g.warn(err)
		return breaker.Event{}, nil
	}
	return ev, err
}

// record stores a result, and only then lets the next run in.
func (g *Guard) record(t breaker.Ticket, resultAt func(now time.Time) breaker.Result) (ev breaker.Event, err error) {
	err = g.use(func(ctx context.Context) error {
		defer g.store.Release(ctx)
		return g.store.Update(ctx, g.Name, func(c *breaker.Circuit, now time.Time) (bool, error) {
			g.describe(c)
			ev = c.Record(g.Policy, t, resultAt(now), g.host, rand.Float64(), now)
			return true, nil
		})
	})
	if err != nil {
		return breaker.Event{}, fmt.Errorf("the result is not recorded: %w", err)
	}
	return ev, nil
}

// unrecorded is the event of a run that the store knows nothing of. Nothing would
// ever report its failure later, so that is shown whatever the policy.
func (g *Guard) unrecorded(result breaker.Result) breaker.Event {
	entry := g.Policy.Judge(result)
	return breaker.Event{Entry: entry, Shown: entry.Outcome == breaker.Failure}
}

func (g *Guard) release() {
	_ = g.use(func(ctx context.Context) error {
		g.store.Release(ctx)
		return nil
	})
}

func (g *Guard) describe(c *breaker.Circuit) {
	if g.Command != "" {
		c.Command, c.Directory = g.Command, g.Directory
	}
}
