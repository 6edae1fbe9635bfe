package file

import (
	"bytes"
	"context"
	"errors"
	"time"

	bolt "go.etcd.io/bbolt"

	"cb/internal/breaker"
	"cb/store"
	"cb/store/internal/format"
	"cb/store/internal/pages"
)

// Work that can be large is done in steps, each under a lock of its own, so that no call
// waits for long. The pause lets those in that were waiting.
const (
	stepBytes = 2 << 20  // of values that are moved
	cutBytes  = 64 << 20 // of the file's end
	stepPause = 5 * time.Millisecond

	// A step of deleting checks pages for so long, and then takes about as long again to commit. It is
	// as long as calls can bear, since each commit reads and writes the whole list of free pages.
	deleteStep = 100 * time.Millisecond
)

// mergeReach is how many pages away a deletion can make bbolt look: a page merges with
// its neighbour, and what comes of that with the next.
const mergeReach = 2

// Delete implements store.Store.
func (s *Store) Delete(ctx context.Context, names []string, test func(*breaker.Circuit, time.Time) bool) (deleted []string, _ error) {
	var newer store.UnreadableError
	for len(names) > 0 {
		var gone, rest []string
		err := s.transact(ctx, false, func(t *tx) (err error) {
			gone, rest, err = t.deleteSome(names, test, &newer)
			return err
		})
		if err != nil {
			return deleted, err
		}
		deleted, names = append(deleted, gone...), rest
		if len(gone) > 1 || len(rest) > 0 {
			time.Sleep(stepPause)
		}
	}
	return deleted, newer.OrNil()
}

// deleteSome does one step, and returns the names that are left for the next.
func (t *tx) deleteSome(names []string, test func(*breaker.Circuit, time.Time) bool, newer *store.UnreadableError) (gone, rest []string, _ error) {
	began, at := time.Now(), now()
	for rest = names; len(rest) > 0 && (gone == nil || time.Since(began) < deleteStep); rest = rest[1:] {
		record, err := t.get(circuitsBucket, []byte(rest[0]))
		if err != nil {
			return nil, nil, err
		}
		c, err := format.DecodeCircuit(rest[0], record)
		if errors.Is(err, store.ErrNewer) {
			newer.Add(rest[0], err)
			continue
		}
		if c.Name = rest[0]; !test(&c, at) {
			continue
		}
		gone = append(gone, c.Name)
		if err := t.erase(c.Name); err != nil {
			return nil, nil, err
		}
	}
	return gone, rest, t.commit()
}

// erase notes all that is stored of a circuit for deletion, and checks the pages that bbolt will
// read for that.
func (t *tx) erase(name string) error {
	for bucket, span := range spansOf(name) {
		span.Margin = mergeReach
		hasAny := false
		err := t.each(bucket, span, func(_, _ []byte) error {
			hasAny = true
			return nil
		})
		if err != nil {
			return err
		}
		if hasAny {
			t.writes = append(t.writes, write{bucket: bucket, key: span.First, last: span.Last})
		}
	}
	return nil
}

// deleteRange goes backwards, since after a deletion a cursor's Next passes over a key.
func deleteRange(bucket *bolt.Bucket, first, last []byte) error {
	cursor := bucket.Cursor()
	key, _ := cursor.Seek(last)
	if key == nil {
		key, _ = cursor.Last()
	} else if !bytes.Equal(key, last) {
		key, _ = cursor.Prev()
	}
	for ; key != nil && bytes.Compare(key, first) >= 0; key, _ = cursor.Prev() {
		if err := cursor.Delete(); err != nil {
			return err
		}
	}
	return nil
}

func spansOf(name string) map[string]pages.Span {
	return map[string]pages.Span{circuitsBucket: pages.Key([]byte(name)), historyBucket: positionsOf(name), outputBucket: positionsOf(name), pastBucket: positionsOf(name)}
}
