package breaker

import "time"

// How much of a circuit's past is kept.
const (
	KeptDays    = 400
	KeptOutages = 100
)

// Past is what a circuit's record knows of its days and outages. Only the current day is in
// the record, so a healthy run writes nothing more for it. An event hands the store each day
// and outage that has ended.
type Past struct {
	Today   Day // the last day on which a call was recorded
	Days    int // how many have been handed over
	Outages int // likewise

	// MissingUntil is the last moment of which the days or the outages lack something, because the
	// release that recorded it did not keep them. It is zero if they lack nothing.
	MissingUntil time.Time
}

// Date counts days since 1970, in UTC.
type Date int

const secondsInDay = 24 * 60 * 60

// DateOf gives the day in which a moment falls.
func DateOf(t time.Time) Date { return Date(t.Unix() / secondsInDay) }

// Start is the day's first moment.
func (d Date) Start() time.Time { return time.Unix(int64(d)*secondsInDay, 0).UTC() }

// Day is the totals of one day. If the clock is set back across midnight, a date has several
// of these, which a reader adds up.
type Day struct {
	Serial int // how many were handed over before it
	Date   Date

	Successes, Failures, Ignored, Skips int
	Retried                             int           // successes that took more than one attempt
	Duration, MaxDuration               time.Duration // the sum and the peak of the successes
	Usage                               Usage         // of all runs
}

// Usage is what a run's processes took. It is zero if that is not known.
type Usage struct {
	CPU    time.Duration // user and system
	MaxRSS int           // in bytes, of the largest process
}

// Known reports whether the usage was measured. No process runs in no memory.
func (u Usage) Known() bool { return u.MaxRSS > 0 }

// Plus gives the usage of both.
func (u Usage) Plus(v Usage) Usage { return Usage{u.CPU + v.CPU, max(u.MaxRSS, v.MaxRSS)} }

// Calls counts the runs and the skips.
func (d *Day) Calls() int { return d.Successes + d.Failures + d.Ignored + d.Skips }

// Add adds the totals of another day.
func (d *Day) Add(other Day) {
	d.Successes += other.Successes
	d.Failures += other.Failures
	d.Ignored += other.Ignored
	d.Skips += other.Skips
	d.Retried += other.Retried
	d.Duration += other.Duration
	d.MaxDuration = max(d.MaxDuration, other.MaxDuration)
	d.Usage = d.Usage.Plus(other.Usage)
}

// PastOutage is an outage that has ended.
type PastOutage struct {
	Serial         int // how many were handed over before it
	Opened, Closed time.Time
	Reason         string
	ExitCode       int // of the run that opened it
	HasExitCode    bool
	EndedBy        string // EventRecovered or EventReset
}

// countToday adds one call to the day on which it is recorded.
func (ev *Event) countToday(e Entry) {
	p := &ev.Circuit.Past
	if today := DateOf(ev.Now); p.Today.Date != today {
		if p.Today.Calls() > 0 {
			ev.EndedDays = append(ev.EndedDays, p.Today)
			p.Days++
		}
		p.Today = Day{Serial: p.Days, Date: today}
	}
	call := Day{Usage: e.Usage}
	switch e.Outcome {
	case Success:
		call.Successes, call.Duration, call.MaxDuration = 1, e.Duration, e.Duration
		if e.Attempts > 1 {
			call.Retried = 1
		}
	case Failure:
		call.Failures = 1
	case Ignored:
		call.Ignored = 1
	default:
		call.Skips = 1
	}
	p.Today.Add(call)
}

// keepOutage hands over the outage that is about to end.
func (ev *Event) keepOutage(endedBy string, at time.Time) {
	p, o := &ev.Circuit.Past, ev.Circuit.Outage
	ev.EndedOutages = append(ev.EndedOutages, PastOutage{
		Serial: p.Outages, Opened: o.Since, Closed: latest(at, o.Since), Reason: o.Reason,
		ExitCode: o.ExitCode, HasExitCode: o.HasExitCode, EndedBy: endedBy,
	})
	p.Outages++
}
