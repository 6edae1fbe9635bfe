package breaker

import (
	"slices"
	"time"

	"cb/internal/human"
)

// ReasonOverdue is the reason of every alert that is about a missed run.
const ReasonOverdue = "overdue"

// Review is the watchdog's look at a circuit. It tells of an outage that a mute held back, of a miss
// and of a run that hangs, and decides whether to print that. If there is nothing new, it changes nothing.
type Review struct {
	Caller
	Runs []Run // those that are going, oldest first
	Hung []Run // those of them that [Snapshot.Hung] gives

	IsUnseen bool // nobody reads what this watchdog prints, so that is left to another
}

// NeedsReview reports whether a Review might change anything.
func (s *Snapshot) NeedsReview() bool {
	return s.Overdue() || s.Incident.IsWithheld || len(s.Incident.Hung) > 0 || s.isOutOfDate(s.Now)
}

func (op *Review) apply(ev *Event, now time.Time) {
	c := &ev.Circuit
	ev.Time, ev.Host = now, op.Host
	if c.isOutOfDate(now) {
		ev.edit(now)
	}
	ev.tellWithheld(&op.Caller)

	// A run can end between the watchdog's reading and this op, and one can vanish with no result.
	hung := without(op.Hung, c.mayHaveRecorded)
	hanging := without(c.Incident.Hung, func(id uint64) bool { return !slices.ContainsFunc(op.Runs, func(r Run) bool { return r.ID == id }) })
	wasHanging := len(hanging) > 0
	for _, r := range hung {
		if !slices.Contains(hanging, r.ID) && len(hanging) < keptLost {
			hanging = append(hanging, r.ID)
		}
	}
	if !slices.Equal(hanging, c.Incident.Hung) {
		ev.edit(now).Incident.Hung = hanging
	}
	if facts, isOverdue := c.overdueFacts(op.Runs, hung, now); isOverdue {
		// A later time is a new miss only if the job was let off the last one, as by a hold.
		missed := c.Incident.Missed
		op.tellOverdue(ev, facts, missed.IsZero() || !wasHanging && facts.Due.After(missed) && c.lastMet(now).After(missed))
	}
}

// mayHaveRecorded reports whether a run that was going a moment ago may have its result by now. One that
// showed no ticket cannot be told from others, but if it goes on, it has one by the next pass.
func (c *Circuit) mayHaveRecorded(r Run) bool {
	if !r.hasTicket() && !c.Timer.IsWatched() {
		return c.LastAttempt.After(r.Started)
	}
	return slices.ContainsFunc(c.Calls, r.Ticket.Began.Equal)
}

// OverdueFacts describes a circuit that is overdue.
func (s *Snapshot) OverdueFacts() (_ Facts, isOverdue bool) {
	return s.overdueFacts(s.Going(), s.Hung(), s.Now)
}

func (c *Circuit) overdueFacts(going, hung []Run, now time.Time) (_ Facts, isOverdue bool) {
	facts := c.Facts(now)
	facts.Reason, facts.RunningSince = ReasonOverdue, c.Timer.Began
	if facts.Due, _ = c.Due(going, now); len(going) > 0 {
		facts.RunningSince = going[0].Started
	}
	if isOverdue = c.isOverdue(facts.Due, now); !isOverdue && len(hung) > 0 {
		facts.Due, isOverdue = hung[0].dueToEnd(), true
	}
	if len(hung) > 0 {
		facts.Reason, facts.RunningSince = "a run has gone on for "+human.Length(now.Sub(hung[0].Started)), hung[0].Started
	}
	facts.Since, facts.RetryAt = facts.Due, time.Time{} // the watchdog may not know that the job's calls only observe
	return facts, isOverdue
}

func (op *Review) tellOverdue(ev *Event, facts Facts, isNews bool) {
	c, in, now := &ev.Circuit, &ev.Circuit.Incident, ev.Now
	if isNews {
		ev.edit(now)
		in.begin(Overdue, facts.Due)
		if in.Missed = facts.Due; facts.Reason == ReasonOverdue {
			c.Schedule.owe(facts.Due) // or a success from when the clock was ahead would come to count
		}
		in.Told = without(in.Told, func(n Notice) bool { return n.Of == Overdue && n.Destination == Console })
	}
	if c.Mute.Active(now) {
		return
	}
	isStale := func(age time.Duration) bool { return op.Policy.Remind > 0 && age >= op.Policy.Remind }
	var toTell, toRemind []Destination
	for _, d := range op.Notify {
		// What was said before the job was due was said of an earlier miss.
		if n := in.notice(d); n.Of == "" || n.Of == Overdue && (isNews || n.Time.Before(in.Missed)) {
			toTell = append(toTell, d)
		} else if isStale(now.Sub(n.Time)) {
			toRemind = append(toRemind, d)
		}
	}
	ev.Reminder = !op.IsUnseen && (in.notice(Console).Of != Overdue || isStale(c.silence(now)))
	if !ev.Reminder && len(toTell)+len(toRemind) == 0 {
		return
	}

	ev.edit(now)
	if ev.Overdue, ev.Reason = facts.Due, facts.Reason; ev.Reminder {
		in.note(Console, Overdue, now)
	}
	ev.tell(EventOverdue, Overdue, &op.Caller, facts, toTell)
	ev.tell(EventReminder, Overdue, &op.Caller, facts, toRemind)
}
