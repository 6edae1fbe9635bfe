package outbox

import (
	"context"
	"errors"
	"sync"
	"time"

	"cb/store"
)

// lock takes the lease on a key. If someone else has it, lock gives no function and no error:
// at once or, with wait, after one --store-timeout.
func (s *Sender) lock(ctx context.Context, key string, wait bool) (unlock func(context.Context), _ error) {
	ctx, cancel := s.Client.Within(ctx)
	defer cancel()
	for waited := false; ; waited = true {
		unlock, _, err := s.tryLock(ctx, key)
		if unlock != nil || err != nil && (!waited || ctx.Err() == nil) {
			return unlock, s.Client.Named(err)
		}
		if !wait {
			return nil, nil
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
			return nil, nil
		}
	}
}

// leased has the keys whose leases this process holds. A lease on a state file keeps out
// other processes, but not another goroutine, such as the one that sends beside the job.
var leased sync.Map

// tryLock takes one lease on all of the keys, or gives one of them that someone else has.
func (s *Sender) tryLock(ctx context.Context, keys ...string) (unlock func(context.Context), taken string, _ error) {
	forget := func(keys []string) {
		for _, key := range keys {
			leased.Delete(key)
		}
	}
	for i, key := range keys {
		if _, isTaken := leased.LoadOrStore(key, nil); isTaken {
			forget(keys[:i])
			return nil, key, nil
		}
	}
	lease, err := s.Client.Store.Lock(ctx, keys...)
	if err == nil {
		return func(ctx context.Context) {
			lease.Release(ctx)
			forget(keys)
		}, "", nil
	}
	forget(keys)
	if other, isTaken := errors.AsType[*store.TakenError](err); isTaken {
		return nil, other.Key, nil
	}
	return nil, "", err
}
