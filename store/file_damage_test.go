package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"testing"

	"cb/internal/breaker"
)

// soundFile has branch pages in both buckets.
func soundFile(t *testing.T) (data []byte, circuits []breaker.Circuit) {
	path := newPath(t)
	s := open(t, path)
	for i := range 200 {
		s.mustRun(fmt.Sprint("job", i%50))
	}
	return read(t, path), s.list()
}

func TestDamageIsReportedByReadersAndSetAsideByWriters(t *testing.T) {
	sound, _ := soundFile(t)
	m, err := currentMeta(bytes.NewReader(sound), int64(len(sound)))
	must(t, err)
	p, err := readPages(bytes.NewReader(sound), int64(len(sound)))
	must(t, err)
	branch := binary.NativeEndian.Uint64(p.buckets[circuitsBucket])
	leaf := binary.NativeEndian.Uint64(sound[branch*pageSize+pageHeaderSize+8:]) // holds job0
	put := func(page uint64, offset int, value any) []byte {
		data := slices.Clone(sound)
		_, err := binary.Encode(data[int(page)*pageSize+offset:], binary.NativeEndian, value)
		must(t, err)
		return data
	}
	job0 := bytes.Index(sound[leaf*pageSize:], []byte("job0"))

	for name, damaged := range map[string][]byte{
		"cut in the header":        sound[:100],
		"cut after the headers":    sound[:2*pageSize],
		"zeros after the headers":  append(slices.Clone(sound[:2*pageSize]), make([]byte, len(sound))...),
		"a wild overflow":          put(leaf, 12, uint32(1<<31)),
		"an overflow of one":       put(leaf, 12, uint32(1)),
		"a wild value size":        put(leaf, pageHeaderSize+12, uint32(1<<30)),
		"a count that hides a key": put(leaf, 10, uint16(1)),
		"a wild count of free pages": put(m.freelist, 10, struct {
			Count    uint16
			Overflow uint32
			Real     uint64
		}{0xFFFF, 0, 1 << 40}),
		"a branch that is its child":   put(branch, pageHeaderSize+8, branch),
		"a branch to a free page":      put(branch, pageHeaderSize+8, p.free[0]),
		"a changed name":               put(leaf, job0+2, byte('a')),
		"a changed byte in the record": put(leaf, job0+10, ^sound[int(leaf)*pageSize+job0+10]),
	} {
		t.Run(name, func(t *testing.T) {
			path := newPath(t)
			must(t, os.WriteFile(path, damaged, 0o600))
			_, err := openAs(t, path, true).List(t.Context())
			failsWith(t, err, "damaged")

			var callers sync.WaitGroup
			stores := make([]*tested, 8)
			for i := range stores {
				stores[i] = open(t, path)
				callers.Go(func() {
					if err := stores[i].run(t.Context(), "job0"); err != nil {
						t.Error(err)
					}
				})
			}
			callers.Wait()

			warnings := 0
			for _, s := range stores {
				warnings += len(s.warned())
			}
			equal(t, "warnings", warnings, 1)
			equal(t, "successes in the new file", stores[0].list("job0")[0].Totals.Successes, len(stores))
			aside, _ := filepath.Glob(path + ".damaged-*")
			equal(t, "set aside once and whole", len(aside) == 1 && bytes.Equal(read(t, aside[0]), damaged), true)
		})
	}
}

func TestAFlippedBitIsNoticedOrHarmless(t *testing.T) {
	t.Parallel()
	sound, want := soundFile(t)
	m, err := currentMeta(bytes.NewReader(sound), int64(len(sound)))
	must(t, err)
	path, dice, noticed := newPath(t), rand.New(rand.NewPCG(2, 2)), 0
	s := openAs(t, path, true)
	for range 1500 {
		// Pages begin with their structure, so early bytes are favoured.
		at := (2+dice.IntN(int(m.pages)-2))*pageSize + dice.IntN(16<<dice.IntN(9))
		damaged := slices.Clone(sound)
		damaged[at] ^= 1 << dice.IntN(8)
		must(t, os.WriteFile(path, damaged, 0o600))

		one := want[dice.IntN(len(want))]
		for _, names := range [][]string{nil, {one.Name}} {
			l, err := s.List(t.Context(), names...)
			switch {
			case errors.Is(err, errDamaged):
				noticed++
			case err != nil:
				t.Errorf("byte %d: %v", at, err)
			case !reflect.DeepEqual(l.Circuits, want) && (names == nil || !reflect.DeepEqual(l.Circuits, []breaker.Circuit{one})):
				t.Errorf("byte %d changed what %v reads as", at, names)
			}
		}
	}
	equal(t, "some damage was noticed", noticed > 100, true)
}
