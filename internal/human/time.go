package human

import (
	"fmt"
	"strconv"
	"time"
)

// Clock writes a moment in the reader's time zone.
func Clock(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }

// Stamp writes a moment for programs, or nothing for the zero time.
func Stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02T15:04:05.000Z")
}

const day = 24 * time.Hour

// Length writes a time in its two largest units, in a form that the flags take.
func Length(d time.Duration) string {
	two := func(large, small time.Duration, largeUnit, smallUnit string) string {
		d = d.Round(small)
		if d%large == 0 {
			return fmt.Sprintf("%d%s", d/large, largeUnit)
		}
		return fmt.Sprintf("%d%s%d%s", d/large, largeUnit, d%large/small, smallUnit)
	}
	switch {
	case d < time.Second:
		return fmt.Sprintf("%dms", max(d, 0).Milliseconds())
	case d < 10*time.Second:
		return d.Round(100 * time.Millisecond).String()
	case d.Round(time.Second) < time.Minute:
		return d.Round(time.Second).String()
	case d < time.Hour-time.Second/2:
		return two(time.Minute, time.Second, "m", "s")
	case d < day-time.Minute/2:
		return two(time.Hour, time.Minute, "h", "m")
	}
	return two(day, time.Hour, "d", "h")
}

// Span writes a time in one unit, to be read at a glance.
func Span(d time.Duration) string {
	in := func(unit time.Duration, symbol string) string { return strconv.Itoa(int(d.Round(unit)/unit)) + symbol }
	d = d.Abs()
	switch {
	case d < 100*time.Second:
		return in(time.Second, "s")
	case d < 100*time.Minute:
		return in(time.Minute, "m")
	case d < 2*day:
		return in(time.Hour, "h")
	}
	return in(day, "d")
}

// Relative writes how far off a moment is.
func Relative(t, now time.Time) string {
	if t.After(now) {
		return "in " + Span(t.Sub(now))
	}
	return Span(now.Sub(t)) + " ago"
}

// Moment writes both when something was or will be, and how far off that is.
func Moment(t, now time.Time) string { return Clock(t) + " (" + Relative(t, now) + ")" }
