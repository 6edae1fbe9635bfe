package wire

import (
	"encoding/binary"
	"math"
	"time"
)

// Codec writes the fields that it is shown, or reads into them. Every field is
// made of unsigned varints. After a bad field, the rest read as zero.
type Codec struct {
	buf     []byte
	reading bool
	failed  bool
}

// Uint64 codes a number.
func (c *Codec) Uint64(v *uint64) {
	if !c.reading {
		c.buf = binary.AppendUvarint(c.buf, *v)
		return
	}
	var size int
	if *v, size = binary.Uvarint(c.buf); size <= 0 {
		c.fail()
		return
	}
	c.buf = c.buf[size:]
}

// Below codes a number from 0 up to, and not including, limit.
func (c *Codec) Below(v *int, limit int) { *v = int(c.below(uint64(*v), uint64(limit))) }

// Count codes a number that is not negative and is far from overflowing.
func (c *Codec) Count(v *int) { c.Below(v, math.MaxInt/2) }

// Bool codes 0 or 1.
func (c *Codec) Bool(v *bool) { OneOf(c, v, false, true) }

// Duration codes nanoseconds, which are not negative.
func (c *Codec) Duration(v *time.Duration) { *v = time.Duration(c.below(uint64(*v), 1<<63)) }

// Time codes nanoseconds since 1970, with 0 for the zero time. It reads as UTC.
func (c *Codec) Time(v *time.Time) {
	var n uint64
	if !v.IsZero() {
		n = uint64(v.UnixNano())
	}
	if c.Uint64(&n); c.reading && n != 0 {
		*v = time.Unix(0, int64(n)).UTC()
	}
}

// String codes a length and that many bytes.
func (c *Codec) String(v *string) {
	n := len(*v)
	if c.length(&n); c.reading {
		*v, c.buf = string(c.buf[:n]), c.buf[n:]
	} else {
		c.buf = append(c.buf, *v...)
	}
}

// length codes the size of something that takes at least a byte for each item,
// so that what is read can never ask for more memory than its input justifies.
func (c *Codec) length(n *int) {
	if c.Count(n); c.reading && *n > len(c.buf) {
		*n = 0
		c.fail()
	}
}

func (c *Codec) below(n, limit uint64) uint64 {
	if c.Uint64(&n); c.reading && n >= limit {
		c.fail()
		return 0
	}
	return n
}

func (c *Codec) fail() { c.buf, c.failed = nil, true }
