package call

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"cb/internal/breaker"
	"cb/internal/config"
	"cb/internal/proc"
	"cb/internal/report"
	"cb/store"
)

// decision is the answer to a call, or else a lost run that was recorded on the way to it.
type decision struct {
	breaker.Event
	asked breaker.Call
	loss  bool
	fault error // of the store: the skip is not recorded, or the run is unguarded
}

func (d *decision) unrecorded() bool { return d.fault != nil }

// decide asks the circuit once, within one --store-timeout. Unless the call is to run, it
// has no mark and no lock afterwards.
func (c *Call) decide(stopped context.Context, patient, recordLosses bool) (*decision, error) {
	ctx, cancel := c.Circuits.Within(stopped)
	defer cancel()
	s := c.Settings
	d := &decision{asked: breaker.Call{Caller: c.by, Force: s.Force, Patient: patient, Quiet: s.Show != config.ShowAll}}

	// Most calls can be refused only by their circuit, and mark their run with the first look.
	d.asked.Ready = c.Args == nil || !patient && len(c.lockKeys()) == 0 && len(s.Needs) == 0 && s.MinInterval == 0
	var err error
	if fault := c.consult(ctx, d, recordLosses); fault != nil && stopped.Err() == nil {
		err = c.doWithoutStore(ctx, d, fault)
	}
	if err = cmp.Or(context.Cause(stopped), err); err != nil || d.Verdict != breaker.Admit {
		deadline, _ := ctx.Deadline()
		tidying, cancel := context.WithDeadline(context.Background(), deadline)
		defer cancel()
		c.release(tidying)
	}
	return d, err
}

// consult reads, decides in memory, and only then books the decision, if there is anything
// to book. The store applies the same op again, so what it answers is final.
//
// A call that the circuit refuses never takes a lock, and so cannot keep out one that would
// run. One that wins its locks reads again, to see the result of their last owner.
func (c *Call) consult(ctx context.Context, d *decision, recordLosses bool) error {
	for first := true; ; first = false {
		view, err := c.look(ctx, &d.asked)
		if err != nil {
			return err
		}
		lost, err := c.survey(ctx, &view, &d.asked, first)
		if err != nil {
			return err
		}
		if len(lost) > 0 && recordLosses && view.Unwritable == nil && c.recordLoss(ctx, d, lost) {
			return nil
		}
		if err := c.settle(ctx, &view, d); err != nil || d.Verdict != breaker.Prepare {
			return err
		}
		if err := c.lock(ctx, &d.asked); err != nil {
			return err
		}
		if d.asked.Ready = d.asked.Overlap == ""; !d.asked.Ready {
			return c.settle(ctx, &view, d)
		}
	}
}

// look reads the circuit. A call that is ready marks its run in the same step.
func (c *Call) look(ctx context.Context, ask *breaker.Call) (store.View, error) {
	q := store.Query{Name: c.Name}
	for _, key := range c.lockKeys() {
		q.Locks = append(q.Locks, store.LockID(key))
	}
	if ask.Ready && c.Args != nil {
		const longestHost = 64
		c.run = breaker.Run{
			ID: c.by.ID, Circuit: c.Name, Host: c.by.Host[:min(len(c.by.Host), longestHost)], PID: os.Getpid(), Origin: proc.Origin(),
			Forced: ask.Force, Claims: c.Settings.MinInterval > 0, Locks: q.Locks, Timeout: c.Settings.Timeout,
		}
		q.Run = &c.run
	}
	view, err := c.Circuits.Store.Look(ctx, q)
	c.mark, ask.Marked = view.Mark, view.Mark != nil
	return view, err
}

// settle decides on a view, and books the decision.
func (c *Call) settle(ctx context.Context, view *store.View, d *decision) (err error) {
	if d.Event, err = store.Try(&view.Circuit, &d.asked, view.Now); err != nil {
		return err
	}
	switch {
	case d.Verdict == breaker.Prepare:
		return nil
	case d.Verdict == breaker.Admit, view.Circuit.SpendsARun(d.Reason):
		c.refusal = nil // a wait in runs that cannot be counted down would never end
	default:
		c.refusal = new(*d)
	}
	if view.Unwritable != nil || !d.Changed {
		return view.Unwritable
	}
	booked, err := c.apply(ctx, store.Change{Op: &d.asked, Mark: c.mark})
	if err != nil {
		return err
	}
	if d.Event = booked; d.Verdict == breaker.Wait {
		c.refusal = new(*d)
	}
	return nil
}

// lockKeys are the leases that the run must have. The first release uses the same keys, so
// the two keep each other out.
func (c *Call) lockKeys() (keys []string) {
	if c.Settings.NoOverlap {
		keys = append(keys, lockPrefix+c.Name)
	}
	if name := c.Settings.Lock; name != "" && (name != c.Name || !c.Settings.NoOverlap) {
		keys = append(keys, lockPrefix+name)
	}
	return keys
}

const lockPrefix = "overlap:"

// lockError is a failure to find out whether a lock is free.
type lockError struct{ error }

// lock takes all the call's locks, or notes in the op who has one.
func (c *Call) lock(ctx context.Context, ask *breaker.Call) (err error) {
	keys := c.lockKeys()
	if len(keys) == 0 || c.lease != nil {
		return nil
	}
	c.lease, err = c.Circuits.Store.Lock(ctx, keys...)
	if taken, isTaken := errors.AsType[*store.TakenError](err); isTaken {
		ask.Overlap = c.hasLock(report.Process(taken.Host, taken.PID), taken.Key)
	} else if err != nil {
		return lockError{err}
	}
	return nil
}

func (c *Call) hasLock(owner, key string) string {
	if name := key[len(lockPrefix):]; name != c.Name {
		return owner + " has the lock " + name
	}
	return owner + " has the lock"
}

// doWithoutStore decides a call whose store has failed. An error means that the job must not run.
func (c *Call) doWithoutStore(ctx context.Context, d *decision, fault error) error {
	noLock, lockFailed := fault.(lockError)
	if lockFailed {
		fault = noLock.error
	}
	fault = c.Circuits.Named(fault)
	if c.Settings.RequireStore {
		return fmt.Errorf("not run, because of --require-store: %w", fault)
	}

	asked := d.asked
	if c.refusal == nil && !lockFailed && asked.Overlap == "" { // the locks are apart from the state, and may still work
		lockFailed = c.lock(ctx, &asked) != nil
	}
	switch now := time.Now(); {
	case c.refusal != nil:
		*d = *c.refusal
	case lockFailed:
		return fmt.Errorf("not run, because the lock for %s cannot be had: %w", c.lockFlag(), fault)
	case asked.Overlap != "":
		d.Event = breaker.Event{Entry: breaker.Entry{Time: now, Outcome: breaker.Skipped, Reason: breaker.SkipOverlap, Cause: asked.Overlap}, Now: now}
	default:
		*d = decision{Event: breaker.Event{Verdict: breaker.Admit, Ticket: breaker.Ticket{Late: true, Began: now}}, fault: fault}
		c.Log.Warn(fmt.Errorf("running unguarded: %w", fault))
		return nil
	}
	if d.fault, d.Verdict = fault, breaker.Skip; asked.Patient && d.Reason != breaker.SkipRecent {
		d.Verdict = breaker.Wait
	}
	return nil
}

func (c *Call) lockFlag() string {
	if c.Settings.NoOverlap {
		return "--no-overlap"
	}
	return "--lock"
}
