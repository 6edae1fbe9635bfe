package breaker

import (
	"testing"
	"time"
)

func TestResetClearsTheStateAndKeepsTheTotals(t *testing.T) {
	r := newRig()
	r.force(1, 1, 1, 1)
	r.hold(0, "")
	r.reset()
	equal(t, "status", r.status(), Status{State: Closed})
	equal(t, "runs in the window", r.Window.Len, 0)
	equal(t, "totals", r.Totals, Totals{Failures: 4, Opens: 1})
	r.force(1, 1)
	equal(t, "state after two more failures", r.state(), Closed)
	r.force(1)
	equal(t, "wait", r.wait(), time.Minute)
}

func TestAResetByPatternSparesAHoldUntilItRunsOut(t *testing.T) {
	for _, length := range []time.Duration{0, time.Second} {
		r := newRig(firstFailureOpens)
		r.force(1)
		r.hold(length, "upgrade")
		equal(t, "a change while held", r.do(&Reset{Manual: r.byHand(), SpareHeld: true}).Changed, false)
		equal(t, "state", r.state(), Held)
	}

	r := newRig(firstFailureOpens)
	r.force(1)
	r.hold(time.Second, "upgrade")
	r.pass(time.Second)
	r.do(&Reset{Manual: r.byHand(), SpareHeld: true})
	equal(t, "state once the hold has run out", r.state(), Closed)
}

func TestAHoldGivesBackTheStateItFound(t *testing.T) {
	r := newRig(firstFailureOpens)
	r.force(0)
	r.hold(time.Second, "upgrade")
	r.call(0)
	equal(t, "status", r.status(), Status{State: Held, Reason: "upgrade", RetryAt: r.now.Add(time.Second), Skipped: 1})
	r.pass(time.Second)
	equal(t, "status", r.status(), Status{State: Closed})

	r.force(1)
	r.hold(time.Second, "")
	equal(t, "status", r.status(), Status{State: Held, Reason: "held by hand", RetryAt: r.now.Add(time.Minute)})
	r.pass(time.Second)
	equal(t, "state", r.state(), Open)
	equal(t, "wait", r.wait(), 59*time.Second)
}

func TestIdle(t *testing.T) {
	r := newRig(firstFailureOpens, oneRunCooldown)
	r.force(1)
	r.pass(time.Hour)
	equal(t, "an hour after a run", r.Idle(time.Hour, nil, r.now), true)
	r.call(0)
	equal(t, "after a skip", r.Idle(time.Hour, nil, r.now), false)
	r.hold(0, "")
	r.pass(1000 * time.Hour)
	equal(t, "while held", r.Idle(time.Hour, nil, r.now), false)
}

func TestSkipsInARowShareAnEntry(t *testing.T) {
	r := newRig(firstFailureOpens)
	r.force(1)
	first := r.now
	for range 3 {
		r.call(0)
		r.pass(time.Second)
	}
	equal(t, "entry", r.Latest, Entry{Serial: 1, Time: first.Add(2 * time.Second), Since: first, Outcome: Skipped, Reason: SkipOpen, Count: 3, Host: "host"})
	equal(t, "entries", r.Entries, 2)
	r.do(r.asking(forced, overlapping))
	equal(t, "entries after another reason", r.Entries, 3)
}

func TestResumeLeavesTheOutageBeneath(t *testing.T) {
	r := newRig(firstFailureOpens)
	r.force(1)
	equal(t, "a change without a hold", r.do(&Resume{r.byHand()}).Changed, false)
	r.hold(0, "")
	equal(t, "entry", r.do(&Resume{r.byHand()}).Outcome, WasResumed)
	equal(t, "status", r.status(), Status{State: Open, Reason: "1 failure", RetryAt: r.now.Add(time.Minute)})
}

func TestAHoldByPatternNeverShortensOne(t *testing.T) {
	for _, tt := range []struct{ old, asked, want time.Duration }{
		{0, time.Hour, 0}, {0, 0, 0}, {time.Hour, time.Minute, time.Hour}, {time.Minute, time.Hour, time.Hour}, {time.Hour, 0, 0},
	} {
		r := newRig()
		r.hold(tt.old, "old")
		ev := r.do(&PutOnHold{Manual: r.byHand(), For: tt.asked, KeepLonger: true})
		equal(t, "length", r.Hold.For, tt.want)
		equal(t, "the hold before", ev.Replaced.Reason, "old")
	}
}

func TestSteeringDoesNotBringBackAForgottenCircuit(t *testing.T) {
	for _, op := range []Op{&Reset{}, &PutOnHold{}, &Resume{}, &HookRan{Error: "x"}, &Pinged{Failed: true}, &Delivery{}, &DropAlerts{}} {
		equal(t, "changed", newRig().do(op).Changed, false)
	}
}

func TestACircuitWithARunGoingIsNotIdle(t *testing.T) {
	r := newRig()
	for state, want := range map[RunState]bool{Running: false, Orphaned: false, Lost: true} {
		equal(t, string(state), r.Idle(time.Hour, []Run{{State: state, LastHeartbeat: r.now.Add(-day)}}, r.now), want)
	}
	equal(t, "lost a moment ago", r.Idle(time.Hour, []Run{{State: Lost, LastHeartbeat: r.now}}, r.now), false)
}
