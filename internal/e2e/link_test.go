package e2e

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cb/internal/testbed"
)

// overLink starts a server for the rig, and gives a second rig that reaches it through a link.
func (r *rig) overLink(delay time.Duration, args ...string) (far *rig, link *testbed.Link, server *testbed.Redis) {
	server = r.redis(args...)
	link = testbed.StartLink(r, server, delay)
	return r.with("CB_STORE=" + link.URL()), link, server
}

// roundTrips counts how often a run of true speaks and then waits for the server.
func (r *rig) roundTrips(server *testbed.Redis, flags string) int {
	link := testbed.StartLink(r, server, 0)
	r.job("--require-store --store "+link.URL()+" "+flags, "true").exits(0)
	return link.Requests()
}

func TestRoundTripsAfterTheHandshake(t *testing.T) {
	r := newRig(t)
	server := r.redis()
	for flags, want := range map[string]int{"": 3, "--no-overlap": 5} {
		// A run that a busy machine stretches to a second also says that it is alive.
		until(t, fmt.Sprintf("a run with the flags %q takes %d", flags, want), func() bool { return r.roundTrips(server, flags) == 1+want })
	}
}

// The delay is such that a crowd would outlast --store-timeout if each round trip let one caller through.
const farCrowdDelay = 100 * time.Millisecond

func farCrowdSize() int {
	if racing() {
		return 20 // the detector's shadow memory is large
	}
	return 120
}

// farCrowd starts callers of the circuit j. Calling the result waits, and counts their exit codes.
func (r *rig) farCrowd(script string, flags ...string) (wait func() map[int]int) {
	var callers []*process
	for range farCrowdSize() {
		callers = append(callers, r.job("", script, flags...))
	}
	return func() map[int]int {
		codes := map[int]int{}
		for _, p := range callers {
			if codes[p.wait()]++; strings.Contains(p.stderr.String(), "warning") {
				r.Errorf("a caller said %q", &p.stderr)
			}
		}
		return codes
	}
}

// The crowds take turns, so that they do not starve each other of the processor.
func TestACrowdFarFromTheServer(t *testing.T) {
	outer, size := newRig(t), farCrowdSize()
	crowd := func(name string, test func(r, far *rig)) {
		t.Run(name, func(t *testing.T) {
			r := &rig{TB: t, dir: t.TempDir(), env: outer.env}
			far, _, server := r.overLink(farCrowdDelay)
			test(r, far)
			equal(t, "lasting keys", lastingKeys(server), "circuit history index")
		})
	}
	crowd("held", func(r, far *rig) {
		r.putOnHold("j")
		equal(r, "skipped", far.farCrowd("true")()[skipped], size)
		equal(r, "totals", r.status().Totals, totals{Successes: 1, Skips: size})
	})
	crowd("half-open", func(r, far *rig) {
		r.halfOpen()
		r.write("gate", "")
		wait := far.farCrowd("printf x >>began; " + untilGone("gate"))
		until(r, "the rest are skipped", func() bool { return r.status().Totals.Skips == size-1 })
		must(r, os.Remove(r.path("gate")))
		equal(r, "skipped", wait()[skipped], size-1)
		equal(r, "trials", r.read("began"), "x")
		equal(r, "state", r.status().State, "closed")
	})
	crowd("succeeding", func(r, far *rig) {
		equal(r, "successes", far.farCrowd("true")()[0], size)
		equal(r, "totals", r.status().Totals, totals{Successes: size})
	})
	crowd("failing", func(r, far *rig) {
		codes := far.farCrowd("exit 1", "--on-open", "printf x >>hooks")()
		equal(r, "totals", r.status().Totals, totals{Failures: codes[1], Skips: size - codes[1], Opens: 1})
		equal(r, "hooks", r.read("hooks"), "x")
	})
	crowd("steered", func(r, far *rig) {
		r.job("", "true").exits(0)
		wait := far.farCrowd("true")
		far.cb("hold", "j").exits(0)
		far.job("", "true").exits(skipped)
		far.cb("reset", "j").exits(0)
		codes, s := wait(), r.status()
		equal(r, "status", s, status{Name: "j", State: "closed", Totals: totals{Successes: 1 + codes[0], Skips: 1 + size - codes[0]}})
	})
	crowd("locked", func(r, far *rig) {
		codes := far.farCrowd("exit 1", "--no-overlap", "--threshold", "1")()
		equal(r, "runs", codes[1], 1)
		equal(r, "totals", r.status().Totals, totals{Failures: 1, Skips: size - 1, Opens: 1})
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
	r := newRig(t)
	far, link, _ := r.overLink(0)
	_, finish := r.going("gate", "--no-overlap --threshold 1", 1)
	reached, resume := pauseAt(t, link, testbed.Message{Script: 2}) // it has seen a closed circuit, and asks for the lock
	p := far.job("--no-overlap --store-timeout 1m", "echo ran")
	reached()
	finish()
	resume(testbed.Pass)
	p.exits(skipped).prints("").says(1, "open")
	r.job("--no-overlap --force", "true").exits(0)
}

// Each message of a call is lost in turn, while other calls change the circuit or do not.
func TestALostMessageChangesNothing(t *testing.T) {
	t.Parallel()
	calls := []struct {
		name, flags string
		prepare     func(*rig)
		scripts     int
		code, exit  int
		hooks       string
		want        totals
	}{
		{"opening", "", func(*rig) {}, 3, 1, 1, "o", totals{Failures: 1, Opens: 1}},
		{"locked", "--no-overlap", func(*rig) {}, 5, 1, 1, "o", totals{Failures: 1, Opens: 1}},
		{"trial", "", (*rig).halfOpen, 5, 0, 0, "c", totals{Successes: 1, Failures: 1, Opens: 1}},
		{"held", "", func(r *rig) { r.putOnHold("j") }, 3, 0, skipped, "", totals{Successes: 1, Skips: 1}},
	}
	for _, c := range calls {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t)
			server := r.redis()
			for i := range c.scripts * 4 {
				lost, others := testbed.Message{Script: 1 + i/4, Reply: i%2 == 1}, i&2
				what := fmt.Sprintf("with %+v lost and %d other calls, ", lost, others)
				server.Do("flushall")
				r.write("hooks", "")
				c.prepare(r)
				link := testbed.StartLink(t, server, 0)
				reached, resume := pauseAt(t, link, lost)
				p := r.job("--threshold 1 --store-timeout 1m --store "+link.URL()+" "+c.flags, fmt.Sprint("exit ", c.code),
					"--on-open", "printf o >>hooks", "--on-close", "printf c >>hooks")
				reached()
				for range others {
					r.job("--force --ignore-exit 3", "exit 3").exits(3)
				}
				resume(testbed.Cut)
				want := c.want
				want.Ignored = others
				equal(t, what+"a warning", strings.Contains(p.exits(c.exit).stderr.String(), "warning"), false)
				equal(t, what+"totals", r.status().Totals, want)
				equal(t, what+"hooks", r.read("hooks"), c.hooks)
				equal(t, what+"runs and leases", fmt.Sprint(server.Do("keys", "cb:run*"), server.Do("keys", "cb:lease*")), "[] []")
			}
		})
	}
}

