// Package client is a store as cb's commands use it, with every wait bounded and every error
// naming the store. It also has all that is done to circuits by hand: choosing them by name or
// pattern, reading them, and changing them.
package client

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"cb/internal/breaker"
	"cb/store"
	"cb/store/file"
	"cb/store/redis"
)

// Client is an open store.
type Client struct {
	Store   store.Store
	Timeout time.Duration // for each use of the store
	Host    string
	Local   bool // the store is a file, so its runs are on this machine

	// Covers, if it is set, hides every other circuit from a selection.
	Covers func(name string) bool
}

// Options say which store to open, and how.
type Options struct {
	Where    string // a path or, if IsServer, a URL
	IsServer bool
	Unknown  error // why not even the place is known; every use then fails with it
	Timeout  time.Duration
	ReadOnly bool
	Warn     func(error) // is told of faults that stop nothing
}

// Open does no I/O, so an error means a malformed URL.
func Open(o Options) (_ *Client, err error) {
	cl := &Client{Timeout: o.Timeout, Local: !o.IsServer}
	cl.Host, _ = os.Hostname() // history can do without
	options := store.Options{ReadOnly: o.ReadOnly, Warn: func(err error) { o.Warn(cl.Named(err)) }, AfterDamage: noteDamage}
	switch {
	case o.Unknown != nil:
		cl.Store = file.Unavailable(o.Unknown)
	case cl.Local:
		cl.Store = file.Open(o.Where, options)
	default:
		if cl.Store, err = redis.Open(o.Where, options); err != nil {
			return nil, err
		}
	}
	return cl, nil
}

// DamageRecord has the last damage of a state file as its LastError, for the watchdog to tell.
const DamageRecord = OwnPrefix + "damage"

func noteDamage(summary string) store.Change {
	return store.Change{Name: DamageRecord, Op: &breaker.Complain{Text: summary, IsSilent: true}}
}

// ServerName gives a server's URL without its user and password, so that it is the same for all
// who log in there.
func ServerName(url string) (string, error) {
	cl, err := Open(Options{Where: url, IsServer: true})
	if err != nil {
		return "", err
	}
	return cl.String(), nil
}

func (cl *Client) String() string { return cl.Store.String() }

// Caller gives this process a new identity for an op.
func (cl *Client) Caller() breaker.Caller {
	return breaker.Caller{ID: 1 + rand.Uint64N(math.MaxUint64), Host: cl.Host}
}

// Within bounds a context by one --store-timeout.
func (cl *Client) Within(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, cl.Timeout, timeoutError(cl.Timeout))
}

type timeoutError time.Duration

func (e timeoutError) Error() string {
	return fmt.Sprintf("gave up after %v (--store-timeout)", time.Duration(e))
}

// Named puts the store's name before one of its errors.
func (cl *Client) Named(err error) error {
	if pathErr, ok := err.(*fs.PathError); ok && pathErr.Path == cl.String() {
		err = pathErr.Err // the path is about to be named
	}
	if err != nil {
		return fmt.Errorf("store %s: %w", cl, err)
	}
	return nil
}

// ask makes one request of the store, within one --store-timeout.
func ask[T any](ctx context.Context, cl *Client, request func(context.Context) (T, error)) (T, error) {
	ctx, cancel := cl.Within(ctx)
	defer cancel()
	answer, err := request(ctx)
	return answer, cl.Named(err)
}

// Apply applies an op that has nothing to be saved or released with it.
func (cl *Client) Apply(ctx context.Context, name string, op breaker.Op) (breaker.Event, error) {
	return ask(ctx, cl, func(ctx context.Context) (breaker.Event, error) {
		return cl.Store.Apply(ctx, store.Change{Name: name, Op: op})
	})
}

// ApplyAll is the store's ApplyAll for any number of changes. Every store.Batch of them has
// one --store-timeout.
func (cl *Client) ApplyAll(ctx context.Context, changes []store.Change) ([]breaker.Event, error) {
	events := make([]breaker.Event, len(changes))
	var bad unreadable
	for first := 0; first < len(changes); first += store.Batch {
		batch := changes[first:min(first+store.Batch, len(changes))]
		done, err := ask(ctx, cl, func(ctx context.Context) ([]breaker.Event, error) { return cl.Store.ApplyAll(ctx, batch) })
		if copy(events[first:], done); bad.gather(err) != nil {
			return events, err
		}
	}
	return events, bad.report(cl)
}

// Read reads the circuits with these names, which are sorted.
func (cl *Client) Read(ctx context.Context, names ...string) (store.Listing, error) {
	return ask(ctx, cl, func(ctx context.Context) (store.Listing, error) { return cl.Store.Read(ctx, names) })
}

// Names lists the circuits that have a record, without cb's own records.
func (cl *Client) Names() ([]string, error) {
	names, err := ask(context.Background(), cl, cl.Store.Names)
	return slices.DeleteFunc(names, cl.hides), err
}

func (cl *Client) hides(name string) bool { return isOwn(name) || cl.Covers != nil && !cl.Covers(name) }

// Unwritable says why a change would fail, if that is plain without making one.
func (cl *Client) Unwritable() error {
	view, err := ask(context.Background(), cl, func(ctx context.Context) (store.View, error) {
		return cl.Store.Query(ctx, store.Query{Name: DamageRecord})
	})
	return cmp.Or(err, cl.Named(view.Unwritable))
}
