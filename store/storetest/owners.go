package storetest

import (
	"errors"
	"testing"

	"cb/internal/breaker"
	"cb/internal/test/testbed"
	"cb/store"
)

func aLeaseHasOneOwner(t *testing.T, location string) {
	s := Open(t, location)
	other := TryLease(t, location, "b")
	Equal(t, "the first to ask gets it", other.Got, true)
	_, err := s.Lock(t.Context(), "a", "b")
	if refusal, ok := errors.AsType[*store.TakenError](err); !ok || refusal.Key != "b" || refusal.PID != other.Process.Pid || refusal.Host == "" {
		t.Fatalf("the second gets %#v", err)
	}
	Equal(t, "another gets the key that was free", TryLease(t, location, "a").Got, true)

	first, err := s.Lock(t.Context(), "c")
	must(t, err)
	second, err := s.Lock(t.Context(), "d", "e")
	must(t, err)
	first.Release(t.Context())
	Equal(t, "another gets what we released", TryLease(t, location, "c").Got, true)
	Equal(t, "another gets what we still have", TryLease(t, location, "e").Got, false)

	s.Do(store.Change{Name: "a", Op: Result(breaker.Success, 0), Lease: second})
	second.Release(t.Context())
	Equal(t, "another gets that after its release", TryLease(t, location, "e", "d").Got, true)
	Equal(t, "theirs is taken after our releases", s.isTaken("b"), true)
	other.Release()
	Equal(t, "theirs is taken after their release", s.isTaken("b"), false)
	Equal(t, "warnings", len(s.Warned()), 0)
}

func theFirstFreeSlotIsTaken(t *testing.T, location string) {
	s := Open(t, location)
	var slots []string
	for n := range store.MaxSlots {
		slots = append(slots, store.SlotKey("job", n))
	}
	refusal := func(slots []string, also ...string) store.TakenError {
		_, _, err := s.LockSlot(t.Context(), slots, also...)
		taken, ok := errors.AsType[*store.TakenError](err)
		if !ok {
			t.Fatalf("got %v, want a refusal", err)
		}
		return store.TakenError{Key: taken.Key, PID: taken.PID}
	}
	first, busy := TryLease(t, location, store.LockKey("job"), slots[1], slots[3]), TryLease(t, location, "busy")
	Equal(t, "with every slot taken", refusal(slots[:2], "free"), store.TakenError{Key: slots[0], PID: first.Process.Pid})
	Equal(t, "with another key taken", refusal(slots, "free", "busy"), store.TakenError{Key: "busy", PID: busy.Process.Pid})
	probe := TryLease(t, location, "free", slots[2])
	Equal(t, "the refusals took nothing", probe.Got, true)
	probe.Release()

	lease, slot, err := s.LockSlot(t.Context(), slots, "free")
	must(t, err)
	Equal(t, "slot", slot, 2)
	must(t, lease.Check(t.Context()))
	for key, free := range map[string]bool{slots[2]: false, "free": false, slots[4]: true} {
		Equal(t, "another gets "+key, TryLease(t, location, key).Got, free)
	}
	lease.Release(t.Context())
	Equal(t, "the check after a release", lease.Check(t.Context()), store.ErrLeaseLost)
	Equal(t, "another gets what we released", TryLease(t, location, "free", slots[2]).Got, true)
	Equal(t, "another gets the slot that was never ours", TryLease(t, location, slots[1]).Got, false)

	twice, _, err := s.LockSlot(t.Context(), []string{"same"}, "same")
	must(t, err)
	twice.Release(t.Context())
	Equal(t, "warnings", len(s.Warned()), 0)
}

func aRegistrationGoesWithItsResult(t *testing.T, location string) {
	s := Open(t, location)
	register := func(name string, id uint64) store.View {
		view, err := s.Query(t.Context(), store.Query{Name: name, Run: &breaker.Run{ID: id, Circuit: name}})
		must(t, err)
		return view
	}
	first, second, elsewhere := register("a", 1), register("a", 2), register("b", 3)
	Equal(t, "registrations of all, of a, and by ID", [3]int{len(s.Registered("")), len(s.Registered("a")), len(s.Registered("a", 2, 9))}, [3]int{3, 2, 1})
	must(t, first.Registration.Heartbeat(t.Context(), breaker.Run{ID: 1, Circuit: "a", Attempt: 5}))
	if run := s.Registered("a", 1)[0]; run.State != breaker.Running || !run.Started.Equal(first.Now) || !run.LastHeartbeat.After(first.Now) || run.Attempt != 5 {
		t.Errorf("after a heartbeat the registration is %+v", run)
	}

	s.Do(store.Change{Name: "a", Op: &breaker.Request{Caller: breaker.Caller{ID: 1, Command: "job"}, Prepared: true}, Registration: first.Registration, StaysIfAdmitted: true})
	s.Do(store.Change{Name: "a", Op: &breaker.Request{Prepared: true, Overlap: "another"}, Registration: second.Registration, StaysIfAdmitted: true})
	Equal(t, "registrations after an admission and a skip", len(s.Registered("a", 1))*10+len(s.Registered("a", 2)), 10)
	s.Do(store.Change{Name: "a", Op: Result(breaker.Success, 0), Registration: first.Registration})
	must(t, first.Registration.Heartbeat(t.Context(), breaker.Run{ID: 1, Circuit: "a"}))
	elsewhere.Registration.Release(t.Context())
	Equal(t, "registrations in the end", len(s.Registered("")), 0)
}

func leasesAndRegistrationsEndWithTheirOwner(t *testing.T, location string) {
	s := Open(t, location)
	alive := TryLease(t, location, "alive")
	for _, name := range []string{"dead", "forgotten"} {
		owner := TryLease(t, location, name)
		testbed.Until(t, "the run has sent a heartbeat", func() bool { return !s.Registered(name)[0].Ticket.Began.IsZero() })
		must(t, owner.Process.Kill())
	}
	testbed.Until(t, "the dead owners' leases are free and their runs lost", func() bool {
		return !s.isTaken("dead") && s.Registered("dead")[0].State == breaker.Lost && s.Registered("forgotten")[0].State == breaker.Lost
	})
	Equal(t, "the older lease of a living owner", TryLease(t, location, "alive").Got, false)

	view, err := s.Query(t.Context(), store.Query{Name: "dead"})
	must(t, err)
	Equal(t, "dead runs", len(view.Dead), 1)
	lose := func(name string, runs []breaker.Run) error {
		ev, err := s.Apply(t.Context(), store.Change{Name: name, Op: &breaker.Loss{Finish: *Result(breaker.Failure, 0), Runs: runs}, Lost: runs})
		Equal(t, "changed", ev.Changed, err == nil)
		return err
	}
	Equal(t, "recording a living run as lost", lose("alive", s.Registered("alive")), store.ErrNotLost)
	Equal(t, "recording a dead one", lose("dead", view.Dead), nil)
	Equal(t, "and a second time", lose("dead", view.Dead), store.ErrNotLost)
	must(t, s.Deregister(t.Context(), s.Registered("forgotten")))
	if left := s.Registered(""); len(left) != 1 || left[0].PID != alive.Process.Pid || left[0].State != breaker.Running {
		t.Errorf("the registrations that are left are %+v", left)
	}
}

// isTaken reports whether another process has a lease.
func (s *Tested) isTaken(key string) bool {
	lease, err := s.Lock(s.t.Context(), key)
	if _, taken := errors.AsType[*store.TakenError](err); taken {
		return true
	}
	must(s.t, err)
	lease.Release(s.t.Context())
	return false
}
