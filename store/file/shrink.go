package file

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"cb/store/internal/pages"
)

// A bbolt file never shrinks, and every commit rewrites its list of free pages. Shrink works
// in place, because a container that has mounted the file would not see a new one.
//
// bbolt writes a changed page into the lowest free one. So Shrink stores a value again, as it
// is, from each page that lies near the end, and then cuts the free pages off. Each step is a
// commit that changes no value, so calls go on between the steps and a kill loses nothing.

// Shrink implements store.Shrinker.
func (s *Store) Shrink(ctx context.Context, wait time.Duration) error {
	step := func(op func(*tx) error) error {
		ctx, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		return s.transact(ctx, false, op)
	}
	// A large value may fit no gap until its neighbours have moved, and then goes in a later pass.
	const passes = 3
	hasMoved := false
	for range passes {
		var size int64
		err := step(func(t *tx) error {
			size = t.sizeToAimAt()
			return nil
		})
		if err == nil && size > 0 {
			hasMoved, err = true, shrinkTo(size, step)
		}
		if err != nil {
			return err
		}
		if size == 0 {
			break
		}
	}
	return cutUnusedEnd(step, hasMoved)
}

// sizeToAimAt is 0 if there is little to gain, or if the file has buckets that this release
// cannot check.
func (t *tx) sizeToAimAt() int64 {
	total, free := t.pages.Room()
	known := slices.DeleteFunc(slices.Clone(buckets), func(bucket string) bool { return !t.pages.Has(bucket) })
	if !isWorthShrinking(free, total) || t.pages.Buckets() != len(known) || t.unwritable != nil {
		return 0
	}
	return total - free
}

// cutUnusedEnd gives what follows the last page back to the file system. Unless it is wanted, it does so
// only for a large gain, as after a Shrink that was killed: bbolt itself grows a file ahead of its pages.
func cutUnusedEnd(step func(func(*tx) error) error, isWanted bool) error {
	for ; ; time.Sleep(stepPause) {
		hasMore := false
		err := step(func(t *tx) error {
			used, _ := t.pages.Room()
			size := t.info.Size()
			if isWanted = isWanted || isWorthShrinking(size-used, size); !isWanted || t.unwritable != nil {
				return nil
			}
			hasMore = size-cutBytes > used
			return t.cutTo(max(size-cutBytes, used))
		})
		if err != nil || !hasMore {
			return err
		}
	}
}

// cutTo also takes back the room in hand, which goes whenever the file is cut.
func (t *tx) cutTo(size int64) error {
	if err := t.Sync(); err != nil { // the headers must be on disk before the pages go
		return err
	}
	if err := t.Truncate(size); err != nil {
		return err
	}
	if err := t.reopen(); err != nil {
		return err
	}
	_ = t.keepRoom(0) // the next commit tries again
	return nil
}

func isWorthShrinking(gain, size int64) bool { return gain > max(size/4, 256<<10) }

// shrinkTo makes one pass.
func shrinkTo(size int64, step func(func(*tx) error) error) error {
	for _, bucket := range buckets {
		for from := []byte{}; from != nil; time.Sleep(stepPause) {
			var next []byte
			err := step(func(t *tx) (err error) {
				next, err = t.moveBelow(size, bucket, from)
				return err
			})
			if err != nil {
				return err
			}
			from = next
		}
	}
	// Any commit moves the list of buckets, which no step may have touched.
	err := step(func(t *tx) error {
		marker, err := t.get(metaBucket, []byte(formatKey))
		if err != nil {
			return err
		}
		t.put(metaBucket, []byte(formatKey), marker)
		return t.commit()
	})
	if err != nil {
		return err
	}
	return step(func(t *tx) error {
		if t.unwritable != nil {
			return t.unwritable
		}
		return t.pages.Trim(t.File)
	})
}

var errStepIsFull = errors.New("the step is full")

// moveBelow has bbolt move the pages of a bucket that end past a size, from a key on. It
// returns the key for the next step, or nil at the end.
func (t *tx) moveBelow(size int64, bucket string, from []byte) (next []byte, _ error) {
	if !t.pages.Has(bucket) {
		return nil, nil
	}
	read := 0
	err := t.pages.Walk(bucket, pages.Span{First: from}, func(key, value []byte, reach int64) error {
		if read >= stepBytes && reach > 0 { // a page begins here
			next = bytes.Clone(key)
			return errStepIsFull
		}
		read += len(key) + len(value)
		if reach > size {
			t.writes = append(t.writes, write{bucket: bucket, key: bytes.Clone(key), value: bytes.Clone(value)})
		}
		return nil
	})
	if err != nil && !errors.Is(err, errStepIsFull) {
		return nil, err
	}
	return next, t.commit()
}
