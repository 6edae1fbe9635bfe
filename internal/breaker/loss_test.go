package breaker

import (
	"testing"
	"time"
)

// registered starts a run that is last seen alive after so long.
func (r *rig) registered(lasts time.Duration) Run {
	ask := r.asking(forced)
	run := Run{ID: ask.ID, Host: "other", Started: r.now, LastHeartbeat: r.now.Add(lasts), State: Lost}
	if ticket := r.do(ask).Ticket; lasts >= time.Second {
		run.Ticket = ticket
	}
	return run
}

func (r *rig) lose(runs ...Run) Event {
	return r.do(&Loss{Finish: *r.finishing(Ticket{}, 137), Runs: runs})
}

func TestALostRunEndedWhenItWasLastAlive(t *testing.T) {
	r := newRig(firstFailureOpens)
	run := r.registered(10 * time.Second)
	r.pass(30 * time.Second)
	equal(t, "entry", r.lose(run).Entry, Entry{
		Time: run.LastHeartbeat, Outcome: Failure, Reason: WasLost, Count: 1, Host: "other", ExitCode: 137, Duration: 10 * time.Second, Attempts: 1, Change: Opened,
	})
	equal(t, "wait", r.wait(), 40*time.Second)
}

func TestOneCrashIsOneFailure(t *testing.T) {
	r := newRig()
	stale := r.registered(time.Hour)
	r.reset()
	runs := []Run{stale, r.registered(0), r.registered(time.Minute), r.registered(time.Second)}
	r.pass(day)
	ev := r.lose(runs...)
	equal(t, "totals", r.Totals, Totals{Failures: 1, Ignored: 3})
	equal(t, "entries", len(ev.Logged), 4)
	equal(t, "the failure is of the last that can count", ev.Duration, time.Minute)
	equal(t, "a change the second time", r.lose(runs...).Changed, false)
}

func TestALostRunThatIsIgnored(t *testing.T) {
	early, excused := newRig(firstFailureOpens), newRig(firstFailureOpens, func(p *rules) { p.IgnoreExit[137] = true })
	early.lose(early.registered(0))
	excused.lose(excused.registered(time.Second))
	for _, r := range []*rig{early, excused} {
		equal(t, "totals", r.Totals, Totals{Ignored: 1})
	}
}

func TestALostTrialFails(t *testing.T) {
	r := halfOpen()
	run := r.registered(time.Second)
	r.pass(2 * time.Second)
	equal(t, "over", len(r.EndedRuns([]Run{run}, r.now)), 1)
	equal(t, "change", r.lose(run).Change, TrialFailed)
	equal(t, "trials", len(r.Trials), 0)
}

func TestARunThatWasTakenForLostIsLate(t *testing.T) {
	r := newRig()
	run := r.registered(time.Second)
	r.pass(time.Minute)
	r.lose(run)
	finish := r.finishing(run.Ticket, 0)
	finish.ID = run.ID
	equal(t, "late", r.do(finish).Late, true)
	equal(t, "failures in a row", r.Failures, 1)
}

func TestTheRegistrationOfACallThatIsSkippedIsNoRun(t *testing.T) {
	for name, refuse := range map[string]func(*rig){"held": func(r *rig) { r.hold(0, "") }, "open": func(r *rig) { r.force(1) }} {
		r := newRig(firstFailureOpens)
		before := Run{ID: 100, Started: r.now}
		refuse(r)
		r.pass(1)
		equal(t, name+": a registration from before", r.Began(&before), true)
		equal(t, name+": a forced one", r.Began(&Run{ID: 101, Started: r.now, Forced: true}), true)
		equal(t, name+": one from after", r.lose(Run{ID: 102, Started: r.now}).Changed, false)
	}
}

func TestHowLongAnOrphanKeepsItsLock(t *testing.T) {
	r := newRig()
	run := Run{State: Orphaned, Started: r.now, Timeout: time.Minute, Attempt: time.Hour}
	r.pass(time.Hour + time.Minute - 1)
	equal(t, "within the timeout of its attempt", r.KeepsLock(&run, r.now), true)
	equal(t, "after it", r.KeepsLock(&run, r.now.Add(1)), false)
	r.reset()
	equal(t, "after a reset", r.KeepsLock(&run, r.now), false)
}
