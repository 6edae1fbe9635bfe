package breaker

import (
	"slices"
	"time"
)

// Show says which calls print. Under cron, to print is to send a mail.
type Show string

// The values of --show.
const (
	ShowAll      Show = "all"
	ShowFailures Show = "failures"
	ShowChanges  Show = "changes"
)

// Event is what became of one call.
type Event struct {
	Entry
	Circuit Circuit // as the call left it

	// Shown says that this skip or failure is printed, with any output that was
	// held back. Reminder adds that it ends a long silence.
	Shown, Reminder bool

	// Pace is the time between calls. It is set when the circuit opens with a
	// cooldown too short to skip any of them.
	Pace time.Duration

	// Ended and EndedSkips describe the outage that a recovery ended.
	Ended      Outage
	EndedSkips int

	hasOutput bool
}

// announce decides whether a call prints. The decision is part of the state, so
// that among many callers exactly one sends the reminder.
func (c *Circuit) announce(p *Policy, ev Event, now time.Time) Event {
	due := p.Show != ShowAll && p.Remind > 0 && now.Sub(c.SilentSince) >= p.Remind
	breaksSilence := ev.Outcome == Success
	switch ev.Outcome {
	case Skipped:
		ev.Reminder = due
		ev.Shown = due || p.Show == ShowAll
		breaksSilence = ev.Shown
	case Failure:
		ev.Reminder = due
		ev.Shown = due || p.Show != ShowChanges || ev.Change == Opened
		// A failure can be shown and have nothing to show.
		breaksSilence = ev.Shown && (due || ev.hasOutput || ev.Reason != "" || ev.Change != Unchanged)
	default:
	}
	if breaksSilence {
		c.SilentSince = now
	}
	if ev.Change == Opened && !p.Cooldown.InRuns() {
		if pace := c.pace(); pace > 2*p.Cooldown.Time && pace >= 2*time.Minute {
			ev.Pace = pace
		}
	}
	ev.Circuit = *c
	return ev
}

const keptCalls = 4

func (c *Circuit) noteCall(began, now time.Time) {
	c.LastCall = now
	c.Calls = appendCapped(c.Calls, began, keptCalls)
}

// pace is the median gap between recent calls, so that one run by hand does not
// hide the schedule. It is 0 before the second call.
func (c *Circuit) pace() time.Duration {
	var gaps []time.Duration
	for i := 1; i < len(c.Calls); i++ {
		gaps = append(gaps, c.Calls[i].Sub(c.Calls[i-1]))
	}
	if len(gaps) == 0 {
		return 0
	}
	slices.Sort(gaps)
	return gaps[(len(gaps)-1)/2]
}
