package store

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"cb/internal/breaker"
)

// server is the store on a Redis or Valkey server. A change is computed here and
// saved only if the record is still what was read; the scripts know no rules.
type server struct {
	address
	warn   func(error)
	client *redis.Client
	leases map[string]*lease
}

// A script that fails half way is not undone, so the record is written last.
const (
	saveScript = `
if (redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then return 0 end
if ARGV[1] == '' then redis.call('DEL', KEYS[2]) end
redis.call('HSET', KEYS[2], ARGV[4], ARGV[5])
redis.call('SADD', KEYS[3], ARGV[2])
redis.call('SET', KEYS[1], ARGV[3])
return 1`

	deleteScript = `
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
redis.call('SREM', KEYS[3], ARGV[2])
redis.call('DEL', KEYS[1], KEYS[2])
return 1`
)

func (s *server) String() string { return s.display }

func (s *server) scriptKeys(name string) []string {
	return []string{s.key(circuitKey, name), s.key(historyKey, name), s.key(indexKey, "")}
}

func (s *server) Update(ctx context.Context, name string, fn UpdateFunc) error {
	for pause := time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		pipe := s.connect().Pipeline()
		// This writes nothing, but a server that is read-only or full refuses it.
		pipe.SetXX(ctx, s.key(probeKey, ""), "", 0)
		record, clock := pipe.Get(ctx, s.key(circuitKey, name)), pipe.Time(ctx)
		if err := s.exec(ctx, pipe); err != nil {
			return err
		}
		c, err := s.decode(name, record)
		if err != nil {
			return err
		}
		if changed, err := fn.apply(&c, clock.Val().UTC()); err != nil || !changed {
			return err
		}

		slot, entry := latestEntry(&c)
		saved, err := s.client.Eval(ctx, saveScript, s.scriptKeys(name), record.Val(), name, encodeCircuit(&c), slot, entry).Bool()
		if err != nil || saved {
			return s.explain(ctx, err)
		}
		// Someone else got in first. A random pause keeps a crowd from colliding again.
		select {
		case <-time.After(rand.N(pause)):
		case <-ctx.Done():
			return fmt.Errorf("too many callers are changing the circuit: %w", context.Cause(ctx))
		}
	}
}

func (s *server) decode(name string, record *redis.StringCmd) (breaker.Circuit, error) {
	var value []byte
	if record.Err() == nil {
		value = []byte(record.Val())
	}
	c, err := decodeCircuit(name, value)
	if err != nil {
		return c, fmt.Errorf("%w; its key %q was left alone", err, s.key(circuitKey, name))
	}
	return c, nil
}

// fetch reads the circuits that exist and their records, in one round trip. It
// returns the first record that does not decode as an error beside the others.
func (s *server) fetch(ctx context.Context, names []string) (l Listing, records []string, err error) {
	pipe := s.connect().Pipeline()
	replies := make([]*redis.StringCmd, len(names))
	for i, name := range names {
		replies[i] = pipe.Get(ctx, s.key(circuitKey, name))
	}
	clock := pipe.Time(ctx)
	if err := s.exec(ctx, pipe); err != nil {
		return l, nil, err
	}
	l = Listing{make([]breaker.Circuit, 0, len(names)), clock.Val().UTC()}
	for i, name := range names {
		c, decodeErr := s.decode(name, replies[i])
		if err = cmp.Or(err, decodeErr); c.Exists() {
			l.Circuits, records = append(l.Circuits, c), append(records, replies[i].Val())
		}
	}
	return l, records, err
}

func (s *server) List(ctx context.Context, names ...string) (l Listing, err error) {
	if len(names) == 0 {
		if names, err = s.connect().SMembers(ctx, s.key(indexKey, "")).Result(); err != nil {
			return l, s.explain(ctx, err)
		}
	}
	l, _, err = s.fetch(ctx, sortedSet(names))
	return l, err
}

func (s *server) History(ctx context.Context, name string) ([]breaker.Entry, error) {
	pipe := s.connect().TxPipeline()
	record, ring := pipe.Get(ctx, s.key(circuitKey, name)), pipe.HGetAll(ctx, s.key(historyKey, name))
	if err := s.exec(ctx, pipe); err != nil {
		return nil, err
	}
	c, err := s.decode(name, record)
	if err != nil {
		return nil, err
	}
	return unroll(&c, func(slot int) []byte {
		if value, ok := ring.Val()[strconv.Itoa(slot)]; ok {
			return []byte(value)
		}
		return nil
	})
}

func (s *server) Delete(ctx context.Context, names []string, test func(*breaker.Circuit, time.Time) bool) (deleted []string, _ error) {
	// A circuit that changes between the test and the script goes round again.
	for names = sortedSet(names); len(names) > 0; {
		l, records, err := s.fetch(ctx, names)
		if err != nil {
			return deleted, err
		}
		pipe, replies := s.client.Pipeline(), map[string]*redis.Cmd{}
		for i, c := range l.Circuits {
			if test(&c, l.Now) {
				replies[c.Name] = pipe.Eval(ctx, deleteScript, s.scriptKeys(c.Name), records[i], c.Name)
			}
		}
		if err := s.exec(ctx, pipe); err != nil {
			return deleted, err
		}
		names = nil
		for name, reply := range replies {
			if done, _ := reply.Bool(); done {
				deleted = append(deleted, name)
			} else {
				names = append(names, name)
			}
		}
	}
	slices.Sort(deleted)
	return deleted, nil
}
