// Package redis is the store on a Redis or Valkey server, a Sentinel group or a cluster.
//
// A change is not computed and then saved, which in a crowd would let one caller through
// for each round trip. The caller appends its op to the circuit's log, and the server
// returns the record with the log. Applying the log in memory gives the caller its answer,
// and the same circuit that any other reader gets. The caller then saves that record, and
// cuts the log, unless someone has saved a later one. That is two round trips in any crowd.
package redis

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9/logging"

	"cb/internal/breaker"
	"cb/store"
	"cb/store/internal/format"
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
func (s *Store) takeBack(ctx context.Context, unansweredBefore int64, script string, args ...any) {
	if s.greeted.Load() && s.unanswered.Load() != unansweredBefore {
		ctx, cancel := tidyingAfter(ctx)
		defer cancel()
		_, _ = s.eval(ctx, script, args...) // a lease then expires, and a mark is taken for lost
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

// Query implements store.Store.
func (s *Store) Query(ctx context.Context, q store.Query) (v store.View, err error) {
	var run breaker.Run
	var value []byte
	if q.Run != nil {
		run = *q.Run
		run.Started = time.Time{} // which stands for the time of the mark
		if value, err = format.EncodeRun(&run); err != nil {
			return v, err
		}
	}
	before := s.unanswered.Load()
	r, err := s.query(ctx, q.Name, idText(run.ID), value)
	if err != nil && q.Run != nil {
		s.takeBack(ctx, before, unmarkScript, true, q.Name, idText(run.ID))
	}
	if r == nil {
		return v, err
	}
	v = store.View{Now: timeOf(r.text(0)), Dead: decodeMarks(r.list(3), breaker.Lost), Unwritable: err}
	run.Started = v.Now
	if q.Run != nil && v.Unwritable == nil {
		v.Registration = &mark{store: s, run: run}
	}
	f, err := s.fold(q.Name, r.bytes(1), r.text(2), "")
	if err != nil {
		if v.Registration != nil {
			tidying, cancel := tidyingAfter(ctx)
			defer cancel()
			v.Registration.Release(tidying)
		}
		return store.View{}, err
	}
	v.Circuit = f.circuit
	return v, nil
}

// query gives the last reply that there was. An error beside a reply says why the server
// takes no writes.
func (s *Store) query(ctx context.Context, name, id string, mark []byte) (last reply, err error) {
	refusal := func(r reply) error {
		if text := r.text(4); text != "" {
			return errors.New(text)
		}
		return nil
	}
	s.watch(ctx, func() bool {
		r, fault := s.send(ctx, request{script: queryScript, args: []any{name, id, mark, last != nil}, check: refusal})
		if last == nil || fault == nil { // a hold that was read is not forgotten if a later look fails
			last, err = r, fault
		}
		return fault == nil && r.yes(5)
	})
	return last, err
}

// Apply implements store.Store.
func (s *Store) Apply(ctx context.Context, change store.Change) (breaker.Event, error) {
	id := idText(rand.Uint64())
	args, err := s.appendArguments(ctx, &change, id)
	if err != nil {
		return breaker.Event{}, err
	}
	r, err := s.write(ctx, appendScript, args...)
	if err != nil {
		return breaker.Event{}, err
	}
	if !r.yes(0) {
		return breaker.Event{}, store.ErrNotLost
	}
	if m := markToAppendWith(&change); m != nil {
		m.gone.Store(true)
	}
	f, err := s.fold(change.Name, r.bytes(1), r.text(2), id)
	if err != nil {
		return breaker.Event{}, err
	}
	if f.own == nil {
		return breaker.Event{}, errors.New("the change was made, but the reply was lost and the server no longer has it")
	}
	s.save(ctx, &change, id, &f)
	return *f.own, nil
}

// markToAppendWith gives the mark that can go together with the op, before its answer is known.
func markToAppendWith(change *store.Change) *mark {
	if change.StaysIfAdmitted {
		return nil
	}
	m, _ := change.Registration.(*mark)
	return m
}

func (s *Store) appendArguments(ctx context.Context, change *store.Change, id string) ([]any, error) {
	op, err := format.EncodeOp(change.Name, change.Op)
	if err != nil {
		return nil, err
	}
	var ring string
	var output []byte
	if change.Output != nil {
		ring = format.OutputRing(change.Output)
		if output, err = format.EncodeOutput([]byte(change.Name), change.Output); err != nil {
			return nil, err
		}
	}
	args := []any{change.Name, id, op, receiptLife(ctx).Milliseconds(), markToAppendWith(change).id(), s.inDoubt(), ring, output}
	for _, run := range change.Lost {
		args = append(args, idText(run.ID))
	}
	return args, nil
}

// receiptLife outlasts the caller's last try, and the time that the network may hold one back.
func receiptLife(ctx context.Context) time.Duration {
	life := 2 * time.Minute
	if deadline, ok := ctx.Deadline(); ok {
		life += max(time.Until(deadline), 0)
	}
	return life
}

// save spares the next readers the log. The op is safe without it, so it gets one try,
// and whatever it fails to release is left to the caller's own Release.
func (s *Store) save(ctx context.Context, change *store.Change, id string, f *folded) {
	record, slots, err := f.encode()
	if err != nil {
		s.options.Warn(err)
		return
	}
	var ended *mark
	if change.Deregisters(f.own) && !change.Registration.(*mark).gone.Load() {
		ended = change.Registration.(*mark)
	}
	freed := &lease{}
	if l, has := change.Lease.(*lease); has {
		freed = l
		l.stopRenewing()
	}
	args := []any{change.Name, id, f.last, record, ended.id(), s.inDoubt(), freed.token, len(freed.keys)}
	r, used, err := s.try(ctx, request{script: saveScript, args: slices.Concat(args, anys(freed.keys), slots)})
	if err != nil {
		s.unanswered.Add(1)
		s.hangUp(used)
		freed.inDoubt = true
		return
	}
	if ended != nil {
		ended.gone.Store(true)
	}
	freed.released(r.yes(0))
}

// Delete implements store.Store.
func (s *Store) Delete(ctx context.Context, names []string, test func(*breaker.Circuit, time.Time) bool) (deleted []string, _ error) {
	var newer store.UnreadableError
	// A circuit that changes between the test and the script goes round again.
	for len(names) > 0 {
		r, err := s.eval(ctx, readScript, append([]any{false}, anys(names)...)...)
		if err != nil {
			return deleted, err
		}
		var chosen []string
		args := []any{strings.Join(format.AllChunks(), " ")}
		for i, name := range names {
			stored := r.list(1).list(i)
			f, err := s.fold(name, stored.bytes(0), stored.text(1), "")
			if errors.Is(err, store.ErrNewer) {
				newer.Add(name, err)
				continue
			} else if err != nil {
				f.circuit = breaker.Circuit{Name: name}
			}
			if test(&f.circuit, timeOf(r.text(0))) {
				chosen, args = append(chosen, name), append(args, name, stored.text(0), stored.text(1))
			}
		}
		done, err := s.write(ctx, deleteScript, args...)
		if err != nil {
			return deleted, err
		}
		names = nil
		for i, name := range chosen {
			if done.yes(i) {
				deleted = append(deleted, name)
			} else {
				names = append(names, name)
			}
		}
	}
	slices.Sort(deleted)
	return deleted, newer.OrNil()
}

func idText(id uint64) string { return fmt.Sprintf("%0*x", idSize, id) }

func anys(words []string) []any {
	args := make([]any, len(words))
	for i, word := range words {
		args[i] = word
	}
	return args
}
