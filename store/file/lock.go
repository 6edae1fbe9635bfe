package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	bolt "go.etcd.io/bbolt"
)

// lockedFile is the state file, open and under flock.
type lockedFile struct {
	*os.File
	info       fs.FileInfo // as of the moment it was locked
	unwritable error       // why it is open only for reading
	db         *bolt.DB    // kept open to the end, because closing it unlocks the file
}

var errReadOnly = errors.New("it was opened only for reading")

// openMost opens a file for writing if that is wanted and allowed, and otherwise for
// reading, with the reason.
func (s *Store) openMost(path string, create bool) (opened *os.File, unwritable, err error) {
	unwritable = errReadOnly
	if !s.options.ReadOnly {
		opened, unwritable = openRegular(path, os.O_RDWR)
		if create && errors.Is(unwritable, fs.ErrNotExist) {
			opened, unwritable = s.create(path)
		}
		if !errors.Is(unwritable, fs.ErrPermission) && !errors.Is(unwritable, syscall.EROFS) {
			return opened, nil, unwritable
		}
	}
	if opened, err = openRegular(path, os.O_RDONLY); err != nil && !s.options.ReadOnly {
		return nil, nil, unwritable
	}
	return opened, unwritable, err
}

// create makes the state file or one beside it, or opens it if another caller was first.
func (s *Store) create(path string) (*os.File, error) {
	statePath, state, err := s.locate()
	if err != nil {
		return nil, err
	}
	created, err := createLike(path, state)
	if errors.Is(err, fs.ErrExist) {
		return openRegular(path, os.O_RDWR)
	}
	if err == nil && state != nil && path != statePath {
		sideOwnership(path, state).giveTo(created)
	}
	return created, err
}

// lock opens and locks the state file: shared for a reader, and otherwise
// exclusive. bbolt would poll for its lock every 50 ms, so cb takes it first,
// with a wait that the kernel ends.
func (s *Store) lock(ctx context.Context, create bool) (*lockedFile, error) {
	for {
		path, _, err := s.locate()
		if err != nil {
			return nil, err
		}
		opened, unwritable, err := s.openMost(path, create)
		if err != nil {
			return nil, err
		}
		how := syscall.LOCK_EX
		if unwritable != nil {
			how = syscall.LOCK_SH
		}
		if err := flock(ctx, opened, how); err != nil {
			return nil, err
		}
		locked := &lockedFile{File: opened, unwritable: unwritable}
		if locked.info, err = opened.Stat(); err != nil {
			locked.close()
			return nil, err
		}
		// The file may have been replaced or deleted during the wait.
		if current, err := os.Lstat(path); err == nil && os.SameFile(current, locked.info) {
			return locked, nil
		}
		locked.close()
		if ctx.Err() != nil {
			return nil, errors.New("the file keeps being replaced")
		}
	}
}

// flock waits for the lock until ctx ends. If it fails, it closes the file.
func flock(ctx context.Context, file *os.File, how int) error {
	fd := int(file.Fd())
	err := syscall.Flock(fd, how|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		// The call cannot be interrupted, so a lock that comes too late is dropped.
		result := make(chan error)
		go func() {
			select {
			case result <- syscall.Flock(fd, how):
			case <-ctx.Done():
				file.Close()
			}
		}()
		select {
		case err = <-result:
		case <-ctx.Done():
			return fmt.Errorf("another process has it locked: %w", context.Cause(ctx))
		}
	}
	if err != nil {
		file.Close()
		return fmt.Errorf("lock: %w", err)
	}
	return nil
}

// close unlocks by hand if bbolt will not, because a mapping that it left behind
// in a panic would keep the lock alive.
func (l *lockedFile) close() {
	if l.db != nil {
		l.db.Close()
		return
	}
	_ = syscall.Flock(int(l.Fd()), syscall.LOCK_UN)
	l.Close()
}
