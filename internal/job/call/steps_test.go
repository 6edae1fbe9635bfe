package call

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/internal/config"
	"cb/internal/job/proc"
	"cb/internal/test/testbed"
)

// mishaps are what can come between two steps of a call.
var mishaps = map[string]func(*world) fault{
	"a fault":      func(*world) fault { return fails },
	"a lost reply": func(*world) fault { return losesReply },
	"TERM": func(w *world) fault {
		w.call.Signals.Handle(syscall.SIGTERM)
		return none
	},
	"a hold": func(w *world) fault {
		w.hold()
		return none
	},
	"a reset": func(w *world) fault {
		w.do(&breaker.Reset{})
		w.seen = breaker.Circuit{}
		return none
	},
	"forget and hold": func(w *world) fault {
		_, err := w.Delete(w.t.Context(), []string{"j"}, func(*breaker.Circuit, time.Time) bool { return true })
		testbed.Must(w.t, err)
		w.hold()
		return none
	},
	"a rival takes the lost run, and the store goes away": func(w *world) fault {
		runs, err := w.Runs(w.t.Context(), "j")
		testbed.Must(w.t, err)
		testbed.Must(w.t, w.Deregister(w.t.Context(), runs))
		w.before = func(string) fault { return fails }
		return none
	},
}

type scenario struct {
	state   string
	flags   config.Flags
	hasLoss bool
	mishap  string
	at      int // the step that it comes before
}

func TestEveryMishapBeforeEveryStepInEveryState(t *testing.T) {
	for name, state := range states {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			saved, err := os.ReadFile(state.create(t))
			testbed.Must(t, err)
			for _, flags := range []config.Flags{{}, {"no-overlap": "true", "wait": "30ms"}, {"no-overlap": "true", "require-store": "true"}} {
				flags["retry"], flags["threshold"], flags["cooldown"] = "1", "9", "1h"
				for _, hasLoss := range []bool{false, true} {
					s := scenario{state: name, flags: flags, hasLoss: hasLoss, at: -1}
					steps := s.play(t, saved)
					for s.at = range steps {
						for s.mishap = range mishaps {
							s.play(t, saved)
						}
					}
				}
			}
		})
	}
}

// play makes the call, checks what must hold whatever happens, and returns the number of steps.
func (s scenario) play(t *testing.T, saved []byte) int {
	path := filepath.Join(t.TempDir(), "state.db")
	testbed.Must(t, os.WriteFile(path, saved, 0o600))
	w := newWorld(t, path, s.flags)
	if s.hasLoss {
		w.loseRun(99)
	}
	fail := func(format string, args ...any) {
		t.Errorf("%+v: %s\nsteps %q\nsaid %q", s, fmt.Sprintf(format, args...), w.steps, &w.said)
	}
	runner := w.call.Runner
	w.call.Runner = func(command proc.Command, signals *proc.Signals) proc.Exit {
		if status := w.seen.Status(time.Now()); status.State == breaker.Held || !status.RetryAt.IsZero() {
			fail("the job started although the call had read that the circuit is %s", status.State)
		}
		return runner(command, signals)
	}
	w.before = func(string) fault {
		if len(w.steps)-1 == s.at {
			return mishaps[s.mishap](w)
		}
		return none
	}
	before := w.circuit().Totals
	code, attempts := w.run(), w.count("attempt")

	if (code == ran) != (attempts > 0) {
		fail("exit code %d after %d attempts", code, attempts)
	}
	if want := s.wantedAttempts(w); want >= 0 && attempts != want {
		fail("%d attempts, want %d", attempts, want)
	}
	runs, err := w.Runs(t.Context(), "j")
	testbed.Must(t, err)
	if w.leases != 0 || slices.ContainsFunc(runs, func(r breaker.Run) bool { return r.ID != 99 }) {
		fail("%d leases and the runs %v are left", w.leases, runs)
	}
	after := w.circuit().Totals
	counted := after.Failures + after.Skips - before.Failures - before.Skips
	if slices.Contains(w.circuit().Lost, 99) {
		counted--
	}
	excused := code == refused || code == terminated || strings.Contains(w.said.String(), "warning")
	if s.mishap != "forget and hold" && (counted > 1 || counted == 0 && !excused) {
		fail("the call is counted %d times", counted)
	}
	return len(w.steps)
}

