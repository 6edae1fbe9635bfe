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

// Summary is how a circuit has done over a period. It is a plain value, which encoding/json can
// carry from one process to another.
type Summary struct {
	Circuit *breaker.Snapshot
	Problem breaker.Problem // what `status --check` would complain of now
	Period  Period

	Total       breaker.Day
	Days        []breaker.Day        // one for each date with a call or a missed time, oldest first
	Outages     []breaker.PastOutage // those that reach into the period and are still kept, oldest first
	OutageCount int                  // of all, whether they are kept or not
	OutageTime  time.Duration        // the part of the period that they cover
	Notes       []Note
}

// Summarise sums up a period.
func Summarise(c *breaker.Snapshot, kept Kept, period Period) *Summary {
	s := &Summary{Circuit: c, Problem: c.Problem(0), Period: period}
	recorded := c.Past.WithToday(kept.Days)
	days, daysLost := byDate(recorded)
	s.addDays(days, s.missedDays(recorded))
	s.addOutages(recorded, kept.Outages)

	s.noteFlapping(recorded)
	s.noteSlower()
	s.noteHosts(kept.Entries)
	s.notePartial(c.Past.MissingUntil, daysLost, inheritedLost(&c.Past, kept.Outages))
	return s
}

// byDate gives the last breaker.KeptDays dates, each with its totals. It also gives the last
// moment of which something is lost, or zero.
func byDate(recorded []breaker.Day) (days []breaker.Day, lostUntil time.Time) {
	next := 0
	for i := range recorded {
		if d := &recorded[i]; d.Serial != next {
			lostUntil = breaker.Later(lostUntil, d.Date.Start().Add(-1))
		}
		next = recorded[i].Serial + 1
	}
	days = slices.DeleteFunc(merged(slices.Clone(recorded)), func(d breaker.Day) bool { return d.Calls()+d.Missed == 0 })
	if extra := len(days) - breaker.KeptDays; extra > 0 {
		return days[extra:], breaker.Later(lostUntil, (days[extra-1].Date + 1).Start().Add(-1))
	}
	return days, lostUntil
}

// merged sorts days in place, and adds up those of one date.
func merged(days []breaker.Day) []breaker.Day {
	slices.SortStableFunc(days, func(a, b breaker.Day) int { return cmp.Compare(a.Date, b.Date) })
	sums := days[:0]
	for i := range days {
		if last := len(sums) - 1; last >= 0 && sums[last].Date == days[i].Date {
			sums[last].Add(&days[i])
		} else {
			sums = append(sums, days[i])
		}
	}
	return sums
}

// missedDays counts the times in each gap, day by day.
func (s *Summary) missedDays(recorded []breaker.Day) (days []breaker.Day) {
	gaps := s.Circuit.OngoingGaps()
	for i := range recorded {
		gaps = append(gaps, recorded[i].Ended.Gaps...)
	}
	for _, g := range gaps {
		for date := max(breaker.DateOf(g.From), s.Period.First); date <= min(breaker.DateOf(g.To), s.Period.Last); date++ {
			if n := g.Count(date.Start(), (date + 1).Start()); n > 0 {
				days = append(days, breaker.Day{Date: date, Missed: n})
			}
		}
	}
	return days
}

func (s *Summary) addDays(days, missed []breaker.Day) {
	if len(missed) > 0 {
		days = merged(append(days, missed...))
	}
	s.Days = slices.DeleteFunc(days, func(d breaker.Day) bool { return !s.Period.Has(d.Date) })
	for i := range s.Days {
		s.Days[i].Ended = breaker.Endings{}
		s.Total.Add(&s.Days[i])
	}
}

// Runs counts the calls that were not skipped.
func Runs(d *breaker.Day) int { return d.Calls() - d.Skips }

// Mean is how long a success took on average. It is 0 if there was none.
func Mean(d *breaker.Day) time.Duration { return d.Duration / time.Duration(max(d.Successes, 1)) }

// LastRunLost reports whether cb was killed during the job's last run.
func (s *Summary) LastRunLost() bool {
	return s.Circuit.Count(breaker.Lost) > 0 || s.Circuit.Latest.Ran() && s.Circuit.Latest.Reason == breaker.WasLost
}

// LastRunFailed reports whether a run has failed since the last success or reset.
func (s *Summary) LastRunFailed() bool { return s.Circuit.LastFailure.Time.After(s.Circuit.LastReset) }

// IsSilent reports whether a time has been missed since the last call.
func (s *Summary) IsSilent() bool {
	return slices.ContainsFunc(s.Circuit.OngoingGaps(), func(g breaker.Gap) bool { return g.From.After(s.Circuit.LastCall) })
}

// NeedsAttention reports whether somebody should look at the job now. That takes less than a
// problem, since a weekly job needs three weeks to reach the usual threshold.
func (s *Summary) NeedsAttention() bool {
	return s.Problem != breaker.NoProblem || s.LastRunFailed() || s.LastRunLost()
}

// WorstFirst orders circuits: those that need attention, and then by time in outages, failures and name.
func WorstFirst(a, b Rank) int {
	return cmp.Or(cmp.Compare(b.attention, a.attention), cmp.Compare(b.outageTime, a.outageTime),
		cmp.Compare(b.failures, a.failures), cmp.Compare(a.name, b.name), cmp.Compare(a.owner, b.owner))
}

// Rank is what decides a circuit's place in a report.
type Rank struct {
	attention, failures int
	outageTime          time.Duration
	name, owner         string
}

// Rank gives the summary's place, for [WorstFirst].
func (s *Summary) Rank() Rank {
	r := Rank{failures: s.Total.Failures, outageTime: s.OutageTime, name: s.Circuit.Name, owner: s.Circuit.Owner}
	if s.NeedsAttention() {
		r.attention = 1
	}
	return r
}
