package report

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"cb/internal/breaker"
	"cb/internal/human"
	"cb/internal/view/past"
)

// SummaryPrinter is a Printer for how circuits have done.
type SummaryPrinter interface {
	Add(*past.Summary) error
	Close() error
}

// Attention says what is wrong with a circuit now, or that it is held for a while. Otherwise it is empty.
func Attention(s *past.Summary) string {
	c := s.Circuit
	if s.Problem != breaker.NoProblem {
		// The reader may know of nothing else, if the alerts about it did not arrive.
		undelivered := slices.ContainsFunc(c.Waiting(c.Now), func(r breaker.Queue) bool { return r.Failures > 0 })
		if undelivered && s.Problem != breaker.AlertsFailing {
			return Problem(c, s.Problem) + "; " + Problem(c, breaker.AlertsFailing)
		}
		return Problem(c, s.Problem)
	}
	if c.Hold.Active(c.Now) {
		return "circuit is held " + Hold(c.Hold)
	}
	return ""
}

// Note puts a note into words, and says what to do about it.
func Note(note past.Note) string {
	switch n := note.(type) {
	case past.Flapping:
		return fmt.Sprintf("%d outages began within 24 hours, the first on %s; raise --successes, so that one lucky run ends none",
			n.Outages, Date(breaker.DateOf(n.First)))
	case past.Slower:
		return fmt.Sprintf("runs took about %s on each of the last three days with a success, and %s before; find out what has grown or changed",
			human.Length(n.Lately), human.Length(n.Before))
	case past.BadHost:
		return fmt.Sprintf("all %d recent runs on %s failed, while another host had a success; check that host", n.Failures, n.Host)
	case past.Partial:
		return "calls or outages up to " + Date(breaker.DateOf(n.Until)) + " are not all kept, so the figures may be too low; for whole ones, use --since " +
			Date(breaker.DateOf(n.Until)+1)
	}
	return ""
}

// NoEntriesSince is NoEntries for a period that may begin at a moment.
func NoEntriesSince(onlyFailures bool, since past.Since) string {
	if since.At.IsZero() {
		return NoEntries(onlyFailures, since.Ago)
	}
	return NoEntries(onlyFailures, 0) + " since " + human.Clock(since.At)
}

// EntriesNotKept says that the history of some circuits does not reach back as far as was asked.
func EntriesNotKept(circuits []string) string {
	whose := circuits[0]
	if len(circuits) > 1 {
		whose += " and " + human.Plural(len(circuits)-1, "other circuit")
	}
	return "older entries of " + whose + " in this period are no longer kept; cb report has their totals"
}

// OutageEnd says how an outage ended.
func OutageEnd(o *breaker.PastOutage) string {
	if o.Closed.IsZero() {
		return "ongoing"
	}
	return o.EndedBy
}

// Date writes a day as --since takes it.
func Date(d breaker.Date) string { return d.Start().Format(time.DateOnly) }

// Length writes a time in its two largest units.
func Length(d time.Duration) string { return human.Length(d) }

// Safe escapes the characters that could hide or reverse the text around them.
func Safe(text string) string { return human.Safe(text) }

// Size gives a number of bytes in at most three digits, with the prefix of its binary unit: K, M, G and so on.
func Size(bytes int) (number, prefix string) {
	size, prefixes := float64(bytes)/1024, "KMGTPE"
	for size >= 999.5 {
		size, prefixes = size/1024, prefixes[1:]
	}
	if size < 9.95 {
		return strconv.FormatFloat(size, 'f', 1, 64), prefixes[:1]
	}
	return strconv.FormatFloat(size, 'f', 0, 64), prefixes[:1]
}
