package redis

import (
	"cmp"
	"context"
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
func (s *Store) Read(ctx context.Context, names []string) (l store.Listing, unreadable error) {
	r, err := s.eval(ctx, readScript, append([]any{false}, anys(names)...)...)
	if err != nil {
		return l, err
	}
	l.Now = timeOf(r.text(0))
	for i, name := range names {
		stored := r.list(1).list(i)
		f, err := s.fold(name, stored.bytes(0), stored.text(1), "")
		unreadable = cmp.Or(unreadable, err)
		if err == nil {
			l.Circuits = append(l.Circuits, f.circuit)
		}
	}
	return l, unreadable
}

// Histories implements store.Reader.
func (s *Store) Histories(ctx context.Context, names []string) ([]store.History, error) {
	r, err := s.eval(ctx, readScript, append([]any{true}, anys(names)...)...)
	if err != nil {
		return nil, err
	}
	histories := make([]store.History, len(names))
	for i, name := range names {
		stored := r.list(1).list(i)
		f, err := s.fold(name, stored.bytes(0), stored.text(1), "")
		if err != nil {
			return nil, err
		}
		positions := format.Positions{}
		for pair := range slices.Chunk(stored.list(2), 2) {
			positions[positionOf(pair.text(0))] = pair.bytes(1)
		}
		if stored.bytes(0) == nil {
			clear(positions) // they are of a circuit whose record the server has evicted
		}
		if histories[i], err = format.DecodeHistory(&f.circuit, positions, f.logged); err != nil {
			return nil, err
		}
	}
	return histories, nil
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
	for pair := range slices.Chunk(r, 2) {
		at, value := cutStamp(pair.text(1))
		output, err := format.DecodeOutput([]byte(name), value)
		if err != nil {
			return nil, s.leftAlone(err, "output", name)
		}
		output.Time = at
		outputs = append(outputs, output)
	}
	format.SortOutputs(outputs)
	return outputs, nil
}
