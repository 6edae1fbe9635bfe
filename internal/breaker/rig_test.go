package breaker

import (
	"testing"
	"time"
)

const day = 24 * time.Hour

// rules are all that a call brings along.
type rules struct {
	Policy
	Judge
	quiet, onlyChanges bool
}

// rig drives one circuit on a clock that only moves when told to.
type rig struct {
	Circuit
	policy rules
	notify []Destination
	now    time.Time
	dice   float64
	ids    uint64
}

func newRig(changes ...func(*rules)) *rig {
	r := &rig{
		Circuit: Circuit{Name: "job"},
		now:     time.Date(2026, 3, 1, 4, 0, 0, 0, time.UTC),
		policy: rules{Policy: Policy{
			Threshold: 3, MinRuns: 3, Window: WindowSize{Runs: 20}, Backoff: 2, Successes: 1,
			Cooldown: Cooldown{Time: time.Minute}, MaxCooldown: Cooldown{Time: time.Hour},
			TrialLimit: 10 * time.Minute, Remind: day,
		}},
	}
	for _, change := range changes {
		change(&r.policy)
	}
	return r
}

func firstFailureOpens(p *rules) { p.Threshold = 1 }

func oneRunCooldown(p *rules) { p.Cooldown, p.MaxCooldown = Cooldown{Runs: 1}, Cooldown{Runs: 4} }

func (r *rig) pass(d time.Duration) { r.now = r.now.Add(d) }

// do applies an op, and saves the circuit only if the op says that it changed, as a store does.
func (r *rig) do(op Op) Event {
	ev := r.Apply(op, r.now)
	if ev.Changed {
		r.Circuit = ev.Circuit
	}
	return ev
}

func (r *rig) caller() Caller {
	r.ids++
	return Caller{ID: r.ids, Host: "host", Policy: r.policy.Policy, Notify: r.notify}
}

// asking is a call that is ready to run.
func (r *rig) asking(changes ...func(*Request)) *Request {
	req := &Request{Caller: r.caller(), Prepared: true, Registered: true, Quiet: r.policy.quiet}
	for _, change := range changes {
		change(req)
	}
	return req
}

func forced(c *Request) { c.Force = true }

func overlapping(c *Request) { c.Overlap = "another" }

// refused gives the reason for which a call would be skipped now, and changes nothing.
func (r *rig) refused(changes ...func(*Request)) string {
	return r.Apply(r.asking(changes...), r.now).Reason
}

// begin starts a run, by force if need be.
func (r *rig) begin() Ticket { return r.do(r.asking(forced)).Ticket }

func (r *rig) finishing(t Ticket, code int) *Finish {
	result := r.policy.Judge.Judge(Result{ExitCode: code})
	return &Finish{Caller: r.caller(), Ticket: t, Result: result, Dice: r.dice, Quiet: r.policy.quiet, Printed: !r.policy.onlyChanges}
}

func (r *rig) end(t Ticket, code int) Event { return r.do(r.finishing(t, code)) }

// force runs a command for each code and returns the last event.
func (r *rig) force(codes ...int) (ev Event) {
	for _, code := range codes {
		ev = r.end(r.begin(), code)
	}
	return ev
}

// call runs a command unless the circuit refuses.
func (r *rig) call(code int) Event {
	ask := r.asking()
	ev := r.do(ask)
	if ev.Verdict != Admit {
		return ev
	}
	finish := r.finishing(ev.Ticket, code)
	finish.ID = ask.ID
	return r.do(finish)
}

func (r *rig) byHand() Manual { return Manual{Caller: r.caller(), Running: true} }

func (r *rig) hold(length time.Duration, reason string) {
	r.do(&PutOnHold{Manual: r.byHand(), For: length, Reason: reason})
}

func (r *rig) reset() { r.do(&Reset{Manual: r.byHand()}) }

func (r *rig) status() Status { return r.Status(r.now) }

func (r *rig) state() State { return r.status().State }

func (r *rig) wait() time.Duration { return r.status().RetryAt.Sub(r.now) }

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}
