package e2e

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cb/internal/test/testbed"
	"cb/internal/test/testbed/rig"
)

// roundTrips counts how often a run of true speaks and then waits for the server.
func roundTrips(r *rig.Rig, server *testbed.Redis, flags string) int {
	link := testbed.StartLink(r, server, 0)
	r.Job("--require-store --store "+link.URL()+" "+flags, "true").Exits(0)
	return link.Requests()
}

func TestRoundTripsAfterTheHandshake(t *testing.T) {
	r := rig.New(t)
	server := r.Redis()
	for flags, want := range map[string]int{"": 3, "--no-overlap": 5} {
		// A run that a busy machine stretches to a second also says that it is alive.
		until(t, fmt.Sprintf("a run with the flags %q takes %d", flags, want), func() bool { return roundTrips(r, server, flags) == 1+want })
	}
}

// The delay is such that a crowd would outlast --store-timeout if each round trip let one caller through.
const farCrowdDelay = 100 * time.Millisecond

func farCrowdSize() int {
	if rig.Racing() {
		return 20 // the detector's shadow memory is large
	}
	return 120
}

// farCrowd starts callers of the circuit j. Calling the result waits, and counts their exit codes.
func farCrowd(r *rig.Rig, script string, flags ...string) (wait func() map[int]int) {
	var callers []*rig.Process
	for range farCrowdSize() {
		callers = append(callers, r.Job("", script, flags...))
	}
	return func() map[int]int {
		codes := map[int]int{}
		for _, p := range callers {
			if codes[p.ExitCode()]++; strings.Contains(p.Said.String(), "warning") {
				r.Errorf("a caller said %q", &p.Said)
			}
		}
		return codes
	}
}

// The crowds take turns, so that they do not starve each other of the processor.
func TestACrowdFarFromTheServer(t *testing.T) {
	outer, size := rig.New(t), farCrowdSize()
	crowd := func(name string, test func(r, far *rig.Rig)) {
		t.Run(name, func(t *testing.T) {
			r := &rig.Rig{TB: t, Dir: t.TempDir(), Env: outer.Env}
			far, _, server := r.OverLink(farCrowdDelay)
			test(r, far)
			rig.Equal(t, "lasting keys", strings.TrimSuffix(lastingKeys(server), " outages"), "circuit history index")
		})
	}
	crowd("held", func(r, far *rig.Rig) {
		r.PutOnHold("j")
		rig.Equal(r, "skipped", farCrowd(far, "true")()[rig.Skipped], size)
		rig.Equal(r, "totals", r.Status().Totals, rig.Totals{Successes: 1, Skips: size})
	})
	crowd("half-open", func(r, far *rig.Rig) {
		r.HalfOpen()
		r.Write("gate", "")
		wait := farCrowd(far, "printf x >>began; "+rig.UntilGone("gate"))
		until(r, "the rest are skipped", func() bool { return r.Status().Totals.Skips == size-1 })
		must(r, os.Remove(r.Path("gate")))
		rig.Equal(r, "skipped", wait()[rig.Skipped], size-1)
		rig.Equal(r, "trials", r.Read("began"), "x")
		rig.Equal(r, "state", r.Status().State, "closed")
	})
	crowd("succeeding", func(r, far *rig.Rig) {
		rig.Equal(r, "successes", farCrowd(far, "true")()[0], size)
		rig.Equal(r, "totals", r.Status().Totals, rig.Totals{Successes: size})
	})
	crowd("failing", func(r, far *rig.Rig) {
		codes := farCrowd(far, "exit 1", "--on-open", "printf x >>hooks")()
		rig.Equal(r, "totals", r.Status().Totals, rig.Totals{Failures: codes[1], Skips: size - codes[1], Opens: 1})
		rig.Equal(r, "hooks", r.Read("hooks"), "x")
	})
	crowd("steered", func(r, far *rig.Rig) {
		r.Job("", "true").Exits(0)
		wait := farCrowd(far, "true")
		far.CB("hold", "j").Exits(0)
		far.Job("", "true").Exits(rig.Skipped)
		far.CB("reset", "j").Exits(0)
		codes, s := wait(), r.Status()
		rig.Equal(r, "status", s, rig.Status{Name: "j", State: "closed", Totals: rig.Totals{Successes: 1 + codes[0], Skips: 1 + size - codes[0]}})
	})
	crowd("locked", func(r, far *rig.Rig) {
		codes := farCrowd(far, "exit 1", "--no-overlap", "--threshold", "1")()
		rig.Equal(r, "runs", codes[1], 1)
		rig.Equal(r, "totals", r.Status().Totals, rig.Totals{Failures: 1, Skips: size - 1, Opens: 1})
	})
}

// pauseAt keeps one message back until resume gives its fate.
func pauseAt(t testing.TB, link *testbed.Link, at testbed.Message) (reached func(), resume func(testbed.Fate)) {
	var waiting atomic.Bool
	fate := make(chan testbed.Fate, 1)
	link.Rule(func(m testbed.Message) testbed.Fate {
		if m != at {
			return testbed.Pass
		}
		waiting.Store(true)
		return <-fate
	})
	return func() { until(t, "the message is on the link", waiting.Load) }, func(f testbed.Fate) { fate <- f }
}

