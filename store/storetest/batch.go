package storetest

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"cb/internal/breaker"
	"cb/store"
)

func aBatchComesToWhatItsOpsDoInTurn(t *testing.T, location string) {
	s, want := Open(t, location), map[string]breaker.Circuit{"a": {Name: "a"}, "b": {Name: "b"}, "untouched": {Name: "untouched"}}
	changes := []store.Change{{Name: "untouched", Op: &breaker.Resume{}}}
	for outage := range 3 {
		for _, name := range []string{"b", "a"} {
			trip := Result(breaker.Failure, 0)
			trip.Result.Trips, trip.Ticket.Generation = true, 2*outage
			changes = append(changes, store.Change{Name: name, Op: trip}, store.Change{Name: name, Op: &breaker.Reset{}})
		}
	}
	events, err := s.ApplyAll(t.Context(), changes)
	must(t, err)
	entries := map[string][]breaker.Entry{}
	for i, change := range changes {
		before := want[change.Name]
		alone := before.Apply(change.Op, events[i].Now)
		Equal(t, fmt.Sprint("event ", i), fmt.Sprint(events[i]), fmt.Sprint(alone))
		want[change.Name], entries[change.Name] = alone.Circuit, append(entries[change.Name], alone.Logged...)
	}
	Equal(t, "circuits", s.Listed(), "a b")
	for _, name := range []string{"a", "b"} {
		Equal(t, "circuit "+name, fmt.Sprint(*s.Circuit(name)), fmt.Sprint(want[name]))
		Equal(t, "its history is whole", slices.Equal(s.History(name).Entries, entries[name]), true)
		Equal(t, "its outages", len(s.Past(s.Circuit(name), 1).Outages), 3)
	}
}

func batchesInACrowdLoseAndDoubleNothing(t *testing.T, location string) {
	const callers, circuits = 3, store.Batch / 2
	var crowd sync.WaitGroup
	for range callers {
		s := Open(t, location)
		crowd.Go(func() {
			var changes []store.Change
			for i := range store.Batch {
				changes = append(changes, store.Change{Name: fmt.Sprint("job", i%circuits), Op: Result(breaker.Success, 0)})
			}
			events, err := s.ApplyAll(t.Context(), changes)
			Equal(t, "error", err, nil)
			for i := range changes {
				Equal(t, "the event's circuit", events[i].Circuit.Name, changes[i].Name)
			}
		})
	}
	crowd.Wait()
	all := Open(t, location).All()
	Equal(t, "circuits", len(all), circuits)
	for i := range all {
		Equal(t, "successes of "+all[i].Name, all[i].Totals.Successes, 2*callers)
	}
}
