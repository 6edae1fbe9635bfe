package report

import (
	"fmt"
	"time"

	"cb/internal/breaker"
	"cb/internal/human"
)

// NextTry says when a circuit that is not closed lets a call through.
func NextTry(c *breaker.Circuit, now time.Time) string {
	switch s := c.Status(now); {
	case !s.RetryAt.IsZero() && c.Outage.Wait.InRuns(): // a hold over a wait in runs
		return "next try after " + human.Moment(s.RetryAt, now) + " and " + human.Plural(c.Outage.Wait.Runs, "more skip")
	case !s.RetryAt.IsZero():
		return "next try at " + human.Moment(s.RetryAt, now)
	case s.State == breaker.Held:
		return "next try after cb resume or cb reset"
	case s.SkipsLeft > 0:
		return "next try after skipping " + human.Plural(s.SkipsLeft, "more call")
	}
	return "next try on the next call"
}

// NoSuccess says since when a circuit has had none.
func NoSuccess(c *breaker.Circuit, now time.Time) string {
	if c.LastSuccess.IsZero() {
		return "no success yet"
	}
	return "no success since " + human.Moment(c.LastSuccess, now)
}

// Problem puts a circuit's problem into words.
func Problem(c *breaker.Snapshot, problem breaker.Problem) string {
	switch s := c.Status(c.Now); problem {
	case breaker.InOutage:
		return fmt.Sprintf("circuit is %s (%s)", s.State, s.Reason)
	case breaker.HeldWithNoEnd:
		return fmt.Sprintf("circuit is held with no end (%s)", s.Reason)
	case breaker.IsOverdue:
		return "overdue: it was due at " + human.Moment(c.DueAt(), c.Now)
	case breaker.ScheduleUnreadable:
		_, err := c.Due(c.Runs, c.Now)
		return "its schedule cannot be read here: " + err.Error()
	case breaker.NoProgress:
		return fmt.Sprintf("no progress since %s: %s", human.Moment(c.Stall.Since, c.Now), c.Latest.StallReason())
	case breaker.PingsFailing:
		return "the last ping did not arrive"
	case breaker.NoRecentSuccess:
		return NoSuccess(&c.Circuit, c.Now)
	default:
		return human.Plural(c.PendingAlerts(c.Now), "alert") + " could not be delivered; see cb alerts"
	}
}

// Timetable writes a schedule as --schedule takes it, or gives "" if there is none.
func Timetable(t breaker.Timetable) string {
	switch {
	case t.Cron != "":
		return "CRON_TZ=" + t.Zone + " " + t.Cron
	case t.Every > 0:
		return human.Length(t.Every)
	}
	return ""
}

// Hold says how long a hold lasts and why.
func Hold(h breaker.Hold) string {
	text := "until cb resume"
	if h.For > 0 {
		text = "until " + human.Clock(h.End())
	}
	if h.Reason != "" {
		text += " (" + h.Reason + ")"
	}
	return text
}
