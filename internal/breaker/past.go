package breaker

import (
	"slices"
	"time"
)

// How much of a circuit's past is kept.
const (
	KeptDays    = 400
	KeptOutages = 100
)

// Past is what a circuit's record knows of its days and outages. Only the current day is in
// the record, so a healthy run writes nothing more for it. An event hands the store each day
// and outage that has ended.
type Past struct {
	Today   Day // the last day on which anything was recorded
	Days    int // how many have been handed over
	Outages int // likewise

	Outage PastOutage // what was known of the ongoing one at the last change
	Gaps   []Gap      // since the schedule was last met, oldest first

	// Inherited counts the outages that were stored in format 2, which no day knows of.
	Inherited      int
	InheritedUntil time.Time // they had all ended by then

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
	Missed                              int           // times of the schedule that had no call, apart from those in gaps

	Ended Endings
}

// Endings are the outages and the gaps that ended on a day. They make a period's totals exact
// long after the store has dropped the outages themselves.
type Endings struct {
	Outages   []PastOutage  // all but the short ones
	Short     int           // how many of those began and ended on the day
	ShortTime time.Duration // and how long they lasted
	Gaps      []Gap         // those that began on an earlier day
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

// Add adds the totals of another day, and not its endings.
func (d *Day) Add(other *Day) {
	d.Successes += other.Successes
	d.Failures += other.Failures
	d.Ignored += other.Ignored
	d.Skips += other.Skips
	d.Retried += other.Retried
	d.Missed += other.Missed
	d.Duration += other.Duration
	d.MaxDuration = max(d.MaxDuration, other.MaxDuration)
	d.Usage = d.Usage.Plus(other.Usage)
}

// isBlank reports whether there is nothing to keep of the day.
func (d *Day) isBlank() bool {
	return d.Calls()+d.Missed+len(d.Ended.Outages)+len(d.Ended.Gaps) == 0
}

// WithToday gives the days that have ended, and after them the one that has not.
func (p *Past) WithToday(ended []Day) []Day {
	if p.Today.isBlank() {
		return ended
	}
	return append(slices.Clip(ended), p.Today)
}

// today gives the day on which the event is recorded, and hands over the one before.
func (ev *Event) today() *Day {
	p := &ev.Circuit.Past
	if today := DateOf(ev.Now); p.Today.Date != today {
		if !p.Today.isBlank() {
			ev.EndedDays = append(ev.EndedDays, p.Today)
			p.Days++
		}
		p.Today = Day{Serial: p.Days, Date: today}
	}
	return &p.Today
}

// countToday adds one call to the day on which it is recorded.
func (ev *Event) countToday(e Entry) {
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
	ev.today().Add(&call)
}
