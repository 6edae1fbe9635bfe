package past

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"cb/internal/breaker"
)

// When is where a period begins or ends: so long before now, or at a moment. Zero is not given.
type When struct {
	Ago    time.Duration
	At     time.Time
	IsDate bool // At was written with no time of day
}

// Time gives the moment.
func (w When) Time(now time.Time) time.Time {
	if w.Ago > 0 {
		return now.Add(-w.Ago)
	}
	return w.At
}

// Day gives the moment's day in UTC. A bare date is that day in any zone.
func (w When) Day(now time.Time) breaker.Date {
	t := w.Time(now)
	if w.IsDate {
		t = time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC)
	}
	return max(breaker.DateOf(t), 0)
}

// Period is the whole days from First to Last.
type Period struct{ First, Last breaker.Date }

// ErrBackwards is for a period that ends before it begins.
var ErrBackwards = errors.New("the period ends before it begins")

// NewPeriod ends today and reaches back 30 days, unless it is told otherwise.
func NewPeriod(since, until When, now time.Time) (Period, error) {
	const usualDays = 30
	p := Period{breaker.DateOf(now) - usualDays, breaker.DateOf(now)}
	if until != (When{}) {
		p.Last = until.Day(now)
		p.First = max(p.Last-usualDays+1, 0)
	}
	if since != (When{}) {
		p.First = since.Day(now)
	}
	if p.Last < p.First {
		return p, fmt.Errorf("%w: from %s to %s", ErrBackwards, p.First.Start().Format(time.DateOnly), p.Last.Start().Format(time.DateOnly))
	}
	return p, nil
}

// Has reports whether a day is in the period.
func (p Period) Has(d breaker.Date) bool { return p.First <= d && d <= p.Last }

// Len counts the days.
func (p Period) Len() int { return int(p.Last-p.First) + 1 }

// End is the first moment after the period.
func (p Period) End() time.Time { return (p.Last + 1).Start() }

// UpTo leaves out the days that have not begun by now, though never the first.
func (p Period) UpTo(now time.Time) Period {
	return Period{p.First, max(min(p.Last, breaker.DateOf(now)), p.First)}
}

// margin is how many days in a row must lie before a period to show that no older one lies
// within it. One would not do, since a clock can be wrong for a while.
const margin = 8

// DaysToRead is how many of a circuit's last days are [Enough] in most cases.
func DaysToRead(p Period, now time.Time) int {
	return max(int(breaker.DateOf(now)-p.First), 0) + margin
}

// Enough reports whether a summary could gain nothing from days that are older than these.
func Enough(c *breaker.Circuit, ended []breaker.Day, p Period) bool {
	return len(ended) == c.Past.Days ||
		len(ended) >= margin && !slices.ContainsFunc(ended[:margin], func(d breaker.Day) bool { return d.Date >= p.First })
}
