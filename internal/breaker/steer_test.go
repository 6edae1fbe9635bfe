package breaker

import (
	"testing"
	"time"
)

func TestResetClearsTheStateAndKeepsTheTotals(t *testing.T) {
	r := newRig()
	r.force(1, 1, 1, 1)
	r.PutOnHold(0, "", "host", r.now)
	r.Reset("host", r.now)
	equal(t, "status", r.status(), Status{State: Closed})
	equal(t, "window", r.Window, Window{})
	equal(t, "totals", r.Totals, Totals{Failures: 4, Opens: 1})
	r.force(1, 1)
	equal(t, "state after two more failures", r.state(), Closed)
	r.force(1)
	equal(t, "wait", r.wait(), time.Minute)
}

func TestAHoldGivesBackTheStateItFound(t *testing.T) {
	r := newRig(firstFailureOpens)
	r.force(0)
	r.PutOnHold(time.Second, "upgrade", "host", r.now)
	r.call(0)
	equal(t, "status", r.status(), Status{State: Held, Reason: "upgrade", RetryAt: r.now.Add(time.Second), Skipped: 1})
	r.pass(time.Second)
	equal(t, "status", r.status(), Status{State: Closed})

	r.force(1)
	r.PutOnHold(time.Second, "", "host", r.now)
	equal(t, "status", r.status(), Status{State: Held, Reason: "held by hand", RetryAt: r.now.Add(time.Minute)})
	r.pass(time.Second)
	equal(t, "state", r.state(), Open)
	equal(t, "wait", r.wait(), 59*time.Second)
}

func TestIdle(t *testing.T) {
	r := newRig(firstFailureOpens, oneRunCooldown)
	r.force(1)
	r.pass(time.Hour)
	equal(t, "an hour after a run", r.Idle(time.Hour, r.now), true)
	r.call(0)
	equal(t, "after a skip", r.Idle(time.Hour, r.now), false)
	r.PutOnHold(0, "", "host", r.now)
	r.pass(1000 * time.Hour)
	equal(t, "while held", r.Idle(time.Hour, r.now), false)
}

func TestSkipsInARowShareAnEntry(t *testing.T) {
	r := newRig(firstFailureOpens)
	r.force(1)
	first := r.now
	for range 3 {
		r.call(0)
		r.pass(time.Second)
	}
	equal(t, "entry", r.Latest, Entry{Time: first.Add(2 * time.Second), Since: first, Outcome: Skipped, Reason: SkipOpen, Count: 3, Host: "host"})
	equal(t, "entries", r.Entries, 2)
	r.Skip(&r.policy, SkipOverlap, "host", r.now)
	equal(t, "entries after another reason", r.Entries, 3)
}
