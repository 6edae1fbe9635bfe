package file

import (
	"cmp"
	"context"

	"cb/internal/breaker"
	"cb/store"
	"cb/store/internal/format"
)

// A chunk of days or outages is one value. With a key for each day, the circuit's name and
// bbolt's half-filled pages would take several times the room of the days themselves.

// Pasts implements store.Reader.
func (s *Store) Pasts(ctx context.Context, circuits []*breaker.Circuit, days int) ([]store.Past, error) {
	pasts := make([]store.Past, len(circuits))
	var unreadable store.UnreadableError
	err := s.transact(ctx, false, func(t *tx) error {
		unreadable = store.UnreadableError{}
		for i, c := range circuits {
			chunks := format.Chunks{}
			for _, name := range format.ChunksToRead(c, days) {
				key := format.PositionKey(c.Name, name)
				value, err := t.get(pastBucket, key)
				if err != nil {
					return err
				}
				chunks[name], err = format.DecodeChunk(key, value)
				unreadable.Add(c.Name, err)
			}
			past, err := format.DecodePast(c, days, chunks, store.Past{})
			if unreadable.Add(c.Name, err); unreadable.Causes[c.Name] == nil {
				pasts[i] = past
			}
		}
		return nil
	})
	return pasts, cmp.Or(err, unreadable.OrNil())
}

// keepPast adds the days and the outages that an event has ended to their chunks.
func (t *tx) keepPast(ev *breaker.Event) error {
	changes, err := format.EncodePast(&ev.Circuit, store.Past{Days: ev.EndedDays, Outages: ev.EndedOutages})
	if err != nil {
		return err
	}
	for name, change := range changes {
		key := format.PositionKey(ev.Circuit.Name, name)
		value, err := t.get(pastBucket, key)
		if err != nil {
			return err
		}
		chunk, err := format.DecodeChunk(key, value)
		if err != nil {
			continue // it is a newer release's, and not worth a run's result
		}
		for position := range change {
			if change[position] != nil {
				chunk[position] = change[position]
			}
		}
		if value, err = format.EncodeChunk(key, chunk); err != nil {
			return err
		}
		t.put(pastBucket, key, value)
	}
	return nil
}
