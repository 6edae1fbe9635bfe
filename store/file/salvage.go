package file

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	bolt "go.etcd.io/bbolt"

	"cb/internal/breaker"
	"cb/internal/human"
	"cb/store/internal/format"
	"cb/store/internal/pages"
	"cb/store/internal/wire"
)

// stock is what a damaged file still holds.
type stock struct {
	remains *pages.Remains

	// hasRecord has each circuit of which anything is left. One without its record begins afresh,
	// so its history, output and days are not taken over.
	hasRecord map[string]bool

	badValues  int // their checksums fail
	badRecords int // those of them that look like a circuit's record
}

// takeStock fails on the file of a newer cb, which must be left alone.
func takeStock(remains *pages.Remains) (*stock, error) {
	s := &stock{remains: remains, hasRecord: map[string]bool{}}
	return s, remains.Each(func(key, value []byte) error {
		bucket, circuit := placeOf(key, value)
		switch {
		case value == nil:
			s.badValues++
			if bucket == circuitsBucket && circuit != "" && circuit != formatKey {
				s.badRecords++
			}
		case bucket != metaBucket:
			s.hasRecord[circuit] = s.hasRecord[circuit] || bucket == circuitsBucket
		case string(key) == formatKey:
			return checkFormat(value)
		}
		return nil
	})
}

// copyTo commits the values that are to be kept, a step at a time so that memory stays flat.
func (s *stock) copyTo(t *tx) error {
	var writes []write
	size := 0
	flush := func() error {
		defer func() { writes, size = nil, 0 }()
		return t.update(func(b *bolt.Tx) error { return applyAll(b, writes) })
	}
	err := s.remains.Each(func(key, value []byte) error {
		bucket, circuit := placeOf(key, value)
		if value == nil || !s.hasRecord[circuit] && !isEndedKey(key) {
			return nil
		}
		writes = append(writes, write{bucket: bucket, key: key, value: value})
		if size += len(key) + len(value); size >= stepBytes {
			return flush()
		}
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}

// String counts what was kept and what was lost.
func (s *stock) String() string {
	const maxNamed = 5
	lost := slices.DeleteFunc(slices.Sorted(maps.Keys(s.hasRecord)), func(name string) bool { return s.hasRecord[name] })
	circuits := human.Plural(max(len(lost), s.badRecords), "circuit")
	if s.remains.Unreadable > 0 && len(lost)+s.badRecords == 0 {
		circuits = "an unknown number of circuits"
	} else if s.remains.Unreadable > 0 {
		circuits = "at least " + circuits
	}
	kept := len(s.hasRecord) - len(lost)
	if len(lost) > maxNamed {
		lost = append(lost[:maxNamed], "...")
	}
	if len(lost) > 0 {
		circuits += " (" + strings.Join(lost, ", ") + ")"
	}
	return fmt.Sprintf("kept %s and lost %s, with %s and %s unreadable",
		human.Plural(kept, "circuit"), circuits, human.Plural(s.badValues, "value"), human.Plural(s.remains.Unreadable, "page"))
}

// placeOf tells from a key and its value which bucket they belong in, and to which circuit.
func placeOf(key, value []byte) (bucket, circuit string) {
	name, position, hasPosition := strings.Cut(string(key), "\x00")
	switch {
	case isEndedKey(key), string(key) == formatKey && len(value) == len(wire.Seal(0, nil, nil)):
		return metaBucket, ""
	case !hasPosition:
		return circuitsBucket, name
	case slices.Contains(allChunks(), position):
		return pastBucket, name
	case position == "f", strings.HasPrefix(position, "o"), strings.HasPrefix(position, "f") && isFailureOutput(key, value):
		return outputBucket, name
	}
	return historyBucket, name
}

var allChunks = sync.OnceValue(format.AllChunks)

// isFailureOutput tells a failure's output from its entry in the history, whose key can be the same.
func isFailureOutput(key, value []byte) bool {
	output, err := format.DecodeOutput(key, value)
	return err == nil && output.Outcome == breaker.Failure
}

// isEndedKey relies on the registry having far fewer than 1<<20 cells. So no position of a circuit
// that is named "ended " is taken for the number of one.
func isEndedKey(key []byte) bool {
	return len(key) == len(endedKey(0)) && bytes.Compare(key, endedKey(0)) >= 0 && bytes.Compare(key, endedKey(1<<20)) < 0
}
