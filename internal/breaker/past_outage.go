package breaker

import (
	"cmp"
	"slices"
	"time"
)

// PastOutage is an incident as a report tells of it: from the opening or the missed time,
// whichever came first, until all was well again.
type PastOutage struct {
	Serial         int       // how many were handed over before it
	Opened, Closed time.Time // Closed is zero while it lasts
	Reason         string    // why the circuit opened, or else ReasonOverdue
	ExitCode       int       // of the run that opened the circuit, or else of one that failed
	HasExitCode    bool
	EndedBy        string // EventRecovered or EventReset

	// Format 2 had none of these.
	Kind    Trouble // Failing if a run in it failed
	Cause   string  // that run's reason, if it had one, or one of the causes below
	Step    string  // the program, if the cause is FailedStep
	Overdue bool    // a watchdog found the job overdue
}

// The causes of an outage, beside the reasons for which a run can fail.
const (
	CauseExit   = "exit"
	CauseHung   = "hung"
	CauseNotRun = "not-run"
)

// Length is how long the outage lasted, or has lasted by now.
func (o *PastOutage) Length(now time.Time) time.Duration {
	return max(cmp.Or(o.Closed, now).Sub(o.Opened), 0)
}

// Cause says what went wrong with the run.
func (r *FailedRun) Cause() string { return cmp.Or(r.Reason, CauseExit) }

// OngoingOutage is zero if there is none.
func (c *Circuit) OngoingOutage() PastOutage {
	in, o := &c.Incident, c.Past.Outage
	if in.Kind == "" {
		return PastOutage{}
	}
	o.Serial, o.Opened, o.Overdue = c.Past.Outages, in.Since, o.Overdue || !in.Missed.IsZero()
	if o.Kind == "" {
		o.Kind, o.Cause, o.Reason = Overdue, CauseNotRun, ReasonOverdue
	}
	if o.Kind == Overdue && len(in.Hung) > 0 {
		o.Cause = CauseHung
	}
	// The failure that opens the circuit takes the place of any earlier one.
	opens := c.Outage.Active() && o.Reason == ReasonOverdue
	if f := &c.LastFailure; opens || o.Kind == Overdue && f.Time.After(in.Since.Add(-clockSkew)) {
		o.Kind, o.Cause, o.Step, o.ExitCode, o.HasExitCode = Failing, f.Cause(), f.Step, f.ExitCode, true
	}
	if opens {
		o.Reason, o.ExitCode, o.HasExitCode = c.Outage.Reason, c.Outage.ExitCode, c.Outage.HasExitCode
	}
	return o
}

// keepPast follows every change. It notes what a report will want to know of the circuit's
// trouble, and hands that over once the trouble has ended.
func (ev *Event) keepPast(before *Circuit) {
	c, p := &ev.Circuit, &ev.Circuit.Past
	if before.Incident.Kind == "" && c.Incident.Kind == "" && !c.lastMet(ev.Now).Before(ev.Now) {
		p.Gaps = nil // all is well, and a healthy call need not even read its schedule
		return
	}
	outage := cmp.Or(c.OngoingOutage(), before.OngoingOutage())
	p.Outage, p.Gaps = outage, ev.gapsAfter(before)

	leaving := max(len(p.Gaps)-keptGaps, 0)
	if outage.Kind != "" && c.Incident.Kind == "" {
		ev.keepOutage(outage)
		p.Outage, leaving = PastOutage{}, len(p.Gaps)
	}
	for _, g := range outage.missed(p.Gaps[:leaving]) {
		ev.today().keepGap(g)
	}
	p.Gaps = append([]Gap(nil), p.Gaps[leaving:]...)
}

// keepOutage hands over an outage that has ended.
func (ev *Event) keepOutage(o PastOutage) {
	o.Opened, o.EndedBy = Earlier(o.Opened, ev.Now), EventRecovered
	o.Closed = Later(cmp.Or(ev.Time, ev.Now), o.Opened)
	if ev.Outcome == WasReset {
		o.EndedBy = EventReset
	}
	ev.EndedOutages = append(ev.EndedOutages, o)
	ev.Circuit.Past.Outages++
	ev.today().keepOutage(o)
}

// keepOutage adds an outage to the day's endings. Of those that began on the day and lasted under
// an hour, only the longest few are kept, and the rest are counted.
func (d *Day) keepOutage(o PastOutage) {
	const few, long = 5, time.Hour
	length := func(o PastOutage) time.Duration { return o.Length(o.Closed) }
	e := &d.Ended
	e.Outages = append(slices.Clip(e.Outages), o)
	short := without(e.Outages, func(o PastOutage) bool { return DateOf(o.Opened) != d.Date || length(o) >= long })
	if len(short) > few {
		shortest := slices.MinFunc(short, func(a, b PastOutage) int { return cmp.Compare(length(a), length(b)) })
		e.Outages = without(e.Outages, func(o PastOutage) bool { return o.Serial == shortest.Serial })
		e.Short, e.ShortTime = e.Short+1, e.ShortTime+length(shortest)
	}
}
