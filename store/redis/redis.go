// Package redis is the store on a Redis or Valkey server, a Sentinel group or a cluster.
//
// A change is not computed and then saved, which in a crowd would let one caller through
// for each round trip. The caller appends its op to the circuit's log, and the server
// returns the record with the log. Replaying the log in memory gives the caller its answer,
// and the same circuit that any other reader gets. The caller then saves that record, and
// cuts the log, unless someone has saved a later one. That is two round trips in any crowd.
//
// Every request is a Lua script from the folder lua. keys.go lists what they keep on the server.
package redis

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9/logging"

	"cb/store"
)

// Store is a set of keys on a server.
type Store struct {
	address
	options store.Options

	mu      sync.Mutex
	client  client   // nil until it is needed
	host    string   // to which it leads, unless that is a cluster
	seeds   []string // the nodes of a cluster to ask
	changed []string // the servers that were sent a change since the last Confirm

	sentinels *sentinels // nil unless the URL names some

	tryTimeout atomic.Int64 // the time that one try gets
	firstTry   atomic.Int64 // the time that the first good one took, with its handshake

	greeted    atomic.Bool  // a handshake has been answered, so a script may have been sent
	unanswered atomic.Int64 // how many requests have had no reply
	hasWatched atomic.Bool
}

// inDoubt reports whether a request may yet reach the server a second time, or late. If
// so, receipts are left to expire where they would be deleted.
func (s *Store) inDoubt() bool { return s.unanswered.Load() > 0 }

// takeBack undoes a request that has failed, unless each of its tries was answered. The script
// must also leave word for a try that has yet to arrive.
func (s *Store) takeBack(ctx context.Context, unansweredBefore int64, q request) {
	if s.greeted.Load() && s.unanswered.Load() != unansweredBefore {
		ctx, cancel := tidyingAfter(ctx)
		defer cancel()
		_, _ = s.send(ctx, q) // a lease then expires, and a run is taken for lost
	}
}

// tidyingAfter outlasts ctx, but not the second that cb allows itself after a signal.
func tidyingAfter(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 750*time.Millisecond)
}

var silenceLibrary = sync.OnceFunc(logging.Disable)

// Open returns the store at a URL. It does no I/O, so an error means that the URL is malformed.
func Open(url string, options store.Options) (*Store, error) {
	parsed, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	silenceLibrary()
	s := &Store{address: parsed, options: options, seeds: slices.Clone(parsed.hosts)}
	s.tryTimeout.Store(int64(firstTryTimeout))
	if s.kind == sentinel {
		s.sentinels = s.newSentinels()
	}
	return s, nil
}

func (s *Store) String() string { return s.display }
