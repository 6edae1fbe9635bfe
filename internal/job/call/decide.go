package call

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"cb/internal/breaker"
	"cb/store"
)

// question is one round of asking the circuit.
type question struct {
	canWait     bool
	heedsLosses bool     // lost runs are to be recorded before anything is decided
	lastRefusal *refusal // of an earlier round; it stands if the store fails before it says otherwise
	warn        func(error)
}

// decide asks the circuit once, within one --store-timeout. Only a grant holds a registration or a lock
// afterwards. With a *lostRuns error comes the refusal that stands so far, if there is one.
func (c *Call) decide(stopped context.Context, q question) (decision, error) {
	ctx, cancel := c.Client.Within(stopped)
	defer cancel()

	r, stands, err := c.readAndCommit(ctx, q)
	d := decision{refusal: stands}
	switch {
	case stopped.Err() != nil:
		err = context.Cause(stopped)
	case err != nil:
		d, err = c.decideWithoutStore(ctx, r, d.refusal, err)
	case len(r.lost) > 0:
		err = &lostRuns{r.lost, r.request}
	default:
		d = r.decision()
	}

	if d.grant == nil {
		deadline, _ := ctx.Deadline()
		tidying, cancel := context.WithDeadline(context.Background(), deadline) // which no signal cancels
		defer cancel()
		r.release(tidying)
		err = cmp.Or(context.Cause(stopped), err)
	}
	return d, err
}

// readAndCommit gives the reading with the store's answer, and the refusal to obey beside an error.
func (c *Call) readAndCommit(ctx context.Context, q question) (r *reading, stands *refusal, err error) {
	for stands = q.lastRefusal; ; stands = nil {
		r, err = c.prepare(ctx, q)
		stands = r.refusalThatStands(stands)
		if err != nil || len(r.lost) > 0 {
			return r, stands, err
		}
		// A refusal can end before it is stored. The store then asks the call to prepare after all.
		if err = c.commit(ctx, r); err != nil || r.answer.Verdict != breaker.Prepare {
			return r, stands, err
		}
	}
}

// prepare reads the circuit and decides in memory. If the call would run, it takes the locks
// and reads again, to see the result of their last owner. So a call that the circuit refuses never
// takes a lock, and cannot keep out one that would run.
//
// The reading says what the call holds, even beside an error.
func (c *Call) prepare(ctx context.Context, q question) (*reading, error) {
	// A store never takes back a registration that has been released, so each round has an ID of its own.
	request := breaker.Request{
		Caller: c.caller(c.Client.Caller().ID), Force: c.Settings.Force, CanWait: q.canWait, Quiet: c.isQuiet(),
		Prepared: c.isPreparedAtOnce(q.canWait),
	}
	first, err := c.read(ctx, q, request, locks{})
	if err != nil || len(first.lost) > 0 || first.answer.Verdict != breaker.Prepare {
		return first, err
	}
	for orphans := first.orphans; ; {
		won, owner, err := c.lock(ctx, orphans)
		if err != nil {
			return first, lockError{err}
		}
		if owner != "" {
			first.request.Overlap = owner
			return first, first.ask()
		}
		request = first.request
		request.Prepared = true
		second, err := c.read(ctx, q, request, won)
		if err != nil || len(second.orphans) == 0 || len(second.lost) > 0 {
			return second, err
		}
		second.release(ctx) // a lock's owner was killed between the two reads, and its job lives on
		orphans = append(orphans, second.orphans...)
	}
}

// isPreparedAtOnce reports whether the call can register its run with its first read, which saves a
// second one. It must not if anything but its own circuit can refuse it, or if it may have to
// wait: its registration would then pass for a run. cb allow has neither a registration nor a lock.
func (c *Call) isPreparedAtOnce(canWait bool) bool {
	s := c.Settings
	return !c.hasJob() || !canWait && !c.takesLocks() && len(s.Needs) == 0 && s.MinInterval == 0
}

// commit has the store apply the request, if that changes the circuit. The store applies it to
// the circuit as it is by then, and its answer replaces the one that was worked out in memory.
func (c *Call) commit(ctx context.Context, r *reading) (err error) {
	if r.view.Unwritable != nil || !r.answer.Changed {
		return r.view.Unwritable
	}
	r.answer, err = c.apply(ctx, store.Change{Op: &r.request, Registration: r.registration, StaysIfAdmitted: true})
	return err
}

func (r *reading) decision() decision {
	if r.answer.Verdict == breaker.Admit {
		return decision{grant: &grant{reservation: r.reservation, ticket: r.answer.Ticket}}
	}
	return decision{refusal: &refusal{event: r.answer, request: r.request}}
}

// refusalThatStands gives the refusal to obey if the store fails from here on, or nil. A wait in
// runs does not stand, since it would never end if it could not be counted down.
func (r *reading) refusalThatStands(earlier *refusal) *refusal {
	switch r.answer.Verdict {
	case breaker.Admit:
		return nil
	case breaker.Skip, breaker.Wait:
		if r.view.Circuit.SpendsARun(r.answer.Reason) {
			return nil
		}
		return r.decision().refusal
	default: // the circuit was not read, or the call has yet to get its locks
		return earlier
	}
}

// decideWithoutStore follows a fault of the store. An error means that the job must not run.
func (c *Call) decideWithoutStore(ctx context.Context, r *reading, stands *refusal, fault error) (decision, error) {
	noLock, lockFailed := errors.AsType[lockError](fault)
	if lockFailed {
		fault = noLock.error
	}
	fault = c.Client.Named(fault)
	if c.Settings.RequireStore {
		return decision{}, fmt.Errorf("not run, because of --require-store: %w", fault)
	}
	if stands != nil {
		return decision{refusal: &refusal{stands.event, stands.request, fault}}, nil
	}

	// The locks are apart from the state, and may still work.
	request, held := r.request, r.reservation
	if !lockFailed && request.Overlap == "" && r.lease == nil {
		var err error
		held.locks, request.Overlap, err = c.lock(ctx, r.orphans)
		lockFailed = err != nil
	}
	switch {
	case lockFailed:
		return decision{}, fmt.Errorf("not run, because the lock for %s cannot be had: %w", c.lockFlag(), fault)
	case request.Overlap != "":
		request.Force = true // nothing is known of the circuit, so only the lock can refuse
		return decision{refusal: &refusal{breaker.Circuit{}.Apply(&request, c.Clock.Now()), request, fault}}, nil
	}
	c.Log.Warn(fmt.Errorf("running unguarded: %w", fault))
	return decision{grant: &grant{held, breaker.Ticket{Late: true, Began: c.Clock.Now()}, true}}, nil
}
