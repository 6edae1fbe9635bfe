package report

import (
	"fmt"
	"time"

	"cb/internal/breaker"
)

// nextTry says when a circuit that is not closed lets a call through.
func nextTry(c *breaker.Circuit, now time.Time) string {
	switch s := c.Status(now); {
	case !s.RetryAt.IsZero() && c.Outage.Wait.InRuns(): // a hold over a wait in runs
		return "next try after " + moment(s.RetryAt, now) + " and " + plural(c.Outage.Wait.Runs, "more skip")
	case !s.RetryAt.IsZero():
		return "next try at " + moment(s.RetryAt, now)
	case s.State == breaker.Held:
		return "next try after cb reset"
	case s.SkipsLeft > 0:
		return "next try after skipping " + plural(s.SkipsLeft, "more call")
	}
	return "next try on the next call"
}

func lastSuccess(c *breaker.Circuit, now time.Time) string {
	if c.LastSuccess.IsZero() {
		return "no success yet"
	}
	return "no success since " + moment(c.LastSuccess, now)
}

// Problem says why a circuit fails `status --check`, or gives "". A hold with an
// end is planned work and no problem. A maxAge of 0 is off.
func Problem(c *breaker.Circuit, maxAge time.Duration, now time.Time) string {
	switch s := c.Status(now); {
	case s.State == breaker.Open, s.State == breaker.HalfOpen:
		return fmt.Sprintf("circuit is %s (%s)", s.State, s.Reason)
	case s.State == breaker.Held && s.RetryAt.IsZero():
		return fmt.Sprintf("circuit is held with no end (%s)", s.Reason)
	case maxAge > 0 && now.Sub(c.LastSuccess) > maxAge:
		return lastSuccess(c, now)
	}
	return ""
}
