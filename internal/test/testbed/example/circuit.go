// Package example gives circuits a past, by applying real ops at chosen times.
// Nothing in the product imports it.
package example

import (
	"time"

	"cb/internal/breaker"
	"cb/internal/view/past"
	"cb/store"
)

// Circuit is a circuit in memory, with all that a store would keep of it.
type Circuit struct {
	breaker.Circuit
	Policy breaker.Policy
	Host   string
	Steps  []Step // the ops that have changed it

	ended   store.Past
	entries []breaker.Entry
	ids     uint64
}

// Step is an op, and when it was applied.
type Step struct {
	Op breaker.Op
	At time.Time
}

// New makes a circuit that opens after so many failures in a row.
func New(name string, threshold int) *Circuit {
	return &Circuit{Circuit: breaker.Circuit{Name: name}, Host: "web1", Policy: breaker.Policy{
		Threshold: threshold, Window: breaker.WindowSize{Runs: 20}, Successes: 1, TrialLimit: time.Hour,
		Cooldown: breaker.Cooldown{Time: time.Minute}, MaxCooldown: breaker.Cooldown{Time: time.Hour}, Backoff: 2,
	}}
}

// Do applies an op.
func (c *Circuit) Do(op breaker.Op, at time.Time) breaker.Event {
	ev := c.Apply(op, at)
	if ev.Changed {
		c.Circuit, c.Steps = ev.Circuit, append(c.Steps, Step{op, at})
		c.ended.Add(&ev)
		for _, e := range ev.Logged {
			c.entries = append(c.entries[:e.Serial], e)
		}
	}
	return ev
}

// Caller gives a new identity for an op.
func (c *Circuit) Caller() breaker.Caller {
	c.ids++
	return breaker.Caller{ID: c.ids, Host: c.Host, Policy: c.Policy}
}

// Call asks to run and, unless it is skipped, records the result at the same moment.
func (c *Circuit) Call(at time.Time, result breaker.Judged) breaker.Event {
	by := c.Caller()
	ev := c.Do(&breaker.Request{Caller: by, Prepared: true}, at)
	if ev.Verdict != breaker.Admit {
		return ev
	}
	return c.Do(&breaker.Finish{Caller: by, Ticket: ev.Ticket, Result: result}, at)
}

// SetTimes gives the circuit the times of a crontab line in UTC, with an hour's grace.
func (c *Circuit) SetTimes(fields string, at time.Time) {
	c.Do(&breaker.SetSchedule{Timetable: breaker.Timetable{Cron: fields, Zone: "UTC"}, Grace: time.Hour, Version: c.Caller().ID}, at)
}

// Watch makes a pass of the watchdog.
func (c *Circuit) Watch(at time.Time) { c.Do(&breaker.Review{Caller: c.Caller()}, at) }

// Summary sums the circuit up from a day until now.
func (c *Circuit) Summary(from breaker.Date, now time.Time) *past.Summary {
	return c.SummaryOf(past.Period{First: from, Last: breaker.DateOf(now)}, now)
}

// SummaryOf sums the circuit up over a period.
func (c *Circuit) SummaryOf(period past.Period, now time.Time) *past.Summary {
	kept := past.Kept{Days: last(c.ended.Days, store.DayLimit), Outages: last(c.ended.Outages, store.OutageLimit), Entries: last(c.entries, store.HistoryLimit)}
	return past.Summarise(&breaker.Snapshot{Circuit: c.Circuit, Now: now}, kept, period)
}

func last[T any](items []T, n int) []T { return items[max(len(items)-n, 0):] }

// Success is the result of a run that took so long.
func Success(took time.Duration) breaker.Judged {
	return breaker.Judged{Outcome: breaker.Success, Duration: took, Attempts: 1}
}

// Failure is the result of a run that ended with an exit code.
func Failure(code int) breaker.Judged {
	return breaker.Judged{Outcome: breaker.Failure, ExitCode: code, Duration: time.Second, Attempts: 1}
}
