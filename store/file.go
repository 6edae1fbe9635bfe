package store

import (
	"context"
	"os"
	"slices"
	"time"

	"cb/internal/breaker"
)

// The buckets of a state file.
const (
	metaBucket     = "cb.meta"     // formatKey, with a value that has a version and no fields
	circuitsBucket = "cb.circuits" // name → circuit
	historyBucket  = "cb.history"  // slotKey → entry

	formatKey = "format"
)

// file is the store in a bbolt file. An open bbolt handle shuts out every other
// process, so each method opens the file and closes it again.
type file struct {
	Options
	path     string
	unusable error    // when set, the answer to every call
	seen     bool     // an earlier call found the file in use
	leases   *os.File // the lock file, once a lease was asked about
}

func (f *file) String() string { return f.path }

func (f *file) Update(ctx context.Context, name string, fn UpdateFunc) error {
	return f.transact(ctx, true, func(t *fileTx) error {
		c, err := t.circuit(name)
		if err != nil {
			return err
		}
		if changed, err := fn.apply(&c, now()); err != nil || !changed {
			return err
		}
		slot, entry := latestEntry(&c)
		if err := t.check(historyBucket, slotKey(name, slot)); err != nil {
			return err
		}
		if err := t.bucket(historyBucket).Put(slotKey(name, slot), entry); err != nil {
			return err
		}
		if err := t.bucket(circuitsBucket).Put([]byte(name), encodeCircuit(&c)); err != nil {
			return err
		}
		return t.Commit()
	})
}

func (f *file) List(ctx context.Context, names ...string) (Listing, error) {
	var circuits []breaker.Circuit
	err := f.transact(ctx, false, func(t *fileTx) (err error) {
		if len(names) == 0 {
			circuits, err = t.allCircuits()
		} else {
			circuits, err = t.circuits(names)
		}
		return err
	})
	return Listing{circuits, now()}, err
}

func (f *file) History(ctx context.Context, name string) (entries []breaker.Entry, err error) {
	err = f.transact(ctx, false, func(t *fileTx) error {
		c, err := t.circuit(name)
		if err != nil {
			return err
		}
		if err := t.pages.check(historyBucket, span{slotKey(name, 0), slotKey(name, HistoryLimit)}); err != nil {
			return err
		}
		entries, err = unroll(&c, func(slot int) []byte { return t.bucket(historyBucket).Get(slotKey(name, slot)) })
		return err
	})
	return entries, err
}

func (f *file) Delete(ctx context.Context, names []string, test func(*breaker.Circuit, time.Time) bool) ([]string, error) {
	var deleted []string
	err := f.transact(ctx, false, func(t *fileTx) error {
		// Deleting makes bbolt merge pages with their neighbours, whichever those are.
		if err := t.pages.check(historyBucket, span{}); err != nil {
			return err
		}
		circuits, err := t.allCircuits()
		if err != nil {
			return err
		}
		var gone []string
		names, at := sortedSet(names), now()
		for _, c := range circuits {
			if _, named := slices.BinarySearch(names, c.Name); !named || !test(&c, at) {
				continue
			}
			if err := t.delete(&c); err != nil {
				return err
			}
			gone = append(gone, c.Name)
		}
		if len(gone) == 0 {
			return nil
		}
		if err := t.Commit(); err != nil {
			return err
		}
		deleted = gone
		return nil
	})
	return deleted, err
}

func (t *fileTx) circuit(name string) (breaker.Circuit, error) {
	if err := t.check(circuitsBucket, []byte(name)); err != nil {
		return breaker.Circuit{}, err
	}
	return decodeCircuit(name, t.bucket(circuitsBucket).Get([]byte(name)))
}

func (t *fileTx) circuits(names []string) (circuits []breaker.Circuit, _ error) {
	for _, name := range sortedSet(names) {
		c, err := t.circuit(name)
		if err != nil {
			return nil, err
		}
		if c.Exists() {
			circuits = append(circuits, c)
		}
	}
	return circuits, nil
}

func (t *fileTx) allCircuits() ([]breaker.Circuit, error) {
	if err := t.pages.check(circuitsBucket, span{}); err != nil {
		return nil, err
	}
	bucket := t.bucket(circuitsBucket)
	circuits := make([]breaker.Circuit, 0, bucket.Stats().KeyN)
	cursor := bucket.Cursor()
	for name, value := cursor.First(); name != nil; name, value = cursor.Next() {
		c, err := decodeCircuit(string(name), value)
		if err != nil {
			return nil, err
		}
		circuits = append(circuits, c)
	}
	return circuits, nil
}

func (t *fileTx) delete(c *breaker.Circuit) error {
	for slot := range min(max(c.Entries, 1), HistoryLimit) {
		if err := t.bucket(historyBucket).Delete(slotKey(c.Name, slot)); err != nil {
			return err
		}
	}
	return t.bucket(circuitsBucket).Delete([]byte(c.Name))
}

// now is the wall clock in the form that a stored time reads back in.
func now() time.Time { return time.Now().UTC() }

func sortedSet(names []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
