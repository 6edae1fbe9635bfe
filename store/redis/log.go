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

// folded is a circuit with its log applied.
type folded struct {
	circuit breaker.Circuit
	logged  []breaker.Entry // the entries that the log's ops made
	ended   store.Past      // the days and outages that they handed over
	last    string          // the ID of the last op
	own     *breaker.Event  // what came of the op that was asked about
}

// fold applies a log to a record.
func (s *Store) fold(name string, record []byte, log, ownID string) (f folded, err error) {
	if f.circuit, err = format.DecodeCircuit(name, record); err != nil {
		return f, s.leftAlone(err, "circuit", name)
	}
	for log != "" {
		var next item
		if next, log, err = cutItem(name, log); err != nil {
			return f, s.leftAlone(err, "log", name)
		}
		f.last = next.id
		ev, err := store.Try(&f.circuit, next.op, next.time)
		if next.id == ownID && err != nil {
			return f, err
		}
		if next.id == ownID {
			f.own = new(ev) // a copy, or every op's event would be put on the heap
		}
		if ev.Changed { // an op that fails does so for every reader, and changes nothing
			f.add(&ev)
		}
	}
	return f, nil
}

// add takes in what came of an op. A skip amends the entry of the skips before it, so it
// takes that one's place.
func (f *folded) add(ev *breaker.Event) {
	f.circuit = ev.Circuit
	f.ended.Add(ev)
	for _, e := range ev.Logged {
		if last := len(f.logged) - 1; last >= 0 && e.Outcome == breaker.Skipped && f.logged[last].Serial == e.Serial {
			f.logged = f.logged[:last]
		}
		f.logged = append(f.logged, e)
	}
}

// encode gives the record, which is nil for a circuit that does not exist, and for each slot
// that changes the kind of its key, its field and its value.
func (f *folded) encode() (record []byte, slots []any, _ error) {
	slots, err := f.pastSlots()
	if err != nil {
		return nil, nil, err
	}
	entries, err := format.EncodeEntries(f.circuit.Name, f.logged)
	for slot, value := range entries {
		slots = append(slots, "history", slot, value)
	}
	if err == nil && f.circuit.Exists() {
		record, err = format.EncodeCircuit(&f.circuit)
	}
	return record, slots, err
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
