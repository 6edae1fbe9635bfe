package file

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"cb/internal/breaker"
	"cb/store"
	"cb/store/internal/format"
	"cb/store/internal/pages"
)

// Names implements store.Reader.
func (s *Store) Names(ctx context.Context) (names []string, _ error) {
	err := s.transact(ctx, false, func(t *tx) error {
		names = nil
		return t.each(circuitsBucket, pages.Span{}, func(name, _ []byte) error {
			names = append(names, string(name))
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	return names, nil
}

// Read implements store.Reader.
func (s *Store) Read(ctx context.Context, names []string) (store.Listing, error) {
	circuits := blanks(names)
	err := s.transact(ctx, false, func(t *tx) (err error) {
		circuits, err = t.circuits(names)
		return err
	})
	return store.Listing{Circuits: circuits, Now: now()}, err
}

// Histories implements store.Reader.
func (s *Store) Histories(ctx context.Context, names []string) ([]store.History, error) {
	histories := make([]store.History, len(names))
	var unreadable store.UnreadableError
	err := s.transact(ctx, false, func(t *tx) error {
		unreadable = store.UnreadableError{}
		for i, name := range names {
			record, err := t.get(circuitsBucket, []byte(name))
			if err != nil {
				return err
			}
			positions := format.Positions{}
			err = t.each(historyBucket, positionsOf(name), func(key, value []byte) error {
				positions[string(key[len(name)+1:])] = bytes.Clone(value)
				return nil
			})
			if err != nil {
				return err
			}
			c, err := format.DecodeCircuit(name, record)
			if err == nil {
				histories[i], err = format.DecodeHistory(&c, positions, nil)
			}
			unreadable.Add(name, err)
		}
		return nil
	})
	return histories, cmp.Or(err, unreadable.OrNil())
}

// Outputs implements store.Reader.
func (s *Store) Outputs(ctx context.Context, name string) (outputs []store.KeptOutput, _ error) {
	var unreadable store.UnreadableError
	err := s.transact(ctx, false, func(t *tx) error {
		outputs, unreadable = nil, store.UnreadableError{}
		return t.each(outputBucket, positionsOf(name), func(key, value []byte) error {
			if isCount := len(key) == len(name)+2; isCount {
				return nil
			}
			output, err := format.DecodeOutput(key, value)
			if unreadable.Add(name, err); err == nil {
				outputs = append(outputs, output)
			}
			return nil
		})
	})
	format.SortOutputs(outputs)
	return outputs, cmp.Or(err, unreadable.OrNil())
}

// positionsOf spans every format.PositionKey of a circuit.
func positionsOf(name string) pages.Span {
	return pages.Span{First: format.PositionKey(name, ""), Last: format.PositionKey(name, "\xff")}
}

func (t *tx) circuit(name string) (breaker.Circuit, error) {
	value, err := t.get(circuitsBucket, []byte(name))
	if err != nil {
		return breaker.Circuit{}, err
	}
	return format.DecodeCircuit(name, value)
}

// circuits reads each of a few names by itself, and many in one walk from the first to
// the last. It leaves out a record that is sound but not for this release to read.
func (t *tx) circuits(names []string) ([]breaker.Circuit, error) {
	const few = 16
	var spans []pages.Span
	if len(names) > few {
		spans = []pages.Span{{First: []byte(names[0]), Last: []byte(names[len(names)-1])}}
	} else {
		for _, name := range names {
			spans = append(spans, pages.Key([]byte(name)))
		}
	}
	circuits := blanks(names)
	var unreadable store.UnreadableError
	for _, span := range spans {
		err := t.each(circuitsBucket, span, func(name, value []byte) (err error) {
			if i, wanted := slices.BinarySearch(names, string(name)); wanted {
				circuits[i], err = format.DecodeCircuit(names[i], value)
				unreadable.Add(names[i], err)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(circuits, func(c breaker.Circuit) bool { return c.Name == "" }), unreadable.OrNil()
}

func blanks(names []string) []breaker.Circuit {
	circuits := make([]breaker.Circuit, len(names))
	for i, name := range names {
		circuits[i].Name = name
	}
	return circuits
}
