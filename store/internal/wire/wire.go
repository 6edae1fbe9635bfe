// Package wire is the binary encoding of stored values.
//
// A value is a version byte, a body, and a big-endian CRC-32 (IEEE) of its key and
// all of that. This frame is the same in every version, so a value whose checksum
// holds is never taken for damage. The body is [Fields] from version 2 on, and
// [Positional] in version 1.
//
// One function lists a value's fields for both directions, so they cannot disagree.
// There is no reflection, because every run of cb would pay for warming it up.
package wire

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
)

// The ways in which a value can fail to decode.
var (
	ErrCorrupt   = errors.New("corrupt")                 // the checksum does not hold
	ErrNewer     = errors.New("written by a newer cb")   // this release must not act on it
	ErrMalformed = errors.New("not as any cb writes it") // the checksum holds, and the body is wrong
)

// The versions of a value. cb writes only the current one.
const (
	PositionalVersion = 1
	CurrentVersion    = 3
)

// Seal frames a body as a value to be kept under key.
func Seal(version byte, key, body []byte) []byte {
	value := append(append(make([]byte, 0, 1+len(body)+crc32.Size), version), body...)
	return binary.BigEndian.AppendUint32(value, checksum(key, value))
}

// Version gives the version of a value that was found under key, if this release knows it.
func Version(key, value []byte) (byte, error) {
	switch {
	case !Intact(key, value):
		return 0, ErrCorrupt
	case value[0] > CurrentVersion:
		return 0, ErrNewer
	case value[0] < PositionalVersion:
		return 0, ErrMalformed
	}
	return value[0], nil
}

// unseal gives the body of a value, which must be positional or must not.
func unseal(positional bool, key, value []byte) ([]byte, error) {
	version, err := Version(key, value)
	if err != nil {
		return nil, err
	}
	if (version == PositionalVersion) != positional {
		return nil, ErrMalformed
	}
	return value[1 : len(value)-crc32.Size], nil
}

// Intact reports whether a value of any version matches its checksum.
func Intact(key, value []byte) bool {
	end := len(value) - crc32.Size
	return end > 0 && binary.BigEndian.Uint32(value[end:]) == checksum(key, value[:end])
}

func checksum(key, body []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, body)
}
