package report

import (
	"fmt"
	"path/filepath"
	"time"

	"cb/internal/breaker"
	"cb/internal/human"
)

// failing is the word for an outage that skips no call.
const failing = "failing"

// State names a circuit's state for people. One that is never skipped is neither open nor half-open to them.
func State(c *breaker.Circuit, now time.Time) string {
	state := c.Status(now).State
	if c.Observed && (state == breaker.Open || state == breaker.HalfOpen) {
		return failing
	}
	return string(state)
}

// NextTry says when a circuit that is not closed lets a call through.
func NextTry(c *breaker.Circuit, now time.Time) string {
	facts := c.Facts(now)
	switch {
	case skipsNoCall(&facts):
		return "no call is skipped"
	case !facts.RetryAt.IsZero() && c.Outage.Wait.InRuns(): // a hold over a wait in runs
		return "next try after " + human.Moment(facts.RetryAt, now) + " and " + human.Plural(c.Outage.Wait.Runs, "more skip")
	}
	return "next try " + whenTried(&facts, "at "+human.Moment(facts.RetryAt, now))
}

func skipsNoCall(f *breaker.Facts) bool { return f.Observed && f.State != breaker.Held }

// whenTried gives the words after "next try". at is those for a try at a known time.
func whenTried(f *breaker.Facts, at string) string {
	switch {
	case !f.RetryAt.IsZero():
		return at
	case f.State == breaker.Held:
		return "after cb resume or cb reset"
	case f.SkipsLeft > 0:
		return "after skipping " + human.Plural(f.SkipsLeft, "more call")
	}
	return "on the next call"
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
		return fmt.Sprintf("circuit is %s (%s)", State(&c.Circuit, c.Now), s.Reason)
	case breaker.HeldWithNoEnd:
		return fmt.Sprintf("circuit is held with no end (%s)", s.Reason)
	case breaker.IsHung:
		facts, _ := c.OverdueFacts()
		return "overdue: " + facts.Reason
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

// Timetable writes a schedule as --schedule takes it, or names its timer. It gives "" if there is none.
func Timetable(t breaker.Timetable) string {
	switch {
	case t.Timer != "":
		return t.Timer
	case t.Cron == breaker.Reboot:
		return t.Cron
	case t.Cron != "":
		return "CRON_TZ=" + t.Zone + " " + t.Cron
	case t.Every > 0:
		return human.Length(t.Every)
	}
	return ""
}

// Hold says how long a hold or a mute lasts and why.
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

// Place says whose a line is and, if that is known, where it stands. It gives "" for any other job.
func Place(job breaker.Job) string {
	switch {
	case filepath.IsAbs(job.Crontab):
		return fmt.Sprintf("%s's, in %s, line %d", job.Owner, job.Crontab, job.Number)
	case job.Crontab != "":
		return fmt.Sprintf("%s's crontab, line %d", job.Owner, job.Number)
	case job.Kind == breaker.Line && job.Owner != "":
		return "one of " + job.Owner + "'s"
	}
	return ""
}

// FullName tells a circuit from all others, in a view of a whole host too.
func FullName(c *breaker.Snapshot) string {
	if c.Owner == "" {
		return c.Name
	}
	return c.Name + " (" + c.Owner + ")"
}
