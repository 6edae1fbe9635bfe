package file

import (
	"context"

	"cb/internal/breaker"
	"cb/store"
)

// ApplyAll implements store.Batcher. All of the ops get one time, so that only the first of a
// circuit's can end a day: a transaction does not read what it is about to write.
func (s *Store) ApplyAll(ctx context.Context, changes []store.Change) ([]breaker.Event, error) {
	events := make([]breaker.Event, len(changes))
	err := s.transact(ctx, true, func(t *tx) error {
		now, latest := s.options.Clock(), map[string]*breaker.Circuit{}
		for i, change := range changes {
			if latest[change.Name] == nil {
				c, err := t.circuit(change.Name)
				if err != nil {
					return err
				}
				latest[change.Name] = &c
			}
			ev, err := store.Try(latest[change.Name], change.Op, now)
			if err == nil && ev.Changed {
				err = t.putEvent(&ev)
			}
			if err != nil {
				return err
			}
			events[i], latest[change.Name] = ev, &ev.Circuit
		}
		return t.commit()
	})
	if err != nil {
		return nil, err
	}
	return events, nil
}
