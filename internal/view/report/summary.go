package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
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

// Attention says what is wrong with a circuit now, or that it is held or muted for a while. Otherwise it is empty.
func Attention(s *past.Summary) string {
	c := s.Circuit
	var parts []string
	add := func(applies bool, text string) {
		if applies {
			parts = append(parts, text)
		}
	}
	if s.Problem == breaker.InOutage {
		parts = append(parts, failingNow(s))
	} else {
		if s.Problem != breaker.NoProblem {
			parts = append(parts, Problem(c, s.Problem))
		}
		add(s.LastRunFailed() || s.LastRunLost(), lastRuns(s))
	}
	add(s.Problem != breaker.HeldWithNoEnd && c.Hold.Active(c.Now), "circuit is held "+Hold(c.Hold))
	add(s.Problem == breaker.InOutage && s.IsSilent(), "not called since "+human.Moment(c.LastCall, c.Now))
	add(c.Mute.Active(c.Now), "muted "+Hold(c.Mute))
	// The reader may know of nothing else, if the alerts about it did not arrive.
	undelivered := slices.ContainsFunc(c.Waiting(c.Now), func(r breaker.Queue) bool { return r.Failures > 0 })
	add(undelivered && s.Problem != breaker.AlertsFailing, Problem(c, breaker.AlertsFailing))
	return strings.Join(parts, "; ")
}

// failingNow counts the failures until now, and not only those that opened the circuit.
func failingNow(s *past.Summary) string {
	c := s.Circuit
	state, reason := "circuit is "+string(c.Status(c.Now).State), c.Outage.Reason
	if c.Observed {
		state = "failing"
	}
	switch {
	case !s.LastRunFailed():
		return state + " (waiting for more successes)"
	case c.Failures > 1:
		reason = strconv.Itoa(c.Failures) + " failures in a row"
	}
	if cause := lastCause(&c.LastFailure); cause != reason {
		return fmt.Sprintf("%s (%s): %s", state, reason, cause)
	}
	return fmt.Sprintf("%s (%s)", state, reason)
}

func lastRuns(s *past.Summary) string {
	c := s.Circuit
	switch {
	case s.LastRunLost():
		return "the last run was lost"
	case c.Failures > 1:
		return fmt.Sprintf("the last %d runs failed: %s", c.Failures, lastCause(&c.LastFailure))
	}
	return "the last run failed: " + lastCause(&c.LastFailure)
}

func lastCause(f *breaker.FailedRun) string {
	return cause(&breaker.PastOutage{Cause: f.Cause(), Step: f.Step, ExitCode: f.ExitCode})
}

// cause is empty if an outage was stored without one.
func cause(o *breaker.PastOutage) string {
	code := "exit code " + strconv.Itoa(o.ExitCode)
	return map[string]string{
		breaker.CauseExit:   code,
		breaker.TimedOut:    "timed out",
		breaker.TooSlow:     "too slow",
		breaker.BadOutput:   "failed by its output",
		breaker.FailedStep:  cmp.Or(o.Step, "a step") + " failed with " + code,
		breaker.WasLost:     "a run was lost",
		breaker.CauseHung:   "a run hung",
		breaker.CauseNotRun: "did not run",
	}[o.Cause]
}

// WhatWentWrong gives the cause of an outage, and the rule by which the circuit opened.
func WhatWentWrong(o *breaker.PastOutage) string {
	switch cause := cause(o); {
	case cause == "":
		return o.Reason
	case cause == o.Reason, o.Reason == breaker.ReasonOverdue:
		return cause
	default:
		return cause + " (" + o.Reason + ")"
	}
}

// Note puts a note into words, and says what to do about it.
func Note(n past.Note) string {
	date := breaker.DateOf(n.Time)
	switch n.Kind {
	case past.Flapping:
		return fmt.Sprintf("%d outages began within 24 hours, the first on %s; raise --successes, so that one lucky run ends none", n.Count, Date(date))
	case past.Slower:
		return fmt.Sprintf("runs took about %s on the last %d days with a success, up from %s; find out what has grown or changed",
			human.Length(n.Lately), n.Count, human.Length(n.Before))
	case past.BadHost:
		return fmt.Sprintf("all %d recent runs on %s failed, while another host had a success; check that host", n.Count, n.Host)
	case past.Partial:
		return "calls or outages up to " + Date(date) + " are not all kept, so the figures may be too low; for whole ones, use --since " + Date(date+1)
	}
	return ""
}

// NoEntriesSince is NoEntries for a period that may begin at a moment.
func NoEntriesSince(onlyFailures bool, since past.When) string {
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
