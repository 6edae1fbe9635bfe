package call

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"cb/store"
)

// heartbeat keeps a run's registration fresh, so that others can tell that the run is alive.
type heartbeat struct {
	attempt atomic.Int64  // the time from the start of the run to that of its latest attempt
	changed chan struct{} // says that the registration is out of date
	stop    func()        // returns once no heartbeat is on its way
}

// startHeartbeat sends the first after a second, which most runs do not last.
func startHeartbeat(g *grant) *heartbeat {
	h := &heartbeat{changed: make(chan struct{}, 1), stop: func() {}}
	if g.registration == nil {
		return h
	}
	ctx, cancel := context.WithCancel(context.Background())
	var sending sync.WaitGroup
	sending.Add(1)
	first := time.AfterFunc(time.Second, func() {
		defer sending.Done()
		h.send(ctx, g)
	})
	h.stop = func() {
		cancel()
		if !first.Stop() {
			sending.Wait()
		}
	}
	return h
}

// send goes on until ctx ends. A heartbeat that fails is not worth a warning, but the next must
// follow at once: when the store is back, others will wait only a moment for it.
func (h *heartbeat) send(ctx context.Context, g *grant) {
	const afterFailure = 100 * time.Millisecond
	run := g.run
	run.Ticket = g.ticket
	for ctx.Err() == nil {
		run.Attempt = time.Duration(h.attempt.Load())
		pause := store.HeartbeatInterval
		if g.registration.Heartbeat(ctx, run) != nil {
			pause = afterFailure
		}
		select {
		case <-time.After(pause):
		case <-h.changed:
		case <-ctx.Done():
		}
	}
}

// noteAttempt has the registration say when the latest attempt began, from which its timeout counts.
func (h *heartbeat) noteAttempt(elapsed time.Duration) {
	if h.attempt.Swap(int64(elapsed)) == int64(elapsed) {
		return
	}
	select {
	case h.changed <- struct{}{}:
	default:
	}
}
