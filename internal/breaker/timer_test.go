package breaker

import (
	"testing"
	"time"
)

// timed is a rig whose circuit is a timer's, with its next start in an hour and a grace of ten minutes.
func timed(changes ...func(*rules)) *rig {
	r := newRig(changes...)
	r.notify = []Destination{pager}
	r.do(r.finding(func(op *RecordTimer) { op.Watch.Next = r.now.Add(time.Hour) }))
	return r
}

// finding is a pass that finds the timer as it was, but for the changes.
func (r *rig) finding(changes ...func(*RecordTimer)) *RecordTimer {
	op := &RecordTimer{Finish: Finish{Caller: r.caller()}, Watch: r.Timer}
	op.Watch.Unit, op.Timetable, op.Grace = "job.timer", Timetable{Timer: "job.timer"}, 10*time.Minute
	for _, change := range changes {
		change(op)
	}
	return op
}

func (r *rig) ran(outcome Outcome, ago time.Duration) func(*RecordTimer) {
	return func(op *RecordTimer) {
		op.Result, op.Ended = Judged{Outcome: outcome, Duration: time.Second}, r.now.Add(-ago)
		if op.Watch.Last.Time = op.Ended; outcome == Skipped {
			op.Result.Reason = SkipGuard
		}
	}
}

func (r *rig) stalled(is bool) func(*RecordTimer) {
	return func(op *RecordTimer) { op.Watch.IsStalled, op.Watch.Next, op.Stalled = is, time.Time{}, r.now }
}

// reviewed makes the watchdog's review, and gives the alerts since the last.
func (r *rig) reviewed() string {
	r.do(&Review{Caller: r.caller(), Runs: r.snapshot().Going(), Hung: r.snapshot().Hung()})
	return r.delivered(pager)
}

func TestANextStartThatIsOutOfDateIsNoMiss(t *testing.T) {
	r := timed()
	next := r.now.Add(time.Hour)
	r.pass(day)
	equal(t, "due", r.snapshot().DueAt(), next)
	equal(t, "overdue", r.snapshot().Overdue(), false)
	equal(t, "the problem", r.snapshot().Problem(0), NoProblem)
	equal(t, "idle", r.Idle(time.Hour, nil, r.now), false)
	equal(t, "a quiet pass changes it", r.do(r.finding()).Changed, false)
}

func TestOfTwoPassesOneRecordsARun(t *testing.T) {
	r := timed()
	first, second := r.finding(r.ran(Failure, time.Minute)), r.finding(r.ran(Failure, time.Minute))
	equal(t, "the run's time", r.do(first).Time, r.now.Add(-time.Minute))
	equal(t, "the second changes it", r.do(second).Changed, false)
	equal(t, "a removal that read it before changes it", r.do(&RemoveTimer{Serial: second.Watch.Serial}).Changed, false)
	equal(t, "failures", r.Totals.Failures, 1)
}

func TestATimersFailureIsDueAtOnce(t *testing.T) {
	r := timed()
	r.pass(time.Hour)
	r.do(r.finding(r.ran(Failure, 9*time.Minute)))
	equal(t, "within the grace", r.reviewed(), "")
	r.pass(2 * time.Minute)
	equal(t, "after it", r.reviewed(), "overdue")
	skip := r.do(r.finding(r.ran(Skipped, time.Minute)))
	equal(t, "a skip's time", skip.Time, r.now.Add(-time.Minute))
	equal(t, "overdue after a skip", r.snapshot().Overdue(), true)
	r.do(r.finding(r.ran(Success, 0)))
	equal(t, "after a success", r.reviewed(), "recovered")
}

func TestATimerRecoversAfterSeveralSuccesses(t *testing.T) {
	r := timed(firstFailureOpens, func(p *rules) { p.Successes = 2 })
	for i, outcome := range []Outcome{Failure, Success, Success} {
		r.do(r.finding(r.ran(outcome, time.Duration(3-i)*time.Second)))
	}
	equal(t, "the alerts", r.reviewed(), "opened recovered")
}

func TestAResetCoversAFailureThatWasNotYetRecorded(t *testing.T) {
	r := timed(firstFailureOpens)
	r.pass(time.Hour)
	r.reset()
	r.do(r.finding(r.ran(Failure, time.Minute)))
	r.pass(time.Hour)
	equal(t, "the alerts", r.reviewed(), "")
}

func TestAStalledTimerIsOverdueUntilItIsStarted(t *testing.T) {
	r := timed()
	r.do(r.finding(r.stalled(true)))
	r.pass(11 * time.Minute)
	equal(t, "a second pass changes it", r.do(r.finding(r.stalled(true))).Changed, false)
	equal(t, "after the grace", r.reviewed(), "overdue")

	r.do(r.finding(r.ran(Success, 0)))
	r.do(r.finding(r.stalled(true)))
	equal(t, "after a run by hand", r.reviewed(), "")
	equal(t, "overdue after that", r.snapshot().Overdue(), true)
	r.pass(11 * time.Minute)
	equal(t, "after the grace again", r.reviewed(), "")

	r.do(r.finding(r.stalled(false)))
	equal(t, "once it is started", r.reviewed(), "recovered")
}

func TestATimerThatIsStartedAndRunsRecoversOnce(t *testing.T) {
	r := timed()
	r.do(r.finding(r.ran(Failure, 0)))
	r.do(r.finding(r.stalled(true)))
	r.pass(time.Hour)
	equal(t, "while it is stopped", r.reviewed(), "overdue")
	r.do(r.finding(r.ran(Success, 0)))
	r.do(r.finding(r.stalled(false)))
	equal(t, "once it has been started and has run", r.reviewed(), "recovered")
	equal(t, "overdue", r.snapshot().Overdue(), false)
}

func TestStartingATimerForgivesNoFailure(t *testing.T) {
	r := timed()
	r.do(r.finding(r.ran(Failure, 0)))
	r.do(r.finding(r.stalled(true)))
	r.pass(time.Hour)
	r.do(r.finding(r.stalled(false)))
	equal(t, "the alerts", r.reviewed(), "overdue")
}

func TestAServiceThatRestartsForEverIsOverdue(t *testing.T) {
	r := timed()
	for attempts, want := range []string{attemptsUntilDue + 1: "overdue"} {
		r.do(r.finding(func(op *RecordTimer) { op.Watch.Attempts = attempts }))
		r.pass(time.Hour)
		equal(t, "the alerts", r.reviewed(), want)
	}
}

func TestAConditionThatStopsBeingMetLeavesATimerDue(t *testing.T) {
	r := timed()
	for range enoughWork {
		r.pass(day)
		r.do(r.finding(r.ran(Success, 0)))
	}
	r.pass(day)
	r.do(r.finding(r.ran(Skipped, time.Hour)))
	equal(t, "the alerts", r.reviewed(), "overdue")
}

func TestARemovedTimerIsResetAndKeepsItsPlace(t *testing.T) {
	r := timed(firstFailureOpens)
	r.do(r.finding(r.ran(Failure, 0)))
	place := r.Timer.Last
	r.do(&RemoveTimer{Caller: r.caller(), Serial: r.Timer.Serial})
	r.pass(day)
	equal(t, "the alerts", r.reviewed(), "opened reset")
	equal(t, "due", r.snapshot().DueAt(), time.Time{})
	equal(t, "its place in the journal", r.Timer.Last, place)
}
