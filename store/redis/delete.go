package redis

import (
	"context"
	"errors"
	"slices"
	"time"

	"cb/internal/breaker"
	"cb/store"
	"cb/store/internal/format"
)

var deleteScript = script[deleteArgs, []bool]{"delete.lua"}

type deleteArgs struct {
	Kinds    []string // of the keys that a circuit can have
	Circuits []asRead
}

type asRead struct {
	Name, Log string
	Record    []byte
}

// Delete implements store.Deleter.
func (s *Store) Delete(ctx context.Context, names []string, test func(*breaker.Circuit, time.Time) bool) (deleted []string, _ error) {
	var newer store.UnreadableError
	// A circuit that changes between the test and the script goes round again.
	for len(names) > 0 {
		found, err := readScript.run(ctx, s, readArgs{names})
		if err != nil {
			return deleted, err
		}
		args := deleteArgs{Kinds: append([]string{"circuit", "log", "history", "output", "kept"}, format.AllChunks()...)}
		for i, name := range names {
			stored := found.Circuits[i]
			r, err := s.replay(name, stored, "")
			if err != nil {
				r.circuit = breaker.Circuit{Name: name}
				newer.Add(name, s.byNewer(name, stored))
			}
			if newer.Causes[name] == nil && test(&r.circuit, timeOf(found.Now)) {
				args.Circuits = append(args.Circuits, asRead{Name: name, Record: stored.Record, Log: stored.Log})
			}
		}
		gone, err := deleteScript.write(ctx, s, args)
		if err != nil {
			return deleted, err
		}
		names = nil
		for i, c := range args.Circuits {
			if gone[i] {
				deleted = append(deleted, c.Name)
			} else {
				names = append(names, c.Name)
			}
		}
	}
	slices.Sort(deleted)
	return deleted, newer.OrNil()
}

// byNewer gives an error if a newer cb wrote the record or an op. It tries the two apart, since
// damage to one does not make the other this cb's to delete.
func (s *Store) byNewer(name string, whole stored) error {
	for _, part := range []stored{{Record: whole.Record}, {Log: whole.Log}} {
		if _, err := s.replay(name, part, ""); errors.Is(err, store.ErrNewer) {
			return err
		}
	}
	return nil
}