func TestARequestThatArrivesAfterItsRepeatChangesNothing(t *testing.T) {
	t.Parallel()
	for script := 1; script <= 3; script++ {
		t.Run(fmt.Sprint(script), func(t *testing.T) {
			r := newRig(t)
			far, link, server := r.overLink(0)
			reached, resume := pauseAt(t, link, testbed.Message{Script: script})
			p := far.job("--store-timeout 1m", "true")
			reached()
			p.exits(0).says(0)
			r.job("", "true").exits(0)
			before := server.Info("cmdstat_eval")
			resume(testbed.Pass)
			until(t, "it has arrived", func() bool { return server.Info("cmdstat_eval") != before })
			equal(t, "totals", r.status().Totals, totals{Successes: 2})
			equal(t, "lasting keys", lastingKeys(server), "circuit history index")
		})
	}
}

func TestAHoldStandsWhenItsSkipGetsNoReply(t *testing.T) {
	r := newRig(t)
	far, link, _ := r.overLink(0)
	r.putOnHold("j")
	link.Rule(func(m testbed.Message) testbed.Fate {
		if m.Script > 1 {
			return testbed.Swallow
		}
		return testbed.Pass
	})
	far.job("--store-timeout 4s", "echo ran").exits(skipped).prints("").says(1, "held", "does not answer")
}

// The outage begins at the worst moment, with a renewal on its way.
func TestALeaseOutlivesEightSecondsWithoutTheServer(t *testing.T) {
	if testing.Short() {
		t.Skip("takes 13 s")
	}
	t.Parallel()
	for name, fate := range map[string]testbed.Fate{"cut": testbed.Cut, "silent": testbed.Swallow} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			far, link, server := r.overLink(0)
			_, finish := far.going("gate", "--no-overlap", 0)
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
			r.job("--no-overlap", "true").exits(skipped).says(1, "has the lock")
			finish().says(0)
			equal(t, "totals", r.status().Totals, totals{Successes: 1, Skips: 1})
		})
	}
}
