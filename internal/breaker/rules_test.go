package breaker

import (
	"slices"
	"testing"
	"time"
)

func TestTripRules(t *testing.T) {
	rate := func(p *rules) { p.Threshold, p.FailureRate = 0, 0.6 }
	tests := []struct {
		name   string
		policy func(*rules)
		codes  []int
		reason string // empty if it stays closed
	}{
		{"two failures are not enough", func(*rules) {}, []int{1, 1}, ""},
		{"the third opens", func(*rules) {}, []int{1, 2, 3}, "3 failures in a row"},
		{"a success ends the streak", func(*rules) {}, []int{1, 1, 0, 1, 1}, ""},
		{"threshold 1", firstFailureOpens, []int{1}, "1 failure"},
		{"an ignored run keeps the streak", func(p *rules) { p.IgnoreExit[9] = true }, []int{1, 9, 1, 9, 1}, "3 failures in a row"},
		{"a trip code opens at once", func(p *rules) { p.TripExit[9] = true }, []int{0, 9}, "exit code 9"},
		{"the rate waits for enough runs", rate, []int{1, 1}, ""},
		{"the rate is not checked after a success", rate, []int{1, 1, 0}, ""},
		{"the rate is met exactly", rate, []int{1, 1, 0, 0, 1}, "3 of the last 5 runs failed"},
		{"the rate is just missed", rate, []int{1, 0, 0, 1}, ""},
		{"old runs leave the window", func(p *rules) { rate(p); p.Window.Runs = 3 }, []int{0, 0, 0, 0, 0, 1, 1}, "2 of the last 3 runs failed"},
		{"ignored runs are not in the window", func(p *rules) { rate(p); p.IgnoreExit[9] = true }, []int{1, 9, 9, 1}, ""},
		{
			"the longest window", func(p *rules) { rate(p); p.Window.Runs = MaxWindow },
			append(slices.Repeat([]int{0}, 1500), slices.Repeat([]int{1}, 600)...), "600 of the last 1000 runs failed",
		},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			r := newRig(tt.policy)
			ev := r.force(tt.codes...)
			equal(t, "reason", r.status().Reason, tt.reason)
			equal(t, "opened by the last run", ev.Change == Opened, tt.reason != "")
		})
	}
}

func TestJudge(t *testing.T) {
	p := Judge{Slow: time.Minute}
	p.OKExit[24], p.IgnoreExit[70] = true, true
	var tripsOnZero, ignoresZero Judge
	tripsOnZero.TripExit[0], ignoresZero.IgnoreExit[0] = true, true
	tests := []struct {
		policy  Judge
		result  Result
		outcome Outcome
		reason  string
	}{
		{p, Result{}, Success, ""},
		{p, Result{ExitCode: 24}, Success, ""},
		{p, Result{ExitCode: 70, Duration: time.Hour}, Ignored, ""},
		{p, Result{ExitCode: 143}, Failure, ""},
		{p, Result{Duration: time.Minute}, Success, ""},
		{p, Result{Duration: time.Minute + 1}, Failure, TooSlow},
		{p, Result{ExitCode: 24, TimedOut: true}, Failure, TimedOut},
		{p, Result{ExitCode: 70, TimedOut: true}, Failure, TimedOut},
		{p, Result{ExitCode: 130, Interrupted: true}, Ignored, Interrupted},
		{p, Result{Interrupted: true}, Success, ""},
		{tripsOnZero, Result{}, Failure, ""},
		{ignoresZero, Result{}, Ignored, ""},
	}
	for _, tt := range tests {
		if e := tt.policy.Judge(tt.result); e.Outcome != tt.outcome || e.Reason != tt.reason {
			t.Errorf("%+v counts as %s %q, want %s %q", tt.result, e.Outcome, e.Reason, tt.outcome, tt.reason)
		}
	}
}

