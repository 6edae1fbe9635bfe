package breaker

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/sony/gobreaker/v2"
	"pgregory.net/rapid"
)

// The seed is fixed, unless -rapid.seed gives another.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// The textbook rule: after N failures in a row, wait 2 s, 4 s, 8 s and so on from
// the last attempt. A success clears the count.
func TestAgreesWithTheTextbookRule(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(1, 4).Draw(t, "n")
		r := newRig(func(p *rules) {
			p.Threshold, p.Cooldown.Time, p.MaxCooldown.Time = n, 2*time.Second, 1000*day
		})
		failures, lastAttempt := 0, r.now
		for range 100 {
			r.pass(time.Duration(rapid.IntRange(0, 9).Draw(t, "seconds")) * time.Second)
			code := rapid.IntRange(0, 5).Draw(t, "code")
			runs := failures < n || r.now.Sub(lastAttempt) >= 2*time.Second<<(failures-n)
			if runs {
				lastAttempt = r.now
				if failures++; code == 0 {
					failures = 0
				}
			}
			if ran := r.call(code).Ran(); ran != runs || r.Failures != failures {
				t.Fatalf("ran %v with a streak of %d, want %v and %d", ran, r.Failures, runs, failures)
			}
		}
	})
}

func TestTripsWhenGobreakerDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := newRig(func(p *rules) { p.Threshold, p.FailureRate, p.Window.Runs = 0, 0.6, MaxWindow })
		reference := gobreaker.NewCircuitBreaker[any](gobreaker.Settings{
			Timeout: day,
			ReadyToTrip: func(c gobreaker.Counts) bool {
				return c.Requests >= 3 && 10*c.TotalFailures >= 6*c.Requests
			},
		})
		for _, code := range rapid.SliceOfN(rapid.IntRange(0, 1), 1, 200).Draw(t, "codes") {
			_, _ = reference.Execute(func() (any, error) { return nil, []error{nil, os.ErrClosed}[code] })
			r.call(code)
			if got, want := string(r.state()), reference.State().String(); got != want {
				t.Fatalf("state is %s, gobreaker's is %s", got, want)
			}
			if r.state() == Open {
				return
			}
		}
	})
}

func TestInvariantsHoldWhateverHappens(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := newRig(func(p *rules) {
			p.Threshold, p.Successes = rapid.IntRange(1, 3).Draw(t, "threshold"), rapid.IntRange(1, 3).Draw(t, "successes")
			p.Jitter, p.IgnoreExit[2] = rapid.Float64Range(0, 1).Draw(t, "jitter"), true
		})
		r.dice = rapid.Float64Range(0, 0.999).Draw(t, "dice")
		var going []Ticket
		calls := 0
		t.Repeat(map[string]func(*rapid.T){
			"call": func(*rapid.T) {
				calls++
				before := r.Circuit
				snapshot := fmt.Sprint(before)
				if ev := r.do(r.asking()); ev.Verdict == Admit {
					going = append(going, ev.Ticket)
					if len(r.Trials) > 1 {
						t.Fatalf("%d trials at once without force", len(r.Trials))
					}
				}
				if fmt.Sprint(before) != snapshot {
					t.Fatal("the op changed a copy of the circuit")
				}
			},
			"force": func(*rapid.T) { calls++; going = append(going, r.begin()) },
			"end": func(t *rapid.T) {
				if len(going) == 0 {
					t.Skip()
				}
				i := rapid.IntRange(0, len(going)-1).Draw(t, "run")
				r.end(going[i], rapid.IntRange(0, 2).Draw(t, "code"))
				going = append(going[:i], going[i+1:]...)
			},
			"clock":  func(t *rapid.T) { r.pass(time.Duration(rapid.IntRange(-200, 200).Draw(t, "minutes")) * time.Minute) },
			"reset":  func(*rapid.T) { r.reset() },
			"hold":   func(*rapid.T) { r.hold(time.Hour, "") },
			"resume": func(*rapid.T) { r.do(&Resume{r.byHand()}) },
			"": func(t *rapid.T) {
				if n := r.Totals; n.Successes+n.Failures+n.Ignored+n.Skips+len(going) != calls {
					t.Fatalf("totals %+v and %d going do not add up to %d calls", n, len(going), calls)
				}
				// Whatever came before, a call that is skipped now would run in an hour.
				probe := r.Apply(r.asking(overlapping), r.now).Circuit
				if reason := probe.Apply(r.asking(), r.now.Add(time.Hour)).Reason; reason != "" {
					t.Fatalf("stuck past the cap: %s in %+v", reason, probe)
				}
			},
		})
	})
}
