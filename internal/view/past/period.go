package past

import (
	"slices"
	"time"

	"cb/internal/breaker"
)

// Since is where a period begins: so long before now, or at a moment. Zero is no limit.
type Since struct {
	Ago    time.Duration
	At     time.Time
	IsDate bool // At was written with no time of day
}

// Start gives the period's first moment.
func (s Since) Start(now time.Time) time.Time {
	if s.Ago > 0 {
		return now.Add(-s.Ago)
	}
	return s.At
}

// FirstDay gives the UTC day in which the period begins. A bare date is that day in any zone.
func (s Since) FirstDay(now time.Time) breaker.Date {
	start := s.Start(now)
	if s.IsDate {
		start = time.Date(start.Year(), start.Month(), start.Day(), 0, 0, 0, 0, time.UTC)
	}
	return max(breaker.DateOf(start), 0)
}

// margin is how many days in a row must lie before a period to show that no older one lies
// within it. One would not do, since a clock can be wrong for a while.
const margin = 8

// DaysToRead is how many of a circuit's last days are [Enough] in most cases.
func DaysToRead(from breaker.Date, now time.Time) int {
	return max(int(breaker.DateOf(now)-from)+margin, slowerDays+1)
}

// Enough reports whether a summary could gain nothing from days that are older than these.
func Enough(c *breaker.Circuit, ended []breaker.Day, from breaker.Date) bool {
	if len(ended) == c.Past.Days {
		return true
	}
	if len(ended) < margin || slices.ContainsFunc(ended[:margin], func(d breaker.Day) bool { return d.Date >= from }) {
		return false
	}
	days, _ := keptDays(c, ended)
	successes, goodDays := 0, 0
	for _, d := range days {
		successes, goodDays = successes+d.Successes, goodDays+min(d.Successes, 1)
	}
	return goodDays > slowerDays || successes == c.Totals.Successes
}
