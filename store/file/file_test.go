package file

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	bolt "go.etcd.io/bbolt"

	"cb/internal/breaker"
	"cb/internal/test/testbed"
	"cb/store"
	"cb/store/internal/wire"
	"cb/store/storetest"
)

var must, open, openAs, failsWith = testbed.Must, storetest.Open, storetest.OpenAs, storetest.FailsWith

func TestMain(m *testing.M) {
	storetest.Main(m, func(path string, options store.Options) (store.Store, error) { return Open(path, options), nil })
}

func TestConformance(t *testing.T) { storetest.Run(t, newPath) }

func newPath(t *testing.T) string { return filepath.Join(t.TempDir(), "state.db") }

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func lock(s *storetest.Tested) error {
	_, err := s.Lock(context.Background(), "a")
	return err
}

func editBolt(t *testing.T, path string, options *bolt.Options, edit func(*bolt.Tx) error) {
	t.Helper()
	db, err := bolt.Open(path, 0o600, options)
	must(t, err)
	if edit != nil {
		must(t, db.Update(edit))
	}
	must(t, db.Close())
}

func TestOnlyAChangeWritesToTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "state.db")
	s, reader := open(t, path), openAs(t, path, true)
	lookAround := func() {
		for _, s := range []*storetest.Tested{s, reader} {
			s.All()
			s.History("a")
			s.Kept("a")
			s.Registered("")
		}
		_, err := s.Delete(t.Context(), []string{"missing"}, storetest.Always)
		must(t, err)
	}
	lookAround()
	if _, err := os.Stat(filepath.Dir(path)); err == nil {
		t.Error("looking created the folder")
	}

	s.MustRun("a")
	before := read(t, path)
	lookAround()
	_, err := s.Query(t.Context(), store.Query{Name: "a", Run: &breaker.Run{ID: 1, Circuit: "a"}})
	must(t, err)
	storetest.Equal(t, "unchanged", bytes.Equal(read(t, path), before), true)
}

func TestACreationThatWasCutShortIsANewStore(t *testing.T) {
	model := newPath(t)
	editBolt(t, model, &bolt.Options{PageSize: pageSize}, nil)
	for _, size := range []int{0, 512, pageSize, 2 * pageSize, 3 * pageSize, 4 * pageSize} {
		path := newPath(t)
		must(t, os.WriteFile(path, read(t, model)[:size], 0o600))
		storetest.Equal(t, "circuits", openAs(t, path, true).Listed(), "")
		s := open(t, path)
		s.MustRun("a")
		storetest.Equal(t, "circuits", s.Listed(), "a")
		storetest.Equal(t, "warnings", len(s.Warned()), 0)
	}
}

func TestWhatIsNotOursIsLeftAlone(t *testing.T) {
	foreign := func(tx *bolt.Tx) error {
		_, err := tx.CreateBucket([]byte("theirs"))
		return err
	}
	newer := func(bucket, key string) func(string) {
		return func(path string) {
			open(t, path).MustRun("a")
			editBolt(t, path, nil, func(tx *bolt.Tx) error {
				return tx.Bucket([]byte(bucket)).Put([]byte(key), wire.Seal(wire.CurrentVersion+1, []byte(key), nil))
			})
		}
	}
	tests := []struct {
		name, words string
		create      func(path string)
	}{
		{"text", "not cb's", func(path string) { must(t, os.WriteFile(path, bytes.Repeat([]byte("notes\n"), 5000), 0o600)) }},
		{"one byte", "not cb's", func(path string) { must(t, os.WriteFile(path, []byte("\n"), 0o600)) }},
		{"another program's bbolt", "not cb's", func(path string) { editBolt(t, path, nil, foreign) }},
		{"one that bbolt would write to on opening", "not cb's", func(path string) {
			editBolt(t, path, &bolt.Options{NoFreelistSync: true, PageSize: 16384}, foreign)
		}},
		{"a newer format", "newer cb", newer(metaBucket, formatKey)},
		{"a newer record", "newer cb", newer(circuitsBucket, "a")},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			path := newPath(t)
			tt.create(path)
			before := read(t, path)
			s := open(t, path)
			failsWith(t, s.Run(t.Context(), "a"), tt.words)
			_, err := s.ReadAll(t.Context())
			failsWith(t, err, tt.words)
			storetest.Equal(t, "unchanged", bytes.Equal(read(t, path), before), true)
		})
	}
}

