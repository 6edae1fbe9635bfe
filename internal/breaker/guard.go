package breaker

import "time"

// Guard tells a line that often has nothing to do from one whose mount or program has gone. Both
// are skipped by a question of their own, such as `test -d /mnt/usb && backup`.
//
// Such a skip meets the schedule, unless the line had been working without one for long. A line that
// is periodic, because it asks for the date or throws dice, is always believed.
type Guard struct {
	Worked    int // successes in which work ran since the last skip, up to enoughWork
	LastSkip  time.Time
	IsSuspect bool // the skips leave the job due, until it works again or is reset
}

const (
	enoughWork  = 3
	longWithout = 7*24*time.Hour + 90*time.Minute // a weekly skip can come a little later, or after the end of summer time
)

func (g *Guard) noteWork() { g.Worked, g.IsSuspect = min(g.Worked+1, enoughWork), false }

// skip records a run of a line in which no work ran. It ends no outage, and forgives no failure.
func (f *Finish) skip(ev *Event, ended, now time.Time) {
	c, g := &ev.Circuit, &ev.Circuit.Guard
	c.countSkip(now)
	e := Entry{Time: ended, Outcome: Skipped, Reason: f.Result.Reason, Cause: f.Result.Guard, Host: f.Host}
	if e.Reason == SkipOverlap {
		e.Cause = "the line's flock is taken"
	}
	ev.Entry, ev.RunID = ev.log(e), f.ID

	isMet := false
	if e.Reason == SkipGuard {
		isSuspect := g.IsSuspect || g.Worked >= enoughWork && now.Sub(g.LastSkip) > longWithout && !f.IsPeriodic
		*g, isMet = Guard{LastSkip: now, IsSuspect: isSuspect}, !isSuspect && !c.hasFailed()
	}
	if isMet && !c.Outage.Active() {
		c.waive(now)
		ev.tellEnd(EventRecovered, &f.Caller) // of a miss, if there was one
	} else {
		ev.remind(&f.Caller, f.Quiet, false, now)
	}
	ev.watchProgress(&f.Caller, now)
}
