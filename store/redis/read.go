package redis

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"

	"cb/store"
	"cb/store/internal/format"
)

// Names implements store.Reader.
func (s *Store) Names(ctx context.Context) ([]string, error) {
	r, err := s.eval(ctx, namesScript)
	names := make([]string, len(r))
	for i := range r {
		names[i] = r.text(i)
	}
	slices.Sort(names)
	return names, err
}

// Read implements store.Reader.
func (s *Store) Read(ctx context.Context, names []string) (l store.Listing, _ error) {
	r, err := s.eval(ctx, readScript, append([]any{false}, anys(names)...)...)
	if err != nil {
		return l, err
	}
	l.Now = timeOf(r.text(0))
	var unreadable store.UnreadableError
	for i, name := range names {
		stored := r.list(1).list(i)
		f, err := s.fold(name, stored.bytes(0), stored.text(1), "")
		unreadable.Add(name, err)
		if err == nil {
			l.Circuits = append(l.Circuits, f.circuit)
		}
	}
	return l, unreadable.OrNil()
}

// Histories implements store.Reader.
func (s *Store) Histories(ctx context.Context, names []string) ([]store.History, error) {
	r, err := s.eval(ctx, readScript, append([]any{true}, anys(names)...)...)
	if err != nil {
		return nil, err
	}
	histories := make([]store.History, len(names))
	var unreadable store.UnreadableError
	for i, name := range names {
		histories[i], err = s.decodeHistory(name, r.list(1).list(i))
		unreadable.Add(name, err)
	}
	return histories, unreadable.OrNil()
}

func (s *Store) decodeHistory(name string, stored reply) (store.History, error) {
	f, err := s.fold(name, stored.bytes(0), stored.text(1), "")
	if err != nil {
		return store.History{}, err
	}
	fields, err := s.hashOf(stored.at(2), "history", name)
	if err != nil {
		return store.History{}, err
	}
	entries := format.Positions{}
	if stored.bytes(0) != nil { // otherwise they are of a circuit whose record the server has evicted
		for field, value := range fields {
			entries[positionOf(field)] = []byte(value)
		}
	}
	return format.DecodeHistory(&f.circuit, entries, f.logged)
}

// hashOf gives the fields and values that a script has read from a hash.
func (s *Store) hashOf(found any, kind, name string) (iter.Seq2[string, string], error) {
	list, isHash := found.([]any)
	if !isHash {
		return nil, fmt.Errorf("the key %q is of the wrong type", s.keyOf(kind, name))
	}
	return func(yield func(field, value string) bool) {
		for pair := range slices.Chunk(reply(list), 2) {
			if !yield(pair.text(0), pair.text(1)) {
				return
			}
		}
	}, nil
}

// positionOf gives the position that a field of a history stands for. Format 1 wrote the position's
// byte as a number.
func positionOf(field string) string {
	if n, err := strconv.ParseUint(field, 10, 8); err == nil {
		return string([]byte{byte(n)})
	}
	return field
}

// Outputs implements store.Reader.
func (s *Store) Outputs(ctx context.Context, name string) (outputs []store.KeptOutput, _ error) {
	r, err := s.eval(ctx, outputsScript, name)
	if err != nil {
		return nil, err
	}
	var unreadable store.UnreadableError
	fields, err := s.hashOf(r.at(0), "output", name)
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
