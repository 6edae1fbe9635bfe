// Package wire is the binary encoding of stored values and tickets.
//
// A value is a version byte, its fields in a fixed order, and a big-endian
// CRC-32 (IEEE) of its key and all of that. The frame is the same in every
// version, which is how a newer value is told from a damaged one.
//
// One function lists the fields for both directions, so they cannot disagree.
// There is no reflection, because every run of cb would pay for warming it up.
package wire

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
)

// The ways in which a value can fail to decode.
var (
	ErrCorrupt = errors.New("corrupt")
	ErrNewer   = errors.New("written by a newer cb")
)

// Encode frames the fields as a value to be kept under key.
func Encode(version byte, key []byte, fields func(*Codec)) []byte {
	c := Codec{buf: append(make([]byte, 0, 256), version)}
	fields(&c)
	return binary.BigEndian.AppendUint32(c.buf, checksum(key, c.buf))
}

// Decode fills the fields from a value found under key. They keep no reference
// to it.
func Decode(version byte, key, value []byte, fields func(*Codec)) error {
	if !Intact(key, value) {
		return ErrCorrupt
	}
	if value[0] > version {
		return ErrNewer
	}
	c := Codec{buf: value[1 : len(value)-crc32.Size], reading: true}
	fields(&c)
	if value[0] != version || c.failed || len(c.buf) > 0 {
		return ErrCorrupt
	}
	return nil
}

// Intact reports whether a value of any version matches its checksum.
func Intact(key, value []byte) bool {
	end := len(value) - crc32.Size
	return end > 0 && binary.BigEndian.Uint32(value[end:]) == checksum(key, value[:end])
}

func checksum(key, body []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, body)
}

// OneOf codes a value as its index among choices, which may only grow at the end.
func OneOf[T comparable](c *Codec, v *T, choices ...T) {
	i := slices.Index(choices, *v)
	if c.Below(&i, len(choices)); c.reading {
		*v = choices[i]
	}
}

// List codes a length and then each item.
func List[T any](c *Codec, list *[]T, item func(*T)) {
	n := len(*list)
	if c.length(&n); c.reading && n > 0 {
		*list = make([]T, n)
	}
	for i := range *list {
		item(&(*list)[i])
	}
}
