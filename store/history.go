package store

import (
	"fmt"

	"cb/internal/breaker"
	"cb/internal/wire"
)

// A history is a ring: the circuit's nth entry lies in slot n mod HistoryLimit.
// A run overwrites one slot, and never reads or deletes any.

// slotKey keeps a circuit's slots together. No name holds a NUL.
func slotKey(name string, slot int) []byte {
	return append([]byte(name), 0, byte(slot))
}

// latestEntry gives the slot and the value of the circuit's newest entry.
func latestEntry(c *breaker.Circuit) (slot int, value []byte) {
	slot = max(c.Entries-1, 0) % HistoryLimit
	return slot, wire.EncodePositional(slotKey(c.Name, slot), func(w *wire.Positional) { entryFields(w, &c.Latest) })
}

// unroll decodes a circuit's ring, oldest entry first.
func unroll(c *breaker.Circuit, valueIn func(slot int) []byte) ([]breaker.Entry, error) {
	var entries []breaker.Entry
	for n := max(c.Entries-HistoryLimit, 0); n < c.Entries; n++ {
		slot := n % HistoryLimit
		value := valueIn(slot)
		if value == nil {
			continue // a server can evict a history and keep its circuit
		}
		var e breaker.Entry
		if err := wire.DecodePositional(slotKey(c.Name, slot), value, func(w *wire.Positional) { entryFields(w, &e) }); err != nil {
			return nil, fmt.Errorf("the history of %q is %w", c.Name, err)
		}
		entries = append(entries, e)
	}
	return entries, nil
}
