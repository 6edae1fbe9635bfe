package wire

import (
	"encoding/binary"
	"math"
	"slices"
	"time"
)

// Positional is the body of version 1: fields in a fixed order, each made of unsigned
// varints. It writes the fields that it is shown, or reads into them. After a bad
// field, the rest read as zero.
type Positional struct {
	buf     []byte
	reading bool
	failed  bool
}

// EncodePositional frames the fields as a value to be kept under key.
func EncodePositional(key []byte, fields func(*Positional)) []byte {
	var c Positional
	fields(&c)
	return Seal(PositionalVersion, key, c.buf)
}

// DecodePositional fills the fields from a value found under key. They keep no
// reference to it.
func DecodePositional(key, value []byte, fields func(*Positional)) error {
	body, err := unseal(PositionalVersion, key, value)
	if err != nil {
		return err
	}
	c := Positional{buf: body, reading: true}
	fields(&c)
	if c.failed || len(c.buf) > 0 {
		return ErrMalformed
	}
	return nil
}

// Uint64 codes a number.
func (c *Positional) Uint64(v *uint64) {
	if !c.reading {
		c.buf = binary.AppendUvarint(c.buf, *v)
		return
	}
	var size int
	*v, size = binary.Uvarint(c.buf)
	if size <= 0 {
		c.fail()
		return
	}
	c.buf = c.buf[size:]
}

// Below codes a number from 0 up to, and not including, limit.
func (c *Positional) Below(v *int, limit int) { *v = int(c.below(uint64(*v), uint64(limit))) }

// Count codes a number that is not negative and is far from overflowing.
func (c *Positional) Count(v *int) { c.Below(v, math.MaxInt/2) }

// Bool codes 0 or 1.
func (c *Positional) Bool(v *bool) { OneOf(c, v, false, true) }

// Duration codes nanoseconds, which are not negative.
func (c *Positional) Duration(v *time.Duration) { *v = time.Duration(c.below(uint64(*v), 1<<63)) }

// Time codes nanoseconds since 1970, with 0 for the zero time. It reads as UTC.
func (c *Positional) Time(v *time.Time) {
	var n uint64
	if !v.IsZero() {
		n = uint64(v.UnixNano())
	}
	c.Uint64(&n)
	if c.reading && n != 0 {
		*v = time.Unix(0, int64(n)).UTC()
	}
}

// String codes a length and that many bytes.
func (c *Positional) String(v *string) {
	n := len(*v)
	c.length(&n)
	if c.reading {
		*v, c.buf = string(c.buf[:n]), c.buf[n:]
	} else {
		c.buf = append(c.buf, *v...)
	}
}

// length codes the size of something that takes at least a byte for each item,
// so that what is read can never ask for more memory than its input justifies.
func (c *Positional) length(n *int) {
	c.Count(n)
	if c.reading && *n > len(c.buf) {
		*n = 0
		c.fail()
	}
}

func (c *Positional) below(n, limit uint64) uint64 {
	c.Uint64(&n)
	if c.reading && n >= limit {
		c.fail()
		return 0
	}
	return n
}

func (c *Positional) fail() { c.buf, c.failed = nil, true }

// OneOf codes a value as its index among choices.
func OneOf[T comparable](c *Positional, v *T, choices ...T) {
	i := slices.Index(choices, *v)
	c.Below(&i, len(choices))
	if c.reading {
		*v = choices[i]
	}
}

// Sequence codes a length and then each item.
func Sequence[T any](c *Positional, list *[]T, item func(*T)) {
	n := len(*list)
	c.length(&n)
	if c.reading && n > 0 {
		*list = make([]T, n)
	}
	for i := range *list {
		item(&(*list)[i])
	}
}
