package file

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"testing"

	bolt "go.etcd.io/bbolt"

	"cb/internal/breaker"
	"cb/store/internal/pages"
	"cb/store/storetest"
)

// soundFile has branch pages in both buckets.
func soundFile(t *testing.T) (data []byte, circuits []breaker.Circuit) {
	path := newPath(t)
	s := open(t, path)
	for i := range 200 {
		s.MustRun(fmt.Sprint("job", i%50))
	}
	return read(t, path), s.All()
}

const pageHeaderSize = 16

// layout is where things are in a sound file, as bbolt tells it.
type layout struct{ root, branch, freelist, pages uint64 }

func layoutOf(t *testing.T, data []byte) (l layout) {
	path := newPath(t)
	must(t, os.WriteFile(path, data, 0o600))
	editBolt(t, path, nil, func(tx *bolt.Tx) error {
		l.branch, l.pages = uint64(tx.Bucket([]byte(circuitsBucket)).Root()), uint64(tx.Size())/pageSize
		l.root = uint64(tx.Cursor().Bucket().Root())
		for id := range l.pages {
			if info, _ := tx.Page(int(id)); info.Type == "freelist" {
				l.freelist = id
			}
		}
		return nil
	})
	return l
}

func TestDamageIsReportedByReadersAndSetAsideByWriters(t *testing.T) {
	sound, _ := soundFile(t)
	m := layoutOf(t, sound)
	branch := m.branch
	leaf := binary.NativeEndian.Uint64(sound[branch*pageSize+pageHeaderSize+8:]) // holds job0
	put := func(page uint64, offset int, value any) []byte {
		data := slices.Clone(sound)
		_, err := binary.Encode(data[int(page)*pageSize+offset:], binary.NativeEndian, value)
		must(t, err)
		return data
	}
	job0 := bytes.Index(sound[leaf*pageSize:], []byte("job0"))

	recordIsWhole := map[string][]byte{
		"a wild overflow":          put(leaf, 12, uint32(1<<31)),
		"an overflow of one":       put(leaf, 12, uint32(1)),
		"a count that hides a key": put(leaf, 10, uint16(1)),
		"a wild count of free pages": put(m.freelist, 10, struct {
			Count    uint16
			Overflow uint32
			Real     uint64
		}{0xFFFF, 0, 1 << 40}),
		"a count that hides a free page": put(m.freelist, 10, uint16(1)),
		"a branch that is its child":     put(branch, pageHeaderSize+8, branch),
		"a branch of zeros":              put(branch, 0, [pageSize]byte{}),
		"no list of buckets":             put(m.root, 0, [pageSize]byte{}),
	}
	cases := map[string][]byte{
		"cut in the header":            sound[:100],
		"cut after the headers":        sound[:2*pageSize],
		"zeros after the headers":      append(slices.Clone(sound[:2*pageSize]), make([]byte, len(sound))...),
		"a wild value size":            put(leaf, pageHeaderSize+12, uint32(1<<30)),
		"a changed name":               put(leaf, job0+2, byte('a')),
		"a changed byte in the record": put(leaf, job0+10, ^sound[int(leaf)*pageSize+job0+10]),
	}
	maps.Copy(cases, recordIsWhole)
	for name, damaged := range cases {
		t.Run(name, func(t *testing.T) {
			path := newPath(t)
			must(t, os.WriteFile(path, damaged, 0o600))
			_, err := openAs(t, path, true).ReadAll(t.Context())
			failsWith(t, err, "damaged")

			var callers sync.WaitGroup
			stores := make([]*storetest.Tested, 8)
			for i := range stores {
				stores[i] = open(t, path)
				callers.Go(func() {
					if err := stores[i].Run(t.Context(), "job0"); err != nil {
						t.Error(err)
					}
				})
			}
			callers.Wait()

			warnings := 0
			for _, s := range stores {
				warnings += len(s.Warned())
			}
			storetest.Equal(t, "warnings", warnings, 1)
			want := len(stores)
			if recordIsWhole[name] != nil {
				want += 4
			}
			storetest.Equal(t, "successes in the new file", stores[0].Circuit("job0").Totals.Successes, want)
			aside, _ := filepath.Glob(path + ".damaged-*")
			storetest.Equal(t, "set aside once and whole", len(aside) == 1 && bytes.Equal(read(t, aside[0]), damaged), true)
		})
	}
}

