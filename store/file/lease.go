package file

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"sync"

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

// Lock implements store.Store. The keys are taken in one order by everyone, so of two
// callers that want the same ones, one gets them all.
func (s *Store) Lock(ctx context.Context, keys ...string) (store.Lease, error) {
	file, err := s.leases.open(true)
	if err != nil {
		return nil, err
	}
	l := &lease{side: &s.leases, file: file}
	keys = slices.Sorted(slices.Values(keys))
	for _, key := range keys[1:] {
		// To take the first for only a moment could keep out a call that needs no more.
		if _, taken, _ := byteOwner(file, offsetOf(key)); taken {
			defer l.Release(ctx)
			return nil, s.whoHas(file, key)
		}
	}
	for _, key := range keys {
		won, err := lockByte(file, offsetOf(key))
		if _, taken, _ := byteOwner(file, offsetOf(key)); !won && (err == nil || taken) {
			err = s.whoHas(file, key)
		}
		if err != nil {
			l.Release(ctx)
			return nil, err
		}
		l.offsets = append(l.offsets, offsetOf(key))
	}
	return l, nil
}

func offsetOf(key string) int64 { return int64(store.LockID(key)) }

// whoHas prefers the owner's own mark, which is right about another container too.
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

// Taken implements store.Store.
func (s *Store) Taken(_ context.Context, key string) (bool, error) {
	file, err := s.leases.open(false)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer s.leases.close()
	_, taken, err := byteOwner(file, offsetOf(key))
	return taken, err
}

func (l *lease) Release(context.Context) {
	l.once.Do(func() {
		for _, offset := range l.offsets {
			unlockByte(l.file, offset)
		}
		l.side.close()
	})
}
