// Package store keeps circuits, in a bbolt file or on a Redis server.
//
// It knows none of the breaker's rules. It gives atomic changes, the time, and
// leases that end with their owner, under the one contract of [Store].
package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"cb/internal/breaker"
	"cb/internal/hint"
)

// Store is a set of circuits shared by many processes. One value serves one
// process and one goroutine.
//
// Every method gives up when its context ends. Errors do not name the store,
// and never hold a password. A fault is an error, never a panic or a wrong
// value, and what is not cb's, or is a newer cb's, is never changed.
type Store interface {
	// Update shows fn a circuit, a blank one if it does not exist, and the time
	// after it was read. If fn reports a change, Update saves the circuit and its
	// newest history entry, atomically and durably.
	//
	// fn may run more than once, and only its last run counts. It may use leases.
	// If the store is plainly not writable, Update fails even with no change.
	Update(ctx context.Context, name string, fn UpdateFunc) error

	// List reads the named circuits that exist, or all if none is named. It
	// creates nothing. With an error it may still return those it could read.
	List(ctx context.Context, names ...string) (Listing, error)

	// History reads up to HistoryLimit entries of a circuit, oldest first. It
	// gives none for a circuit that does not exist.
	History(ctx context.Context, name string) ([]breaker.Entry, error)

	// Delete removes, with their history, those of the named circuits that pass
	// the test at that moment, and returns their names.
	Delete(ctx context.Context, names []string, test func(*breaker.Circuit, time.Time) bool) ([]string, error)

	// Acquire takes the lease on key, or fails with ErrTaken without waiting. The
	// lease lasts until Release or the death of this process, and no child
	// inherits it.
	Acquire(ctx context.Context, key string) error

	// Taken reports whether another process has the lease on key.
	Taken(ctx context.Context, key string) (bool, error)

	// Release ends all the leases of this process, and no other's.
	Release(ctx context.Context)

	// Close frees the descriptors that the store holds between calls.
	Close() error

	// String names the store for people.
	String() string
}

// UpdateFunc changes a circuit and reports whether it did. An error saves nothing.
type UpdateFunc func(c *breaker.Circuit, now time.Time) (changed bool, err error)

// apply turns a panic in fn into an error, so that a bug in cb stops no job and
// is not taken for a damaged file.
func (fn UpdateFunc) apply(c *breaker.Circuit, now time.Time) (changed bool, err error) {
	defer func() {
		if bug := recover(); bug != nil {
			err = fmt.Errorf("internal error: %v", bug)
		}
	}()
	return fn(c, now)
}

// Listing is circuits, sorted by name, and the store's time when they were read.
type Listing struct {
	Circuits []breaker.Circuit
	Now      time.Time
}

// HistoryLimit is how many entries are kept for a circuit.
const HistoryLimit = 100

// ErrTaken means that another process has the lease.
var ErrTaken = errors.New("the lease is taken")

// Options are the choices of whoever opens a store.
type Options struct {
	// ReadOnly promises to call only List and History. A state file then needs no
	// write permission, and damage is reported where it would be set aside.
	ReadOnly bool

	// Warn is told of faults that fail no call. It may be called from any goroutine.
	Warn func(error)
}

// Open returns the store at a file path or a server's URL. It does no I/O, so
// an error means that the location is malformed.
func Open(location string, opts Options) (Store, error) {
	if !IsURL(location) {
		return &file{path: location, Options: opts}, nil
	}
	address, err := parseURL(strings.TrimSpace(location))
	if err != nil {
		return nil, hint.With(fmt.Errorf("the store's URL %w", err),
			"write redis://[USER:PASSWORD@]HOST[:PORT][/DB][?prefix=P], rediss://… or unix:///SOCKET[?db=DB], and percent-encode the password")
	}
	return &server{address: address, warn: opts.Warn, leases: map[string]*lease{}}, nil
}

// IsURL reports whether a location is meant as a URL, even a mistyped one, which
// must not end up as a file named after a password.
func IsURL(location string) bool {
	scheme, rest, found := strings.Cut(strings.TrimSpace(location), ":")
	switch strings.ToLower(scheme) {
	case "redis", "rediss", "unix":
		return found
	}
	return strings.HasPrefix(rest, "//") && !strings.Contains(scheme, "/")
}

// Unavailable stands in for a store that could not even be located. Every call
// fails with the cause.
func Unavailable(cause error) Store {
	return &file{path: "(none)", unusable: cause}
}
