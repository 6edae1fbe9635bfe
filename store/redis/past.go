package redis

import (
	"context"
	"strconv"
	"strings"

	"cb/internal/breaker"
	"cb/store"
	"cb/store/internal/format"
)

// pastsScript takes pairs of a name and the chunks that are wanted, with spaces between them.
const pastsScript = `
local found = {}
for i = 2, #ARGV, 2 do
	local name, chunks = ARGV[i], {}
	for chunk in string.gmatch(ARGV[i + 1], '%S+') do chunks[#chunks + 1] = fields(chunk, name) end
	local log = peek('log', name)
	found[i / 2] = {log and peek('circuit', name), log, chunks}
end
return found`

// Pasts implements store.Reader. A day or an outage that a circuit knows of is in its chunk
// or, until someone saves the log, comes of an op there.
func (s *Store) Pasts(ctx context.Context, circuits []*breaker.Circuit, days int) ([]store.Past, error) {
	var args []any
	wanted := make([][]string, len(circuits))
	for i, c := range circuits {
		wanted[i] = format.ChunksToRead(c, days)
		args = append(args, c.Name, strings.Join(wanted[i], " "))
	}
	r, err := s.eval(ctx, pastsScript, args...)
	if err != nil {
		return nil, err
	}
	pasts := make([]store.Past, len(circuits))
	var unreadable store.UnreadableError
	for i, c := range circuits {
		pasts[i], err = s.decodePast(c, days, wanted[i], r.list(i))
		unreadable.Add(c.Name, err)
	}
	return pasts, unreadable.OrNil()
}

func (s *Store) decodePast(c *breaker.Circuit, days int, wanted []string, stored reply) (store.Past, error) {
	f, err := s.fold(c.Name, stored.bytes(0), stored.text(1), "")
	if err != nil {
		return store.Past{}, err
	}
	if !f.circuit.Created.Equal(c.Created) {
		f.ended = store.Past{} // the circuit has been forgotten, and this is another
	}
	chunks := format.Chunks{}
	for i, name := range wanted {
		fields, err := s.hashOf(stored.list(2).at(i), name, c.Name)
		if err != nil {
			return store.Past{}, err
		}
		for field, value := range fields {
			if place, err := strconv.ParseUint(field, 10, 8); err == nil && place < format.ChunkSize {
				chunks.At(name)[place] = []byte(value)
			}
		}
	}
	past, err := format.DecodePast(c, days, chunks, f.ended)
	if err != nil {
		return store.Past{}, err
	}
	return past, nil
}

// pastSlots gives the kind of key, the field and the value for each day and outage that the log has ended.
func (f *folded) pastSlots() (slots []any, _ error) {
	chunks, err := format.EncodePast(&f.circuit, f.ended)
	for name, chunk := range chunks {
		for slot, value := range chunk {
			if value != nil {
				slots = append(slots, name, slot, value)
			}
		}
	}
	return slots, err
}
