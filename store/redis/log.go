package redis

import (
	"fmt"
	"strconv"
	"time"

	"cb/internal/breaker"
	"cb/store"
	"cb/store/internal/format"
	"cb/store/internal/wire"
)

// stored is a circuit as a script finds it.
type stored struct {
	Record []byte // nil if there is none
	Log    string
}

// replayed is a circuit with its log applied.
type replayed struct {
	circuit breaker.Circuit
	logged  []breaker.Entry // the entries that the log's ops made
	ended   store.Past      // the days and outages that they handed over
	lastID  string          // of the last op
	own     *breaker.Event  // what came of the op that was asked about
}

// replay applies a log to a record.
func (s *Store) replay(name string, found stored, ownID string) (r replayed, err error) {
	if r.circuit, err = format.DecodeCircuit(name, found.Record); err != nil {
		return r, s.leftAlone(err, "circuit", name)
	}
	for log := found.Log; log != ""; {
		var next item
		if next, log, err = cutItem(name, log); err != nil {
			return r, s.leftAlone(err, "log", name)
		}
		r.lastID = next.id
		ev, err := store.Try(&r.circuit, next.op, next.time)
		if next.id == ownID && err != nil {
			return r, err
		}
		if next.id == ownID {
			r.own = new(ev) // a copy, or every op's event would be put on the heap
		}
		if ev.Changed { // an op that fails does so for every reader, and changes nothing
			r.add(&ev)
		}
	}
	return r, nil
}

// add takes in what came of an op. A skip amends the entry of the skips before it, so it
// takes that one's place.
func (r *replayed) add(ev *breaker.Event) {
	r.circuit = ev.Circuit
	r.ended.Add(ev)
	for _, e := range ev.Logged {
		if last := len(r.logged) - 1; last >= 0 && e.Outcome == breaker.Skipped && r.logged[last].Serial == e.Serial {
			r.logged = r.logged[:last]
		}
		r.logged = append(r.logged, e)
	}
}

// hashField is a value to be saved in the circuit's hash of a kind.
type hashField struct {
	Kind, Name string
	Value      []byte
}

// encode gives the record, which is nil for a circuit that does not exist, and the fields that change.
func (r *replayed) encode() (record []byte, fields []hashField, _ error) {
	fields, err := r.pastFields()
	if err != nil {
		return nil, nil, err
	}
	entries, err := format.EncodeEntries(r.circuit.Name, r.logged)
	for position, value := range entries {
		fields = append(fields, hashField{"history", position, value})
	}
	if err == nil && r.circuit.Exists() {
		record, err = format.EncodeCircuit(&r.circuit)
	}
	return record, fields, err
}

func (s *Store) leftAlone(err error, kind, name string) error {
	return fmt.Errorf("%w; its key %q was left alone", err, s.keyOf(kind, name))
}

// item is an op in a log.
type item struct {
	id   string
	time time.Time // when the server took it
	op   breaker.Op
}

func cutItem(name, log string) (first item, rest string, err error) {
	const headSize = idSize + stampSize + lengthSize
	head, rest := log[:min(headSize, len(log))], log[min(headSize, len(log)):]
	size, err := strconv.Atoi(head[max(len(head)-lengthSize, 0):])
	if err != nil || len(head) < headSize || size < 0 || size > len(rest) {
		return first, "", fmt.Errorf("the log of %q is %w", name, wire.ErrCorrupt)
	}
	first = item{id: head[:idSize], time: timeOf(head[idSize:])}
	first.op, err = format.DecodeOp(name, []byte(rest[:size]))
	return first, rest[size:], err
}

// cutStamp splits a value that begins with the server's time.
func cutStamp(value string) (at time.Time, rest []byte) {
	size := min(stampSize, len(value))
	microseconds, _ := strconv.ParseInt(value[:size], 10, 64) // what follows a bad one has a checksum to fail
	return time.UnixMicro(microseconds).UTC(), []byte(value[size:])
}

func timeOf(stamp string) time.Time {
	at, _ := cutStamp(stamp)
	return at
}