// wantedAttempts gives what the manual promises, or -1 where that depends on what the call had read.
func (s scenario) wantedAttempts(w *world) int {
	refuses := states[s.state].refuses || s.state == "half-open" && s.hasLoss // the loss is a failed trial
	step, first := "", slices.Index(w.steps, "attempt")
	if s.at >= 0 {
		step = w.steps[s.at]
	}
	admitted := first >= 0 && s.at >= first
	switch isFault := s.mishap == "a fault" || s.mishap == "a lost reply"; {
	case s.at < 0 && refuses, s.mishap == "TERM" && !admitted:
		return 0
	case s.mishap == "a reset" && !admitted && step != "loss" && (step != "commit" || states[s.state].refuses):
		return 2
	case s.at < 0, admitted && w.steps[s.at-1] == "attempt" && step == "finish", admitted && step == "attempt" && s.at > first:
		return 2
	case admitted && (s.mishap == "TERM" || isFault && step == "check lock"):
		return 1
	case admitted && strings.Contains(s.mishap, "hold") && step != "check lock":
		return 1
	case !admitted && strings.Contains(s.mishap, "hold"):
		return 0
	case isFault && !admitted && (step == "lock" || s.flags.Has("require-store") && step != "loss" && step != "sleep"):
		return 0
	case isFault && !refuses:
		return 2
	}
	return -1
}

func TestWhatACallSaysWhenTheStoreFails(t *testing.T) {
	for _, tt := range []struct {
		state, step string
		code        int
		words       string
	}{
		{"closed", "query", ran, "running unguarded"},
		{"closed", "finish", ran, "the result is not recorded"},
		{"half-open", "commit", ran, "running unguarded"},
		{"open", "commit", skipped, "the skip is not recorded"},
		{"held", "commit", skipped, "the skip is not recorded"},
		{"in a trial", "commit", skipped, "the skip is not recorded"},
		{"open in runs", "commit", ran, "running unguarded"}, // a wait that cannot be counted down would never end
	} {
		w := newWorld(t, states[tt.state].create(t), nil)
		w.before = failsAt(tt.step, 1, w)
		if code, said := w.run(), w.said.String(); code != tt.code || strings.Count(said, "warning") != 1 || !strings.Contains(said, tt.words) {
			t.Errorf("%+v: exit code %d and %q", tt, code, said)
		}
	}
}

// failsAt fails a step from its nth time on.
func failsAt(name string, nth int, w *world) func(string) fault {
	return func(step string) fault {
		if step == name && w.count(name) >= nth {
			return fails
		}
		return none
	}
}

func TestTheLastRefusalStandsIfTheStoreFailsDuringAWait(t *testing.T) {
	w := newWorld(t, states["held"].create(t), config.Flags{"wait": "1m"})
	w.before = failsAt("query", 2, w)
	if code, said := w.run(), w.said.String(); code != skipped || strings.Count(said, "\n") != 1 || !strings.Contains(said, "held") {
		t.Errorf("exit code %d and %q", code, said)
	}
}

func TestALossThatOpensTheCircuitIsARefusalThatStands(t *testing.T) {
	for threshold, want := range map[string]int{"1": skipped, "9": ran} {
		w := newWorld(t, states["closed"].create(t), config.Flags{"threshold": threshold})
		w.loseRun(99)
		w.before = failsAt("query", 2, w)
		if code := w.run(); code != want {
			t.Errorf("--threshold %s: exit code %d and %q", threshold, code, &w.said)
		}
	}
}

func TestLostRunsThatComeToLightOneByOneAreOneFailure(t *testing.T) {
	w := newWorld(t, states["closed"].create(t), config.Flags{"threshold": "9", "ignore-exit": "7"})
	w.before = func(step string) fault {
		if n := w.count("query"); step == "query" && n <= 3 {
			w.loseRun(uint64(n))
		}
		return none
	}
	w.run()
	if got, want := w.circuit().Totals, (breaker.Totals{Successes: 1, Failures: 1, Ignored: 3}); got != want {
		t.Errorf("the totals are %+v, want %+v", got, want)
	}
}

func TestNoRetryAfterQuit(t *testing.T) {
	w := newWorld(t, states["closed"].create(t), config.Flags{"retry": "2"})
	w.before = func(step string) fault {
		if step == "attempt" {
			w.call.Signals.Handle(syscall.SIGQUIT)
		}
		return none
	}
	if code := w.run(); code != ran || w.count("attempt") != 1 {
		t.Errorf("exit code %d after %q", code, w.steps)
	}
}

func TestARunAddsUpItsAttempts(t *testing.T) {
	w := newWorld(t, states["closed"].create(t), config.Flags{"retry": "2", "retry-delay": "10s"})
	w.exit.Duration, w.exit.Usage = time.Second, proc.Usage{CPU: 5, MaxRSS: 9}
	w.run()
	e := w.circuit().Latest
	if e.Attempts != 3 || e.Duration != 31*time.Second || e.Usage != (breaker.Usage{CPU: 15, MaxRSS: 9}) {
		t.Errorf("the entry is %+v", e)
	}
}
