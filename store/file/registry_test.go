package file

import (
	"context"
	"os"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/store"
	"cb/store/storetest"
)

// To a second Store in one process, the runs of the first look dead.
func TestARunIsFoundLostAfterTheClockIsSetBack(t *testing.T) {
	path := newPath(t)
	s := Open(path, store.Options{})
	must(t, s.transact(t.Context(), true, func(t *tx) error {
		for cell := range 20 {
			t.putNumber(metaBucket, endedKey(cell), uint64(now().Add(time.Hour).UnixNano()))
		}
		return t.commit()
	}))
	v, err := s.Query(t.Context(), store.Query{Name: "a", Run: &breaker.Run{ID: 7, Circuit: "a", Locks: []uint64{5}}})
	must(t, err)
	defer v.Registration.Release(context.Background())

	later, err := open(t, path).Query(t.Context(), store.Query{Name: "b", Locks: []uint64{5}})
	must(t, err)
	storetest.Equal(t, "the run that had the lock is found", len(later.Dead) == 1 && later.Dead[0].ID == 7, true)
}

// The registry is never synced, so a power cut can bring back any earlier run of a cell.
func TestARecordedRunIsNeverAlsoLost(t *testing.T) {
	path := newPath(t)
	s := open(t, path)
	var registries [][]byte
	for range 2 {
		v, err := s.Query(t.Context(), store.Query{Name: "a", Run: &breaker.Run{ID: 7, Circuit: "a"}})
		must(t, err)
		registries = append(registries, read(t, path+".runs"))
		s.Do(store.Change{Name: "a", Op: storetest.Result(breaker.Success, 0), Registration: v.Registration})
	}
	for _, registry := range registries {
		must(t, os.WriteFile(path+".runs", registry, 0o600))
		storetest.Equal(t, "runs", len(s.Registered("a")), 0)
	}
}
