package breaker

import (
	"testing"
	"time"
)

const day = 24 * time.Hour

// The counts are worked out by hand. Each service is up for one call, down for
// the outage, and then up until the circuit has closed.
func TestLongOutages(t *testing.T) {
	type counts struct{ runs, skips, mails int }
	tests := []struct {
		name          string
		every, outage time.Duration
		policy        func(*Policy)
		want          counts
	}{
		// Failures at minutes 0, 1 and 2; trials at 3, 5, 9, 17, 33, 65 and then
		// hourly, 22 more within the day. The one at minute 1445 recovers.
		{"every minute", time.Minute, day, func(*Policy) {}, counts{32, 1414, 32 + 1414}},
		{"every minute, quiet", time.Minute, day, func(p *Policy) { p.Show = ShowFailures }, counts{32, 1414, 32}},
		// The opening, a reminder a day after it, and the recovery.
		{"every minute, changes", time.Minute, day, func(p *Policy) { p.Show = ShowChanges }, counts{32, 1414, 3}},
		{"every minute, changes, no reminder", time.Minute, day, func(p *Policy) { p.Show, p.Remind = ShowChanges, 0 }, counts{32, 1414, 2}},
		// A timed cooldown is over long before the next night.
		{"nightly", day, 7 * day, func(p *Policy) { p.Show = ShowFailures }, counts{8, 0, 8}},
		// Nights 0 to 2 fail, 3 is skipped, 4 fails, 5 and 6 are skipped, 7 recovers.
		{"nightly in runs", day, 7 * day, func(p *Policy) { oneRunCooldown(p); p.Show, p.Remind = ShowFailures, 0 }, counts{5, 3, 5}},
		{"nightly in runs, reminded", day, 7 * day, func(p *Policy) { oneRunCooldown(p); p.Show = ShowFailures }, counts{5, 3, 8}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			r := newRig(tt.policy)
			r.call(0)
			r.pass(tt.every)
			var got counts
			for up := r.now.Add(tt.outage); r.now.Before(up) || r.state() != Closed; r.pass(tt.every) {
				code := 0
				if r.now.Before(up) {
					code = 1
				}
				ev := r.call(code)
				if ev.Ran() {
					got.runs++
				} else {
					got.skips++
				}
				if ev.Shown || ev.Change == Recovered {
					got.mails++
				}
			}
			equal(t, "counts", got, tt.want)
		})
	}
}

func TestAFailureThatPrintsNothingDoesNotPutOffTheReminder(t *testing.T) {
	r := newRig(func(p *Policy) { p.Show = ShowFailures })
	silentFailure := func() Event { return r.Record(&r.policy, r.begin(), Result{ExitCode: 1}, "host", 0, r.now) }
	r.call(0)
	r.pass(day / 2)
	equal(t, "reminder after half a day", silentFailure().Reminder, false)
	r.pass(day / 2)
	equal(t, "reminder after a day", silentFailure().Reminder, true)
}

func TestThePaceIsGivenWhenTheCooldownSkipsNothing(t *testing.T) {
	cooldown := func(d time.Duration) func(*Policy) { return func(p *Policy) { p.Cooldown.Time = d } }
	tests := []struct {
		name   string
		policy func(*Policy)
		gaps   []time.Duration
		want   time.Duration
	}{
		{"nightly", cooldown(time.Minute), []time.Duration{day, day}, day},
		{"nightly, after a run by hand", cooldown(time.Minute), []time.Duration{time.Hour, day, day}, day},
		{"exactly twice the cooldown", cooldown(5 * time.Minute), []time.Duration{10 * time.Minute, 10 * time.Minute}, 0},
		{"exactly two minutes", cooldown(time.Second), []time.Duration{2 * time.Minute, 2 * time.Minute}, 2 * time.Minute},
		{"under two minutes", cooldown(time.Second), []time.Duration{time.Minute, time.Minute}, 0},
		{"a cooldown in runs", oneRunCooldown, []time.Duration{day, day}, 0},
		{"the first call", cooldown(time.Minute), nil, 0},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			r := newRig(tt.policy, func(p *Policy) { p.Threshold = len(tt.gaps) + 1 })
			for _, gap := range tt.gaps {
				r.force(1)
				r.pass(gap)
			}
			equal(t, "pace at the opening", r.force(1).Pace, tt.want)
			equal(t, "pace at a failed trial", r.force(1).Pace, 0)
		})
	}
}
