package breaker

import "time"

// ReasonOverdue is the reason of every alert that is about a missed run.
const ReasonOverdue = "overdue"

// ReportOverdue stores the alerts about a circuit that is overdue, and decides whether to
// print that. If there is nothing new to say, it changes nothing.
type ReportOverdue struct {
	Caller
	Runs []Run // those that are going, oldest first
}

func (op *ReportOverdue) apply(ev *Event, now time.Time) {
	c, in := &ev.Circuit, &ev.Circuit.Incident
	due, _ := c.Due(op.Runs, now)
	if !c.isOverdue(due, now) {
		return
	}
	isNews := due.After(in.Missed)
	isStale := func(age time.Duration) bool { return op.Policy.Remind > 0 && age >= op.Policy.Remind }
	var toTell, toRemind []Destination
	for _, d := range op.Notify {
		// What was said before the job was due was said of an earlier miss.
		if n := in.notice(d); n.Of == "" || n.Of == Overdue && (isNews || n.Time.Before(due)) {
			toTell = append(toTell, d)
		} else if isStale(now.Sub(n.Time)) {
			toRemind = append(toRemind, d)
		}
	}
	ev.Reminder = isNews || isStale(c.silence(now))
	if !ev.Reminder && len(toTell)+len(toRemind) == 0 {
		return
	}

	ev.edit(now)
	ev.Time, ev.Host, ev.Overdue = now, op.Host, due
	in.begin(Overdue, due)
	in.Missed = latest(in.Missed, due)
	if ev.Reminder {
		in.note(Console, Overdue, now)
	}
	facts := ev.Facts()
	facts.Reason, facts.Since, facts.Due = ReasonOverdue, due, due
	facts.RetryAt = time.Time{} // the watchdog may not know that the job's calls only observe
	if len(op.Runs) > 0 {
		facts.RunningSince = op.Runs[0].Started
	}
	ev.tell(EventOverdue, Overdue, &op.Caller, facts, toTell)
	ev.tell(EventReminder, Overdue, &op.Caller, facts, toRemind)
}
