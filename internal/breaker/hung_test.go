package breaker

import (
	"testing"
	"time"
)

// hanging starts a run with --slow 10m, and gives it as a watchdog would find it.
func (r *rig) hanging() Run {
	ask := r.asking(forced)
	return Run{ID: ask.ID, Ticket: r.do(ask).Ticket, Started: r.now, State: Running, Slow: 10 * time.Minute, Grace: time.Hour}
}

func (r *rig) endHanging(run Run, code int) {
	finish := r.finishing(run.Ticket, code)
	finish.ID = run.ID
	r.do(finish)
}

func TestWhenARunHangs(t *testing.T) {
	const never = 0
	slow := func(_ *Snapshot, r *Run) { r.Slow = time.Minute }
	atBoot := func(s *Snapshot, _ *Run) { s.Schedule.Cron, s.Schedule.Zone = Reboot, "UTC" }
	off := func(s *Snapshot, _ *Run) { s.Schedule.ByCall = true }
	worker := func(_ *Snapshot, r *Run) { r.MayBeEndless = true }
	noHistory := func(s *Snapshot, _ *Run) { s.Longest = 0 }
	type changes = []func(*Snapshot, *Run)
	for name, tt := range map[string]struct {
		changes changes
		after   time.Duration
	}{
		"three times the longest, and the grace": {nil, 90 * time.Minute},
		"--slow":                                 {changes{slow}, time.Minute},
		"--slow, of a later attempt":             {changes{slow, func(_ *Snapshot, r *Run) { r.Attempt = time.Hour }}, 61 * time.Minute},
		"too few successes":                      {changes{noHistory}, never},
		"@reboot":                                {changes{atBoot}, never},
		"--schedule off":                         {changes{off}, never},
		"a worker":                               {changes{worker}, never},
		"--slow spares none of those":            {changes{slow, noHistory, atBoot, off, worker}, time.Minute},
		"an orphan":                              {changes{slow, func(_ *Snapshot, r *Run) { r.State = Orphaned }}, time.Minute},
		"a run that is lost":                     {changes{slow, func(_ *Snapshot, r *Run) { r.State = Lost }}, never},
		"under a hold":                           {changes{slow, func(s *Snapshot, _ *Run) { s.Hold.Since = s.Now }}, never},
	} {
		start := newRig().now
		s := &Snapshot{Now: start, Longest: 10 * time.Minute, Runs: []Run{{Started: start, State: Running, Grace: time.Hour}}}
		for _, change := range tt.changes {
			change(s, &s.Runs[0])
		}
		s.Now = start.Add(tt.after)
		equal(t, name+": overdue at the limit", s.Overdue(), false)
		if s.Now = s.Now.Add(time.Second); tt.after == never {
			s.Now = start.Add(999 * day)
		}
		equal(t, name+": overdue beyond it", s.Overdue(), tt.after != never)
	}
}

func TestTheUsualLengthNeedsThreeSuccessesWithWork(t *testing.T) {
	history := []Entry{
		{Outcome: Success, Duration: time.Minute},
		{Outcome: Success, Duration: 3 * time.Minute},
		{Outcome: Failure, Duration: day},
		{Outcome: Success, Duration: time.Hour, Idle: true},
	}
	equal(t, "of two", LongestSuccess(history), 0)
	equal(t, "of three", LongestSuccess(append(history, Entry{Outcome: Success})), 3*time.Minute)
}

func TestAHungRunIsToldOnceAndRecoversAfterItsEnd(t *testing.T) {
	r := newRig()
	r.notify = []Destination{pager}
	run := r.hanging()
	r.pass(25 * time.Minute)
	equal(t, "problem", r.snapshot(run).Problem(0), IsHung)
	equal(t, "printed", r.watchdog(run).Reminder, true)
	equal(t, "reason", r.queue(pager.ID).Alerts[0].Reason, "a run has gone on for 25m")

	r.pass(time.Hour)
	r.call(0)
	second := r.hanging()
	r.pass(time.Hour)
	equal(t, "printed again, after a success and another such run", r.watchdog(run, second).Reminder, false)
	r.endHanging(second, 0)
	equal(t, "while it hangs", r.delivered(pager), "overdue")
	r.endHanging(run, 0)
	equal(t, "once it has ended", r.delivered(pager), "recovered")
	equal(t, "incident", r.Incident.Kind, "")
}

func TestAHungRunThatEndsBadlyRecoversWithTheNextSuccess(t *testing.T) {
	for name, end := range map[string]func(*rig, Run){
		"it fails":    func(r *rig, run Run) { r.endHanging(run, 1) },
		"it vanishes": func(r *rig, _ Run) { r.watchdog() },
		"it is lost": func(r *rig, run Run) {
			run.LastHeartbeat = r.now
			r.do(&Loss{Finish: *r.finishing(Ticket{}, 137), Runs: []Run{run}})
		},
	} {
		r := newRig()
		r.notify = []Destination{pager}
		run := r.hanging()
		r.pass(time.Hour)
		r.watchdog(run)
		end(r, run)
		equal(t, name, r.delivered(pager), "overdue")
		r.call(0)
		equal(t, name+", and the next succeeds", r.delivered(pager), "recovered")
	}
}

func TestARunThatEndsDuringAPassIsNotTold(t *testing.T) {
	r := scheduled()
	run := r.hanging()
	r.pass(time.Hour)
	read := r.snapshot(run)
	r.endHanging(run, 0)
	equal(t, "changed", r.do(&Review{Caller: r.caller(), Runs: read.Going(), Hung: read.Hung()}).Changed, false)
}

func TestAPassThatReadARunInItsFirstSecondHoldsUpNoRecovery(t *testing.T) {
	r := newRig()
	r.notify = []Destination{pager}
	run := r.hanging()
	early := run
	early.Ticket, early.Slow = Ticket{}, time.Millisecond
	r.pass(time.Second / 2)
	r.watchdog(early)
	read := r.snapshot(early)
	r.endHanging(run, 1)
	r.do(&Review{Caller: r.caller(), Runs: read.Going(), Hung: read.Hung()})
	r.call(0)
	equal(t, "the alerts", r.delivered(pager), "overdue recovered")
}

func TestAHungRunIsToldAfterAMute(t *testing.T) {
	r := scheduled()
	r.mute(2 * time.Hour)
	run := r.hanging()
	for _, want := range []string{"", "overdue", ""} {
		r.pass(time.Hour)
		r.watchdog(run)
		equal(t, "alerts", r.delivered(pager), want)
	}
}
