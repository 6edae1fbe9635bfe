package breaker

import (
	"testing"
	"time"
)

// rig drives one circuit on a clock that only moves when told to.
type rig struct {
	Circuit
	policy Policy
	now    time.Time
	dice   float64
	ids    uint64
}

func newRig(changes ...func(*Policy)) *rig {
	r := &rig{
		Circuit: Circuit{Name: "job"},
		now:     time.Date(2026, 3, 1, 4, 0, 0, 0, time.UTC),
		policy: Policy{
			Threshold: 3, MinRuns: 3, Window: 20, Backoff: 2, Successes: 1,
			Cooldown: Cooldown{Time: time.Minute}, MaxCooldown: Cooldown{Time: time.Hour},
			TrialLimit: 10 * time.Minute, Show: ShowAll, Remind: 24 * time.Hour,
		},
	}
	for _, change := range changes {
		change(&r.policy)
	}
	return r
}

func firstFailureOpens(p *Policy) { p.Threshold = 1 }

func oneRunCooldown(p *Policy) { p.Cooldown, p.MaxCooldown = Cooldown{Runs: 1}, Cooldown{Runs: 4} }

func (r *rig) pass(d time.Duration) { r.now = r.now.Add(d) }

// begin starts a run, by force if need be.
func (r *rig) begin() Ticket {
	r.ids++
	return r.Admit(&r.policy, r.ids, r.now)
}

func (r *rig) end(t Ticket, code int) Event {
	return r.Record(&r.policy, t, Result{ExitCode: code, Output: "text"}, "host", r.dice, r.now)
}

// force runs a command for each code and returns the last event.
func (r *rig) force(codes ...int) (ev Event) {
	for _, code := range codes {
		ev = r.end(r.begin(), code)
	}
	return ev
}

// call runs a command unless the circuit refuses.
func (r *rig) call(code int) Event {
	if reason := r.Refusal(r.now); reason != "" {
		return r.Skip(&r.policy, reason, "host", r.now)
	}
	return r.force(code)
}

func (r *rig) status() Status { return r.Status(r.now) }

func (r *rig) state() State { return r.status().State }

func (r *rig) wait() time.Duration { return r.status().RetryAt.Sub(r.now) }

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}
