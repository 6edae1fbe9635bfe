package redis

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	goredis "github.com/redis/go-redis/v9"
)

// A server that is frozen or cut off says nothing, so one try gets only so long. The
// limit grows with each try that runs into it, in case the link is merely slow.
const (
	firstTryTimeout    = 2 * time.Second
	shortestTryTimeout = 500 * time.Millisecond
	longestPause       = 250 * time.Millisecond
)

// request is a script to run, with its packed arguments.
type request struct {
	source  string
	args    []byte
	check   func(reply any) error // finds an error inside a reply; may be nil
	changes bool                  // it changes a circuit, and so concerns Confirm
	hurry   bool                  // no try may take more than a third of the time that is left, unless the link is that slow
}

// send tries a request again and again, through a restart or a failover, until ctx ends.
// When it gives up, it returns the last reply that there was beside the error. With a reply
// it gives up a little early, which leaves the caller time to read what else it needs.
func (s *Store) send(ctx context.Context, q request) (last any, cause error) {
	spare := partOf(ctx, 5*time.Second) / 5
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, longestPause) {
		answer, used, err := s.try(ctx, q)
		if _, answered := errors.AsType[goredis.Error](err); err != nil && !answered {
			s.unanswered.Add(1)
		}
		if err == nil && q.check != nil {
			last, err = answer, q.check(answer)
		}
		if err == nil {
			return answer, nil
		}
		if cause == nil || ctx.Err() == nil && !endsWithin(ctx, 0) { // the end of ctx tells less than what came before
			cause = err
		}
		if ctx.Err() == nil && !s.mayPass(err) || last != nil && endsWithin(ctx, pause+spare) {
			return last, s.explain(err)
		}
		q.hurry = q.hurry || isTimeout(err) && s.kind != single // leave time to find a new primary
		s.hangUp(used)                                          // the next client asks anew where the primary is
		if !sleep(ctx, pause/2+rand.N(pause/2)) {
			return last, fmt.Errorf("%w: %w", s.explain(cause), context.Cause(ctx))
		}
	}
}

// endsWithin goes by the deadline, which a socket can notice a moment before ctx does.
func endsWithin(ctx context.Context, length time.Duration) bool {
	deadline, ok := ctx.Deadline()
	return ok && time.Until(deadline) <= length
}

func (s *Store) try(ctx context.Context, q request) (reply any, used client, err error) {
	if ctx.Err() != nil {
		return nil, nil, ctx.Err()
	}
	limit := time.Duration(s.tryTimeout.Load())
	if deadline, ok := ctx.Deadline(); ok && q.hurry {
		limit = min(limit, max(time.Until(deadline)/3, shortestTryTimeout, 2*time.Duration(s.firstTry.Load())))
	}
	began := time.Now()
	tryCtx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	host := s.hosts[0]
	if s.kind == sentinel {
		host, err = s.findPrimary(tryCtx, ctx)
	}
	if err == nil {
		used, err = s.connect(tryCtx, host)
	}
	if err == nil {
		if q.changes {
			s.noteChange(host)
		}
		// The library heeds a context's deadline, but not its cancellation.
		defer context.AfterFunc(ctx, func() { s.hangUp(used) })()
		if reply, err = used.Eval(tryCtx, q.source, s.declaredKeys(), s.prefix, q.args).Result(); err == nil {
			took := time.Since(began)
			s.firstTry.CompareAndSwap(0, int64(took))
			if took < shortestTryTimeout {
				s.tryTimeout.Store(int64(firstTryTimeout)) // the link is quick again
			}
			return reply, used, nil
		}
	}
	if isTimeout(err) && !endsWithin(ctx, 0) {
		s.tryTimeout.Store(max(s.tryTimeout.Load(), int64(limit*3/2)))
	}
	return nil, used, err
}

// connect gives the client, or a new one if there is none or it leads to another host.
func (s *Store) connect(ctx context.Context, host string) (client, error) {
	s.mu.Lock()
	current, leadsTo := s.client, s.host
	s.mu.Unlock()
	if current != nil && leadsTo == host {
		return current, nil
	}
	fresh, err := s.dial(ctx, host)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client != nil && s.host == host { // another goroutine was quicker
		go fresh.Close()
		return s.client, nil
	}
	if s.client != nil {
		go s.client.Close()
	}
	s.client, s.host = fresh, host
	return fresh, nil
}

// currentHost is "" if there is no client.
func (s *Store) currentHost() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.host
}

// hangUp closes a client. Other requests that are out on it fail, and are tried again.
func (s *Store) hangUp(c client) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c != nil && s.client == c {
		s.client, s.host = nil, ""
		go c.Close() // it can wait for a server that does not answer
	}
}

// Close implements store.Store.
func (s *Store) Close() error {
	s.mu.Lock()
	current := s.client
	s.mu.Unlock()
	s.hangUp(current)
	if s.sentinels != nil {
		s.sentinels.close()
	}
	return nil
}
