package wire

import (
	"encoding/binary"
	"math"
	"time"
)

// Positional reads the body of version 1: fields in a fixed order, each made of unsigned
// varints. After a bad field, the rest read as zero.
type Positional struct {
	in     []byte
	failed bool
}

// DecodePositional reads the fields of a value found under key. They keep no reference to it.
func DecodePositional(key, value []byte, fields func(*Positional)) error {
	body, err := unseal(true, key, value)
	if err != nil {
		return err
	}
	p := Positional{in: body}
	fields(&p)
	if p.failed || len(p.in) > 0 {
		return ErrMalformed
	}
	return nil
}

// Uint64 reads a number.
func (p *Positional) Uint64(v *uint64) { *v = p.upTo(math.MaxUint64) }

// Below reads a number from 0 up to, and not including, limit.
func (p *Positional) Below(v *int, limit int) { *v = int(p.upTo(uint64(limit - 1))) }

// Count reads a number that is far from overflowing.
func (p *Positional) Count(v *int) { p.Below(v, math.MaxInt/2) }

// Bool reads 0 or 1.
func (p *Positional) Bool(v *bool) { OneOf(p, v, false, true) }

// Duration reads nanoseconds.
func (p *Positional) Duration(v *time.Duration) { *v = time.Duration(p.upTo(math.MaxInt64)) }

// Time reads nanoseconds since 1970, with 0 for the zero time.
func (p *Positional) Time(v *time.Time) { *v = timeAt(p.upTo(math.MaxUint64)) }

// String reads a length and that many bytes.
func (p *Positional) String(v *string) {
	n := p.length()
	*v, p.in = string(p.in[:n]), p.in[n:]
}

// length reads the size of something that takes at least a byte for each item, so that a
// value can never ask for more memory than its own size justifies.
func (p *Positional) length() int {
	n := p.upTo(math.MaxInt)
	if n > uint64(len(p.in)) {
		p.in, p.failed = nil, true
		return 0
	}
	return int(n)
}

func (p *Positional) upTo(most uint64) uint64 {
	n, size := binary.Uvarint(p.in)
	if size <= 0 || n > most {
		p.in, p.failed = nil, true
		return 0
	}
	p.in = p.in[size:]
	return n
}

// OneOf reads a value as its index among choices.
func OneOf[T any](p *Positional, v *T, choices ...T) { *v = choices[p.upTo(uint64(len(choices)-1))] }

// Sequence reads a length and then each item.
func Sequence[T any](p *Positional, list *[]T, item func(*T)) {
	for range p.length() {
		*list = append(*list, *new(T))
		item(&(*list)[len(*list)-1])
	}
}
