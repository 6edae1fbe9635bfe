package storetest

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/store"
)

// Run holds a back end to the contract. It asks for a new, empty store for each check.
func Run(t *testing.T, newLocation func(*testing.T) string) {
	checks := map[string]func(t *testing.T, location string){
		"a new store is empty":                     newStoreIsEmpty,
		"an op comes to what it does alone":        anOpComesToWhatItDoesAlone,
		"a bad value is not written":               aBadValueIsNotWritten,
		"a crowd loses and doubles nothing":        aCrowdLosesAndDoublesNothing,
		"a batch is its ops in turn":               aBatchComesToWhatItsOpsDoInTurn,
		"batches lose and double nothing":          batchesInACrowdLoseAndDoubleNothing,
		"names are sorted":                         namesAreSorted,
		"history keeps the last entries":           historyKeepsTheLastEntries,
		"the last outages are kept":                theLastOutagesAreKept,
		"output is bounded":                        outputIsBounded,
		"delete obeys its test":                    deleteObeysItsTest,
		"a lease has one owner":                    aLeaseHasOneOwner,
		"the first free slot is taken":             theFirstFreeSlotIsTaken,
		"a registration goes with its result":      aRegistrationGoesWithItsResult,
		"leases and registrations end with owners": leasesAndRegistrationsEndWithTheirOwner,
	}
	for name, check := range checks {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check(t, newLocation(t))
		})
	}
}

func newStoreIsEmpty(t *testing.T, location string) {
	for _, readOnly := range []bool{true, false} {
		s := OpenAs(t, location, readOnly)
		Equal(t, "circuits", s.Listed(), "")
		Equal(t, "exists", s.Circuit("a").Exists(), false)
		Equal(t, "entries, outputs and registrations", len(s.History("a").Entries)+len(s.Kept("a"))+len(s.Registered("")), 0)
	}
	s := Open(t, location)
	view, err := s.Query(t.Context(), store.Query{Name: "a"})
	must(t, err)
	if !reflect.DeepEqual(view, store.View{Circuit: breaker.Circuit{Name: "a"}, Now: view.Now}) || time.Since(view.Now).Abs() > time.Hour {
		t.Errorf("got %+v", view)
	}
	ev := s.Do(store.Change{Name: "a", Op: &breaker.Resume{}})
	Equal(t, "changed", ev.Changed, false)
	Equal(t, "the event's circuit", ev.Circuit.Name, "a")
	Equal(t, "circuits after an op that changes nothing", s.Listed(), "")
}

var opensAtOnce = breaker.Policy{Threshold: 1, Successes: 1, Backoff: 2, TrialLimit: time.Hour, Cooldown: breaker.Cooldown{Runs: 2}, MaxCooldown: breaker.Cooldown{Runs: 9}}

func anOpComesToWhatItDoesAlone(t *testing.T, location string) {
	by := breaker.Caller{ID: 7, Host: "é", Policy: opensAtOnce, Notify: []breaker.Destination{{ID: 1, Label: "pager"}}, Command: "job", Directory: "/"}
	call, manual := &breaker.Request{Caller: by, Prepared: true, Registered: true}, breaker.Manual{Caller: by}
	s, want := Open(t, location), breaker.Circuit{Name: "a"}
	var entries []breaker.Entry
	for _, op := range []breaker.Op{
		&breaker.Finish{Caller: by, Result: breaker.Judged{Outcome: breaker.Failure, ExitCode: 3, Attempts: 2, LastError: "\x00\xff"}},
		&breaker.Delivery{Destination: 1, Alert: "0000000000000007-1", Error: "down"}, &breaker.HookRan{Error: "failed"}, &breaker.Pinged{Failed: true},
		call, call, call, &breaker.PutOnHold{Manual: manual, Reason: "why"}, &breaker.Resume{Manual: manual},
		&breaker.Reset{Manual: manual}, &breaker.DropAlerts{},
	} {
		got := s.Do(store.Change{Name: "a", Op: op})
		alone := want.Apply(op, got.Now)
		want = alone.Circuit
		if !alone.Changed || fmt.Sprint(got) != fmt.Sprint(alone) || fmt.Sprint(*s.Circuit("a")) != fmt.Sprint(want) {
			t.Fatalf("%T gives\n%+v, stored as\n%+v, want\n%+v", op, got, s.Circuit("a"), alone)
		}
		for _, e := range alone.Logged {
			entries = append(entries[:e.Serial], e)
		}
	}
	if got := OpenAs(t, location, true).History("a").Entries; !slices.Equal(got, entries) || len(got) != 5 {
		t.Errorf("the history is %+v, want %+v", got, entries)
	}
}

