package breaker

import (
	"math/rand/v2"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sony/gobreaker/v2"
)

func within(span time.Duration) func(*rules) {
	return func(p *rules) { p.Window = WindowSize{Time: span} }
}

// gobreaker reads the clock itself, so it runs in a bubble, where sleeping takes no time. Its
// window moves a bucket at a time. With every call in the middle of a bucket, a window of n
// buckets holds the calls that are up to n-1 buckets old.
func TestATimedWindowTripsWhenGobreakerDoes(t *testing.T) {
	opened := 0
	for seed := range uint64(400) {
		synctest.Test(t, func(t *testing.T) {
			dice := rand.New(rand.NewPCG(seed, 0))
			buckets, threshold, minRuns := 2+dice.IntN(60), dice.IntN(6), 1+dice.IntN(30)
			r := newRig(within(time.Duration(buckets-1)*time.Second), func(p *rules) { p.Threshold, p.FailureRate, p.MinRuns = threshold, 0.6, minRuns })
			var streak []time.Time
			reference := gobreaker.NewCircuitBreaker[any](gobreaker.Settings{
				Timeout: day, Interval: time.Duration(buckets) * time.Second, BucketPeriod: time.Second,
				ReadyToTrip: func(c gobreaker.Counts) bool {
					inARow := threshold > 0 && len(streak) >= threshold && time.Since(streak[len(streak)-threshold]) < time.Duration(buckets)*time.Second
					return inARow || int(c.Requests) >= minRuns && 10*c.TotalFailures >= 6*c.Requests
				},
			})
			time.Sleep(time.Second / 2)
			for step := 0; step < 300 && r.state() == Closed; step++ {
				gap := time.Duration(dice.IntN(1<<dice.IntN(7))) * time.Second
				time.Sleep(gap)
				r.pass(gap)
				code := dice.IntN(2)
				if streak = append(streak, time.Now()); code == 0 {
					streak = nil
				}
				_, _ = reference.Execute(func() (any, error) { return nil, []error{nil, os.ErrClosed}[code] })
				r.call(code)
				if got, want := string(r.state()), reference.State().String(); got != want {
					t.Fatalf("seed %d, step %d: the state is %s, gobreaker's is %s", seed, step, got, want)
				}
			}
			opened += r.Totals.Opens
		})
	}
	equal(t, "some open and some do not", opened > 100 && opened < 400, true)
}

func TestOldFailuresLeaveTheCount(t *testing.T) {
	r := newRig(within(time.Hour))
	r.force(1, 1)
	r.pass(time.Hour + 1)
	r.force(1, 1)
	equal(t, "failures in a row", r.Failures, 2)
	equal(t, "however old", r.Window.Streak(), 4)
	equal(t, "the next", r.force(1).Change, Opened)
}

func TestATimedWindowSeesRunsFromBeforeItWasAskedFor(t *testing.T) {
	r := newRig()
	r.force(1, 1)
	within(time.Hour)(&r.policy)
	equal(t, "change", r.force(1).Change, Opened)
}

func TestOnlyATimedWindowMakesTheRecordGrow(t *testing.T) {
	for span, want := range map[time.Duration]int{0: alwaysTimed, time.Minute: 61, day: MaxWindow} {
		r := newRig(func(p *rules) { p.Window.Time = span })
		for range 2 * MaxWindow {
			r.pass(time.Second)
			r.force(0)
		}
		equal(t, "times kept", len(r.Window.Ended), want)
	}
}
