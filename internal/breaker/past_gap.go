package breaker

import (
	"iter"
	"slices"
	"strings"
	"time"

	"cb/internal/schedule"
)

// Gap is a stretch in which the times of a timetable had no call. A job that is silent for a year
// costs one of these, and its times are counted only for a report.
type Gap struct {
	Timetable
	From, To time.Time // From is the first of the times, and To lies after the last
}

// keptGaps is how many gaps stay in the record. There they can still be corrected by a long run,
// which is recorded only when it ends.
const keptGaps = 16

// Count counts the gap's times from one moment until before another.
func (g *Gap) Count(from, to time.Time) (n int) {
	from, to = Later(from, g.From), Earlier(to, g.To)
	if g.Cron == "" && g.Every > 0 && from.Before(to) {
		before := func(t time.Time) int { return int((t.Sub(g.From) + g.Every - 1) / g.Every) }
		return before(to) - before(from)
	}
	for range g.cronTimes(from, to) {
		n++
	}
	return n
}

// last gives the gap's last time from one moment until before another, or zero.
func (g *Gap) last(from, to time.Time) (last time.Time) {
	from, to = Later(from, g.From), Earlier(to, g.To)
	if g.Cron == "" && g.Count(from, to) > 0 {
		return g.From.Add(time.Duration(g.Count(g.From, to)-1) * g.Every)
	}
	for t := range g.cronTimes(from, to) {
		last = t
	}
	return last
}

// cronTimes gives no times if this host cannot read the timetable, which [Snapshot.Problem] reports.
func (t Timetable) cronTimes(from, to time.Time) iter.Seq[time.Time] {
	return func(yield func(time.Time) bool) {
		if t.Cron == "" || !from.Before(to) {
			return
		}
		zone, err := schedule.LoadZone(t.Zone)
		if err != nil {
			return
		}
		var lines []schedule.Cron
		for fields := range strings.SplitSeq(t.Cron, CronSeparator) {
			if line, err := schedule.Parse(fields); err == nil && !line.Never() {
				lines = append(lines, line)
			}
		}
		for at := from.Add(-1); ; {
			first := to
			for _, line := range lines {
				first = Earlier(first, line.Next(at, zone))
			}
			if at = first; !at.Before(to) || !yield(at.UTC()) {
				return
			}
		}
	}
}

// reach is the end of the times that a call can have been for.
func (t Timetable) reach(began time.Time) time.Time {
	if t.Cron == "" {
		return began.Add(1)
	}
	return began.Add(clockSkew)
}

// gapsUntil gives the record's gaps, and the one from the last call until a moment.
func (c *Circuit) gapsUntil(moment, now time.Time) []Gap {
	s := &c.Schedule
	heard := lastUpTo(now, append([]time.Time{s.Since, c.LastSuccess, c.LastReset}, c.Calls...)...)
	if !s.IsSet() || heard.IsZero() {
		return c.Past.Gaps
	}
	return append(slices.Clip(c.Past.Gaps), s.gap(heard, s.reach(moment))...)
}

// gap gives the one between two moments, or none if no time falls there.
func (t Timetable) gap(after, to time.Time) []Gap {
	first, err := t.next(after)
	if err != nil || first.IsZero() || !first.Before(to) {
		return nil
	}
	return []Gap{{t, first.UTC(), to}}
}

// withCall takes out of the gaps the time that a call was for: the last before it, unless the
// grace had run out.
func withCall(gaps []Gap, began time.Time, grace time.Duration) (left []Gap) {
	for _, g := range gaps {
		met := g.last(began.Add(-grace), g.reach(began))
		if met.IsZero() || !g.To.After(began) {
			left = append(left, g)
			continue
		}
		if met.After(g.From) {
			left = append(left, Gap{g.Timetable, g.From, met})
		}
		left = append(left, g.gap(met, g.To)...)
	}
	return left
}

// gapsAfter gives the record's gaps as the event leaves them.
func (ev *Event) gapsAfter(before *Circuit) []Gap {
	c := &ev.Circuit
	recorded := len(without(ev.Logged, func(e Entry) bool { return !e.Ran() && e.Outcome != Skipped }))
	calls := c.Calls[max(len(c.Calls)-recorded, 0):]
	switch {
	case len(calls) > 0:
		return before.gapsBefore(calls, ev.Now)
	case ev.Outcome == WasReset, c.Schedule.Timetable != before.Schedule.Timetable:
		return before.gapsBefore([]time.Time{ev.Now}, ev.Now) // a time whose grace has not run out is not missed
	}
	return before.Past.Gaps
}

// gapsBefore gives the gaps that there are once some more calls are known, by when they began.
func (c *Circuit) gapsBefore(calls []time.Time, now time.Time) []Gap {
	gaps := c.gapsUntil(slices.MaxFunc(calls, time.Time.Compare), now)
	for _, began := range calls {
		gaps = withCall(gaps, began, c.Schedule.Grace)
	}
	return gaps
}

// OngoingGaps gives the gaps of the ongoing outage that no day has yet.
func (s *Snapshot) OngoingGaps() []Gap {
	outage := s.OngoingOutage()
	if !outage.Overdue {
		return nil
	}
	var calls []time.Time
	for _, r := range s.Runs {
		calls = append(calls, r.Started)
	}
	calls = append(calls, s.Now) // the call for the last time may be about to come
	return outage.missed(s.gapsBefore(calls, s.Now))
}

// missed gives the parts of the gaps that count: those in an outage that a watchdog found overdue.
func (o *PastOutage) missed(gaps []Gap) (missed []Gap) {
	for _, g := range gaps {
		if g.From = Later(g.From, o.Opened); o.Overdue && g.From.Before(g.To) {
			missed = append(missed, g)
		}
	}
	return missed
}

// keepGap counts a gap that lies within the day, and keeps one that does not.
func (d *Day) keepGap(g Gap) {
	if DateOf(g.From) == d.Date {
		d.Missed += g.Count(g.From, g.To)
	} else {
		d.Ended.Gaps = append(slices.Clip(d.Ended.Gaps), g)
	}
}