func TestAFlippedBitIsNoticedOrHarmless(t *testing.T) {
	t.Parallel()
	sound, want := soundFile(t)
	m := layoutOf(t, sound)
	path, dice, noticed := newPath(t), rand.New(rand.NewPCG(2, 2)), 0
	s := openAs(t, path, true)
	for range 1500 {
		// Pages begin with their structure, so early bytes are favoured.
		at := (2+dice.IntN(int(m.pages)-2))*pageSize + dice.IntN(16<<dice.IntN(9))
		damaged := slices.Clone(sound)
		damaged[at] ^= 1 << dice.IntN(8)
		must(t, os.WriteFile(path, damaged, 0o600))

		one := want[dice.IntN(len(want))]
		for _, want := range [][]breaker.Circuit{want, {one}} {
			got, err := s.ReadAll(t.Context())
			if len(want) == 1 {
				l, readErr := s.Read(t.Context(), []string{one.Name})
				got, err = l.Circuits, readErr
			}
			switch {
			case errors.Is(err, pages.ErrDamaged):
				noticed++
			case err != nil:
				t.Errorf("byte %d: %v", at, err)
			case !reflect.DeepEqual(got, want):
				t.Errorf("byte %d changed what %d circuits read as", at, len(want))
			}
		}
	}
	storetest.Equal(t, "some damage was noticed", noticed > 100, true)
}

// Deleting checks each page only once, though the spans of many circuits reach it.
func TestDeletingBesideAFlippedBitChangesNoOtherCircuit(t *testing.T) {
	t.Parallel()
	sound, all := soundFile(t)
	pagesInUse, dice, salvaged := int(layoutOf(t, sound).pages), rand.New(rand.NewPCG(3, 3)), 0
	for range 150 {
		at, damaged, path := 2*pageSize+dice.IntN((pagesInUse-2)*pageSize), slices.Clone(sound), newPath(t)
		at -= at % pageSize / 2 // the second half of a page is mostly empty
		damaged[at] ^= 1 << dice.IntN(8)
		must(t, os.WriteFile(path, damaged, 0o600))
		var gone []string
		stay := map[string]breaker.Circuit{}
		for _, c := range all {
			if dice.IntN(4) == 0 {
				stay[c.Name] = c
			} else {
				gone = append(gone, c.Name)
			}
		}
		s := open(t, path)
		s.Forget(gone...)
		left := s.All()
		for _, c := range left {
			if !reflect.DeepEqual(c, stay[c.Name]) {
				t.Errorf("byte %d: %s has changed, or is back", at, c.Name)
			}
		}
		if aside, _ := filepath.Glob(path + ".damaged-*"); aside != nil {
			salvaged++
		} else if len(left) != len(stay) {
			t.Errorf("byte %d: %d of %d circuits are left, and nothing was noticed", at, len(left), len(stay))
		}
	}
	storetest.Equal(t, "some damage was noticed", salvaged > 20, true)
}

func TestWhatBoltAcceptsIsNeitherDamagedNorForeign(t *testing.T) {
	sound, want := soundFile(t)
	rewritten := func(options *bolt.Options) string {
		from, to := newPath(t), newPath(t)
		must(t, os.WriteFile(from, sound, 0o600))
		source, err := bolt.Open(from, 0, nil)
		must(t, err)
		defer source.Close()
		target, err := bolt.Open(to, 0o600, options)
		must(t, err)
		defer target.Close()
		must(t, bolt.Compact(target, source, 0))
		must(t, target.Update(func(*bolt.Tx) error { return nil })) // so that both headers lead to the same circuits
		return to
	}
	large := rewritten(&bolt.Options{PageSize: 16384})
	must(t, os.WriteFile(large, append(make([]byte, 100), read(t, large)[100:]...), 0o600))

	for name, path := range map[string]string{"no stored freelist": rewritten(&bolt.Options{NoFreelistSync: true}), "large pages and a bad first header": large} {
		storetest.Equal(t, name+": the same circuits", reflect.DeepEqual(openAs(t, path, true).All(), want), true)
		s := open(t, path)
		s.MustRun("job0", "job0")
		storetest.Equal(t, name+": successes", s.Circuit("job0").Totals.Successes, want[0].Totals.Successes+2)
		storetest.Equal(t, name+": warnings", len(s.Warned()), 0)
	}
}
