package format

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"cb/internal/breaker"
	"cb/store"
	"cb/store/internal/wire"
)

// A circuit's ended days and outages are two rings of positions, like its history. Each ring is
// divided into chunks, days0 to days16 and outages0 to outages4, so that a reader can fetch
// only the newest days.
//
// A chunk can outlive its circuit, as when a server evicts the record. So
// each value bears the time at which its circuit was created, and counts only for that circuit.

// ChunkSize is how many positions a chunk has. A full one of quiet days fits half a page of a state file.
const ChunkSize = 25

// Chunk is the values in a chunk's positions, with nil for one that is empty or stays as it is.
type Chunk [ChunkSize][]byte

// Chunks are a circuit's chunks by name.
type Chunks map[string]*Chunk

// At gives the chunk with a name, which it adds if need be.
func (cs Chunks) At(name string) *Chunk {
	if cs[name] == nil {
		cs[name] = new(Chunk)
	}
	return cs[name]
}

type ring struct {
	prefix string
	size   int
}

var (
	dayRing    = ring{"days", store.DayLimit}
	outageRing = ring{"outages", store.OutageLimit}
)

func (r ring) place(serial int) (chunk string, position int) {
	return r.prefix + strconv.Itoa(serial%r.size/ChunkSize), serial % ChunkSize
}

// oldest gives the first of the last n serials, when there have been count.
func (r ring) oldest(count, n int) int { return max(count-min(n, r.size), 0) }

// chunks names those that hold the last n serials.
func (r ring) chunks(count, n int) (names []string) {
	for serial := r.oldest(count, n); serial < count; serial += ChunkSize - serial%ChunkSize {
		if name, _ := r.place(serial); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// ChunksToRead names the chunks that hold a circuit's outages and so many of its last days.
func ChunksToRead(c *breaker.Circuit, days int) []string {
	return append(dayRing.chunks(c.Past.Days, days), outageRing.chunks(c.Past.Outages, outageRing.size)...)
}

// AllChunks names every chunk that a circuit can have.
func AllChunks() []string {
	return ChunksToRead(&breaker.Circuit{Past: breaker.Past{Days: dayRing.size, Outages: outageRing.size}}, dayRing.size)
}

// EncodePast gives the positions that these days and outages overwrite.
func EncodePast(c *breaker.Circuit, p store.Past) (Chunks, error) {
	chunks := Chunks{}
	var failure error
	put := func(r ring, serial int, fields func(*wire.Fields)) {
		name, position := r.place(serial)
		value, err := wire.Encode([]byte(name), stamped(&c.Created, fields))
		if chunks.At(name)[position] = value; err != nil {
			failure = fmt.Errorf("the past of %q: %w", c.Name, err)
		}
	}
	for _, d := range p.Days {
		put(dayRing, d.Serial, func(f *wire.Fields) { dayFields(f, &d) })
	}
	for _, o := range p.Outages {
		put(outageRing, o.Serial, func(f *wire.Fields) { pastOutageFields(f, &o) })
	}
	return chunks, failure
}

// DecodePast gives a circuit's outages and so many of its last days, from the chunks and from
// those that are in none yet. Some may be missing, since a server can evict a chunk.
func DecodePast(c *breaker.Circuit, days int, chunks Chunks, unsaved store.Past) (p store.Past, err error) {
	p.Days, err = decodeRing(c, dayRing, dayRing.oldest(c.Past.Days, days), c.Past.Days, chunks, unsaved.Days,
		dayFields, func(d *breaker.Day) int { return d.Serial })
	if err != nil {
		return p, err
	}
	p.Outages, err = decodeRing(c, outageRing, outageRing.oldest(c.Past.Outages, outageRing.size), c.Past.Outages, chunks, unsaved.Outages,
		pastOutageFields, func(o *breaker.PastOutage) int { return o.Serial })
	return p, err
}

// decodeRing gives the items with the serials from first up to, and not including, end.
func decodeRing[T any](c *breaker.Circuit, r ring, first, end int, chunks Chunks, unsaved []T,
	fields func(*wire.Fields, *T), serialOf func(*T) int,
) (items []T, _ error) {
	items = slices.Grow(items, end-first)
	var chunk *Chunk
	var key []byte
	var item T
	var created time.Time
	itemFields := stamped(&created, func(f *wire.Fields) { fields(f, &item) })
	for serial := first; serial < end; serial++ {
		position := serial % ChunkSize
		if serial == first || position == 0 {
			name, _ := r.place(serial)
			chunk, key = chunks[name], []byte(name)
		}
		if at := slices.IndexFunc(unsaved, func(item T) bool { return serialOf(&item) == serial }); at >= 0 {
			items = append(items, unsaved[at])
			continue
		}
		if chunk == nil || chunk[position] == nil {
			continue
		}
		item, created = *new(T), time.Time{}
		if err := wire.Decode(key, chunk[position], itemFields); err != nil {
			return nil, fmt.Errorf("the past of %q is %w", c.Name, err)
		}
		if created.Equal(c.Created) && serialOf(&item) == serial {
			items = append(items, item)
		}
	}
	return items, nil
}

func stamped(created *time.Time, fields func(*wire.Fields)) func(*wire.Fields) {
	return func(f *wire.Fields) {
		f.Time(1, created)
		f.Struct(2, fields)
	}
}

// EncodeChunk gives a whole chunk as one value to keep under key.
func EncodeChunk(key []byte, chunk *Chunk) ([]byte, error) {
	return wire.Encode(key, func(f *wire.Fields) { chunkFields(f, chunk) })
}

// DecodeChunk reads what EncodeChunk wrote. It gives an empty chunk for a nil value.
func DecodeChunk(key, value []byte) (*Chunk, error) {
	chunk := new(Chunk)
	if value == nil {
		return chunk, nil
	}
	if err := wire.Decode(key, value, func(f *wire.Fields) { chunkFields(f, chunk) }); err != nil {
		return nil, fmt.Errorf("a circuit's past is %w", err)
	}
	return chunk, nil
}

func chunkFields(f *wire.Fields, chunk *Chunk) {
	for position := range chunk {
		value := string(chunk[position])
		if f.String(wire.Tag(position+1), &value); f.Reading() && value != "" {
			chunk[position] = []byte(value)
		}
	}
}
