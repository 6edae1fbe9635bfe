package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"cb/internal/breaker"
	"cb/internal/hint"
	"cb/internal/human"
	"cb/store"
)

// change applies an op to each circuit, and shows done what came of it once that is sure to last.
func (s *Selection) change(op func(*breaker.Snapshot, breaker.Manual) breaker.Op, done func(*breaker.Event)) error {
	var chosen []*breaker.Snapshot // those whose changes are not confirmed yet
	var events []breaker.Event
	user := Person()
	apply := func(c *breaker.Snapshot, running bool) (breaker.Event, error) {
		return s.Apply(context.Background(), c.Name, op(c, breaker.Manual{Caller: s.Caller(), User: user, Running: running}))
	}
	redo := func() error {
		for i, c := range chosen {
			// The failover may have dropped the circuit's first record too.
			if _, err := apply(c, events[i].Circuit.Exists()); err != nil {
				return err
			}
		}
		return nil
	}
	flush := func() error {
		defer func() { chosen, events = nil, nil }()
		if len(events) == 0 {
			return nil
		}
		if err := s.confirm(redo); err != nil {
			return err
		}
		for i := range events {
			done(&events[i])
		}
		return nil
	}
	err := s.Each(func(c *breaker.Snapshot) error {
		ev, err := apply(c, len(c.Runs) > 0)
		if err != nil {
			return err
		}
		chosen, events = append(chosen, c), append(events, ev)
		if s.Local || len(events) == confirmBatch {
			return flush()
		}
		return nil
	})
	return cmp.Or(err, flush())
}

// confirmBatch is how many changes on a server share the round trips of one confirmation.
const confirmBatch = 100

// confirm waits until no planned failover can drop the changes so far. If one may have, it
// has redo make them again on the new primary.
func (cl *Client) confirm(redo func() error) error {
	confirmer, needed := cl.Store.(store.Confirmer)
	for needed {
		_, err := ask(context.Background(), cl, func(ctx context.Context) (any, error) { return nil, confirmer.Confirm(ctx) })
		if !errors.Is(err, store.ErrFailedOver) {
			return err
		}
		if err := redo(); err != nil {
			return err
		}
	}
	return nil
}

// Reset closes the circuits, but for those that are held and were not named exactly. The
// end of an outage is told to the destinations that notify gives.
func (s *Selection) Reset(notify func(*breaker.Circuit) []breaker.Destination, done func(*breaker.Event)) error {
	return s.change(func(c *breaker.Snapshot, by breaker.Manual) breaker.Op {
		by.Notify = notify(&c.Circuit)
		return &breaker.Reset{Manual: by, SpareHeld: !s.isExact(c.Name)}
	}, done)
}

// Hold skips the circuits' calls for a time, or with no end if that is 0. It shortens an
// earlier hold only on a circuit that was named exactly. It moves timers from Names to Timers.
func (s *Selection) Hold(length time.Duration, reason string, done func(*breaker.Event)) error {
	if err := s.leaveOutTimers(); err != nil {
		return err
	}
	return s.change(func(c *breaker.Snapshot, by breaker.Manual) breaker.Op {
		return &breaker.PutOnHold{Manual: by, For: length, Reason: reason, KeepLonger: !s.isExact(c.Name)}
	}, done)
}

// leaveOutTimers refuses a timer that was named exactly, since cb cannot skip what systemd starts.
func (s *Selection) leaveOutTimers() error {
	candidates := *s
	candidates.Names = slices.DeleteFunc(slices.Clone(s.Names), func(name string) bool { return !breaker.IsTimerName(name) })
	var damaged unreadable // the hold itself reports those
	err := damaged.gather(candidates.Each(func(c *breaker.Snapshot) error {
		if c.Job.Kind == breaker.Timer && s.isExact(c.Name) {
			return hint.With(fmt.Errorf("%s cannot be held, because cb cannot skip a timer", c.Name),
				"stop it with systemctl, and keep its alerts back with %s", human.ShellWords("cb", "mute", c.Name, "--for", "2h"))
		}
		if c.Job.Kind == breaker.Timer {
			s.Timers = append(s.Timers, c.Name)
		}
		return nil
	}))
	s.Names = slices.DeleteFunc(s.Names, func(name string) bool { return slices.Contains(s.Timers, name) })
	return err
}

// Mute keeps the circuits' new trouble from being told for a time. It shortens an earlier mute only
// on a circuit that was named exactly.
func (s *Selection) Mute(length time.Duration, reason string, done func(*breaker.Event)) error {
	return s.change(func(c *breaker.Snapshot, by breaker.Manual) breaker.Op {
		return &breaker.Mute{Manual: by, For: length, Reason: reason, KeepLonger: !s.isExact(c.Name)}
	}, done)
}

// Resume lifts the circuits' holds and mutes. Of those that had neither, it shows done only the ones
// that were named exactly.
func (s *Selection) Resume(done func(*breaker.Event)) error {
	return s.change(func(_ *breaker.Snapshot, by breaker.Manual) breaker.Op { return &breaker.Resume{Manual: by} }, func(ev *breaker.Event) {
		if ev.Changed || s.isExact(ev.Circuit.Name) {
			done(ev)
		}
	})
}