func TestTheWinnerOfALockSeesItsLastOwnersResult(t *testing.T) {
	r := rig.New(t)
	far, link, _ := r.OverLink(0)
	_, finish := r.Going("gate", "--no-overlap --threshold 1", 1)
	reached, resume := pauseAt(t, link, testbed.Message{Script: 2}) // it has seen a closed circuit, and asks for the lock
	p := far.Job("--no-overlap --store-timeout 1m", "echo ran")
	reached()
	finish()
	resume(testbed.Pass)
	p.Exits(rig.Skipped).Prints("").Says(1, "open")
	r.Job("--no-overlap --force", "true").Exits(0)
}

// Each message of a call is lost in turn, while other calls change the circuit or do not.
func TestALostMessageChangesNothing(t *testing.T) {
	t.Parallel()
	calls := []struct {
		name, flags string
		prepare     func(*rig.Rig)
		scripts     int
		code, exit  int
		hooks       string
		want        rig.Totals
	}{
		{"opening", "", func(*rig.Rig) {}, 3, 1, 1, "o", rig.Totals{Failures: 1, Opens: 1}},
		{"locked", "--no-overlap", func(*rig.Rig) {}, 5, 1, 1, "o", rig.Totals{Failures: 1, Opens: 1}},
		{"trial", "", (*rig.Rig).HalfOpen, 5, 0, 0, "c", rig.Totals{Successes: 1, Failures: 1, Opens: 1}},
		{"held", "", func(r *rig.Rig) { r.PutOnHold("j") }, 3, 0, rig.Skipped, "", rig.Totals{Successes: 1, Skips: 1}},
	}
	for _, c := range calls {
		t.Run(c.name, func(t *testing.T) {
			r := rig.New(t)
			server := r.Redis()
			for i := range c.scripts * 4 {
				lost, others := testbed.Message{Script: 1 + i/4, Reply: i%2 == 1}, i&2
				what := fmt.Sprintf("with %+v lost and %d other calls, ", lost, others)
				server.Do("flushall")
				r.Write("hooks", "")
				c.prepare(r)
				link := testbed.StartLink(t, server, 0)
				reached, resume := pauseAt(t, link, lost)
				p := r.Job("--threshold 1 --store-timeout 1m --store "+link.URL()+" "+c.flags, fmt.Sprint("exit ", c.code),
					"--on-open", "printf o >>hooks", "--on-close", "printf c >>hooks")
				reached()
				for range others {
					r.Job("--force --ignore-exit 3", "exit 3").Exits(3)
				}
				resume(testbed.Cut)
				want := c.want
				want.Ignored = others
				rig.Equal(t, what+"a warning", strings.Contains(p.Exits(c.exit).Said.String(), "warning"), false)
				rig.Equal(t, what+"totals", r.Status().Totals, want)
				rig.Equal(t, what+"hooks", r.Read("hooks"), c.hooks)
				rig.Equal(t, what+"runs and leases", fmt.Sprint(server.Do("keys", "cb:run*"), server.Do("keys", "cb:lease*")), "[] []")
			}
		})
	}
}

func TestARequestThatArrivesAfterItsRepeatChangesNothing(t *testing.T) {
	t.Parallel()
	for script := 1; script <= 3; script++ {
		t.Run(fmt.Sprint(script), func(t *testing.T) {
			r := rig.New(t)
			far, link, server := r.OverLink(0)
			reached, resume := pauseAt(t, link, testbed.Message{Script: script})
			p := far.Job("--store-timeout 1m", "true")
			reached()
			p.Exits(0).Says(0)
			r.Job("", "true").Exits(0)
			before := server.Info("cmdstat_eval")
			resume(testbed.Pass)
			until(t, "it has arrived", func() bool { return server.Info("cmdstat_eval") != before })
			rig.Equal(t, "totals", r.Status().Totals, rig.Totals{Successes: 2})
			rig.Equal(t, "lasting keys", lastingKeys(server), "circuit history index")
		})
	}
}

func TestAHoldStandsWhenItsSkipGetsNoReply(t *testing.T) {
	r := rig.New(t)
	far, link, _ := r.OverLink(0)
	r.PutOnHold("j")
	link.Rule(func(m testbed.Message) testbed.Fate {
		if m.Script > 1 {
			return testbed.Swallow
		}
		return testbed.Pass
	})
	far.Job("--store-timeout 4s", "echo ran").Exits(rig.Skipped).Prints("").Says(1, "held", "does not answer")
}

// The outage begins at the worst moment, with a renewal on its way.
func TestALeaseOutlivesEightSecondsWithoutTheServer(t *testing.T) {
	if testing.Short() {
		t.Skip("takes 13 s")
	}
	t.Parallel()
	for name, fate := range map[string]testbed.Fate{"cut": testbed.Cut, "silent": testbed.Swallow} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			far, link, server := r.OverLink(0)
			_, finish := far.Going("gate", "--no-overlap", 0)
			life := func() time.Duration {
				return time.Duration(server.Do("pttl", "cb:lease*overlap:j").(int64)) * time.Millisecond
			}
			until(t, "a renewal is nearly due", func() bool { return life() < 9500*time.Millisecond })
			end := time.Now().Add(life() - 1500*time.Millisecond)
			link.Rule(func(testbed.Message) testbed.Fate {
				if time.Now().Before(end) {
					return fate
				}
				return testbed.Pass
			})
			time.Sleep(time.Until(end) + 2*time.Second)
			r.Job("--no-overlap", "true").Exits(rig.Skipped).Says(1, "has the lock")
			finish().Says(0)
			rig.Equal(t, "totals", r.Status().Totals, rig.Totals{Successes: 1, Skips: 1})
		})
	}
}