func aBadValueIsNotWritten(t *testing.T, location string) {
	s := Open(t, location)
	s.MustRun("a")
	_, err := s.Apply(t.Context(), store.Change{Name: "a", Op: Result(breaker.Success, -1)})
	FailsWith(t, err, "cannot be stored")
	Equal(t, "successes", s.Circuit("a").Totals.Successes, 1)
	Equal(t, "warnings", len(s.Warned()), 0)
}

func aCrowdLosesAndDoublesNothing(t *testing.T, location string) {
	var callers sync.WaitGroup
	var openings atomic.Int32
	for range 20 {
		s := Open(t, location)
		callers.Go(func() {
			for range 5 {
				op := Result(breaker.Failure, 0)
				op.Policy = opensAtOnce
				op.Policy.Threshold = 50
				ev, err := s.Apply(t.Context(), store.Change{Name: "a", Op: op})
				if err != nil {
					t.Error(err)
				}
				if ev.Change == breaker.Opened {
					openings.Add(1)
				}
			}
		})
	}
	callers.Wait()
	s := Open(t, location)
	Equal(t, "totals", s.Circuit("a").Totals, breaker.Totals{Failures: 100, Opens: 1})
	Equal(t, "callers that were told of the opening", openings.Load(), 1)
	entries := s.History("a").Entries
	Equal(t, "entries", len(entries), 100)
	Equal(t, "in order of time", slices.IsSortedFunc(entries, func(a, b breaker.Entry) int { return a.Time.Compare(b.Time) }), true)
}

func namesAreSorted(t *testing.T, location string) {
	s := Open(t, location)
	s.MustRun("b", "é", "a:{b}", "B", "a")
	Equal(t, "all", s.Listed(), "B a a:{b} b é")
	names := []string{"a", "b"}
	for i := range 30 {
		names = append(names, fmt.Sprintf("missing%02d", i))
	}
	for _, some := range [][]string{names[:3], names} {
		l, err := s.Read(t.Context(), some)
		must(t, err)
		for i := range some {
			Equal(t, "name", l.Circuits[i].Name, some[i])
			Equal(t, "exists", l.Circuits[i].Exists(), i < 2)
		}
	}
}

func historyKeepsTheLastEntries(t *testing.T, location string) {
	s := Open(t, location)
	const failures, all = store.HistoryLimit + 5, 2*store.HistoryLimit + 30
	for i := range time.Duration(all) {
		outcome := breaker.Success
		if i < failures {
			outcome = breaker.Failure
		}
		s.Do(store.Change{Name: "a", Op: Result(outcome, i)})
	}
	s.MustRun("ab")
	h := s.History("a")
	Equal(t, "entries and failures", [2]int{len(h.Entries), len(h.Failures)}, [2]int{store.HistoryLimit, store.HistoryLimit})
	for i := range h.Entries {
		Equal(t, "number of an entry", int(h.Entries[i].Duration), all-store.HistoryLimit+i)
		Equal(t, "number of a failure", int(h.Failures[i].Duration), failures-store.HistoryLimit+i)
	}
	Equal(t, "entries of a neighbour", len(s.History("ab").Entries), 1)
}

func outputIsBounded(t *testing.T, location string) {
	s := Open(t, location)
	var want []store.KeptOutput
	for i := range 36 {
		output := store.KeptOutput{Outcome: breaker.Success, ExitCode: i, Host: "host", Text: strings.Repeat("\xff", 32<<10), Cut: true}
		if i < 12 {
			output.Outcome = breaker.Failure
		}
		output.Time = s.Do(store.Change{Name: "a", Op: Result(output.Outcome, 0), Output: new(output)}).Time
		want = append(want, output)
	}
	Equal(t, "the last ten of each kind", slices.Equal(s.Kept("a"), slices.Concat(want[2:12], want[26:])), true)
	s.Forget("a")
	Equal(t, "outputs after a delete", len(s.Kept("a")), 0)
}

func deleteObeysItsTest(t *testing.T, location string) {
	s := Open(t, location)
	s.MustRun("busy", "busy", "busy", "idle", "idle", "unnamed")
	deleted, err := s.Delete(t.Context(), []string{"busy", "idle"}, func(c *breaker.Circuit, _ time.Time) bool { return c.Entries < 3 })
	must(t, err)
	Equal(t, "deleted", fmt.Sprint(deleted), "[idle]")
	Equal(t, "left", s.Listed(), "busy unnamed")
	s.MustRun("idle")
	Equal(t, "entries after a new start", len(s.History("idle").Entries), 1)
}
