package storetest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"cb/internal/breaker"
	"cb/store"
)

// Spoiled is the circuit whose value a Fault makes unreadable. It has a record, a
// history, kept output and an outage that has ended.
const Spoiled = "b"

// Fault is one way in which a value of the circuit Spoiled can be unreadable.
type Fault struct {
	Spoil func(t *testing.T, location string)
	Newer bool // a newer cb wrote the circuit, so it must not be deleted
}

// RunFaults checks that each fault is reported, and costs no other circuit anything.
func RunFaults(t *testing.T, newLocation func(*testing.T) string, faults map[string]Fault) {
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			anUnreadableValueCostsOnlyItsCircuit(t, newLocation(t), fault)
		})
	}
}

func anUnreadableValueCostsOnlyItsCircuit(t *testing.T, location string, fault Fault) {
	s, names := Open(t, location), []string{"a", Spoiled, "c"}
	var circuits []*breaker.Circuit
	for _, name := range names {
		s.outage(name)
		s.Do(store.Change{Name: name, Op: Result(breaker.Failure, 0), Output: &store.KeptOutput{Outcome: breaker.Failure}})
		circuits = append(circuits, s.Circuit(name))
	}
	fault.Spoil(t, location)

	Equal(t, "names", s.Listed(), "a b c")
	l, readErr := s.Read(t.Context(), names)
	histories, historiesErr := s.Histories(t.Context(), names)
	pasts, pastsErr := s.Pasts(t.Context(), circuits, 1)
	_, outputsErr := s.Outputs(t.Context(), Spoiled)
	for _, err := range []error{readErr, historiesErr, pastsErr, outputsErr} {
		namesOnlySpoiled(t, err)
	}
	Equal(t, "the fault is reported", cmp.Or(readErr, historiesErr, pastsErr, outputsErr) != nil, true)
	Equal(t, "the first and the last circuit", l.Circuits[0].Name+l.Circuits[len(l.Circuits)-1].Name, "ac")
	for _, i := range []int{0, 2} {
		got := [3]int{len(histories[i].Entries), len(pasts[i].Outages), len(s.Kept(names[i]))}
		Equal(t, "entries, outages and outputs of "+names[i], got, [3]int{3, 1, 1})
	}

	var changes []store.Change
	for _, name := range names {
		changes = append(changes, store.Change{Name: name, Op: Result(breaker.Success, 0)})
	}
	events, err := s.ApplyAll(t.Context(), changes)
	namesOnlySpoiled(t, err)
	Equal(t, "a batch reports an unreadable record", err != nil, readErr != nil)
	Equal(t, "and changes the others", events[0].Changed && events[2].Changed, true)

	deleted, err := s.Delete(t.Context(), names, Always)
	if fault.Newer {
		namesOnlySpoiled(t, err)
		Equal(t, "refused as a newer cb's", errors.Is(err, store.ErrNewer), true)
		Equal(t, "deleted, and left", fmt.Sprint(deleted, s.Listed()), "[a c]b")
		return
	}
	must(t, err)
	Equal(t, "deleted, and left", fmt.Sprint(deleted, s.Listed()), "[a b c]")
	s.outage(Spoiled)
	got := [3]int{len(s.History(Spoiled).Entries), len(s.Past(s.Circuit(Spoiled), 1).Outages), len(s.Kept(Spoiled))}
	Equal(t, "entries, outages and outputs after a new start", got, [3]int{2, 1, 0})
}

// namesOnlySpoiled insists that an error, if there is one, blames no more than the circuit Spoiled.
func namesOnlySpoiled(t *testing.T, err error) {
	t.Helper()
	unreadable, ok := errors.AsType[*store.UnreadableError](err)
	if err != nil && (!ok || !slices.Equal(slices.Collect(maps.Keys(unreadable.Causes)), []string{Spoiled})) {
		t.Fatalf("got %v, want an error about %s alone", err, Spoiled)
	}
}
