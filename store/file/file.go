// Package file is the store in a bbolt file, with two small files beside it: one whose
// bytes are locked as leases, and the registry of the runs that are going.
//
// An open bbolt handle shuts out every other process, so each method locks the file,
// does its work and unlocks it again.
package file

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"cb/internal/breaker"
	"cb/store"
	"cb/store/internal/format"
)

// The buckets of a state file.
const (
	metaBucket     = "cb.meta"     // formatKey, and an endedKey for each cell of the registry
	circuitsBucket = "cb.circuits" // name → circuit
	historyBucket  = "cb.history"  // format.PositionKey → entry
	outputBucket   = "cb.output"   // format.PositionKey → output, or a ring's count; made when first needed
	pastBucket     = "cb.past"     // format.PositionKey → chunk of days or outages; made when first needed

	formatKey = "format" // its value has no fields, and the version of the release that made the file
)

var buckets = []string{metaBucket, circuitsBucket, historyBucket, outputBucket, pastBucket}

// Store is a state file.
type Store struct {
	options  store.Options
	path     string
	unusable error       // when set, the answer to every call
	seen     atomic.Bool // an earlier call found the file in use

	leases, registry sideFile
	ownCells         sync.Map // of the registry; the kernel does not report a process's locks to itself
}

// Open returns the store at a path. It does no I/O.
func Open(path string, options store.Options) *Store {
	if options.Clock == nil {
		options.Clock = now
	}
	s := &Store{options: options, path: path}
	s.leases.store, s.leases.suffix = s, ".lock"
	s.registry.store, s.registry.suffix = s, ".runs"
	return s
}

// Unavailable stands in for a file that could not even be located. Every call fails
// with the cause.
func Unavailable(cause error) *Store {
	s := Open("(none)", store.Options{})
	s.unusable = cause
	return s
}

func (s *Store) String() string { return s.path }

// Close does nothing, since no file stays open but for a lease or a registration.
func (s *Store) Close() error { return nil }

// Query implements store.Store. The registration is made under the file's lock, so no change
// comes between it and the reading.
func (s *Store) Query(ctx context.Context, q store.Query) (v store.View, _ error) {
	err := s.transact(ctx, true, func(t *tx) (err error) {
		v = store.View{Unwritable: t.unwritable}
		if v.Circuit, err = t.circuit(q.Name); err != nil {
			return err
		}
		v.Now = now()
		return t.survey(q, &v)
	})
	return v, err
}

// Apply implements store.Store.
func (s *Store) Apply(ctx context.Context, change store.Change) (ev breaker.Event, _ error) {
	var notKept error
	err := s.transact(ctx, true, func(t *tx) error {
		t.reducible = change.Reducible
		c, err := t.circuit(change.Name)
		if err != nil {
			return err
		}
		lost, err := t.stillDead(change.Lost)
		if err != nil {
			return err
		}
		if len(lost) < len(change.Lost) {
			return store.ErrNotLost
		}
		if ev, err = store.Try(&c, change.Op, s.options.Clock()); err != nil {
			return err
		}
		ended := lost
		if change.Deregisters(&ev) {
			ended = append(ended, change.Registration.(*registration).registered)
		}
		if ev.Changed {
			if err := t.save(&ev, change.Output, ended); err != nil {
				return err
			}
			notKept = t.leftOut
		}
		if change.Deregisters(&ev) {
			change.Registration.Release(ctx)
		}
		return s.clearCells(lost)
	})
	if err != nil {
		return breaker.Event{}, err
	}
	if notKept != nil && change.OutputAsked {
		s.options.Warn(fmt.Errorf("the run's output was not kept: %w", notKept))
	}
	return ev, nil
}

// save commits all that came of an op, and that the runs in these cells are recorded.
func (t *tx) save(ev *breaker.Event, output *store.KeptOutput, ended []registered) error {
	if err := t.putEvent(ev); err != nil {
		return err
	}
	for _, run := range ended {
		t.putNumber(metaBucket, endedKey(run.cell), uint64(run.Started.UnixNano()))
	}
	if output != nil {
		if err := t.keep(ev.Circuit.Name, *output, ev.Now); err != nil {
			return err
		}
	}
	return t.commit()
}

// putEvent notes a circuit for commit, with what an event adds to its history and its past.
func (t *tx) putEvent(ev *breaker.Event) error {
	name := ev.Circuit.Name
	record, err := format.EncodeCircuit(&ev.Circuit)
	if err != nil {
		return err
	}
	entries, err := format.EncodeEntries(name, ev.Logged)
	if err != nil {
		return err
	}
	t.put(circuitsBucket, []byte(name), record)
	for position, value := range entries {
		t.put(historyBucket, format.PositionKey(name, position), value)
	}
	return t.keepPast(ev)
}

// keep puts an output into the next position of its ring. The ring's count lies under the
// ring's own name. Both are optional, so that on a full disk they do not cost the result.
func (t *tx) keep(name string, output store.KeptOutput, at time.Time) error {
	ring := format.OutputRing(&output)
	count, err := t.number(outputBucket, format.PositionKey(name, ring))
	if err != nil {
		return err
	}
	output.Time = at
	key := format.PositionKey(name, ring+strconv.FormatUint(count%store.OutputLimit, 10))
	value, err := format.EncodeOutput(key, &output)
	if err != nil {
		return err
	}
	needed := len(t.writes)
	t.put(outputBucket, key, value)
	t.putNumber(outputBucket, format.PositionKey(name, ring), count+1)
	t.writes, t.optional = t.writes[:needed:needed], t.writes[needed:]
	return nil
}

// now is the wall clock in the form that a stored time reads back in.
func now() time.Time { return time.Now().UTC() }
