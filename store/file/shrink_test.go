package file

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"cb/internal/breaker"
	"cb/store"
	"cb/store/storetest"
)

// bloated is a store of which most has been forgotten. The circuits keep0 to keep9 are left.
func bloated(t *testing.T) (path string, s *storetest.Tested) {
	path = newPath(t)
	s = open(t, path)
	var gone []string
	for i := range 80 {
		name := fmt.Sprint("keep", i)
		if i >= 10 {
			name = fmt.Sprint("gone", i)
			gone = append(gone, name)
		}
		s.Do(store.Change{Name: name, Op: storetest.Result(breaker.Failure, 0), Output: &store.KeptOutput{Text: strings.Repeat(name, 5000)}})
	}
	s.Forget(gone...)
	return path, s
}

func shrink(t *testing.T, s *storetest.Tested) {
	must(t, s.Store.(store.Shrinker).Shrink(t.Context(), time.Minute))
}

func TestShrinkingKeepsAllButTheRoom(t *testing.T) {
	path, s := bloated(t)
	before, err := os.Stat(path)
	must(t, err)
	all := func() []any { return []any{s.All(), s.History("keep3"), s.Kept("keep3")} }
	want := all()

	shrink(t, s)
	after, err := os.Stat(path)
	must(t, err)
	storetest.Equal(t, "under a quarter of the size", after.Size() <= before.Size()/4, true)
	storetest.Equal(t, "the same file", os.SameFile(after, before), true)
	storetest.Equal(t, "the same contents", reflect.DeepEqual(all(), want), true)

	shrunk := read(t, path)
	shrink(t, s)
	storetest.Equal(t, "a file with little to gain is left as it is", bytes.Equal(read(t, path), shrunk), true)

	must(t, os.Truncate(path, 3*cutBytes))
	shrink(t, s)
	storetest.Equal(t, "a shrinking that was killed before its last step is finished", bytes.Equal(read(t, path), shrunk), true)
}

// dump has bbolt check a file, and gives all that it holds, and the bytes of the pages in use.
func dump(t *testing.T, path string) (values map[string]string, used int) {
	values = map[string]string{}
	db, err := bolt.Open(path, 0, &bolt.Options{ReadOnly: true, PreLoadFreelist: true})
	must(t, err)
	defer db.Close()
	must(t, db.View(func(tx *bolt.Tx) error {
		used = int(tx.Size()) - db.Stats().FreePageN*pageSize
		must(t, <-tx.Check())
		return tx.ForEach(func(name []byte, b *bolt.Bucket) error {
			return b.ForEach(func(key, value []byte) error {
				values[string(name)+"/"+string(key)] = string(value)
				return nil
			})
		})
	}))
	return values, used
}

func TestShrinkingPacksValuesOfAnySize(t *testing.T) {
	t.Parallel()
	for seed := range uint64(2) {
		path, dice := newPath(t), rand.New(rand.NewPCG(seed, 0))
		s := open(t, path)
		var gone []string
		for i := range 200 {
			name, size := fmt.Sprint("job", dice.IntN(120)), dice.IntN(64<<10>>(4*dice.IntN(2)))
			s.Do(store.Change{Name: name, Op: storetest.Result(breaker.Failure, 0), Output: &store.KeptOutput{Text: strings.Repeat("x", size)}})
			if i%2 == 0 {
				gone = append(gone, name)
			}
		}
		s.Forget(gone...)
		want, _ := dump(t, path)
		shrink(t, s)
		got, used := dump(t, path)
		storetest.Equal(t, "the same contents", maps.Equal(got, want), true)
		if size := len(read(t, path)); size > used*3/2 {
			t.Errorf("seed %d: the file has %d bytes, of which %d are in use", seed, size, used)
		}
		s.MustRun("later")
		dump(t, path)
		storetest.Equal(t, "warnings", len(s.Warned()), 0)
	}
}

func TestShrinkingLosesNothingThatCallersDoMeanwhile(t *testing.T) {
	path, s := bloated(t)
	var done atomic.Bool
	var callers sync.WaitGroup
	runs := make([]int, 3)
	for i := range runs {
		caller := open(t, path)
		callers.Go(func() {
			for name := fmt.Sprint("keep", i); !done.Load(); runs[i]++ {
				if err := caller.Run(t.Context(), name); err != nil {
					t.Error(err)
				}
				if runs[i] == 2 {
					caller.Forget(fmt.Sprint("keep", 9-i))
				}
			}
		})
	}
	shrink(t, s)
	done.Store(true)
	callers.Wait()
	for i, want := range runs {
		name := fmt.Sprint("keep", i)
		storetest.Equal(t, "successes", s.Circuit(name).Totals.Successes, want)
		storetest.Equal(t, "entries", len(s.History(name).Entries), min(want+1, store.HistoryLimit))
		storetest.Equal(t, "a forgotten circuit is gone", len(s.Kept(fmt.Sprint("keep", 9-i))) == 0, want > 2)
	}
}

func TestAFileWithBucketsOfALaterReleaseIsNotShrunk(t *testing.T) {
	path, s := bloated(t)
	editBolt(t, path, nil, func(tx *bolt.Tx) error {
		_, err := tx.CreateBucket([]byte("cb.later"))
		return err
	})
	before := len(read(t, path))
	shrink(t, s)
	storetest.Equal(t, "size", len(read(t, path)), before)
}
