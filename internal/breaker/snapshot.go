package breaker

import (
	"cmp"
	"slices"
	"time"
)

// Snapshot is a circuit with its runs in flight, as a reader finds them at one moment.
type Snapshot struct {
	Circuit
	Runs      []Run    // oldest first
	EndedRuns []uint64 // the trials whose runs are no longer running
	Now       time.Time
	// Longest is that of the successes in which work ran, if there are enough. It is read only while a
	// run may be hanging.
	Longest time.Duration
	// Owner is the user whose store has the circuit. It is set only in root's view of a whole host.
	Owner string
}

// Count counts the runs in any of the states.
func (s *Snapshot) Count(states ...RunState) (n int) {
	for _, r := range s.Runs {
		if slices.Contains(states, r.State) {
			n++
		}
	}
	return n
}

// Going gives the runs of which anything is alive.
func (s *Snapshot) Going() []Run {
	return append(without(s.Runs, func(r Run) bool { return !r.InProgress() }), s.Timer.hungRun()...)
}

// Trying reports whether a live trial keeps calls out.
func (s *Snapshot) Trying() bool {
	return s.Status(s.Now).State == HalfOpen && s.Now.Before(s.SlotFreeAt(s.EndedRuns))
}

// DueAt is when the job should run next. It is zero if there is no schedule that can be read.
func (s *Snapshot) DueAt() time.Time {
	due, _ := s.Due(s.Runs, s.Now) // Problem reports the error
	return cmp.Or(due, s.Timer.Next)
}

// Overdue reports whether the job is later than its grace allows, or a run hangs.
func (s *Snapshot) Overdue() bool {
	due, _ := s.Due(s.Runs, s.Now) // Problem reports the error
	return s.isOverdue(due, s.Now) || len(s.Hung()) > 0
}

// Failing reports whether the circuit is not closed, has failures in a row, or is overdue.
func (s *Snapshot) Failing() bool {
	return s.Failures > 0 || s.Status(s.Now).State != Closed || s.Overdue()
}

// Problem is a reason for a monitor to complain.
type Problem int

// The problems that a circuit can have, the most pressing first.
const (
	NoProblem Problem = iota
	InOutage
	HeldWithNoEnd
	IsHung
	IsOverdue
	ScheduleUnreadable
	NoProgress
	NoRecentSuccess
	AlertsFailing
	PingsFailing
)

// Problem is the rule of `status --check`. A hold with an end is planned work, and so is a
// mute. A maxAge of 0 is off.
func (s *Snapshot) Problem(maxAge time.Duration) Problem {
	due, unreadable := s.Due(s.Runs, s.Now)
	switch status := s.Status(s.Now); {
	case s.Mute.Active(s.Now) && (status.State != Held || !status.RetryAt.IsZero()):
		return NoProblem
	case status.State == Open, status.State == HalfOpen:
		return InOutage
	case status.State == Held && status.RetryAt.IsZero():
		return HeldWithNoEnd
	case len(s.Hung()) > 0:
		return IsHung
	case s.isOverdue(due, s.Now):
		return IsOverdue
	case unreadable != nil:
		return ScheduleUnreadable
	case s.Stall.Lasting:
		return NoProgress
	case maxAge > 0 && s.Now.Sub(s.LastSuccess) > maxAge:
		return NoRecentSuccess
	case slices.ContainsFunc(s.Waiting(s.Now), func(q Queue) bool { return q.Failures > 0 }):
		return AlertsFailing
	case s.PingFailing:
		return PingsFailing
	}
	return NoProblem
}
