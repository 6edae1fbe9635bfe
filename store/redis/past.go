package redis

import (
	"context"
	"strconv"

	"cb/internal/breaker"
	"cb/store"
	"cb/store/internal/format"
)

// Pasts implements store.Reader. A day or an outage that a circuit knows of is in its chunk
// or, until someone saves the log, comes of an op there.
func (s *Store) Pasts(ctx context.Context, circuits []*breaker.Circuit, days int) ([]store.Past, error) {
	var args hashesArgs
	for _, c := range circuits {
		args.Circuits = append(args.Circuits, wantedHashes{c.Name, format.ChunksToRead(c, days)})
	}
	found, err := hashesScript.run(ctx, s, args)
	if err != nil {
		return nil, err
	}
	pasts := make([]store.Past, len(circuits))
	var unreadable store.UnreadableError
	for i, c := range circuits {
		past, err := s.decodePast(c, days, args.Circuits[i].Kinds, found[i])
		if unreadable.Add(c.Name, err); err == nil {
			pasts[i] = past
		}
	}
	return pasts, unreadable.OrNil()
}

func (s *Store) decodePast(c *breaker.Circuit, days int, kinds []string, found withHashes) (store.Past, error) {
	r, err := s.replay(c.Name, found.Stored, "")
	if err != nil {
		return store.Past{}, err
	}
	if !r.circuit.Created.Equal(c.Created) {
		r.ended = store.Past{} // the circuit has been forgotten, and this is another
	}
	chunks := format.Chunks{}
	for i, kind := range kinds {
		fields, err := s.fieldsOf(found.Hashes[i], kind, c.Name)
		if err != nil {
			return store.Past{}, err
		}
		for field, value := range fields {
			if position, err := strconv.ParseUint(field, 10, 8); err == nil && position < format.ChunkSize {
				chunks.At(kind)[position] = []byte(value)
			}
		}
	}
	return format.DecodePast(c, days, chunks, r.ended)
}

// pastFields gives the fields for the days and outages that the log has ended.
func (r *replayed) pastFields() (fields []hashField, _ error) {
	chunks, err := format.EncodePast(&r.circuit, r.ended)
	for kind, chunk := range chunks {
		for position, value := range chunk {
			if value != nil {
				fields = append(fields, hashField{kind, strconv.Itoa(position), value})
			}
		}
	}
	return fields, err
}
