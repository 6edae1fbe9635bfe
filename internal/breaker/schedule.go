package breaker

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"cb/internal/schedule"
)

// Timetable says when a job is due: at the times of cron fields, or a time after its last
// success. A blank one says never.
type Timetable struct {
	Cron  string // the fields of one crontab line, or of several with CronSeparator between them
	Zone  string // of the fields
	Every time.Duration
}

// CronSeparator joins the fields of several lines.
const CronSeparator = "; "

// Schedule is a circuit's timetable, and where that came from.
type Schedule struct {
	Timetable
	Grace time.Duration
	Since time.Time // when the circuit got this timetable

	ByCall  bool   // a call stored the timetable, or removed it
	Crontab string // the one whose line calls the circuit, if a watchdog has found one
	Version uint64 // a hash of that line or of the circuit's table, which tells when it is edited
}

// IsSet reports whether the job is ever due.
func (t Timetable) IsSet() bool { return t != Timetable{} }

// clockSkew allows for cron's clock being ahead of the store's, so that a run ends just before
// the time that it was for.
const clockSkew = 30 * time.Second

// next gives the first time after a moment.
func (t Timetable) next(after time.Time) (first time.Time, _ error) {
	if t.Cron == "" {
		return after.Add(t.Every), nil
	}
	zone, err := schedule.LoadZone(t.Zone)
	if err != nil {
		return first, err
	}
	for fields := range strings.SplitSeq(t.Cron, CronSeparator) {
		cron, err := schedule.Parse(fields)
		if err != nil {
			return time.Time{}, fmt.Errorf("%q %w", fields, err)
		}
		if next := cron.Next(after.Add(clockSkew), zone); first.IsZero() || !next.IsZero() && next.Before(first) {
			first = next
		}
	}
	return first, nil
}

// Due gives the time by which the job should run next, or zero if it has no schedule. The
// runs are those in flight, oldest first. An error means that this host cannot read the
// schedule, as when it lacks the zone.
func (c *Circuit) Due(runs []Run, now time.Time) (time.Time, error) {
	if !c.Schedule.IsSet() {
		return time.Time{}, nil
	}
	from := c.lastMet(now)
	due, err := c.Schedule.next(from)
	counted := 0
	for _, r := range runs {
		beganInTime := r.Started.After(from) && !c.isOverdue(due, r.Started)
		if err == nil && r.InProgress() && beganInTime && counted < mostRunsThatCount {
			due, err = c.Schedule.next(r.Started)
			counted++
		}
	}
	return due, err
}

// mostRunsThatCount is how many runs that are still going can put off the due time. With no
// limit, a job that hangs every time would never be overdue.
const mostRunsThatCount = 3

// lastMet is the last moment at which the job did its work, or had no need to.
func (c *Circuit) lastMet(now time.Time) time.Time {
	if c.Hold.Active(now) {
		return latest(c.Hold.End(), now)
	}
	return cmp.Or(lastUpTo(now, c.Schedule.Since, c.LastSuccess, c.LastReset, c.WaivedUntil, c.Hold.End()), now)
}

// Waives reports whether the job was not meant to run up to the time of this entry.
func (e Entry) Waives() bool {
	return e.Outcome == WasResumed || e.Outcome == Skipped && (e.Reason == SkipRecent || e.Reason == SkipNeeds)
}

// isOverdue reports whether the grace has passed since a time that Due gave.
func (c *Circuit) isOverdue(due, now time.Time) bool {
	return !due.IsZero() && now.After(due.Add(c.Schedule.Grace))
}

// with gives the schedule with another timetable and grace.
func (s Schedule) with(t Timetable, grace time.Duration, now time.Time) Schedule {
	if t != s.Timetable {
		s.Since = now
	}
	s.Timetable, s.Grace = t, grace
	return s
}

// scheduleAfter gives the schedule as a call leaves it.
func (c *Circuit) scheduleAfter(by *Caller, now time.Time) Schedule {
	if !by.SetsSchedule {
		return c.Schedule
	}
	s := c.Schedule.with(by.Timetable, by.Grace, now)
	s.ByCall = true
	return s
}

// SetSchedule gives a circuit the schedule of its crontab line or its table in the config
// file, and makes the circuit if need be.
type SetSchedule struct {
	Timetable Timetable
	Grace     time.Duration
	Crontab   string // "" for a table
	Version   uint64
	Explicit  bool // the timetable is a setting, and not the times of the line
}

func (op *SetSchedule) apply(ev *Event, now time.Time) {
	s := ev.Circuit.Schedule
	unedited := s.Version == op.Version
	// A call's timetable stays until the line is edited. Being seen for the first time is no edit,
	// unless the line has a timetable among its own settings.
	overridesCall := !unedited && (s.Version != 0 || op.Explicit)
	switch {
	case s.Crontab != "" && s.Crontab != op.Crontab, !ev.Circuit.Exists() && !op.Timetable.IsSet():
		return
	case unedited && op.Crontab == "":
		return // hosts that share a table may differ in their zone, and must not take turns
	case !s.ByCall || overridesCall:
		s = s.with(op.Timetable, op.Grace, now)
		s.ByCall = false
	}
	s.Crontab, s.Version = op.Crontab, op.Version
	if s != ev.Circuit.Schedule {
		ev.edit(now).Schedule = s
	}
}

// RemoveSchedule follows the end of a crontab's line.
type RemoveSchedule struct {
	Caller
	Crontab string
	Reset   bool // no other line can call the circuit, so its outage would never end
}

func (op *RemoveSchedule) apply(ev *Event, now time.Time) {
	if ev.Circuit.Schedule.Crontab != op.Crontab {
		return
	}
	ev.edit(now).Schedule = Schedule{}
	if op.Reset {
		(&Reset{Manual: Manual{Caller: op.Caller}, SpareHeld: true}).reset(ev, ReasonLineGone, now)
	}
}