func TestWaits(t *testing.T) {
	seconds := func(n float64) Cooldown { return Cooldown{Time: time.Duration(n * float64(time.Second))} }
	runs := func(n int) Cooldown { return Cooldown{Runs: n} }
	tests := []struct {
		name            string
		first, limit    Cooldown
		backoff, jitter float64
		want            []Cooldown
	}{
		{"doubling up to the cap", seconds(2), seconds(10), 2, 0, []Cooldown{seconds(2), seconds(4), seconds(8), seconds(10), seconds(10)}},
		{"fixed", seconds(2), seconds(10), 1, 0, []Cooldown{seconds(2), seconds(2)}},
		{"jitter does not compound", seconds(8), seconds(16), 2, 0.5, []Cooldown{seconds(6), seconds(12), seconds(12)}},
		{"runs round up", runs(1), runs(5), 1.5, 0, []Cooldown{runs(1), runs(2), runs(3), runs(4), runs(5)}},
		{"a whole number of runs does not", runs(50), runs(99), 1.1, 0, []Cooldown{runs(50), runs(55)}},
		{"runs have no jitter", runs(4), runs(4), 2, 1, []Cooldown{runs(4)}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			r := newRig(firstFailureOpens, func(p *rules) {
				p.Cooldown, p.MaxCooldown, p.Backoff, p.Jitter = tt.first, tt.limit, tt.backoff, tt.jitter
			})
			r.dice = 0.5
			for _, want := range tt.want {
				r.force(1)
				equal(t, "wait", r.Outage.Wait, want)
			}
		})
	}
}

func TestTheCapHoldsAfterThePowerOverflows(t *testing.T) {
	r := newRig()
	r.force(slices.Repeat([]int{1}, 2000)...)
	equal(t, "wait", r.wait(), time.Hour)
	equal(t, "opens", r.Totals.Opens, 1)
}

func TestAnOutageFromStartToEnd(t *testing.T) {
	r := newRig(firstFailureOpens, func(p *rules) { p.Successes = 2 })
	opened := r.now
	r.call(1)
	r.pass(time.Minute - 1)
	equal(t, "skip", r.call(0).Reason, SkipOpen)
	equal(t, "wait after a skip", r.wait(), 1)

	r.pass(1)
	equal(t, "status", r.status(), Status{State: HalfOpen, Reason: "1 failure", Skipped: 1})
	equal(t, "first success", r.call(0).Change, Unchanged)
	equal(t, "failure", r.call(1).Change, TrialFailed)
	equal(t, "second wait", r.wait(), 2*time.Minute)
	r.call(0)

	r.pass(2 * time.Minute)
	equal(t, "successes start over", r.call(0).Change, Unchanged)
	ev := r.call(0)
	equal(t, "change", ev.Change, Recovered)
	equal(t, "start of the outage", ev.Ended.Since, opened)
	equal(t, "its skips", ev.EndedSkips, 2)
	equal(t, "status", r.status(), Status{State: Closed})
	equal(t, "totals", r.Totals, Totals{Successes: 3, Failures: 2, Skips: 2, Opens: 1})
	equal(t, "runs in the window", r.Window.Len, 0)

	r.call(1)
	equal(t, "first wait of the next outage", r.wait(), time.Minute)
}

func TestACooldownInRunsCountsOnlyItsOwnSkips(t *testing.T) {
	r := newRig(firstFailureOpens, oneRunCooldown)
	r.force(1, 1)
	r.hold(time.Hour, "")
	r.call(0)
	r.pass(1000 * time.Hour)
	equal(t, "status", r.status(), Status{State: Open, Reason: "1 failure", SkipsLeft: 2, Skipped: 1})
	r.call(0)
	r.call(0)
	equal(t, "state", r.state(), HalfOpen)
}

func TestAClockThatGoesBackRestartsEveryWait(t *testing.T) {
	waits := map[string]func(*rig){
		SkipOpen:  func(r *rig) { r.force(1) },
		SkipHeld:  func(r *rig) { r.hold(time.Minute, "") },
		SkipTrial: func(r *rig) { r.force(1, 0); r.begin() },
	}
	for reason, setUp := range waits {
		t.Run(reason, func(t *testing.T) {
			r := newRig(firstFailureOpens, func(p *rules) { p.TrialLimit, p.Successes = time.Minute, 2 })
			setUp(r)
			r.pass(-10 * 365 * 24 * time.Hour)
			equal(t, "first call", r.call(0).Reason, reason)
			r.pass(time.Minute - 1)
			equal(t, "just before the end", r.refused(), reason)
			r.pass(1)
			equal(t, "at the end", r.refused(), "")
		})
	}
}
