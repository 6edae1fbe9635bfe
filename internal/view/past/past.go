// Package past sums up how a circuit has done over a period.
//
// It is pure: it is given what a store has kept, and takes the time from the snapshot.
package past

import (
	"cmp"
	"slices"
	"time"

	"cb/internal/breaker"
)

// Kept is what a store has of a circuit beside its record, in the order in which it was recorded.
type Kept struct {
	Days    []breaker.Day // the last few that have ended; see [Enough]
	Outages []breaker.PastOutage
	Entries []breaker.Entry
}

// Summary is how a circuit has done from the start of a day until now.
type Summary struct {
	Circuit *breaker.Snapshot
	Problem breaker.Problem // what `status --check` would complain of now
	From    breaker.Date

	Total      breaker.Day
	Days       []breaker.Day        // one for each date with a call, oldest first
	Outages    []breaker.PastOutage // those that reach into the period, oldest first; Closed is zero while one lasts
	OutageTime time.Duration        // the part of the period that they cover
	Notes      []Note
}

// Summarise sums up the period that begins with a day.
func Summarise(c *breaker.Snapshot, kept Kept, from breaker.Date) *Summary {
	s := &Summary{Circuit: c, Problem: c.Problem(0), From: from}
	days, daysLost := keptDays(&c.Circuit, kept.Days)
	outages, outagesLost := keptOutages(&c.Circuit, kept.Outages)
	for _, d := range days {
		if d.Date >= from {
			s.Days = append(s.Days, d)
			s.Total.Add(d)
		}
	}
	for _, o := range outages {
		if o.Closed.IsZero() || !o.Closed.Before(from.Start()) {
			s.Outages = append(s.Outages, o)
		}
	}
	s.OutageTime = covered(s.Outages, from.Start(), c.Now)

	s.noteFlapping()
	s.noteSlower(days)
	s.noteHosts(kept.Entries)
	if until := slices.MaxFunc([]time.Time{c.Past.MissingUntil, daysLost, outagesLost}, time.Time.Compare); !until.Before(from.Start()) {
		s.Notes = append(s.Notes, Partial{Until: until})
	}
	return s
}

// keptDays gives the last breaker.KeptDays dates, today among them, each with its totals. It
// also gives the last moment of which something is lost, or zero.
func keptDays(c *breaker.Circuit, ended []breaker.Day) (days []breaker.Day, lostUntil time.Time) {
	recorded := withToday(c, ended)
	next := 0
	for _, d := range recorded {
		if d.Serial != next {
			lostUntil = latest(lostUntil, d.Date.Start().Add(-1))
		}
		next = d.Serial + 1
	}
	slices.SortStableFunc(recorded, func(a, b breaker.Day) int { return cmp.Compare(a.Date, b.Date) })
	for _, d := range recorded {
		if last := len(days) - 1; last >= 0 && days[last].Date == d.Date {
			days[last].Add(d)
		} else {
			days = append(days, d)
		}
	}
	if extra := len(days) - breaker.KeptDays; extra > 0 {
		return days[extra:], latest(lostUntil, (days[extra-1].Date + 1).Start().Add(-1))
	}
	return days, lostUntil
}

func withToday(c *breaker.Circuit, ended []breaker.Day) []breaker.Day {
	if c.Past.Today.Calls() == 0 {
		return slices.Clone(ended)
	}
	return append(slices.Clip(ended), c.Past.Today)
}

// keptOutages is keptDays for outages, the one that still lasts among them.
func keptOutages(c *breaker.Circuit, ended []breaker.PastOutage) (outages []breaker.PastOutage, lostUntil time.Time) {
	next := 0
	for _, o := range ended {
		if o.Serial != next {
			lostUntil = latest(lostUntil, o.Opened)
		}
		next = o.Serial + 1
	}
	if next != c.Past.Outages {
		lostUntil = slices.MaxFunc([]time.Time{lostUntil, c.LastSuccess, c.LastReset}, time.Time.Compare)
	}
	outages = slices.Clone(ended)
	if o := c.Outage; o.Active() {
		outages = append(outages, breaker.PastOutage{Opened: o.Since, Reason: o.Reason, ExitCode: o.ExitCode, HasExitCode: o.HasExitCode})
	}
	for ; len(outages) > breaker.KeptOutages; outages = outages[1:] {
		lostUntil = latest(lostUntil, outages[0].Closed)
	}
	slices.SortStableFunc(outages, func(a, b breaker.PastOutage) int { return a.Opened.Compare(b.Opened) })
	return outages, lostUntil
}

// covered measures the time in outages between two moments. Outages can overlap once the clock
// has been set back, and that time counts once.
func covered(outages []breaker.PastOutage, from, now time.Time) (total time.Duration) {
	for _, o := range outages {
		start, end := latest(o.Opened, from), o.Closed
		if end.IsZero() || end.After(now) {
			end = now
		}
		if end.After(start) {
			total, from = total+end.Sub(start), end
		}
	}
	return total
}

// Length is how long an outage lasted, or has lasted by now.
func Length(o *breaker.PastOutage, now time.Time) time.Duration {
	return max(cmp.Or(o.Closed, now).Sub(o.Opened), 0)
}

// Runs counts the calls that were not skipped.
func Runs(d *breaker.Day) int { return d.Calls() - d.Skips }

// Mean is how long a success took on average. It is 0 if there was none.
func Mean(d *breaker.Day) time.Duration { return d.Duration / time.Duration(max(d.Successes, 1)) }

// WorstFirst orders circuits: those with a problem now, and then by time in outages, failures and name.
func WorstFirst(a, b Rank) int {
	return cmp.Or(cmp.Compare(b.problems, a.problems), cmp.Compare(b.outageTime, a.outageTime),
		cmp.Compare(b.failures, a.failures), cmp.Compare(a.name, b.name))
}

// Rank is what decides a circuit's place in a report.
type Rank struct {
	problems, failures int
	outageTime         time.Duration
	name               string
}

// Rank gives the summary's place, for [WorstFirst].
func (s *Summary) Rank() Rank {
	r := Rank{failures: s.Total.Failures, outageTime: s.OutageTime, name: s.Circuit.Name}
	if s.Problem != breaker.NoProblem {
		r.problems = 1
	}
	return r
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
