package file

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"

	bolt "go.etcd.io/bbolt"

	"cb/internal/hint"
	"cb/store/internal/pages"
	"cb/store/internal/wire"
)

const pageSize = 4096 // of new files, on every machine

// tx is a transaction on a locked state file. It reads through package pages, which
// checks what it reads, and calls on bbolt only to commit.
type tx struct {
	*lockedFile
	store *Store
	pages *pages.File

	writes   []write
	optional []write // more writes, which commit leaves out if there is no room for them
	leftOut  error   // why it did

	reducible bool // as in store.Change
	isDraft   bool // the file is a salvage in the making, which keeps no room in hand

	checked write // the key that was read last, whose pages need no second check
	err     error // the first that put met
}

// write is a value to put or, if it is nil, the keys from key to last to delete.
type write struct {
	bucket     string
	key, value []byte
	last       []byte
}

// transact runs op on the state file. Where there is no store yet it makes one
// if create is set, and otherwise does not call op. A writer that meets damage
// mends the file and starts again.
func (s *Store) transact(ctx context.Context, create bool, op func(*tx) error) error {
	for mended := false; ; mended = true {
		locked, err := s.lock(ctx, create)
		if !create && errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		err = s.run(locked, create, op)
		if !errors.Is(err, pages.ErrDamaged) {
			locked.close()
			return err
		}
		if locked.unwritable != nil || mended {
			locked.close()
			return hint.With(err, "the next call to write there sets the file aside and salvages what it can")
		}
		warning, mendErr := s.mend(locked, err)
		locked.close()
		if mendErr != nil {
			return fmt.Errorf("%w, and cannot be set aside: %w", err, mendErr)
		}
		s.options.Warn(warning)
	}
}

// run calls op once the file is known to be cb's.
func (s *Store) run(locked *lockedFile, create bool, op func(*tx) error) error {
	t := &tx{lockedFile: locked, store: s}
	err := t.open()
	if errors.Is(err, pages.ErrBlank) && !create {
		return nil
	}
	if errors.Is(err, pages.ErrBlank) {
		if s.seen.Swap(false) {
			s.options.Warn(errors.New("the state file has vanished; began a new one"))
		}
		err = t.initialise()
	}
	if err != nil {
		return err
	}
	s.seen.Store(true)
	return op(t)
}

// open decides whose the file is without bbolt, which might write to it.
func (t *tx) open() (err error) {
	if t.pages, err = pages.Open(t.File, t.info.Size(), buckets...); err != nil {
		return err
	}
	marker, err := t.get(metaBucket, []byte(formatKey))
	if err != nil {
		return err
	}
	if marker == nil || !t.pages.Has(circuitsBucket) || !t.pages.Has(historyBucket) {
		return pages.Damagef("a bucket or the format version is missing")
	}
	return checkFormat(marker)
}

// reopen lets a transaction read again after a commit.
func (t *tx) reopen() (err error) {
	if t.info, err = t.Stat(); err != nil {
		return err
	}
	return t.open()
}

// checkFormat refuses a file that a newer cb has made.
func checkFormat(marker []byte) error {
	if _, err := wire.Version([]byte(formatKey), marker); err != nil {
		return hint.With(fmt.Errorf("the file was %w, and was left alone", err), "upgrade cb")
	}
	return nil
}

// initialise makes a blank file cb's, and its name durable.
func (t *tx) initialise() (err error) {
	if t.unwritable != nil {
		return t.unwritable
	}
	if err := t.Truncate(0); err != nil {
		return err
	}
	err = t.update(func(b *bolt.Tx) error {
		for _, name := range []string{circuitsBucket, historyBucket} {
			if _, err := b.CreateBucket([]byte(name)); err != nil {
				return err
			}
		}
		key := []byte(formatKey)
		return write{bucket: metaBucket, key: key, value: wire.Seal(wire.CurrentVersion, key, nil)}.apply(b)
	})
	if err != nil {
		return err
	}
	syncFolder(t.Name())
	return t.reopen()
}

// syncFolder makes a file's name durable. Not every folder can be opened or synced, and
// the store works without.
func syncFolder(path string) {
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_ = dir.Sync()
		dir.Close()
	}
}

func (t *tx) each(bucket string, keys pages.Span, visit func(key, value []byte) error) error {
	if (bucket == outputBucket || bucket == pastBucket) && !t.pages.Has(bucket) {
		return nil
	}
	return t.pages.Each(bucket, keys, visit)
}

// get gives nil for a key that is not there.
func (t *tx) get(bucket string, key []byte) (found []byte, _ error) {
	t.checked = write{bucket: bucket, key: key}
	err := t.each(bucket, pages.Key(key), func(_, value []byte) error {
		found = bytes.Clone(value)
		return nil
	})
	return found, err
}

// put notes a value for commit, and checks the pages that bbolt will read to store it.
func (t *tx) put(bucket string, key, value []byte) {
	if bucket != t.checked.bucket || !bytes.Equal(key, t.checked.key) {
		t.err = cmp.Or(t.err, t.each(bucket, pages.Key(key), nil))
	}
	t.writes = append(t.writes, write{bucket: bucket, key: key, value: value})
}

// number reads what putNumber wrote, or 0.
func (t *tx) number(bucket string, key []byte) (n uint64, _ error) {
	value, err := t.get(bucket, key)
	if value != nil && err == nil {
		err = wire.Decode(key, value, func(f *wire.Fields) { f.Uint64(1, &n) })
	}
	return n, err
}

func (t *tx) putNumber(bucket string, key []byte, n uint64) {
	value, err := wire.Encode(key, func(f *wire.Fields) { f.Uint64(1, &n) })
	t.err = cmp.Or(t.err, err)
	t.put(bucket, key, value)
}

// commit makes the writes durable, all or none. Nothing may be read after it.
func (t *tx) commit() error {
	if len(t.writes) == 0 {
		return t.err
	}
	if err := cmp.Or(t.err, t.unwritable); err != nil {
		return err
	}
	for _, bucket := range buckets {
		if t.pages.Unlisted {
			t.err = cmp.Or(t.err, t.each(bucket, pages.Span{}, nil))
		}
	}
	if t.err != nil {
		return t.err
	}
	return t.writeWhatFits()
}

// update hands the file to bbolt. If the checks let damage through, or the file is cut
// short under the mapping, bbolt panics or faults, and that is damage too.
func (l *lockedFile) update(change func(*bolt.Tx) error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if fault := recover(); fault != nil {
			l.db = nil // it may hold its own mutexes
			err = pages.Damagef("%v", fault)
		}
	}()
	if l.db == nil {
		l.db, err = bolt.Open(l.Name(), 0, &bolt.Options{
			PageSize:     pageSize,
			NoStatistics: true,
			OpenFile:     func(string, int, os.FileMode) (*os.File, error) { return l.File, nil },
		})
		if err != nil {
			return err
		}
	}
	if err = l.db.Update(change); err == nil {
		_ = pages.CopyHeader(l.File) // the commit stands without
	}
	return err
}

func applyAll(b *bolt.Tx, writes []write) error {
	for _, w := range writes {
		if err := w.apply(b); err != nil {
			return err
		}
	}
	return nil
}

func (w write) apply(b *bolt.Tx) (err error) {
	bucket := b.Bucket([]byte(w.bucket))
	if bucket == nil {
		if bucket, err = b.CreateBucket([]byte(w.bucket)); err != nil {
			return err
		}
	}
	if w.value == nil {
		return deleteRange(bucket, w.key, w.last)
	}
	return bucket.Put(w.key, w.value)
}
