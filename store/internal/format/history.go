package format

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"cb/internal/breaker"
	"cb/store"
	"cb/store/internal/wire"
)

// A history is two rings of positions: h0 to h99 for all entries, and f0 to f99 for the
// failures. A change overwrites positions, and never reads or deletes any.
//
// Format 1 had one ring, whose positions are named by a single byte. That ring is left as it
// is, so a migration copies nothing, and its failures stay until newer ones replace them.

// Positions are the values of one circuit's history, by the name of their position.
type Positions map[string][]byte

// PositionKey keeps a circuit's positions together. No name holds a NUL.
func PositionKey(name, position string) []byte { return []byte(name + "\x00" + position) }

// EncodeEntries gives the positions that these entries overwrite.
func EncodeEntries(name string, entries []breaker.Entry) (Positions, error) {
	newest := map[string]*breaker.Entry{}
	for i, e := range entries {
		newest["h"+strconv.Itoa(e.Serial%store.HistoryLimit)] = &entries[i]
		if e.Outcome == breaker.Failure {
			newest["f"+strconv.Itoa(e.FailureSerial%store.HistoryLimit)] = &entries[i]
		}
	}
	positions := Positions{}
	for position, e := range newest {
		value, err := wire.Encode(PositionKey(name, position), func(f *wire.Fields) { entryFields(f, e) })
		if err != nil {
			return nil, fmt.Errorf("the history of %q: %w", name, err)
		}
		positions[position] = value
	}
	return positions, nil
}

// DecodeHistory puts a circuit's positions in order, with entries that are in none yet. Positions
// may be missing, since a server can evict a history and keep its circuit.
func DecodeHistory(c *breaker.Circuit, positions Positions, unsaved []breaker.Entry) (h store.History, _ error) {
	bySerial := make(map[int]breaker.Entry, len(positions))
	for position, value := range positions {
		e, err := decodeEntry(c, position, value)
		if err != nil {
			return h, fmt.Errorf("the history of %q is %w", c.Name, err)
		}
		// An inherited entry of skips may have been added to since.
		if e.Serial >= 0 && e.Serial < c.Entries && e.Count >= bySerial[e.Serial].Count {
			bySerial[e.Serial] = e
		}
	}
	for _, e := range unsaved {
		bySerial[e.Serial] = e
	}
	for _, serial := range slices.Sorted(maps.Keys(bySerial)) {
		e := bySerial[serial]
		if serial >= c.Entries-store.HistoryLimit {
			h.Entries = append(h.Entries, e)
		}
		if e.Outcome == breaker.Failure {
			h.Failures = append(h.Failures, e)
		}
	}
	h.Failures = h.Failures[max(len(h.Failures)-store.HistoryLimit, 0):]
	return h, nil
}

func decodeEntry(c *breaker.Circuit, position string, value []byte) (e breaker.Entry, err error) {
	if len(position) != 1 {
		err = wire.Decode(PositionKey(c.Name, position), value, func(f *wire.Fields) { entryFields(f, &e) })
		return e, err
	}
	e, err = decodeEntry1(PositionKey(c.Name, position), value)
	last := c.Inherited - 1
	e.Serial = last - (last+store.HistoryLimit-int(position[0]))%store.HistoryLimit
	return e, err
}

func entryFields(f *wire.Fields, e *breaker.Entry) {
	f.Count(1, &e.Serial)
	f.Count(2, &e.FailureSerial)
	f.Time(3, &e.Time)
	f.Time(4, &e.Since)
	f.String(5, (*string)(&e.Outcome))
	f.String(6, &e.Reason)
	f.String(7, &e.Cause)
	f.Count(8, &e.Count)
	f.String(9, &e.Host)
	f.Below(10, &e.ExitCode, exitCodes)
	f.Duration(11, &e.Duration)
	f.Count(12, &e.Attempts)
	f.Bool(13, &e.Late)
	f.String(14, (*string)(&e.Change))
	usageFields(f, 15, &e.Usage)
	f.String(17, &e.User)
	f.String(18, &e.Step)
	f.Bool(19, &e.Idle)
	f.Bool(20, &e.Observed)
}
