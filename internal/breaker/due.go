package breaker

import (
	"cmp"
	"slices"
	"time"
)

// Due gives the time by which the job should run next, or zero if there is none. The runs are those
// in flight, oldest first. An error means that this host cannot read the schedule, as when it lacks the zone.
func (c *Circuit) Due(runs []Run, now time.Time) (time.Time, error) {
	if !c.Schedule.IsSet() {
		return time.Time{}, nil
	}
	if c.Hold.Active(now) {
		return c.Schedule.next(Later(c.Hold.End(), now))
	}
	// What such a line starts is often a daemon, which never succeeds, and fails at every shutdown.
	if c.Schedule.Cron == Reboot && c.Incident.Missed.IsZero() && slices.ContainsFunc(runs, func(r Run) bool { return r.InProgress() }) {
		return time.Time{}, nil
	}
	from := c.lastMet(now)
	due, err := c.Schedule.next(from)
	due = earliestSet(due, c.Schedule.Owed)
	counted := 0
	for _, r := range runs {
		// After a change of zone, a run can be for a time that is owed and yet be older than the timetable.
		beganInTime := (r.Started.After(from) || !isAhead(due, r.Started)) && !due.IsZero() && !c.isOverdue(due, r.Started)
		if err == nil && r.InProgress() && beganInTime && counted < mostRunsThatCount && !c.hasFailed() {
			due, err = c.Schedule.next(r.Started)
			counted++
		}
	}
	return due, err
}

// mostRunsThatCount is how many runs that are still going can put off the due time. With no
// limit, a job that hangs every time would never be overdue.
const mostRunsThatCount = 3

// isOverdue reports whether the grace has passed since a time that Due gave.
func (c *Circuit) isOverdue(due, now time.Time) bool {
	return !due.IsZero() && now.After(due.Add(c.Schedule.Grace))
}

// lastMet is the last moment at which the job did its work, or had no need to.
func (c *Circuit) lastMet(now time.Time) time.Time {
	return cmp.Or(lastUpTo(now, c.Schedule.Since, c.LastSuccess, c.LastReset, c.waivedUntil()), now)
}

// hasFailed reports whether a run has failed since the last success or reset. Only another of those
// moves the due time then.
func (c *Circuit) hasFailed() bool {
	// A late failure is not among the Failures, and a late success does not clear them.
	failed := c.LastFailure.Time
	return !failed.IsZero() && (c.Failures > 0 || failed.After(c.LastReset))
}

// oweFailure keeps a job due after a run that failed, where its timetable alone would not: it has no
// times, or a hold or another call's skip waived the run while it was going.
func (c *Circuit) oweFailure(began, ended time.Time) {
	switch s, met := &c.Schedule, lastUpTo(ended, c.LastSuccess, c.LastReset); {
	case s.IsDueOnFailure():
		s.owe(ended)
	case s.IsSet() && c.WaivedUntil.After(began) && !met.After(began):
		if due, _ := s.next(Later(s.Since, met)); !due.IsZero() {
			s.owe(Later(due, began))
		}
	}
}

// waive notes that no run was wanted up to now.
func (c *Circuit) waive(now time.Time) {
	if !c.hasFailed() && !c.Guard.IsSuspect {
		c.WaivedUntil, c.Schedule.Owed = now, time.Time{}
	}
}

// waivedUntil counts a hold that has run out too.
func (c *Circuit) waivedUntil() time.Time {
	if c.hasFailed() || c.Guard.IsSuspect {
		return c.WaivedUntil
	}
	return Later(c.WaivedUntil, c.Hold.End())
}

// owe keeps the job due at a time, or at an earlier one that it owes already.
func (s *Schedule) owe(due time.Time) { s.Owed = earliestSet(s.Owed, due) }

// earliestSet gives zero only if both are.
func earliestSet(a, b time.Time) time.Time { return Earlier(cmp.Or(a, b), cmp.Or(b, a)) }

// Hung gives the runs whose attempt has gone on for too long, each with its Limit. A held
// circuit has none.
func (s *Snapshot) Hung() (hung []Run) {
	for _, r := range s.Going() {
		if r.Limit = r.Slow; r.Limit == 0 && s.Longest > 0 && s.HasUsualLength(&r) {
			r.Limit = 3*s.Longest + r.Grace
		}
		if r.Limit > 0 && s.Now.After(r.dueToEnd()) && !s.Hold.Active(s.Now) {
			hung = append(hung, r)
		}
	}
	return hung
}

// HasUsualLength reports whether a run is measured against the circuit's earlier ones.
func (s *Snapshot) HasUsualLength(r *Run) bool {
	isOff := s.Schedule.ByCall && !s.Schedule.IsSet()
	return r.Slow == 0 && r.Grace > 0 && !r.MayBeEndless && !isOff && !s.Schedule.isAtBoot()
}

func (r *Run) dueToEnd() time.Time { return r.Started.Add(r.Attempt + r.Limit) }

// LongestSuccess gives the Longest of a snapshot, from its circuit's history.
func LongestSuccess(history []Entry) (longest time.Duration) {
	const enough = 3
	count := 0
	for _, e := range history {
		if e.Outcome == Success && !e.Idle {
			count, longest = count+1, max(longest, e.Duration, 1)
		}
	}
	if count < enough {
		return 0
	}
	return longest
}
