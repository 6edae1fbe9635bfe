package wire

import (
	"encoding/binary"
	"math"
	"time"
)

// The kinds of field. Those that write leave their argument as it is.

// Uint64 codes a number.
func (f *Fields) Uint64(tag Tag, v *uint64) {
	if f.reading {
		next, _ := f.take(tag, 0)
		*v = next.number
	} else if *v != 0 {
		f.put(tag, 0, *v)
	}
}

// bounded codes a number below limit.
func bounded[T ~int | ~int64](f *Fields, tag Tag, v *T, limit uint64) {
	n := uint64(*v)
	f.Uint64(tag, &n)
	if n >= limit {
		f.reject(tag)
	} else if f.reading {
		*v = T(n)
	}
}

// Below codes a number from 0 up to, and not including, limit.
func (f *Fields) Below(tag Tag, v *int, limit int) { bounded(f, tag, v, uint64(limit)) }

// Count codes a number that is not negative and is far from overflowing.
func (f *Fields) Count(tag Tag, v *int) { bounded(f, tag, v, math.MaxInt/2) }

// Duration codes nanoseconds, which are not negative.
func (f *Fields) Duration(tag Tag, v *time.Duration) { bounded(f, tag, v, 1<<63) }

// Bool codes 0 or 1.
func (f *Fields) Bool(tag Tag, v *bool) {
	n := 0
	if *v {
		n = 1
	}
	f.Below(tag, &n, 2)
	if f.reading {
		*v = n == 1
	}
}

// Float codes a finite number that is not negative.
func (f *Fields) Float(tag Tag, v *float64) {
	bits := int64(math.Float64bits(*v + 0)) // adding 0 turns -0 into 0
	bounded(f, tag, &bits, math.Float64bits(math.Inf(1)))
	if f.reading {
		*v = math.Float64frombits(uint64(bits))
	}
}

// Time codes nanoseconds since 1970, with 0 for the zero time. It reads as UTC.
func (f *Fields) Time(tag Tag, v *time.Time) {
	n := f.nanoseconds(tag, *v)
	f.Uint64(tag, &n)
	if f.reading {
		*v = timeAt(n)
	}
}

func (f *Fields) nanoseconds(tag Tag, t time.Time) uint64 {
	if t.IsZero() {
		return 0
	}
	if !time.Unix(0, t.UnixNano()).Equal(t) { // beyond the years 1678 to 2262
		f.reject(tag)
	}
	return uint64(t.UnixNano())
}

func timeAt(nanoseconds uint64) time.Time {
	if nanoseconds == 0 {
		return time.Time{}
	}
	return time.Unix(0, int64(nanoseconds)).UTC()
}

// String codes any bytes. A word from a list is coded as a string too, so that the list can grow.
func (f *Fields) String(tag Tag, v *string) {
	if f.reading {
		next, _ := f.take(tag, sizedBit)
		*v = string(next.payload)
	} else if *v != "" {
		f.put(tag, sizedBit, uint64(len(*v)))
		f.out = append(f.out, *v...)
	}
}

// Uint64s codes a list of numbers as one field.
func (f *Fields) Uint64s(tag Tag, v *[]uint64) {
	if !f.reading {
		var packed []byte
		for _, n := range *v {
			packed = binary.AppendUvarint(packed, n)
		}
		f.String(tag, new(string(packed)))
		return
	}
	next, _ := f.take(tag, sizedBit)
	for packed := next.payload; len(packed) > 0; {
		n, size := binary.Uvarint(packed)
		if size <= 0 {
			f.reject(tag)
			return
		}
		*v, packed = append(*v, n), packed[size:]
	}
}

// Times codes a list of times, each as its distance from the one before.
func (f *Fields) Times(tag Tag, v *[]time.Time) {
	var steps []uint64
	var at uint64
	for _, t := range *v {
		next := f.nanoseconds(tag, t)
		steps, at = append(steps, next-at), next
	}
	f.Uint64s(tag, &steps)
	if f.reading && len(steps) > 0 {
		*v = make([]time.Time, len(steps))
		for i, step := range steps {
			at += step
			(*v)[i] = timeAt(at)
		}
	}
}
