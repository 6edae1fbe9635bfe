package breaker

import (
	"testing"
	"time"
)

func (r *rig) complain(text string) Event { return r.do(&Complain{Caller: r.caller(), Text: text}) }

func TestTroubleIsToldOnceAndThenEachRemind(t *testing.T) {
	r := newRig()
	r.notify = []Destination{pager}
	equal(t, "no trouble makes a record", r.complain("").Changed, false)
	equal(t, "printed", r.complain("disk full").Reminder, true)
	equal(t, "reason", r.queue(pager.ID).Alerts[0].Reason, "disk full")
	r.pass(23 * time.Hour)
	equal(t, "a later pass changes it", r.complain("disk full").Changed, false)
	r.notify = []Destination{pager, chat}
	equal(t, "printed for a new destination", r.complain("disk full").Reminder, false)
	r.pass(time.Hour)
	equal(t, "printed a day later", r.complain("disk full").Reminder, true)
	equal(t, "to the pager", r.delivered(pager), "trouble trouble")
	equal(t, "to the chat", r.delivered(chat), "trouble")

	equal(t, "other trouble is told", r.complain("read-only").Alerted, true)
	equal(t, "its end is told", r.complain("").Alerted, false)
	equal(t, "its return is told", r.complain("read-only").Alerted, true)
	r.pass(-9 * day)
	equal(t, "told after the clock went back", r.complain("read-only").Alerted, true)
	r.policy.Remind = 0
	r.pass(99 * day)
	equal(t, "without reminders, a pass changes it", r.complain("read-only").Changed, false)
}

func TestSilentTroubleWaitsForAWatchdog(t *testing.T) {
	r := newRig()
	r.notify = []Destination{pager}
	ev := r.do(&Complain{Caller: r.caller(), Text: "damaged", IsSilent: true})
	equal(t, "stored, printed and sent", [3]bool{ev.Changed, ev.Reminder, ev.Alerted}, [3]bool{true, false, false})
	r.complain(r.LastError)
	equal(t, "alerts", r.delivered(pager), "trouble")
}

// relay is a pass of root's watchdog over a user's circuit. It gives what root's pager hears.
func (r *rig) relay(user *rig, runs ...Run) string {
	user.watchdog(runs...)
	s := user.snapshot(runs...)
	r.now, s.Owner = user.now, "ann"
	op := s.Relay()
	op.Caller, op.Facts.Job.Owner = r.caller(), s.Owner
	r.do(&op)
	return r.delivered(chat)
}

func TestRootHearsOfEachChangeOnce(t *testing.T) {
	root, user := newRig(), scheduled(firstFailureOpens)
	root.notify = []Destination{chat}
	for _, step := range []struct {
		name string
		then func(*rig)
		want string
	}{
		{"health", succeeds, ""},
		{"an outage between two passes", func(r *rig) { r.force(1, 0) }, ""},
		{"a miss", misses, "overdue"},
		{"then an outage", fails, "opened"},
		{"a day more", func(r *rig) { r.pass(day) }, "reminder"},
		{"a day under a hold", func(r *rig) { r.hold(0, ""); r.pass(day) }, ""},
		{"a reset", (*rig).reset, "reset"},
		{"a second miss", misses, "overdue"},
		{"a hold, which is no recovery", func(r *rig) { r.hold(time.Hour, "") }, ""},
		{"a success after it", func(r *rig) { r.pass(time.Hour); r.force(0) }, "recovered"},
		{"an outage under a mute", func(r *rig) { r.mute(time.Hour); r.force(1) }, ""},
		{"the end of the mute", func(r *rig) { r.pass(time.Hour) }, "opened"},
		{"its end under another", func(r *rig) { r.mute(time.Hour); r.force(0) }, "recovered"},
		{"one that the mute covers", fails, ""},
		{"to its end", succeeds, ""},
	} {
		step.then(user)
		equal(t, step.name, root.relay(user), step.want)
		equal(t, step.name+", by a second pass", root.relay(user), "")
	}
	equal(t, "the user's store knows root's destination", user.queueIndex(chat.ID), -1)
}

func TestARelayedAlertNamesItsCircuitAndItsUser(t *testing.T) {
	root, user := newRig(), scheduled()
	root.notify = []Destination{pager}
	run := user.hanging()
	user.pass(time.Hour)
	root.relay(user, run)
	user.endHanging(run, 0)
	root.relay(user)
	for _, a := range root.queue(pager.ID).Alerts {
		equal(t, a.Event, [3]string{a.Relayed, a.Job.Owner, a.Reason}, [3]string{"job", "ann", "a run has gone on for 1h"})
	}
	equal(t, "alerts", root.delivered(pager), "overdue recovered")
}
