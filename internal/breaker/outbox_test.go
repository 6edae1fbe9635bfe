package breaker

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

var toPager, toChat = Destination{1, "pager"}, Destination{2, "chat"}

// outboxRig drives the alerts of one circuit, on a clock that moves only when told to.
type outboxRig struct {
	*testing.T
	circuit Circuit
	now     time.Time
	calls   uint64
}

func newOutboxRig(t *testing.T) *outboxRig {
	return &outboxRig{T: t, circuit: Circuit{Name: "j"}, now: time.Unix(1e9, 0)}
}

// apply also insists that the op leaves the circuit that it was given as it was.
func (r *outboxRig) apply(op Op) Event {
	r.Helper()
	before := fmt.Sprint(r.circuit)
	ev := r.circuit.Apply(op, r.now)
	if fmt.Sprint(r.circuit) != before {
		r.Errorf("%T changed a circuit in place", op)
	}
	r.circuit = ev.Circuit
	return ev
}

func (r *outboxRig) pass(d time.Duration) { r.now = r.now.Add(d) }

func (r *outboxRig) caller(to ...Destination) Caller {
	r.calls++
	year := Cooldown{Time: 365 * 24 * time.Hour}
	return Caller{ID: r.calls, Host: "here", Notify: to, Policy: Policy{
		Threshold: 1, Successes: 1, Window: WindowSize{Runs: 10}, Cooldown: year, MaxCooldown: year, Backoff: 1, Remind: time.Hour,
	}}
}

func (r *outboxRig) run(outcome Outcome, to ...Destination) Event {
	by := r.caller(to...)
	ticket := r.apply(&Request{Caller: by, Force: true, Prepared: true}).Ticket
	return r.apply(&Finish{Caller: by, Ticket: ticket, Result: Judged{Outcome: outcome}})
}

func (r *outboxRig) skip(to ...Destination) {
	r.apply(&Request{Caller: r.caller(to...), Prepared: true})
}

func (r *outboxRig) queue(to Destination) *Queue { return new(r.circuit.PendingFor(to.ID, r.now)) }

// try notes a try at the destination's oldest alert.
func (r *outboxRig) try(to Destination, note Delivery) Event {
	note.Destination, note.Alert = to.ID, r.queue(to).Alerts[0].ID
	return r.apply(&note)
}

func (r *outboxRig) waiting(to Destination, want string) {
	r.Helper()
	var events []string
	for _, a := range r.queue(to).Alerts {
		events = append(events, a.Event)
	}
	if got := strings.Join(events, " "); got != want {
		r.Errorf("%q wait for the %s, want %q", got, to.Label, want)
	}
}

// dueAfter moves the clock to the end of a pause, which must be as long as that.
func (r *outboxRig) dueAfter(to Destination, pause time.Duration) {
	r.Helper()
	if queue := r.queue(to); queue.Due(r.now.Add(pause-1)) || !queue.Due(r.now.Add(pause)) {
		r.Errorf("the pause is %v, want %v", queue.Pause, pause)
	}
	r.pass(pause)
}

func TestOutboxGetsTwoAlertsAnOutage(t *testing.T) {
	r := newOutboxRig(t)
	var alerted []bool
	for _, outcome := range []Outcome{Success, Failure, Failure, Ignored, Success, Success} {
		alerted = append(alerted, r.run(outcome, toPager).Alerted)
	}
	if !slices.Equal(alerted, []bool{false, true, false, false, true, false}) {
		t.Errorf("the runs that stored an alert: %v", alerted)
	}
	r.waiting(toPager, "opened recovered")
	if a := r.queue(toPager).Alerts; a[0].ID == a[1].ID || a[0].State != Open || a[1].State != Closed || a[1].Reason != "1 failure" {
		t.Errorf("the alerts are %+v", a)
	}
	r.try(toPager, Delivery{})
	r.waiting(toPager, "recovered")
	if r.try(toPager, Delivery{}); len(r.circuit.Queues) != 0 {
		t.Errorf("queues are left: %+v", r.circuit.Queues)
	}
}

func TestOutboxTellsTheEndToAllWhoWereToldOfTheOutage(t *testing.T) {
	for event, end := range map[string]func(*outboxRig){
		EventRecovered: func(r *outboxRig) { r.run(Success, toChat) },
		EventReset:     func(r *outboxRig) { r.apply(&Reset{Manual: Manual{Caller: r.caller(toChat)}}) },
	} {
		r := newOutboxRig(t)
		r.run(Failure, toPager)
		r.try(toPager, Delivery{})
		r.pass(30 * 24 * time.Hour)
		end(r)
		end(r) // there is no outage left to end
		r.waiting(toPager, event)
		r.waiting(toChat, event)

		r.run(Failure, toChat) // the pager is not told of this one
		end(r)
		r.waiting(toPager, event)
	}
}

