package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"

	"cb/internal/hint"
	"cb/store"
)

// lease is a lock on one byte of an empty file for each key. There is nothing to clean
// up, and it outlives trouble with the state file.
type lease struct {
	side    *sideFile
	file    *os.File
	offsets []int64
	once    sync.Once
}

// Lock implements store.Store.
func (s *Store) Lock(ctx context.Context, keys ...string) (store.Lease, error) {
	l, _, err := s.LockSlot(ctx, keys[:1], keys[1:]...)
	return l, err
}

// LockSlot implements store.Store.
func (s *Store) LockSlot(ctx context.Context, slots []string, also ...string) (store.Lease, int, error) {
	file, err := s.leases.open(true)
	if err != nil {
		return nil, 0, s.explain(err)
	}
	l := &lease{side: &s.leases, file: file}
	defer func() {
		if len(l.offsets) == 0 {
			l.Release(ctx)
		}
	}()
	for i, slot := range slots {
		switch taken, err := l.take(append([]string{slot}, also...)); {
		case err != nil:
			return nil, 0, s.explain(err)
		case taken == "":
			return l, i, nil
		case taken != slot:
			return nil, 0, s.whoHas(file, taken)
		}
	}
	return nil, 0, s.whoHas(file, slots[0])
}

// explain adds the fix to an error, if the file of locks serves fewer users than the state file.
func (s *Store) explain(err error) error {
	path, state, _ := s.locate()
	if errors.Is(err, fs.ErrPermission) && state != nil {
		if info, _ := os.Lstat(path + s.leases.suffix); info != nil && !sideOwnership(path, state).matches(info) {
			return hint.With(err, "give it the state file's group and mode, as the next run by its owner or by root will")
		}
	}
	return err
}

// shareLeases opens the file of locks to the store's users. Every run does so, since the user
// who may change the file need not be one who takes locks. It also makes the file, which a full
// disk might not allow later.
func (t *tx) shareLeases(shared ownership) {
	leases := &t.store.leases
	if info, err := os.Lstat(t.Name() + leases.suffix); err == nil && shared.matches(info) {
		return
	}
	file, err := leases.open(true)
	if err != nil {
		return
	}
	defer leases.close()
	if info, err := file.Stat(); err == nil && info.Size() == 0 { // with contents it is not cb's
		shared.giveTo(file)
	}
}

// take locks all of the keys, or none and returns one that is taken. Everyone takes them in
// one order, so of two callers that want the same ones, one gets them all.
func (l *lease) take(keys []string) (taken string, _ error) {
	slices.Sort(keys)
	for _, key := range keys[1:] {
		// To take the first for only a moment could keep out a call that needs no more.
		if _, taken, _ := byteOwner(l.file, offsetOf(key)); taken {
			return key, nil
		}
	}
	for _, key := range keys {
		won, err := lockByte(l.file, offsetOf(key))
		if !won {
			l.unlock()
			if _, taken, _ := byteOwner(l.file, offsetOf(key)); taken {
				err = nil
			}
			return key, err
		}
		l.offsets = append(l.offsets, offsetOf(key))
	}
	return "", nil
}

func (l *lease) unlock() {
	for _, offset := range l.offsets {
		unlockByte(l.file, offset)
	}
	l.offsets = nil
}

// Check looks whether the file of locks is still in its place. The kernel never takes a lock
// away, but the next call after a deletion makes a new file, and finds every lock free.
func (l *lease) Check(context.Context) error {
	if len(l.offsets) == 0 {
		return store.ErrLeaseLost
	}
	ours, err := l.file.Stat()
	if err != nil {
		return fmt.Errorf("%w: %w", store.ErrLeaseLost, err)
	}
	current, err := os.Stat(l.file.Name())
	if errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(ours, current) {
		return fmt.Errorf("%w: %s was deleted", store.ErrLeaseLost, l.file.Name())
	}
	return nil
}

func offsetOf(key string) int64 { return int64(store.LockID(key)) }

// whoHas prefers the owner's own registration, which is right about another container too.
func (s *Store) whoHas(leases *os.File, key string) *store.TakenError {
	if run, found := s.runWithLock(store.LockID(key)); found {
		return &store.TakenError{Key: key, Host: run.Host, PID: run.PID}
	}
	taken := &store.TakenError{Key: key}
	taken.PID, _, _ = byteOwner(leases, offsetOf(key))
	if taken.PID != 0 {
		taken.Host, _ = os.Hostname() // the message can do without
	}
	return taken
}

func (l *lease) Release(context.Context) {
	l.once.Do(func() {
		l.unlock()
		l.side.close()
	})
}
