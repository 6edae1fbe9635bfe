package call

import (
	"context"
	"errors"
	"fmt"
	"time"

	"cb/internal/breaker"
	"cb/internal/notify/alert"
	"cb/store"
)

// grant is the right to run. Whoever has it must release its reservation.
type grant struct {
	reservation
	ticket    breaker.Ticket
	unguarded bool // the store has failed, and the result will not be recorded
}

// refusal is a call that is to be skipped, or to wait.
type refusal struct {
	event   breaker.Event
	request breaker.Request
	fault   error // of the store, if the skip is not recorded
}

// admission is a call on its way to a grant or a refusal. It asks the circuit in rounds, each of
// which has one --store-timeout.
type admission struct {
	*Call
	stopped  context.Context
	pings    *alert.Pings
	warn     func(error)
	deadline time.Time     // of --wait
	pause    time.Duration // the next of that wait
	round

	grant     *grant
	refusal   *refusal        // the latest that was read; it stands if the store fails before it says otherwise
	losses    []breaker.Event // the lost runs that were recorded on the way
	lossTries int             // how often the call may still stop to record some
}

// round is what a call knows and holds while it asks the circuit once.
type round struct {
	ctx    context.Context
	cancel context.CancelFunc

	request breaker.Request // with the facts from outside the circuit
	view    store.View
	answer  breaker.Event // to the request; zero if the last step failed
	held    reservation
	orphans []orphanLock  // those of the call's locks that killed runs still have
	lost    []breaker.Run // to be recorded before the call decides
}

// step is what an admission does next. A healthy call without a lock takes the first two and commits.
type step int

const (
	stepBegin step = iota
	stepRead
	stepLock
	stepCommit
	stepRecordLoss
	stepWait
	stepDone
)

// admit sleeps for the splay, and then asks the circuit until the answer is final. It ends with a
// grant, or else a refusal. Only a grant holds a registration or a lock afterwards.
func (c *Call) admit(stopped context.Context, pings *alert.Pings) (*admission, error) {
	if c.Settings.Splay > 0 || c.Settings.Wait > 0 {
		c.Signals.AwaitAll()
	}
	err := c.splay(stopped)
	a := &admission{
		Call: c, stopped: stopped, pings: pings, warn: c.Log.WarnOnce(),
		deadline: c.Clock.Now().Add(c.Settings.Wait), pause: firstPause, lossTries: mostLossTries,
	}
	for next := stepBegin; next != stepDone && err == nil; {
		var fault error
		switch next {
		case stepBegin:
			next = a.begin()
		case stepRead:
			next, fault = a.read()
		case stepLock:
			next, fault = a.lock()
		case stepCommit:
			next, fault = a.commit()
		case stepRecordLoss:
			a.endRound()
			next, err = a.recordLoss()
		default:
			a.endRound()
			next, err = a.wait()
		}
		if fault != nil && stopped.Err() == nil {
			next, err = a.withoutStore(fault)
		}
		if stopped.Err() != nil && err == nil {
			a.grant, err = nil, context.Cause(stopped)
		}
	}
	a.endRound()
	return a, err
}

// begin starts a round.
func (a *admission) begin() step {
	a.round = round{}
	a.ctx, a.cancel = a.Client.Within(a.stopped)
	a.newRequest(a.Clock.Now().Before(a.deadline))
	return stepRead
}

// newRequest has an ID of its own, since a store never takes back a registration that was released.
func (a *admission) newRequest(canWait bool) {
	s := a.Settings
	// Registering the run with the first read saves a second one. A call must not do so if anything
	// but its own circuit can refuse it, or if it may have to wait: its registration would then pass
	// for a run. cb allow has neither a registration nor a lock.
	atOnce := !a.hasJob() || !canWait && !a.takesLocks() && len(s.Needs) == 0 && s.MinInterval == 0
	a.request = breaker.Request{Caller: a.caller(a.Client.Caller().ID), Force: s.Force, CanWait: canWait, Quiet: a.isQuiet(), Prepared: atOnce}
}

// read reads the circuit, and works out its answer in memory. Only a call that would run goes on to
// its locks, so one that the circuit refuses cannot keep out one that it admits.
func (a *admission) read() (step, error) {
	hasOrphans, err := a.query()
	if err == nil {
		err = a.ask()
	}
	switch {
	case err != nil:
		return 0, err
	case len(a.lost) > 0:
		return stepRecordLoss, nil
	case a.answer.Verdict == breaker.Prepare:
		return stepLock, nil
	case hasOrphans && a.held.lease != nil: // a lock's owner was killed between the two reads, and its job lives on
		a.release(a.ctx)
		a.request.ID, a.request.Prepared = a.Client.Caller().ID, false
		return stepLock, nil
	}
	return stepCommit, nil
}

