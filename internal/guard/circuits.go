package guard

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"cb/internal/breaker"
	"cb/internal/hint"
	"cb/store"
)

// Circuits is a store as cb's commands use it: every wait is bounded, and every
// error names the store.
type Circuits struct {
	store   store.Store
	timeout time.Duration
	warn    func(error)
	host    string
}

// New takes over a store. Faults that stop nothing go to warn.
func New(s store.Store, timeout time.Duration, warn func(error)) *Circuits {
	host, _ := os.Hostname() // history can do without
	return &Circuits{s, timeout, warn, host}
}

func (cs *Circuits) String() string { return cs.store.String() }

// use makes calls to the store within one --store-timeout.
func (cs *Circuits) use(calls func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(context.Background(), cs.timeout, timeoutError(cs.timeout))
	defer cancel()
	return cs.named(calls(ctx))
}

func (cs *Circuits) named(err error) error {
	if pathErr, ok := err.(*fs.PathError); ok && pathErr.Path == cs.String() {
		err = pathErr.Err // the path is about to be named
	}
	if err != nil {
		return fmt.Errorf("store %s: %w", cs, err)
	}
	return nil
}

type timeoutError time.Duration

func (e timeoutError) Error() string {
	return fmt.Sprintf("gave up after %v (--store-timeout)", time.Duration(e))
}

// ErrUnknown is in the error for a name that no circuit has.
var ErrUnknown = errors.New("no circuit")

// List reads the named circuits, or all if none is named. Beside an error it
// returns those that it could read.
func (cs *Circuits) List(names ...string) (l store.Listing, err error) {
	err = cs.use(func(ctx context.Context) error {
		l, err = cs.store.List(ctx, names...)
		return err
	})
	if err != nil {
		return l, err
	}
	found := Names(l)
	for _, name := range names {
		if _, ok := slices.BinarySearch(found, name); !ok {
			return l, cs.unknown(name)
		}
	}
	return l, nil
}

func (cs *Circuits) unknown(name string) error {
	all, _ := cs.List() // it only improves the message
	return hint.Near(fmt.Errorf("%w %s in the store %s", ErrUnknown, hint.Quote(name), cs), name, Names(all))
}

// Names gives the names in a listing.
func Names(l store.Listing) []string {
	names := make([]string, len(l.Circuits))
	for i := range l.Circuits {
		names[i] = l.Circuits[i].Name
	}
	return names
}

// History reads a circuit's last entries, oldest first.
func (cs *Circuits) History(name string) (entries []breaker.Entry, err error) {
	if _, err := cs.List(name); err != nil {
		return nil, err
	}
	err = cs.use(func(ctx context.Context) error {
		entries, err = cs.store.History(ctx, name)
		return err
	})
	return entries, err
}