// ErrNotDrained is in the errors of a Drain that did not come to an end.
var ErrNotDrained = errors.New("not idle")

type notDrained struct{ error }

func (notDrained) Is(target error) bool { return target == ErrNotDrained }

// Drain follows Hold. It waits until no run of the circuits is going, for as long as they
// all stay held. If it gives up, the error has a line for each run.
func (s *Selection) Drain(limit time.Duration) error {
	deadline := time.Now().Add(limit)
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		going, lifted, err := s.stillGoing()
		switch left := time.Until(deadline); {
		case err != nil:
			return err
		case len(lifted) > 0, len(going) == 0, left <= 0:
			return errors.Join(append(lifted, going...)...)
		default:
			time.Sleep(min(pause, left))
		}
	}
}

// stillGoing reads the registrations after the hold was stored. A call registers its run before it reads
// the circuit, so it either has a registration here or has seen the hold.
func (s *Selection) stillGoing() (going, lifted []error, _ error) {
	s.readRuns(nil)
	if s.NoRuns != nil {
		return nil, nil, s.NoRuns
	}
	held := map[string]bool{} // a circuit that has been forgotten is not visited
	err := s.Each(func(c *breaker.Snapshot) error {
		held[c.Name] = c.Hold.Active(c.Now)
		for _, r := range s.runs[c.Name] {
			if r.InProgress() && !c.TurnsAway(&r) {
				going = append(going, notDrained{fmt.Errorf("%s: still %s: %s", c.Name, r.State, human.Process(r.Host, r.LivePID()))})
			}
		}
		return nil
	})
	for _, name := range s.Names {
		if !held[name] {
			lifted = append(lifted, notDrained{fmt.Errorf("%s: the hold has ended, so a run can start", name)})
		}
	}
	return going, lifted, err
}

// Forget deletes the circuits with their lost runs, but for those that are held and were not
// named exactly. If idle is not 0, it deletes only those that have been idle for so long.
// A damaged circuit may be held too, so it goes only if it was named exactly.
// It shows done each that it has deleted, and spared each that a pattern would have but for its hold.
func (s *Selection) Forget(idle time.Duration, done, spared func(name string)) error {
	if idle > 0 && s.NoRuns != nil {
		return s.NoRuns
	}
	goes := func(c *breaker.Circuit, now time.Time) bool {
		if !c.Exists() && len(s.runs[c.Name]) == 0 {
			return idle == 0 && s.isExact(c.Name)
		}
		if idle > 0 {
			return c.Idle(idle, s.runs[c.Name], now)
		}
		return s.isExact(c.Name) || !c.Hold.Active(now)
	}
	var chosen []string
	var bad unreadable
	flush := func() error {
		slices.Sort(chosen)
		deleted, err := s.delete(chosen, goes)
		for _, name := range deleted {
			done(name)
		}
		chosen = nil
		return bad.gather(err)
	}
	choose := func(name string) error {
		if chosen = append(chosen, name); len(chosen) < store.Batch {
			return nil
		}
		return flush()
	}
	err := s.Each(func(c *breaker.Snapshot) error {
		if goes(&c.Circuit, c.Now) {
			return choose(c.Name)
		}
		if idle == 0 {
			spared(c.Name)
		}
		return nil
	})
	err = bad.gather(err)
	for _, name := range s.exact {
		if err == nil && idle == 0 && bad.has(name) {
			delete(bad.Causes, name) // the store names it again if it stays
			err = choose(name)
		}
	}
	if err != nil {
		return err
	}
	return cmp.Or(flush(), bad.report(s.Client))
}

// delete returns the circuits that are gone for good.
func (s *Selection) delete(names []string, test func(*breaker.Circuit, time.Time) bool) (deleted []string, _ error) {
	once := func() (err error) {
		deleted, err = ask(context.Background(), s.Client, func(ctx context.Context) ([]string, error) { return s.deleteWithRuns(ctx, names, test) })
		names = deleted
		return err
	}
	err := once()
	if len(deleted) == 0 {
		return nil, err
	}
	if unsure := s.confirm(once); unsure != nil {
		return nil, cmp.Or(err, unsure)
	}
	return deleted, err
}

func (s *Selection) deleteWithRuns(ctx context.Context, names []string, test func(*breaker.Circuit, time.Time) bool) ([]string, error) {
	deleted, err := s.Store.Delete(ctx, names, test)
	var lost []breaker.Run
	for _, name := range deleted {
		for _, r := range s.runs[name] {
			if !r.InProgress() {
				lost = append(lost, r)
			}
		}
	}
	if len(lost) > 0 {
		err = cmp.Or(s.Store.Deregister(ctx, lost), err)
	}
	return deleted, err
}

// Shrink gives the room of forgotten circuits back, where the store can.
func (cl *Client) Shrink() error {
	if shrinker, can := cl.Store.(store.Shrinker); can {
		return cl.Named(shrinker.Shrink(context.Background(), cl.Timeout))
	}
	return nil
}
