package file

import (
	"context"
	"maps"
	"slices"
	"time"

	"cb/internal/breaker"
	"cb/store"
	"cb/store/internal/format"
)

// changesPerStep is how many changes share one lock and one sync.
const changesPerStep = 500

// ApplyAll implements store.Writer.
func (s *Store) ApplyAll(ctx context.Context, changes []store.Change) ([]breaker.Event, error) {
	events := make([]breaker.Event, len(changes))
	var unreadable store.UnreadableError
	for first := 0; first < len(changes); first += changesPerStep {
		step := changes[first:min(first+changesPerStep, len(changes))]
		var done []breaker.Event
		err := s.transact(ctx, true, func(t *tx) (err error) {
			done, err = t.applyStep(step, &unreadable)
			return err
		})
		if err != nil {
			return events, err
		}
		if copy(events[first:], done); len(step) == changesPerStep {
			time.Sleep(stepPause)
		}
	}
	return events, unreadable.OrNil()
}

// applyStep commits some changes together. A transaction does not read what it is about to
// write, so the events of each circuit are summed up in memory and put as one.
func (t *tx) applyStep(changes []store.Change, unreadable *store.UnreadableError) ([]breaker.Event, error) {
	events, sums := make([]breaker.Event, len(changes)), map[string]*breaker.Event{}
	for i, change := range changes {
		sum := sums[change.Name]
		if sum == nil {
			record, err := t.get(circuitsBucket, []byte(change.Name))
			if err != nil {
				return nil, err
			}
			c, err := format.DecodeCircuit(change.Name, record)
			if unreadable.Add(change.Name, err); err != nil {
				continue
			}
			sum = &breaker.Event{Circuit: c}
			sums[change.Name] = sum
		}
		ev, err := store.Try(&sum.Circuit, change.Op, t.store.options.Clock())
		if err != nil {
			return nil, err
		}
		if events[i] = ev; ev.Changed {
			sum.Changed, sum.Circuit, sum.Logged = true, ev.Circuit, append(sum.Logged, ev.Logged...)
			sum.EndedDays, sum.EndedOutages = append(sum.EndedDays, ev.EndedDays...), append(sum.EndedOutages, ev.EndedOutages...)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(sums)) { // bbolt is quickest with keys in order
		if sums[name].Changed {
			if err := t.putEvent(sums[name]); err != nil {
				return nil, err
			}
		}
	}
	return events, t.commit()
}
