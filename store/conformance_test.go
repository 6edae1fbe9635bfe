package store

import (
	"errors"
	"os"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/internal/testbed"
)

// TestConformance holds every back end to the contract of Store.
func TestConformance(t *testing.T) {
	backEnds := map[string]func(*testing.T) string{
		"file":  newPath,
		"redis": func(t *testing.T) string { return testbed.StartRedis(t).URL() },
	}
	checks := map[string]func(t *testing.T, location string){
		"a new store is empty":                   newStoreIsEmpty,
		"every field comes back":                 everyFieldComesBack,
		"only a reported change is saved":        onlyAReportedChangeIsSaved,
		"no update is lost or doubled":           noUpdateIsLostOrDoubled,
		"lists are sorted and selective":         listsAreSortedAndSelective,
		"history keeps the last entries":         historyKeepsTheLastEntries,
		"an amended entry keeps its place":       anAmendedEntryKeepsItsPlace,
		"delete obeys its test":                  deleteObeysItsTest,
		"a lease has one owner":                  aLeaseHasOneOwner,
		"a lease can be taken during an update":  aLeaseCanBeTakenDuringAnUpdate,
		"a lease ends with the owner's own life": aLeaseEndsWithItsOwner,
	}
	for backEnd, newLocation := range backEnds {
		for name, check := range checks {
			t.Run(backEnd+"/"+name, func(t *testing.T) {
				t.Parallel()
				check(t, newLocation(t))
			})
		}
	}
}

func newStoreIsEmpty(t *testing.T, location string) {
	for _, readOnly := range []bool{true, false} {
		s := openAs(t, location, readOnly)
		equal(t, "circuits", s.names()+s.names("a"), "")
		equal(t, "entries", len(s.history("a")), 0)
	}
	must(t, open(t, location).Update(t.Context(), "a", func(c *breaker.Circuit, now time.Time) (bool, error) {
		if !reflect.DeepEqual(*c, breaker.Circuit{Name: "a"}) || time.Since(now).Abs() > time.Hour {
			t.Errorf("got %+v at %v", c, now)
		}
		return false, nil
	}))
}

// fill gives every field a value of its own, so that a field that is added to
// the circuit and not to the format fails the test.
func fill(v reflect.Value, n *int) {
	*n = *n%200 + 1
	switch field := v.Addr().Interface().(type) {
	case *time.Time:
		*field = time.Unix(1e9, int64(*n)).UTC()
	case *breaker.Outcome:
		*field = breaker.Ignored
	case *breaker.Change:
		*field = breaker.Recovered
	case *string:
		*field = "é" + string(rune('0'+*n))
	case *bool:
		*field = true
	case *uint64:
		*field = 1<<63 + uint64(*n)
	case *int, *time.Duration:
		v.SetInt(int64(*n))
	default:
		if v.Kind() == reflect.Struct {
			for _, field := range v.Fields() {
				fill(field, n)
			}
			return
		}
		if v.Kind() == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		}
		for i := range v.Len() {
			fill(v.Index(i), n)
		}
	}
}

func everyFieldComesBack(t *testing.T, location string) {
	var want breaker.Circuit
	fill(reflect.ValueOf(&want).Elem(), new(int))
	must(t, open(t, location).Update(t.Context(), want.Name, func(c *breaker.Circuit, _ time.Time) (bool, error) {
		*c = want
		return true, nil
	}))
	s := openAs(t, location, true)
	if got := s.list(); !reflect.DeepEqual(got, []breaker.Circuit{want}) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
	if got := s.history(want.Name); !slices.Equal(got, []breaker.Entry{want.Latest}) {
		t.Errorf("got history %+v", got)
	}
}

func onlyAReportedChangeIsSaved(t *testing.T, location string) {
	s := open(t, location)
	s.mustRun("a")
	for changed, fault := range map[bool]error{false: nil, true: os.ErrClosed} {
		err := s.Update(t.Context(), "a", func(c *breaker.Circuit, _ time.Time) (bool, error) {
			c.Failures = 7
			return changed, fault
		})
		equal(t, "error", err, fault)
		equal(t, "failures", s.list("a")[0].Failures, 0)
	}
	failsWith(t, s.Update(t.Context(), "a", func(*breaker.Circuit, time.Time) (bool, error) { panic("bug") }), "internal error: bug")
	equal(t, "circuits after a panic", s.names(), "a")
}

