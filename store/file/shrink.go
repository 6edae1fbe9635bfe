package file

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"cb/store"
	"cb/store/internal/pages"
)

// A bbolt file never shrinks, and every commit rewrites its list of free pages. So Shrink
// copies what is left into a new file, and renames that over the old one.
//
// Calls go on meanwhile. The copy is made in steps, and whatever changes a circuit also
// changes its record, so a second pass copies only the circuits whose record differs. A
// last such pass and the rename are made under one lock. A kill before the rename leaves
// the old file whole, and a copy that the next Shrink deletes.

// Shrink implements store.Shrinker.
func (s *Store) Shrink(ctx context.Context, wait time.Duration) error {
	c := shrinking{Store: s, ctx: ctx, wait: wait, copied: map[string]uint32{}}
	var model fs.FileInfo
	var path string
	var worthIt bool
	err := c.step(func(t *tx) error {
		model, path, worthIt = t.info, t.Name()+".shrinking", t.worthShrinking()
		return nil
	})
	if _, leftOver := os.Lstat(path); err != nil || !worthIt && leftOver != nil {
		return err
	}
	lease, err := s.Lock(ctx, "shrink")
	if _, taken := errors.AsType[*store.TakenError](err); taken {
		return nil
	} else if err != nil {
		return err
	}
	defer lease.Release(ctx)
	_ = os.Remove(path)
	if !worthIt {
		return nil
	}
	file, err := createLike(path, model)
	if err != nil {
		return err
	}
	c.to = &lockedFile{File: file}
	defer c.to.close()
	if err := c.run(model); err != nil {
		_ = os.Remove(path)
		return err
	}
	return nil
}

// worthShrinking also says no to a file that holds more than this release would copy.
func (t *tx) worthShrinking() bool {
	total, free := t.pages.Room()
	known := slices.DeleteFunc(slices.Clone(buckets), func(bucket string) bool { return !t.pages.Has(bucket) })
	return free > max(total/4, 256<<10) && t.pages.Buckets() == len(known) && hasOneName(t.info) && t.unwritable == nil
}

type shrinking struct {
	*Store
	ctx  context.Context
	wait time.Duration

	to     *lockedFile
	copied map[string]uint32 // the checksum of each record that the copy has
	stale  []string          // circuits to clear in the copy, before the writes
	writes []write
}

func (c *shrinking) step(op func(*tx) error) error {
	ctx, cancel := context.WithTimeout(c.ctx, c.wait)
	defer cancel()
	return c.transact(ctx, false, op)
}

func (c *shrinking) run(original fs.FileInfo) error {
	const passes = 2
	for range passes {
		for from := []byte{}; from != nil; time.Sleep(stepPause) {
			next := from
			from = nil
			err := c.step(func(t *tx) (err error) {
				from, err = c.gather(t, next, stepBytes, nil)
				return err
			})
			if err := errors.Join(err, c.flush()); err != nil {
				return err
			}
		}
	}
	done := errors.New("the state file was replaced meanwhile")
	err := c.step(func(t *tx) error {
		if os.SameFile(t.info, original) {
			done = c.finish(t)
		}
		return nil
	})
	return errors.Join(err, done)
}

var errStepIsFull = errors.New("the step is full")

// gather reads the circuits that the copy lacks, from a name on, until it has about limit
// bytes. It returns the name to go on from, or nil at the end. It notes in present the
// names that it passes.
func (c *shrinking) gather(t *tx, from []byte, limit int, present map[string]bool) (next []byte, _ error) {
	size := 0
	err := t.each(circuitsBucket, pages.Span{First: from}, func(key, record []byte) error {
		if size >= limit {
			next = bytes.Clone(key)
			return errStepIsFull
		}
		name, sum := string(key), binary.BigEndian.Uint32(record[len(record)-4:])
		if present != nil {
			present[name] = true
		}
		old, has := c.copied[name]
		if has && old == sum {
			return nil
		}
		c.copied[name] = sum
		if has {
			c.stale = append(c.stale, name)
		}
		return t.eachOf(name, 0, func(bucket string, key, value []byte) {
			size += len(key) + len(value)
			c.writes = append(c.writes, write{bucket, bytes.Clone(key), bytes.Clone(value)})
		})
	})
	if errors.Is(err, errStepIsFull) {
		err = nil
	}
	return next, err
}

// flush commits to the copy what was gathered.
func (c *shrinking) flush() error {
	stale, writes := c.stale, c.writes
	c.stale, c.writes = nil, nil
	return c.to.update(func(b *bolt.Tx) error {
		for _, name := range buckets {
			bucket, err := b.CreateBucketIfNotExists([]byte(name))
			if err != nil {
				return err
			}
			bucket.FillPercent = 0.9 // the keys come in order
		}
		var deletes []write
		for _, name := range stale {
			for bucket, span := range spansOf(name) {
				cursor := b.Bucket([]byte(bucket)).Cursor()
				for key, _ := cursor.Seek(span.First); key != nil && bytes.Compare(key, span.Last) <= 0; key, _ = cursor.Next() {
					deletes = append(deletes, write{bucket: bucket, key: bytes.Clone(key)})
				}
			}
		}
		return applyAll(b, append(deletes, writes...))
	})
}

// finish brings the copy up to date and puts it in the file's place. bbolt has the copy
// locked until its name is durable, so no result goes into a file that a power cut could undo.
func (c *shrinking) finish(t *tx) error {
	present := map[string]bool{}
	if next, err := c.gather(t, nil, 8*stepBytes, present); err != nil {
		return err
	} else if next != nil {
		return errors.New("too many circuits are changing")
	}
	for name := range c.copied {
		if !present[name] {
			c.stale = append(c.stale, name)
		}
	}
	err := t.each(metaBucket, pages.Span{}, func(key, value []byte) error {
		c.writes = append(c.writes, write{metaBucket, bytes.Clone(key), bytes.Clone(value)})
		return nil
	})
	if err := errors.Join(err, c.flush()); err != nil {
		return err
	}
	makeLike(c.to.File, t.info)
	if info, err := c.to.Stat(); err != nil || !isLike(info, t.info) {
		return errors.Join(err, errors.New("a new file could not have the same owner and mode"))
	}
	if err := os.Rename(c.to.Name(), t.Name()); err != nil {
		return err
	}
	syncFolder(t.Name())
	return nil
}
