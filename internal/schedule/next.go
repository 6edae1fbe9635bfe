package schedule

import (
	"cmp"
	"math/bits"
	"time"
)

const (
	day = 24 * 60 * 60

	// horizon is how far ahead a time can be, in seconds. The rarest is 29 February on
	// a given day of the week, which can take 40 years.
	horizon = 41 * 366 * day
)

// Never reports whether the times never come, as with 30 February.
func (c Cron) Never() bool {
	if c.minutes == 0 || c.hours == 0 || c.months == 0 {
		return true
	}
	hasDate := false
	for i, length := range [...]int{31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31} {
		hasDate = hasDate || c.months.has(i+1) && c.days.from(1) <= length
	}
	if c.eitherDay {
		return !hasDate && c.weekdays == 0
	}
	return !hasDate || c.weekdays == 0
}

// Next gives the first time strictly after the given one, or zero if none comes.
//
// A fixed time that the clocks skip is due when they have jumped, and one that they repeat
// is due the first time only. A minute or an hour that begins with "*" follows the clock.
func (c Cron) Next(after time.Time, zone *time.Location) time.Time {
	if c.Never() {
		return time.Time{}
	}
	zone = cmp.Or(c.zone, zone)
	// Each turn searches one period in which the zone's offset stays the same.
	for now := after.Unix() + 1; now < after.Unix()+horizon; {
		p := periodAt(now, zone)
		clock := now + p.offset
		if c.fixed {
			// Go on from what the clock showed as it was changed.
			if shown := p.start + p.offsetBefore; now == p.start && !c.skippable || shown > clock {
				clock = shown
			}
		}
		if due := max(c.nextOnClock(clock)-p.offset, now); due < p.end {
			return time.Unix(due, 0).In(zone)
		}
		now = p.end
	}
	return time.Time{}
}

// period is a stretch of Unix time with one offset from UTC. All are in seconds.
type period struct{ start, end, offset, offsetBefore int64 }

func periodAt(now int64, zone *time.Location) period {
	t := time.Unix(now, 0).In(zone)
	start, end := t.ZoneBounds()
	_, offset := t.Zone()
	_, before := start.Add(-time.Second).Zone()
	p := period{start.Unix(), end.Unix(), int64(offset), int64(before)}
	switch {
	case end.IsZero():
		p.end = now + horizon
	case p.end <= now:
		// Where a rule gives the offsets, package time ends a leap year a day early.
		p.end += day
	}
	return p
}

// nextOnClock gives the first match at or after a reading of a clock that is never changed.
// Readings are in seconds, as if the zone were UTC. The times must not be Never.
func (c Cron) nextOnClock(clock int64) int64 {
	t := time.Unix(clock+59, 0).UTC().Truncate(time.Minute)
	for {
		year, month, date := t.Date()
		hour, minute, _ := t.Clock()
		switch {
		case !c.months.has(int(month)):
			t = time.Date(year, month+1, 1, 0, 0, 0, 0, time.UTC)
		case !c.hasDay(date, t.Weekday()) || c.hours.from(hour) > 23:
			t = time.Date(year, month, date+1, 0, 0, 0, 0, time.UTC)
		case !c.hours.has(hour) || c.minutes.from(minute) > 59:
			t = time.Date(year, month, date, min(c.hours.from(hour+1), 24), 0, 0, 0, time.UTC)
		default:
			return t.Unix() + int64(c.minutes.from(minute)-minute)*60
		}
	}
}

func (c Cron) hasDay(date int, weekday time.Weekday) bool {
	if c.eitherDay {
		return c.days.has(date) || c.weekdays.has(int(weekday))
	}
	return c.days.has(date) && c.weekdays.has(int(weekday))
}

// from gives the least number in the set that is n or more, or 64 if there is none.
func (s set) from(n int) int { return bits.TrailingZeros64(uint64(s) >> n << n) }
