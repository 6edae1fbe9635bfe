package call

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"cb/internal/breaker"
	"cb/internal/human"
	"cb/store"
)

// locks are those that a call has won. The zero value is none.
type locks struct {
	lease store.Lease
	keys  []string
}

// lockError is a failure to find out whether a lock is free.
type lockError struct{ error }

// orphanLock is a lock that an orphaned run still has. The kernel freed it when the run's cb was
// killed, so only the run's registration tells.
type orphanLock struct {
	id    uint64
	owner string
}

func (c *Call) takesLocks() bool { return c.Settings.NoOverlap || c.Settings.Lock != "" }

func (c *Call) lockFlag() string {
	if c.Settings.NoOverlap {
		return "--no-overlap"
	}
	return "--lock"
}

// lockKeys says what the run must have: any one of the slots, and the key in also if there is
// one. A plain lock has one slot, and that of --no-overlap bears the circuit's name.
func (c *Call) lockKeys() (slots, also []string) {
	s := c.Settings
	if s.NoOverlap {
		also = []string{store.LockKey(c.Name)}
	}
	if s.Lock == "" || s.NoOverlap && s.Lock == c.Name {
		return also, nil
	}
	for n := range s.Slots {
		slots = append(slots, store.SlotKey(s.Lock, n))
	}
	return slots, also
}

// lockIDs gives the locks that the call holds or, before it holds any, all that it might take.
func (c *Call) lockIDs(held locks) (ids []uint64) {
	keys := held.keys
	if keys == nil {
		slots, also := c.lockKeys()
		keys = slices.Concat(also, slots)
	}
	for _, key := range keys {
		ids = append(ids, store.LockID(key))
	}
	return ids
}

// takeLocks takes the call's locks, but none that an orphan has. If it cannot, it says who is in the way.
func (c *Call) takeLocks(ctx context.Context, orphans []orphanLock) (won locks, owner string, _ error) {
	if owner = c.blockedBy(orphans); owner != "" || !c.takesLocks() {
		return won, owner, nil
	}
	slots, also := c.lockKeys()
	slots = slices.DeleteFunc(slots, func(key string) bool { return ownerOf(key, orphans) != "" })
	lease, slot, err := c.Client.Store.LockSlot(ctx, slots, also...)
	if taken, isTaken := errors.AsType[*store.TakenError](err); isTaken {
		return won, c.describeOwner(human.Process(taken.Host, taken.PID), taken.Key), nil
	}
	if err != nil {
		return won, "", err
	}
	return locks{lease, append(also, slots[slot])}, "", nil
}

// blockedBy names an orphan if the orphans alone leave the call no way to get its locks.
func (c *Call) blockedBy(orphans []orphanLock) string {
	if len(orphans) == 0 {
		return ""
	}
	slots, needed := c.lockKeys()
	if !slices.ContainsFunc(slots, func(key string) bool { return ownerOf(key, orphans) == "" }) {
		needed = append(needed, slots[0])
	}
	for _, key := range needed {
		if owner := ownerOf(key, orphans); owner != "" {
			return c.describeOwner(owner, key)
		}
	}
	return ""
}

func ownerOf(key string, orphans []orphanLock) string {
	if i := slices.IndexFunc(orphans, func(o orphanLock) bool { return o.id == store.LockID(key) }); i >= 0 {
		return orphans[i].owner
	}
	return ""
}

// orphanLocks finds those of the wanted locks that orphaned runs still have.
func (c *Call) orphanLocks(ctx context.Context, view *store.View, runs []breaker.Run, wanted []uint64) (found []orphanLock) {
	for _, r := range runs {
		for _, id := range r.Locks {
			if r.State == breaker.Orphaned && slices.Contains(wanted, id) && c.circuitOf(ctx, &r, view).KeepsLock(&r, view.Now) {
				found = append(found, orphanLock{id, human.Process(r.Host, r.Step) + ", a step of an orphaned run,"})
			}
		}
	}
	return found
}

// circuitOf gives a blank circuit if the run's own cannot be read.
func (c *Call) circuitOf(ctx context.Context, r *breaker.Run, view *store.View) *breaker.Circuit {
	if r.Circuit == c.Name {
		return &view.Circuit
	}
	if l, err := c.Client.Read(ctx, r.Circuit); err == nil {
		return &l.Circuits[0]
	}
	return &breaker.Circuit{}
}

func (c *Call) describeOwner(owner, key string) string {
	switch s := c.Settings; {
	case key == store.LockKey(c.Name) && (s.NoOverlap || s.Slots == 1):
		return owner + " has the lock"
	case s.Slots > 1:
		return fmt.Sprintf("all %d slots of the lock %s are taken, and %s has one", s.Slots, s.Lock, owner)
	default:
		return owner + " has the lock " + s.Lock
	}
}
