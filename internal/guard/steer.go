package guard

import (
	"cmp"
	"context"
	"time"

	"cb/internal/breaker"
)

// Reset closes the named circuits, or with no name all that are not held, and
// returns their names. If one name is unknown, nothing changes.
func (cs *Circuits) Reset(names ...string) (closed []string, _ error) {
	chosen, listErr := cs.choose(names)
	for _, name := range chosen {
		changed, err := cs.change(name, func(c *breaker.Circuit, now time.Time) bool {
			if len(names) == 0 && c.Status(now).State == breaker.Held {
				return false
			}
			c.Reset(cs.host, now)
			return true
		})
		if err != nil {
			return closed, err
		}
		if changed {
			closed = append(closed, name)
		}
	}
	return closed, listErr
}

// choose gives all of the names or none. With no names it gives every circuit that
// can be read, so that one bad record does not stand in the way of the rest.
func (cs *Circuits) choose(names []string) ([]string, error) {
	l, err := cs.List(names...)
	if err != nil && len(names) > 0 {
		return nil, err
	}
	return Names(l), err
}

// Hold skips a circuit's calls for a time, or until a reset if that is 0. It
// returns when the hold ends.
func (cs *Circuits) Hold(name string, length time.Duration, reason string) (end time.Time, _ error) {
	if _, err := cs.List(name); err != nil {
		return end, err
	}
	changed, err := cs.change(name, func(c *breaker.Circuit, now time.Time) bool {
		if c.PutOnHold(length, reason, cs.host, now); length > 0 {
			end = now.Add(length)
		}
		return true
	})
	if err == nil && !changed {
		err = cs.unknown(name)
	}
	return end, err
}

// change edits a circuit, unless it has been forgotten since it was listed.
func (cs *Circuits) change(name string, edit func(*breaker.Circuit, time.Time) bool) (changed bool, err error) {
	err = cs.use(func(ctx context.Context) error {
		return cs.store.Update(ctx, name, func(c *breaker.Circuit, now time.Time) (bool, error) {
			changed = c.Exists() && edit(c, now)
			return changed, nil
		})
	})
	return changed, err
}

// Forget deletes the named circuits. If one name is unknown, nothing changes.
func (cs *Circuits) Forget(names ...string) ([]string, error) {
	return cs.deleteIf(names, func(*breaker.Circuit, time.Time) bool { return true })
}

// ForgetIdle deletes the circuits that are not held and had no call for so long.
func (cs *Circuits) ForgetIdle(length time.Duration) ([]string, error) {
	return cs.deleteIf(nil, func(c *breaker.Circuit, now time.Time) bool { return c.Idle(length, now) })
}

func (cs *Circuits) deleteIf(names []string, test func(*breaker.Circuit, time.Time) bool) (deleted []string, _ error) {
	chosen, listErr := cs.choose(names)
	if len(chosen) == 0 {
		return nil, listErr
	}
	err := cs.use(func(ctx context.Context) (err error) {
		deleted, err = cs.store.Delete(ctx, chosen, test)
		return err
	})
	return deleted, cmp.Or(err, listErr)
}
