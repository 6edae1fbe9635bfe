package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"

	bolt "go.etcd.io/bbolt"

	"cb/internal/hint"
	"cb/internal/wire"
)

// fileTx is a transaction on a locked state file. The pages on the way to a key
// must be checked before bbolt is asked for it. Without Commit, nothing changes.
type fileTx struct {
	*bolt.Tx
	pages *pages
}

func (t *fileTx) bucket(name string) *bolt.Bucket { return t.Bucket([]byte(name)) }

func (t *fileTx) check(bucket string, key []byte) error { return t.pages.check(bucket, span{key, key}) }

// transact runs op on the state file. Where there is no store yet it makes one
// if create is set, and otherwise does not call op. A writer that meets damage
// sets the file aside and starts again.
func (f *file) transact(ctx context.Context, create bool, op func(*fileTx) error) error {
	for setAside := false; ; setAside = true {
		locked, err := f.lock(ctx, create)
		if err != nil {
			if !create && errors.Is(err, fs.ErrNotExist) {
				return nil
			}
			return err
		}
		err = f.use(locked, create, op)
		damaged := errors.Is(err, errDamaged) || errors.Is(err, wire.ErrCorrupt)
		if !damaged || f.ReadOnly || setAside {
			locked.close()
			if damaged {
				return hint.With(err, "the next call to write there sets the file aside and begins anew")
			}
			return err
		}
		newName, moveErr := locked.setAside()
		locked.close()
		if moveErr != nil {
			return fmt.Errorf("%w, and cannot be set aside: %w", err, moveErr)
		}
		f.seen = false
		f.Warn(fmt.Errorf("%w; moved it to %s and began a new one", err, newName))
	}
}

// use hands the file to bbolt, once its header says that it is cb's. If the
// checks let damage through, or the file is cut short under the mapping, bbolt
// panics or faults, and that is damage too.
func (f *file) use(locked *lockedFile, create bool, op func(*fileTx) error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if fault := recover(); fault != nil {
			locked.db = nil // it may hold its own mutexes
			err = damagef("%v", fault)
		}
	}()

	pages, err := readPages(locked, locked.info.Size())
	blank := errors.Is(err, errBlank)
	switch {
	case blank && !create:
		return nil
	case blank:
		if f.seen {
			f.Warn(errors.New("the state file has vanished; began a new one"))
		}
		err = locked.Truncate(0)
	}
	if err != nil {
		return err
	}

	db, err := bolt.Open(locked.Name(), 0, &bolt.Options{
		ReadOnly:     f.ReadOnly,
		PageSize:     pageSize,
		NoStatistics: true,
		OpenFile:     func(string, int, os.FileMode) (*os.File, error) { return locked.File, nil },
	})
	if err != nil {
		return err
	}
	locked.db = db
	if blank {
		if pages, err = initialise(db, locked); err != nil {
			return err
		}
	}
	f.seen = true

	tx, err := db.Begin(!f.ReadOnly)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // fails only after a commit
	return op(&fileTx{tx, pages})
}

// initialise makes a new bbolt file cb's, and its name durable.
func initialise(db *bolt.DB, locked *lockedFile) (*pages, error) {
	err := db.Update(func(tx *bolt.Tx) error {
		for _, name := range []string{metaBucket, circuitsBucket, historyBucket} {
			if _, err := tx.CreateBucket([]byte(name)); err != nil {
				return err
			}
		}
		key := []byte(formatKey)
		return tx.Bucket([]byte(metaBucket)).Put(key, wire.EncodePositional(key, func(*wire.Positional) {}))
	})
	if err != nil {
		return nil, err
	}
	// Not every folder can be opened or synced, and the store works without.
	if dir, err := os.Open(filepath.Dir(locked.Name())); err == nil {
		_ = dir.Sync()
		dir.Close()
	}
	info, err := locked.Stat()
	if err != nil {
		return nil, err
	}
	return readPages(locked, info.Size())
}