func TestOnlyARegularFileIsAStore(t *testing.T) {
	fifo, loop := newPath(t), newPath(t)
	must(t, syscall.Mkfifo(fifo, 0o600))
	must(t, os.Symlink(loop, loop))
	for path, words := range map[string]string{fifo: "not a regular file", t.TempDir(): "not a regular file", loop: "symbolic links"} {
		s := open(t, path)
		failsWith(t, s.Run(t.Context(), "a"), words)
		failsWith(t, lock(s), words)
	}
}

func TestAStuckLockIsGivenUpOnAndNotKept(t *testing.T) {
	path := newPath(t)
	s := open(t, path)
	s.MustRun("a")
	holder, err := os.Open(path)
	must(t, err)
	must(t, syscall.Flock(int(holder.Fd()), syscall.LOCK_EX))
	failsWith(t, s.Run(storetest.Briefly(t), "a"), "locked")
	must(t, lock(s))

	must(t, holder.Close())
	s.MustRun("a")
	storetest.Equal(t, "successes", s.Circuit("a").Totals.Successes, 2)
	storetest.Equal(t, "warnings", len(s.Warned()), 0)
}

func TestAFileThatVanishesIsBegunAgain(t *testing.T) {
	path := newPath(t)
	s := open(t, path)
	s.MustRun("a")
	must(t, os.RemoveAll(filepath.Dir(path)))
	s.MustRun("b")
	storetest.Equal(t, "circuits", s.Listed(), "b")
	storetest.Equal(t, "warnings", strings.Join(s.Warned(), "|"), "the state file has vanished; began a new one")
}

func TestALinkLeadsToTheSameStoreAndLeases(t *testing.T) {
	path := newPath(t)
	link := filepath.Join(filepath.Dir(path), "link")
	must(t, os.Symlink("state.db", link))
	s := open(t, link)
	s.MustRun("a")
	must(t, lock(s))
	storetest.Equal(t, "circuits", open(t, path).Listed(), "a")
	storetest.Equal(t, "another gets the lease by the real name", storetest.TryLease(t, path, "a").Got, false)
}

func TestPlantedLinksAreNotFollowed(t *testing.T) {
	path, victim := newPath(t), newPath(t)
	must(t, os.Symlink(victim, path+".lock"))
	failsWith(t, lock(open(t, path)), "state.db.lock")
	if os.Geteuid() == 0 {
		must(t, os.Symlink(victim, path))
		must(t, os.Lchown(path, 65534, 65534))
		failsWith(t, open(t, path).Run(t.Context(), "a"), "another user")
	}
	if _, err := os.Stat(victim); err == nil {
		t.Error("the link's target was created")
	}
}

func TestTheFileLevelsOff(t *testing.T) {
	path := newPath(t)
	s := open(t, path)
	s.MustRun(slices.Repeat([]string{"a"}, 2*store.HistoryLimit)...)
	size := len(read(t, path))
	s.MustRun(slices.Repeat([]string{"a"}, 3*store.HistoryLimit)...)
	storetest.Equal(t, "size", len(read(t, path)), size)
}

// To take a sound file for a damaged one would lose every circuit in it.
func TestASoundFileIsNeverTakenForDamaged(t *testing.T) {
	t.Parallel()
	s, dice := open(t, newPath(t)), rand.New(rand.NewPCG(1, 1))
	name := func() string {
		n := dice.IntN(300)
		return fmt.Sprint(n, strings.Repeat("x", n%190))
	}
	for step := range 1500 {
		s.MustRun(name())
		if step%100 == 99 {
			var names []string
			for range dice.IntN(400) {
				names = append(names, name())
			}
			s.Forget(names...)
		}
	}
	if warnings := s.Warned(); len(warnings) > 0 {
		t.Error(warnings)
	}
}
