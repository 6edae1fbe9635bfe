package client

import (
	"errors"

	"cb/internal/hint"
	"cb/store"
)

// unreadable gathers the circuits that a command has to pass over, so that it can go on
// with the rest and name the fault in the end.
type unreadable struct{ store.UnreadableError }

// gather takes in an error that is about unreadable circuits, and returns any other.
func (u *unreadable) gather(err error) error {
	more, ok := errors.AsType[*store.UnreadableError](err)
	if !ok {
		return err
	}
	for name, cause := range more.Causes {
		u.Add(name, cause)
	}
	return nil
}

func (u *unreadable) has(name string) bool { return u.Causes[name] != nil }

// report gives nil if every circuit could be read.
func (u *unreadable) report(cl *Client) error {
	switch err := cl.Named(u.OrNil()); {
	case err == nil:
		return nil
	case errors.Is(err, store.ErrNewer):
		return hint.With(err, "upgrade cb")
	default:
		return hint.With(err, "cb forget with the circuit's exact name deletes it")
	}
}
