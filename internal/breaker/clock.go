package breaker

import (
	"slices"
	"time"
)

// catchUp brings the circuit to now before a change.
func (c *Circuit) catchUp(now time.Time) {
	if !c.Exists() {
		c.Created = now
	}
	c.Trials, c.Incident.Told = slices.Clone(c.Trials), slices.Clone(c.Incident.Told)
	if then := c.lastMoment(); isAhead(then, now) {
		c.rewind(then, now)
	}
	for _, moment := range c.moments() {
		*moment = Earlier(*moment, now)
	}
	c.Skipped = c.Status(now).Skipped
	if !c.Hold.Active(now) {
		c.WaivedUntil = c.waivedUntil()
		c.Hold = Hold{}
	}
	if !c.Mute.Active(now) {
		c.Mute = Hold{}
	}
	c.Queues = c.Waiting(now)
}

// isOutOfDate reports whether the clock has been set back, or a hold or a mute has run out, since the
// last change. Once that is stored, the clock cannot bring either of those back.
func (c *Circuit) isOutOfDate(now time.Time) bool {
	hasRunOut := func(h Hold) bool { return h.For > 0 && !h.Active(now) }
	return isAhead(c.lastMoment(), now) || hasRunOut(c.Hold) || hasRunOut(c.Mute)
}

// moments gives the times from which something is measured. One in the future means that the
// clock has gone back, perhaps by years, and catchUp makes it now.
func (c *Circuit) moments() []*time.Time {
	moments := []*time.Time{
		&c.Outage.Since, &c.Outage.WaitFrom, &c.Hold.Since, &c.Mute.Since, &c.Schedule.Since, &c.Stall.Since,
		&c.Incident.Since, &c.Incident.Missed, &c.LastCall, &c.LastReset, &c.LastFailure.Time, &c.WaivedUntil,
	}
	for i := range c.Trials {
		moments = append(moments, &c.Trials[i].Since)
	}
	for i := range c.Incident.Told {
		moments = append(moments, &c.Incident.Told[i].Time)
	}
	return moments
}

func (c *Circuit) lastMoment() (last time.Time) {
	for _, moment := range c.moments() {
		last = Later(last, *moment)
	}
	return last
}

// rewind follows a clock that has gone back from then to now. A job that was due and had
// failed is due still. One that met its schedule while the clock was ahead has met it up to now.
func (c *Circuit) rewind(then, now time.Time) {
	if s, met := &c.Schedule, c.lastMet(then); s.IsSet() {
		due, _ := s.next(met) // a timetable that cannot be read has no time to keep
		if due = earliestSet(due, s.Owed); c.hasFailed() && !due.IsZero() && !isAhead(due, then) {
			s.owe(now)
		} else if !c.hasFailed() && s.Owed.After(now) {
			s.Owed = time.Time{} // the time that was missed is yet to come
		}
		if isAhead(met, now) {
			s.Since = now
		}
	}
	if c.hasFailed() { // the failure must still come after the reset
		c.LastReset = Earlier(c.LastReset, now.Add(-time.Millisecond))
	}
	if c.LastSuccess.Sub(now) > smallStep {
		c.LastSuccess = now
	}
}

// smallStep is the longest step back after which cron does not repeat the runs that it has made. So
// a success that is no further ahead is left as it is, and counts again when the clock reaches it.
const smallStep = 3 * time.Hour

// isAhead reports whether a moment is further in the future than clocks can be expected to differ.
func isAhead(moment, now time.Time) bool { return moment.Sub(now) > time.Minute }

// Earlier is min for times.
func Earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

// Later is max for times.
func Later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// lastUpTo gives the latest of some moments, apart from any that was stored before the clock was set back.
func lastUpTo(now time.Time, moments ...time.Time) (last time.Time) {
	for _, moment := range moments {
		if !isAhead(moment, now) {
			last = Later(last, moment)
		}
	}
	return last
}