func noUpdateIsLostOrDoubled(t *testing.T, location string) {
	var callers sync.WaitGroup
	for range 20 {
		s := open(t, location)
		callers.Go(func() {
			for range 5 {
				if err := s.run(t.Context(), "a"); err != nil {
					t.Error(err)
				}
			}
		})
	}
	callers.Wait()
	s := open(t, location)
	equal(t, "successes", s.list("a")[0].Totals.Successes, 100)
	if !slices.IsSortedFunc(s.history("a"), func(a, b breaker.Entry) int { return a.Time.Compare(b.Time) }) {
		t.Error("an update saw a time from before the one it followed")
	}
}

func listsAreSortedAndSelective(t *testing.T, location string) {
	s := open(t, location)
	s.mustRun("b", "é", "a:b", "B", "a")
	equal(t, "all", s.names(), "B a a:b b é")
	equal(t, "some", s.names("b", "missing", "a", "b"), "a b")
}

func historyKeepsTheLastEntries(t *testing.T, location string) {
	s := open(t, location)
	s.mustRun(slices.Repeat([]string{"a"}, HistoryLimit+30)...)
	s.mustRun("ab")
	entries := s.history("a")
	equal(t, "entries", len(entries), HistoryLimit)
	for i, e := range entries {
		equal(t, "serial number", int(e.Duration), 30+i)
	}
	equal(t, "entries of a neighbour", len(s.history("ab")), 1)
}

func anAmendedEntryKeepsItsPlace(t *testing.T, location string) {
	s := open(t, location)
	s.mustRun("a")
	for range 3 {
		must(t, s.Update(t.Context(), "a", func(c *breaker.Circuit, now time.Time) (bool, error) {
			c.Skip(new(breaker.Policy), breaker.SkipOverlap, "host", now)
			return true, nil
		}))
	}
	if entries := s.history("a"); len(entries) != 2 || entries[1].Count != 3 {
		t.Errorf("got %+v, want a run and three skips in one entry", entries)
	}
}

func deleteObeysItsTest(t *testing.T, location string) {
	s := open(t, location)
	s.mustRun("busy", "busy", "busy", "idle", "idle", "unnamed")
	deleted, err := s.Delete(t.Context(), []string{"idle", "busy", "missing"}, func(c *breaker.Circuit, _ time.Time) bool { return c.Entries < 3 })
	must(t, err)
	equal(t, "deleted", slices.Equal(deleted, []string{"idle"}), true)
	equal(t, "left", s.names(), "busy unnamed")
	s.mustRun("idle")
	equal(t, "entries after a new start", len(s.history("idle")), 1)
}

func aLeaseHasOneOwner(t *testing.T, location string) {
	s := open(t, location)
	taken := func(key string) bool {
		taken, err := s.Taken(t.Context(), key)
		must(t, err)
		return taken
	}
	other := tryLease(t, location, "a")
	equal(t, "the first to ask gets it", other.got, true)
	equal(t, "the second does not", errors.Is(s.Acquire(t.Context(), "a"), ErrTaken), true)
	must(t, s.Acquire(t.Context(), "b"))
	must(t, s.Acquire(t.Context(), "b"))
	equal(t, "one's own is taken", taken("b"), false)
	equal(t, "another gets ours", tryLease(t, location, "b").got, false)

	s.Release(t.Context())
	equal(t, "theirs is taken after our release", taken("a"), true)
	equal(t, "another gets ours after our release", tryLease(t, location, "b").got, true)
	other.release()
	equal(t, "theirs is taken after their release", taken("a"), false)
}

func aLeaseCanBeTakenDuringAnUpdate(t *testing.T, location string) {
	s := open(t, location)
	must(t, s.Update(t.Context(), "a", func(*breaker.Circuit, time.Time) (bool, error) {
		return false, s.Acquire(t.Context(), "a")
	}))
	s.mustRun("a")
	equal(t, "another gets it after later updates", tryLease(t, location, "a").got, false)
}

func aLeaseEndsWithItsOwner(t *testing.T, location string) {
	s := open(t, location)
	tryLease(t, location, "alive")
	must(t, tryLease(t, location, "dead").Process.Kill())
	testbed.Until(t, "the dead owner's lease is free", func() bool { return s.Acquire(t.Context(), "dead") == nil })
	equal(t, "the older lease of a living owner", errors.Is(s.Acquire(t.Context(), "alive"), ErrTaken), true)
}
