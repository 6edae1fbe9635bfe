package storetest

import (
	"reflect"
	"testing"

	"cb/internal/breaker"
	"cb/store"
)

// Past gives a circuit's outages, and so many of its last days.
func (s *Tested) Past(c *breaker.Circuit, days int) store.Past {
	s.t.Helper()
	pasts, err := s.Pasts(s.t.Context(), []*breaker.Circuit{c}, days)
	must(s.t, err)
	return pasts[0]
}

// outage opens a circuit and resets it, and returns what the reset handed over.
func (s *Tested) outage(name string) []breaker.PastOutage {
	trip := Result(breaker.Failure, 0)
	trip.Result.Trips, trip.Ticket.Generation = true, s.Circuit(name).Generation
	s.Do(store.Change{Name: name, Op: trip})
	return s.Do(store.Change{Name: name, Op: &breaker.Reset{}}).EndedOutages
}

// Days need a clock that can be set, so the tests of package store have those.
func theLastOutagesAreKept(t *testing.T, location string) {
	s := Open(t, location)
	Equal(t, "outages of no circuit", len(s.Past(s.Circuit("a"), 1).Outages), 0)
	var all []breaker.PastOutage
	for range store.OutageLimit + 3 {
		all = append(all, s.outage("a")...)
	}
	forgotten := s.Circuit("a")
	if got := s.Past(forgotten, 1).Outages; !reflect.DeepEqual(got, all[3:]) {
		t.Errorf("got %+v\nwant %+v", got, all[3:])
	}
	s.Forget("a")
	Equal(t, "outages left after a delete", len(s.Past(forgotten, 1).Outages), 0)
	s.outage("a")
	Equal(t, "outages of the forgotten circuit", len(s.Past(forgotten, 1).Outages), 0)
	Equal(t, "outages of the new one", len(s.Past(s.Circuit("a"), 1).Outages), 1)
}
