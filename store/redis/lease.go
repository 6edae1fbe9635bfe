package redis

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"cb/store"
)

// A lease is a key that expires unless its owner renews it. It is renewed every
// store.HeartbeatInterval, so it outlives 9 s without the server.
const leaseLife = 12 * time.Second

var (
	lockScript    = script[lockArgs, locked]{"leases.lua", "lock.lua"}
	renewScript   = script[leaseArgs, owned]{"renew.lua"}
	releaseScript = script[releaseArgs, owned]{"leases.lua", "release.lua"}
)

type lockArgs struct {
	Token       string
	Slots, Also []string
}

type locked struct {
	Slot         int
	Taken, Owner string // a key that has another owner, and that owner's token; "" if the lock was got
}

type leaseArgs struct {
	Token string // a random ID, the owner's process ID and its host
	Keys  []string
}

type releaseArgs struct {
	Lease   leaseArgs
	InDoubt bool
}

type owned struct{ All bool }

type lease struct {
	leaseArgs
	store *Store

	renewed atomic.Pointer[time.Time] // when the last request that the server granted set off
	broken  atomic.Bool               // the server has once been without it, or it was released

	stop     context.CancelFunc
	renewing sync.WaitGroup
	inDoubt  bool // a request to release it has had no reply
	over     bool
	lost     sync.Once
}

// Lock implements store.Locker.
func (s *Store) Lock(ctx context.Context, keys ...string) (store.Lease, error) {
	l, _, err := s.LockSlot(ctx, keys[:1], keys[1:]...)
	return l, err
}

// LockSlot implements store.Locker.
func (s *Store) LockSlot(ctx context.Context, slots []string, also ...string) (store.Lease, int, error) {
	host, _ := os.Hostname() // the message of a skip can do without
	l := &lease{store: s}
	l.Token = fmt.Sprint(idText(rand.Uint64()), " ", os.Getpid(), " ", host)
	before := s.unanswered.Load()
	slot, err := l.take(ctx, slots, also)
	if err != nil {
		s.takeBack(ctx, before, releaseScript.request(releaseArgs{Lease: leaseArgs{l.Token, slices.Concat(slots, also)}, InDoubt: true}))
		return nil, 0, err
	}
	l.Keys = slices.Compact(slices.Sorted(slices.Values(append([]string{slots[slot]}, also...))))
	ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	l.renewing.Go(func() { l.keepRenewing(ctx) })
	return l, slot, nil
}

func (l *lease) take(ctx context.Context, slots, also []string) (slot int, _ error) {
	asked := time.Now()
	r, err := lockScript.run(ctx, l.store, lockArgs{Token: l.Token, Slots: slots, Also: also})
	if err != nil {
		return 0, err
	}
	if r.Taken != "" {
		taken := &store.TakenError{Key: r.Taken}
		_, _ = fmt.Sscan(r.Owner, new(string), &taken.PID, &taken.Host) // the owner can go unnamed
		return 0, taken
	}
	l.renewed.Store(&asked)
	return r.Slot, nil
}

var errLeaseGone = errors.New("the server no longer has it")

// keepRenewing keeps the lease alive until ctx ends.
func (l *lease) keepRenewing(ctx context.Context) {
	ticker := time.NewTicker(store.HeartbeatInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if err := l.renew(ctx); err != nil && ctx.Err() == nil && !l.isSurelyAlive() {
			l.lose(err)
		}
	}
}

// renew takes a lease again that has expired, if nobody else has. That is a request of its
// own, or a second try after a lost reply would find the lease in place and hide the break.
func (l *lease) renew(ctx context.Context) error {
	asked := time.Now()
	r, err := renewScript.keepAlive(ctx, l.store, l.leaseArgs)
	if err != nil {
		return err
	}
	if r.All {
		l.renewed.Store(&asked)
		return nil
	}
	l.broken.Store(true)
	l.lose(errLeaseGone)
	_, _ = l.take(ctx, l.Keys[:1], l.Keys[1:]) // the next renewal tries again
	return nil
}

// isSurelyAlive asks the wall clock too, since the monotonic one stands still while a host sleeps.
func (l *lease) isSurelyAlive() bool {
	renewed := *l.renewed.Load()
	return max(time.Since(renewed), time.Since(renewed.Round(0))) < leaseLife
}

// Check waits only briefly for a server that is away, unless nothing else can tell.
func (l *lease) Check(ctx context.Context) error {
	if !l.broken.Load() {
		briefly, cancel := context.WithTimeout(ctx, firstTryTimeout)
		defer cancel()
		err := l.renew(briefly)
		if err != nil && !l.isSurelyAlive() {
			err = l.renew(ctx)
		}
		if err != nil && !l.isSurelyAlive() {
			return fmt.Errorf("%w: %w", store.ErrLeaseLost, err)
		}
	}
	if l.broken.Load() {
		return store.ErrLeaseLost
	}
	return nil
}

func (l *lease) stopRenewing() {
	l.broken.Store(true)
	l.stop()
	l.renewing.Wait()
}

func (l *lease) Release(ctx context.Context) {
	if l.over {
		return
	}
	l.stopRenewing()
	before := l.store.unanswered.Load()
	r, err := releaseScript.run(ctx, l.store, releaseArgs{Lease: l.leaseArgs, InDoubt: l.store.inDoubt()})
	l.inDoubt = l.inDoubt || err != nil || l.store.unanswered.Load() != before
	l.released(r.All)
}

// released warns if the keys were gone, unless an earlier try may have deleted them.
func (l *lease) released(had bool) {
	l.over = true
	if !had && !l.inDoubt {
		l.lose(errLeaseGone)
	}
}

func (l *lease) lose(cause error) {
	l.lost.Do(func() {
		key := l.store.keyOf("lease", strings.Join(l.Keys, " and "))
		l.store.options.Warn(fmt.Errorf("lost the lease %q, so another run may overlap this one: %w", key, cause))
	})
}
