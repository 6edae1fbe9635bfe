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
	Timer string // the unit, if systemd keeps the times; only the watchdog can then find the job late
}

// CronSeparator joins the fields of several lines.
const CronSeparator = "; "

// Schedule is a circuit's timetable, and where that came from.
type Schedule struct {
	Timetable
	Grace time.Duration
	Since time.Time // when the circuit got this timetable
	Owed  time.Time // a due time that stands whatever the timetable says by now; see [Circuit.Due]

	ByCall  bool   // a call stored the timetable, or removed it
	Crontab string // the one whose line calls the circuit, if a watchdog has found one
	Version uint64 // a hash of that line or of the circuit's table, which tells when it is edited
}

// IsSet reports whether the job is ever due.
func (t Timetable) IsSet() bool { return t != Timetable{} }

// Reboot stands among the fields for a line that runs when its host starts.
const Reboot = "@reboot"

func (t Timetable) isAtBoot() bool { return strings.Contains(t.Cron, Reboot) }

// IsDueOnFailure reports whether a failure makes the job due at once, since no time may come that would.
func (t Timetable) IsDueOnFailure() bool { return t.isAtBoot() || t.Timer != "" }

// clockSkew allows for cron's clock being ahead of the store's, so that a run ends just before
// the time that it was for.
const clockSkew = 30 * time.Second

// next gives the first time after a moment, or zero if none comes.
func (t Timetable) next(after time.Time) (first time.Time, _ error) {
	if t.Timer != "" {
		return first, nil
	}
	if t.Cron == "" {
		return after.Add(t.Every), nil
	}
	zone, err := schedule.LoadZone(t.Zone)
	if err != nil {
		return first, err
	}
	for fields := range strings.SplitSeq(t.Cron, CronSeparator) {
		if fields == Reboot {
			continue
		}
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

// scheduleWith gives the schedule with another timetable and grace. A new timetable counts from now
// on, but it forgives no failure, and a new zone forgives no time that has passed.
func (c *Circuit) scheduleWith(t Timetable, grace time.Duration, now time.Time) Schedule {
	s := c.Schedule
	if t.Cron != "" && t.Zone == "" { // cron's zone could not be read
		t.Zone = cmp.Or(s.Zone, "UTC")
	}
	if t != s.Timetable {
		due := c.dueSoFar(now)
		s.Owed = time.Time{}
		if t.IsSet() && (c.hasFailed() || c.Guard.IsSuspect || t.Cron == s.Cron && t.Every == s.Every && due.Before(now) && !c.Hold.Active(now)) {
			s.owe(due)
		}
		if c.hasFailed() && t.IsDueOnFailure() {
			s.owe(c.LastFailure.Time)
		}
		s.Since = now
	}
	s.Timetable, s.Grace = t, grace
	return s
}

// dueSoFar gives the time that the present schedule waits for, or zero.
func (c *Circuit) dueSoFar(now time.Time) (due time.Time) {
	if c.Schedule.IsSet() {
		due, _ = c.Schedule.next(c.lastMet(now)) // a timetable that cannot be read has no time to keep
	}
	return earliestSet(due, c.Schedule.Owed)
}

// scheduleAfter gives the schedule as a call leaves it.
func (c *Circuit) scheduleAfter(by *Caller, now time.Time) Schedule {
	if !by.SetsSchedule {
		return c.Schedule
	}
	s := c.scheduleWith(by.Timetable, by.Grace, now)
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
	Job       Job  // as the crontab has it; zero for a table
}

func (op *SetSchedule) apply(ev *Event, now time.Time) {
	if ev.Circuit.isOutOfDate(now) {
		ev.edit(now)
	}
	s := ev.Circuit.Schedule
	unedited := s.Version == op.Version
	// A call's timetable stays until the line is edited. Being seen for the first time is no edit,
	// unless the line has a timetable among its own settings.
	overridesCall := !unedited && (s.Version != 0 || op.Explicit)
	switch {
	case s.Crontab != "" && s.Crontab != op.Crontab, !ev.Circuit.Exists() && !op.Timetable.IsSet(), ev.Circuit.Timer.IsWatched():
		return
	case unedited && op.Crontab == "": // hosts that share a table may differ in their zone, and must not take turns
	case !s.ByCall || overridesCall:
		s = ev.Circuit.scheduleWith(op.Timetable, op.Grace, now)
		s.ByCall = false
	}
	s.Crontab, s.Version = op.Crontab, op.Version
	job := ev.Circuit.Job
	job.Owner = cmp.Or(job.Owner, op.Job.Owner)
	if job.Crontab, job.Number = op.Job.Crontab, op.Job.Number; ev.Circuit.LastCall.IsZero() {
		job = op.Job
	}
	if s != ev.Circuit.Schedule || job != ev.Circuit.Job {
		c := ev.edit(now)
		c.Schedule, c.Job = s, job
	}
}

// RemoveSchedule follows the end of a crontab's line.
type RemoveSchedule struct {
	Caller
	Crontab string
	Reset   bool // its outage or its miss would otherwise never end
}

func (op *RemoveSchedule) apply(ev *Event, now time.Time) {
	if ev.Circuit.Schedule.Crontab != op.Crontab {
		return
	}
	c := ev.edit(now)
	var owed time.Time
	if (c.hasFailed() || c.Guard.IsSuspect) && !op.Reset { // the line may come back, or have only moved
		owed = c.dueSoFar(now)
	}
	c.Schedule, c.Job.Crontab, c.Job.Number = Schedule{Owed: owed}, "", 0
	if op.Reset {
		(&Reset{Manual: Manual{Caller: op.Caller}, SpareHeld: true}).reset(ev, ReasonLineGone, now)
	}
}