func TestOutboxRemindsEachDestinationOnItsOwnClock(t *testing.T) {
	r := newOutboxRig(t)
	r.run(Failure, toPager)
	r.pass(time.Hour/2 - 1)
	r.skip(toPager)
	r.waiting(toPager, "opened")
	r.pass(time.Hour/2 + 1)
	r.skip(toPager)
	r.skip(toPager, toChat)
	r.skip(toPager, toChat)
	r.waiting(toPager, "opened reminder")
	r.waiting(toChat, "reminder")
	r.pass(time.Hour)
	r.run(Failure, toPager) // a failed trial reminds too
	r.waiting(toPager, "opened reminder reminder")
}

func TestOutboxRemindsOfAHoldButDoesNotTellOfItsEnd(t *testing.T) {
	r := newOutboxRig(t)
	r.run(Success, toPager)
	r.pass(2 * time.Hour)
	r.apply(&PutOnHold{})
	r.skip(toPager)
	r.waiting(toPager, "")
	r.pass(time.Hour)
	r.skip(toPager)
	r.apply(&Reset{Manual: Manual{Caller: r.caller(toPager)}})
	r.run(Failure)
	r.run(Success)
	r.waiting(toPager, "reminder")
}

func TestOutboxPausesDoubleAndOnlyTheFirstFailureIsNews(t *testing.T) {
	r := newOutboxRig(t)
	r.run(Failure, toPager, toChat)
	r.run(Success)
	if (&Snapshot{Circuit: r.circuit, Now: r.now}).Problem(0) != NoProblem {
		t.Error("an alert that was never tried is a problem")
	}
	for try := range 100 {
		if ev := r.try(toPager, Delivery{Error: "down"}); ev.FirstFailure != (try == 0) || !r.queue(toChat).Due(r.now) {
			t.Errorf("try %d: FirstFailure is %v, or the other destination has to wait", try, ev.FirstFailure)
		}
		r.dueAfter(toPager, min(time.Second<<min(try, 20), 5*time.Minute))
	}
	if a := r.queue(toPager).Alerts[0]; a.Tries != 100 || a.Error != "down" || (&Snapshot{Circuit: r.circuit, Now: r.now}).Problem(0) != AlertsFailing {
		t.Errorf("the alert is %+v, or is no problem", a)
	}
	r.try(toPager, Delivery{})
	if !r.queue(toPager).Due(r.now) || !r.try(toPager, Delivery{Error: "down"}).FirstFailure {
		t.Error("a delivery did not end the destination's outage")
	}
	r.dueAfter(toPager, time.Second)
}

func TestOutboxHeedsRetryAfterAndAClockThatGoesBack(t *testing.T) {
	r := newOutboxRig(t)
	r.run(Failure, toPager)
	for asked, pause := range map[time.Duration]time.Duration{time.Millisecond: time.Second, time.Hour: time.Hour} {
		r.try(toPager, Delivery{Error: "busy", RetryAfter: asked})
		r.dueAfter(toPager, pause)
	}
	r.try(toPager, Delivery{Error: "down"})
	if !r.queue(toPager).Due(r.now.Add(-time.Hour)) {
		t.Error("the pause has grown by the clock's step")
	}
}

func TestOutboxDropsWhatIsRefusedTooOldOrTooMuch(t *testing.T) {
	r := newOutboxRig(t)
	r.run(Failure, toPager)
	r.pass(time.Minute)
	r.run(Success)
	r.run(Failure, toPager)
	r.try(toPager, Delivery{Error: "status 404", Final: true})
	r.waiting(toPager, "recovered opened")
	r.pass(7*24*time.Hour - 1)
	r.waiting(toPager, "recovered opened")
	r.pass(1)
	r.waiting(toPager, "")

	for range 10 {
		r.run(Success, toPager)
		r.run(Failure, toPager)
	}
	oldest := r.queue(toPager).Alerts[0].ID
	r.run(Success, toPager, toChat)
	r.waiting(toPager, strings.TrimSpace(strings.Repeat("opened recovered ", 10)))
	if r.apply(&Delivery{Destination: toPager.ID, Alert: oldest}).Changed || r.circuit.PendingAlerts(r.now) != 21 {
		t.Errorf("the delivery of a dropped alert leaves %d", r.circuit.PendingAlerts(r.now))
	}
}

func TestOutboxIsEmptiedByHand(t *testing.T) {
	r := newOutboxRig(t)
	r.run(Failure, toPager, toChat)
	r.apply(&DropAlerts{Destinations: []uint64{toChat.ID}})
	r.waiting(toPager, "opened")
	r.waiting(toChat, "")
	r.apply(&DropAlerts{})
	if r.circuit.PendingAlerts(r.now) != 0 || r.apply(&DropAlerts{}).Changed {
		t.Errorf("queues after a drop: %+v", r.circuit.Queues)
	}
}

func TestOutboxNotesDoNotBringAForgottenCircuitBack(t *testing.T) {
	r := newOutboxRig(t)
	for _, op := range []Op{&Delivery{Destination: 1, Alert: "a"}, &DropAlerts{}, &HookRan{Error: "failed"}, &Pinged{Failed: true}} {
		if r.apply(op).Changed {
			t.Errorf("%T made a circuit", op)
		}
	}
}
