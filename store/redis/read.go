package redis

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"

	"cb/internal/breaker"
	"cb/store"
	"cb/store/internal/format"
)

var (
	namesScript  = script[none, []string]{"names.lua"}
	readScript   = script[readArgs, readResult]{"read.lua"}
	hashesScript = script[hashesArgs, []withHashes]{"hashes.lua"}
)

type readArgs struct{ Names []string }

type readResult struct {
	Now      string
	Circuits []stored
}

type hashesArgs struct{ Circuits []wantedHashes }

type wantedHashes struct {
	Name  string
	Kinds []string
}

type withHashes struct {
	Stored stored
	Hashes []hash
}

type hash struct {
	WrongType bool
	Pairs     []string // each field, and then its value
}

// fieldsOf gives the fields and values of the hash of a kind.
func (s *Store) fieldsOf(h hash, kind, name string) (iter.Seq2[string, string], error) {
	if h.WrongType {
		return nil, fmt.Errorf("the key %q is of the wrong type", s.keyOf(kind, name))
	}
	return func(yield func(field, value string) bool) {
		for pair := range slices.Chunk(h.Pairs, 2) {
			if !yield(pair[0], pair[1]) {
				return
			}
		}
	}, nil
}

// Names implements store.Reader.
func (s *Store) Names(ctx context.Context) ([]string, error) {
	names, err := namesScript.run(ctx, s, none{})
	slices.Sort(names)
	return names, err
}

// Read implements store.Reader.
func (s *Store) Read(ctx context.Context, names []string) (store.Listing, error) {
	found, err := readScript.run(ctx, s, readArgs{names})
	if err != nil {
		return store.Listing{}, err
	}
	l := store.Listing{Now: timeOf(found.Now), Circuits: make([]breaker.Circuit, 0, len(names))}
	var unreadable store.UnreadableError
	for i, name := range names {
		r, err := s.replay(name, found.Circuits[i], "")
		if unreadable.Add(name, err); err == nil {
			l.Circuits = append(l.Circuits, r.circuit)
		}
	}
	return l, unreadable.OrNil()
}

// Histories implements store.Reader.
func (s *Store) Histories(ctx context.Context, names []string) ([]store.History, error) {
	var args hashesArgs
	for _, name := range names {
		args.Circuits = append(args.Circuits, wantedHashes{name, []string{"history"}})
	}
	found, err := hashesScript.run(ctx, s, args)
	if err != nil {
		return nil, err
	}
	histories := make([]store.History, len(names))
	var unreadable store.UnreadableError
	for i, name := range names {
		histories[i], err = s.decodeHistory(name, found[i])
		unreadable.Add(name, err)
	}
	return histories, unreadable.OrNil()
}

func (s *Store) decodeHistory(name string, found withHashes) (store.History, error) {
	r, err := s.replay(name, found.Stored, "")
	if err != nil {
		return store.History{}, err
	}
	fields, err := s.fieldsOf(found.Hashes[0], "history", name)
	if err != nil {
		return store.History{}, err
	}
	entries := format.Positions{}
	if found.Stored.Record != nil { // otherwise they are of a circuit whose record the server has evicted
		for field, value := range fields {
			entries[positionOf(field)] = []byte(value)
		}
	}
	return format.DecodeHistory(&r.circuit, entries, r.logged)
}

// positionOf gives the position that a field of a history stands for. Format 1 wrote the
// position's byte as a number.
func positionOf(field string) string {
	if n, err := strconv.ParseUint(field, 10, 8); err == nil {
		return string([]byte{byte(n)})
	}
	return field
}

// Outputs implements store.Reader.
func (s *Store) Outputs(ctx context.Context, name string) (outputs []store.KeptOutput, _ error) {
	found, err := hashesScript.run(ctx, s, hashesArgs{[]wantedHashes{{name, []string{"output"}}}})
	if err != nil {
		return nil, err
	}
	var unreadable store.UnreadableError
	fields, err := s.fieldsOf(found[0].Hashes[0], "output", name)
	if unreadable.Add(name, err); err != nil {
		return nil, &unreadable
	}
	for _, stamped := range fields {
		at, value := cutStamp(stamped)
		output, err := format.DecodeOutput([]byte(name), value)
		if err != nil {
			unreadable.Add(name, s.leftAlone(err, "output", name))
			continue
		}
		output.Time = at
		outputs = append(outputs, output)
	}
	format.SortOutputs(outputs)
	return outputs, unreadable.OrNil()
}