// ask works out in memory what the circuit answers to the request, and notes whether a refusal
// stands. A wait in runs does not, since it would never end if it could not be counted down.
func (a *admission) ask() (err error) {
	a.answer, err = store.Try(&a.view.Circuit, &a.request, a.view.Now)
	switch verdict := a.answer.Verdict; {
	case verdict == breaker.Admit, a.view.Circuit.SpendsARun(a.answer.Reason):
		a.refusal = nil
	case verdict == breaker.Skip, verdict == breaker.Wait:
		a.refusal = &refusal{event: a.answer, request: a.request}
	}
	return err
}

// lock takes the call's locks, and then reads again to see the result of their last owner.
func (a *admission) lock() (_ step, err error) {
	if a.held.locks, a.request.Overlap, err = a.takeLocks(a.ctx, a.orphans); err != nil {
		return 0, lockError{err}
	}
	if a.request.Overlap != "" {
		return stepCommit, a.ask()
	}
	a.request.Prepared = true
	return stepRead, nil
}

// commit has the store apply the request, if that changes the circuit. The store applies it to
// the circuit as it is by then, and its answer replaces the one that was worked out in memory.
func (a *admission) commit() (_ step, err error) {
	if err = a.view.Unwritable; err == nil && a.answer.Changed {
		a.answer, err = a.apply(a.ctx, store.Change{Op: &a.request, Registration: a.held.registration, StaysIfAdmitted: true})
	}
	switch {
	case err != nil:
		return 0, err
	case a.answer.Verdict == breaker.Prepare: // the refusal ended before it was stored
		a.refusal, a.orphans = nil, nil
		a.newRequest(a.request.CanWait)
		return stepRead, nil
	case a.answer.Verdict == breaker.Admit:
		a.grant = &grant{reservation: a.held, ticket: a.answer.Ticket}
		return stepDone, nil
	}
	return a.refuse(refusal{event: a.answer, request: a.request}), nil
}

func (a *admission) refuse(r refusal) step {
	if a.refusal = &r; a.request.CanWait && r.event.Verdict == breaker.Wait {
		return stepWait
	}
	return stepDone
}

// withoutStore decides after a fault of the store. An error means that the job must not run.
func (a *admission) withoutStore(fault error) (step, error) {
	noLock, lockFailed := errors.AsType[lockError](fault)
	if lockFailed {
		fault = noLock.error
	}
	fault = a.Client.Named(fault)
	if a.Settings.RequireStore {
		return 0, fmt.Errorf("not run, because of --require-store: %w", fault)
	}
	if a.refusal != nil {
		return a.refuse(refusal{a.refusal.event, a.refusal.request, fault}), nil
	}

	// The locks are apart from the state, and may still work.
	if !lockFailed && a.request.Overlap == "" && a.held.lease == nil {
		var err error
		a.held.locks, a.request.Overlap, err = a.takeLocks(a.ctx, a.orphans)
		lockFailed = err != nil
	}
	switch {
	case lockFailed:
		return 0, fmt.Errorf("not run, because the lock for %s cannot be had: %w", a.lockFlag(), fault)
	case a.request.Overlap != "":
		a.request.Force = true // nothing is known of the circuit, so only the lock can refuse
		return a.refuse(refusal{breaker.Circuit{}.Apply(&a.request, a.Clock.Now()), a.request, fault}), nil
	}
	a.Log.Warn(fmt.Errorf("running unguarded: %w", fault))
	a.grant = &grant{a.held, breaker.Ticket{Late: true, Began: a.Clock.Now()}, true}
	return stepDone, nil
}

// endRound gives up what the call holds, unless it is to run.
func (a *admission) endRound() {
	if a.ctx == nil {
		return
	}
	defer a.cancel()
	if a.grant == nil {
		deadline, _ := a.ctx.Deadline()
		tidying, cancel := context.WithDeadline(context.Background(), deadline) // which no signal cancels
		defer cancel()
		a.release(tidying)
	}
}

func (a *admission) release(ctx context.Context) {
	a.held.release(ctx)
	a.held = reservation{}
}
