package store

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"os"
	"syscall"
)

// A lease is a POSIX lock on one byte of an empty file beside the state file.
// The kernel drops it when its process dies and does not pass it to children,
// and there is nothing to clean up. It outlives trouble with the state file.

func (f *file) Acquire(_ context.Context, key string) error {
	_, err := f.leaseControl(syscall.F_SETLK, key)
	return err
}

func (f *file) Taken(_ context.Context, key string) (bool, error) {
	lock, err := f.leaseControl(syscall.F_GETLK, key)
	return err == nil && lock.Type != syscall.F_UNLCK, err
}

// Release relies on close, which drops all of a process's locks on a file.
func (f *file) Release(context.Context) { _ = f.Close() }

func (f *file) Close() error {
	leases := f.leases
	if f.leases = nil; leases == nil {
		return nil
	}
	return leases.Close()
}

func (f *file) leaseControl(command int, key string) (lock syscall.Flock_t, err error) {
	if f.leases == nil {
		if f.leases, err = f.openLeases(); err != nil {
			return lock, err
		}
	}
	hash := fnv.New64a()
	hash.Write([]byte(key))
	lock = syscall.Flock_t{Type: syscall.F_WRLCK, Start: int64(hash.Sum64() >> 2), Len: 1}
	switch err := syscall.FcntlFlock(f.leases.Fd(), command, &lock); {
	case errors.Is(err, syscall.EAGAIN), errors.Is(err, syscall.EACCES):
		return lock, ErrTaken
	case err != nil:
		return lock, fmt.Errorf("lock %s: %w", f.leases.Name(), err)
	}
	return lock, nil
}

func (f *file) openLeases() (*os.File, error) {
	path, state, err := f.locate()
	if err != nil {
		return nil, err
	}
	path += ".lock"
	leases, err := openRegular(path, os.O_RDWR)
	if errors.Is(err, fs.ErrNotExist) {
		leases, err = createLike(path, state)
	}
	if errors.Is(err, fs.ErrExist) { // another caller made it first
		return openRegular(path, os.O_RDWR)
	}
	return leases, err
}
