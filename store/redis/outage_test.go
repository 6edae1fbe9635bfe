package redis

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/internal/test/testbed"
	"cb/store"
	"cb/store/storetest"
)

// silentRun leaves a registration on the circuit a as a long outage of the server would.
func silentRun(t *testing.T, r *testbed.Redis) (heartbeat func()) {
	run := breaker.Run{ID: 1, Circuit: "a"}
	view, err := storetest.Open(t, r.URL()).Query(t.Context(), store.Query{Name: "a", Run: &run})
	testbed.Must(t, err)
	r.Do("SETRANGE", "cb:run*"+idText(run.ID), 0, "1000000000000000")
	return func() { testbed.Must(t, view.Registration.Heartbeat(t.Context(), run)) }
}

// looks are the ways in which a caller learns of dead runs.
func looks() map[string]func(context.Context, store.Store) (dead bool, _ error) {
	return map[string]func(context.Context, store.Store) (bool, error){
		"query": func(ctx context.Context, s store.Store) (bool, error) {
			view, err := s.Query(ctx, store.Query{Name: "a"})
			return len(view.Dead) > 0, err
		},
		"runs": func(ctx context.Context, s store.Store) (bool, error) {
			runs, err := s.Runs(ctx, "a")
			return len(runs) != 1 || runs[0].State == breaker.Lost, err
		},
	}
}

func TestSilenceCountsOnlyWhileTheServerIsThere(t *testing.T) {
	t.Parallel()
	for name, look := range looks() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := testbed.StartRedis(t)
			heartbeat := silentRun(t, r)
			dead := make(chan bool)
			watch := func(s store.Store) {
				found, err := look(t.Context(), s)
				if err != nil {
					t.Error(err)
				}
				dead <- found
			}
			go watch(storetest.Open(t, r.URL()))
			testbed.Until(t, "it is watched", func() bool { return r.Do("EXISTS", "cb:silent*"+idText(1)) == int64(1) })
			r.Freeze()
			time.Sleep(4500 * time.Millisecond) // longer than the proof takes
			r.Thaw()
			time.Sleep(2 * longestPause)
			heartbeat()
			storetest.Equal(t, "dead, though it spoke soon after the server was back", <-dead, false)

			silentRun(t, r)
			go watch(storetest.Open(t, r.URL()))
			storetest.Equal(t, "dead, having stayed silent", <-dead, true)
		})
	}
}

func TestCallersInAHurryAddUpWhatTheySee(t *testing.T) {
	t.Parallel()
	r := testbed.StartRedis(t)
	silentRun(t, r)
	began := time.Now()
	testbed.Until(t, "one finds it dead", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		dead, _ := looks()["query"](ctx, storetest.Open(t, r.URL()))
		return dead
	})
	storetest.Equal(t, "it had its time to speak", time.Since(began) >= 4*time.Second, true)
}

func TestNoRunDiesOnAServerThatTakesNoHeartbeats(t *testing.T) {
	t.Parallel()
	r := testbed.StartRedis(t)
	silentRun(t, r)
	r.Do("CONFIG", "SET", "maxmemory", "1")
	for name, look := range looks() {
		dead, err := look(t.Context(), storetest.Open(t, r.URL()))
		testbed.Must(t, err)
		storetest.Equal(t, "dead by "+name, dead, false)
	}
}

func TestACallLetsARunThatIsBackTakeItsLocksAgain(t *testing.T) {
	t.Parallel()
	r := testbed.StartRedis(t)
	heartbeat := silentRun(t, r)
	began := time.Now()
	heartbeat()
	_, err := storetest.Open(t, r.URL()).Query(t.Context(), store.Query{Name: "a"})
	testbed.Must(t, err)
	storetest.Equal(t, "it waited", time.Since(began) > 900*time.Millisecond, true)
}

func TestACancelledRequestLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	for name, request := range map[string]func(context.Context, store.Store) error{
		"query": func(ctx context.Context, s store.Store) error {
			_, err := s.Query(ctx, store.Query{Name: "a", Run: &breaker.Run{ID: 1, Circuit: "a"}})
			return err
		},
		"lock": func(ctx context.Context, s store.Store) error {
			_, _, err := s.LockSlot(ctx, []string{"theirs", "free"}, "also")
			return err
		},
	} {
		for _, held := range []testbed.Message{{Script: 1}, {Script: 1, Reply: true}} {
			t.Run(fmt.Sprintf("%s %+v", name, held), func(t *testing.T) {
				t.Parallel()
				r := testbed.StartRedis(t)
				r.Do("SET", "cb:lease*theirs", "x")
				link := testbed.StartLink(t, r, 0)
				ctx, cancel := context.WithCancel(t.Context())
				returned := make(chan struct{})
				var replies atomic.Int32
				link.Rule(func(m testbed.Message) testbed.Fate {
					if m == held {
						cancel()
						<-returned
					}
					if m.Script == 1 && m.Reply {
						replies.Add(1)
					}
					return testbed.Pass
				})
				storetest.Equal(t, "cancelled", errors.Is(request(ctx, storetest.Open(t, link.URL())), context.Canceled), true)
				close(returned)
				testbed.Until(t, "the request has arrived", func() bool { return replies.Load() == 1 })
				storetest.Equal(t, "registrations and leases", fmt.Sprint(r.Do("KEYS", "cb:run*"), r.Do("KEYS", "cb:lease*")), "[] [cb:lease*theirs]")
			})
		}
	}
}

// cutOnce loses one message of a link, and has something happen while it is on its way.
func cutOnce(link *testbed.Link, lost testbed.Message, meanwhile func()) {
	link.Rule(func(m testbed.Message) testbed.Fate {
		if m != lost {
			return testbed.Pass
		}
		meanwhile()
		return testbed.Cut
	})
}

func TestASlotWhoseReplyIsLostIsTakenOnce(t *testing.T) {
	t.Parallel()
	r := testbed.StartRedis(t)
	r.Do("SET", "cb:lease*first", "theirs")
	link := testbed.StartLink(t, r, 0)
	cutOnce(link, testbed.Message{Script: 1, Reply: true}, func() { r.Do("DEL", "cb:lease*first") })
	lease, slot, err := storetest.Open(t, link.URL()).LockSlot(t.Context(), []string{"first", "second"})
	testbed.Must(t, err)
	defer lease.Release(t.Context())
	storetest.Equal(t, "slot and leases", fmt.Sprint(slot, r.Do("KEYS", "cb:lease*")), "1 [cb:lease*second]")
}

func TestALeaseIsGoodWithoutItsServerUntilItCanHaveExpired(t *testing.T) {
	t.Parallel()
	r := testbed.StartRedis(t)
	l, err := storetest.Open(t, r.URL()).Lock(t.Context(), "a")
	testbed.Must(t, err)
	defer l.Release(storetest.Briefly(t))
	longAgo := time.Now().Add(-leaseLife)
	l.(*lease).renewed.Store(&longAgo)
	testbed.Must(t, l.Check(t.Context())) // the server knows better
	r.Stop()
	testbed.Must(t, l.Check(storetest.Briefly(t)))
	l.(*lease).renewed.Store(&longAgo)
	storetest.Equal(t, "lost", errors.Is(l.Check(storetest.Briefly(t)), store.ErrLeaseLost), true)
}

func TestABatchWhoseMessageIsLostCountsOnce(t *testing.T) {
	t.Parallel()
	for _, lost := range []testbed.Message{{Script: 1}, {Script: 1, Reply: true}, {Script: 2}, {Script: 2, Reply: true}} {
		r := testbed.StartRedis(t)
		link, other := testbed.StartLink(t, r, 0), storetest.Open(t, r.URL())
		cutOnce(link, lost, func() { other.MustRun("b") })
		var changes []store.Change
		for _, name := range []string{"a", "b", "a"} {
			changes = append(changes, store.Change{Name: name, Op: storetest.Result(breaker.Success, 0)})
		}
		events, err := storetest.Open(t, link.URL()).ApplyAll(t.Context(), changes)
		testbed.Must(t, err)
		got := [4]int{events[0].Circuit.Entries, events[2].Circuit.Entries, other.Circuit("a").Entries, other.Circuit("b").Entries}
		storetest.Equal(t, fmt.Sprintf("entries without %+v", lost), got, [4]int{1, 2, 2, 2})
	}
}
