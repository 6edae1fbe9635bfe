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
const (
	leaseLife   = 12 * time.Second
	leaseLifeMS = "12000" // for scripts
)

type lease struct {
	store *Store
	keys  []string
	token string // a random word, the owner's process ID and its host

	renewed atomic.Pointer[time.Time] // when the last request that the server granted set off
	broken  atomic.Bool               // the server has once been without it, or it was released

	stop     context.CancelFunc
	renewing sync.WaitGroup
	inDoubt  bool // a request to release it has had no reply
	over     bool
	lost     sync.Once
}

// Lock implements store.Store.
func (s *Store) Lock(ctx context.Context, keys ...string) (store.Lease, error) {
	l, _, err := s.LockSlot(ctx, keys[:1], keys[1:]...)
	return l, err
}

// LockSlot implements store.Store.
func (s *Store) LockSlot(ctx context.Context, slots []string, also ...string) (store.Lease, int, error) {
	host, _ := os.Hostname() // the message of a skip can do without
	l := &lease{store: s, token: fmt.Sprint(idText(rand.Uint64()), " ", os.Getpid(), " ", host)}
	before := s.unanswered.Load()
	slot, err := l.take(ctx, slots, also)
	if err != nil {
		s.takeBack(ctx, before, releaseScript, slices.Concat([]any{true, l.token}, anys(slots), anys(also))...)
		return nil, 0, err
	}
	l.keys = slices.Compact(slices.Sorted(slices.Values(append([]string{slots[slot]}, also...))))
	ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	l.renewing.Go(func() { l.keepRenewing(ctx) })
	return l, slot, nil
}

func (l *lease) take(ctx context.Context, slots, also []string) (slot int, _ error) {
	asked := time.Now()
	r, err := l.store.eval(ctx, lockScript, slices.Concat([]any{l.token, len(slots)}, anys(slots), anys(also))...)
	if err != nil {
		return 0, err
	}
	if key := r.text(1); key != "" {
		taken := &store.TakenError{Key: key}
		_, _ = fmt.Sscan(r.text(2), new(string), &taken.PID, &taken.Host) // the owner can go unnamed
		return 0, taken
	}
	l.renewed.Store(&asked)
	return r.number(0), nil
}

func (l *lease) arguments() []any { return append([]any{l.token}, anys(l.keys)...) }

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
	r, err := l.store.keepAlive(ctx, renewScript, l.arguments()...)
	if err != nil {
		return err
	}
	if r.yes(0) {
		l.renewed.Store(&asked)
		return nil
	}
	l.broken.Store(true)
	l.lose(errLeaseGone)
	_, _ = l.take(ctx, l.keys[:1], l.keys[1:]) // the next renewal tries again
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
	r, err := l.store.eval(ctx, releaseScript, append([]any{l.store.inDoubt()}, l.arguments()...)...)
	l.inDoubt = l.inDoubt || err != nil || l.store.unanswered.Load() != before
	l.released(r.yes(0))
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
		key := l.store.keyOf("lease", strings.Join(l.keys, " and "))
		l.store.options.Warn(fmt.Errorf("lost the lease %q, so another run may overlap this one: %w", key, cause))
	})
}

// lockScript takes a token, the number of slots, the slots and the other keys. It returns the
// index of the slot that it took, or else a key that has another owner and that owner. Asked
// again after a lost reply, it keeps to the slot that it took then.
const lockScript = `
local token, lastSlot, slot = ARGV[2], 3 + ARGV[3]
if get('ended', string.sub(token, 1, 16)) then return redis.error_reply('the lease has been given up') end
for i = 4, lastSlot do
	local owner = get('lease', ARGV[i])
	if owner == token then slot = i break end
	if not owner then slot = slot or i end
end
local wanted = {ARGV[slot or 4], unpack(ARGV, lastSlot + 1)}
for _, name in ipairs(wanted) do
	local owner = get('lease', name)
	if owner and owner ~= token then return {0, name, owner} end
end
for _, name in ipairs(wanted) do call('SET', key('lease', name), token, 'PX', ` + leaseLifeMS + `) end
return {slot - 4}`

// renewScript takes a token and keys. It renews those that are the caller's, and says whether all are.
const renewScript = `
local had = 1
for i = 3, #ARGV do
	if get('lease', ARGV[i]) == ARGV[2] then call('SET', key('lease', ARGV[i]), ARGV[2], 'PX', ` + leaseLifeMS + `) else had = 0 end
end
return {had}`

const releaseFunction = `
local function release(token, first, last, inDoubt)
	local had = 1
	for i = first, last do
		if get('lease', ARGV[i]) == token then call('DEL', key('lease', ARGV[i])) else had = 0 end
	end
	if inDoubt == '1' and token ~= '' then redis.pcall('SET', key('ended', string.sub(token, 1, 16)), '', 'PX', 120000) end
	return {had}
end
`

const releaseScript = releaseFunction + `return release(ARGV[3], 4, #ARGV, ARGV[2])`
