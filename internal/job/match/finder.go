package match

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// finder looks for any of several literals in one pass, and reads only a part of the text.
//
// It samples a few bytes at each stride. The stride is so short that every occurrence of a
// literal holds a whole sample, so a literal needs comparing only where a sample is a piece of it.
type finder struct {
	literals [][]byte
	anyCase  bool
	stride   int
	mask     uint32                // keeps the bytes of a sample
	table    [1 << hashBits]uint16 // by the hash of a sample: an index into buckets
	buckets  [][]piece             // the first is empty
}

// piece is a place in a literal at which a sample may fall.
type piece struct {
	literal []byte
	offset  int
}

const (
	hashBits = 13
	word     = 4    // the bytes that are read for a sample
	caseBit  = 0x20 // tells A from a, so a sample leaves it out
)

// newFinder takes literals that are not empty.
func newFinder(literals [][]byte, anyCase bool) *finder {
	length := shortest(literals)
	sample := min(length, max(3, length/2), word)
	f := &finder{
		literals: literals, anyCase: anyCase, buckets: [][]piece{nil},
		stride: length - sample + 1, mask: uint32(1<<(8*sample)-1) &^ (caseBit * 0x01010101),
	}
	for _, literal := range literals {
		for offset := range f.stride {
			bucket := &f.table[hash(sampleAt(literal, offset), f.mask)]
			if *bucket == 0 {
				*bucket, f.buckets = uint16(len(f.buckets)), append(f.buckets, nil)
			}
			f.buckets[*bucket] = append(f.buckets[*bucket], piece{literal, offset})
		}
	}
	return f
}

// sampleAt pads a sample that the end of the text cuts short.
func sampleAt(text []byte, at int) *[word]byte {
	var sample [word]byte
	copy(sample[:], text[at:])
	return &sample
}

// hash is Fibonacci hashing.
func hash(sample *[word]byte, mask uint32) uint32 {
	return binary.LittleEndian.Uint32(sample[:]) & mask * 0x9e3779b1 >> (32 - hashBits)
}

// find gives a place within the first occurrence of a literal, or -1.
func (f *finder) find(text []byte) int {
	if only := f.literals[0]; len(f.literals) == 1 && !f.anyCase && only[0]&caseBit == 0 {
		return bytes.Index(text, only) // which is quicker still if the first byte is rare, as a capital is
	}
	for at := f.skip(text, 0); at < len(text); at = f.skip(text, at+f.stride) {
		for _, p := range f.buckets[f.table[hash(sampleAt(text, at), f.mask)]] {
			start := at - p.offset
			if end := start + len(p.literal); start >= 0 && end <= len(text) && f.equal(text[start:end], p.literal) {
				return at
			}
		}
	}
	return -1
}

// skip goes on to a sample that may be a piece, or that is too near the end to be read.
func (f *finder) skip(text []byte, at int) int {
	stride, mask, table := f.stride, f.mask, &f.table
	text = slices.Clip(text) // this and the test for a negative place spare the loop its checks of bounds
	for end := len(text) - word; at >= 0 && at <= end && table[hash((*[word]byte)(text[at:at+word]), mask)] == 0; {
		at += stride
	}
	return at
}

func (f *finder) equal(text, literal []byte) bool {
	return bytes.Equal(text, literal) || f.anyCase && bytes.EqualFold(text, literal)
}
