package breaker

import (
	"strings"
	"time"
)

// A systemd timer's circuit has no calls. The watchdog finds its runs in the journal, and records each
// with a [RecordTimer].

// TimerPrefix begins the name of a timer's circuit.
const TimerPrefix = "timer/"

// Watch is what the watchdog's last pass found of a timer. It may be out of date by now, so
// nothing in it makes a circuit overdue that the pass did not find late.
type Watch struct {
	Unit string // "" unless the timer is watched
	Host string // whose timer it is, on a server

	Next      time.Time     // when systemd will start the service
	IsStalled bool          // it should have a next start, and has none
	Limit     time.Duration // set once the run that is going has lasted longer
	Progress

	Serial int // counts the changes, so that an op can tell that another pass came first
}

// Progress is how far a service's entries in the journal have been read, and what they say
// of the run that is going. Package timers gives it its meaning.
type Progress struct {
	Last       Moment
	Invocation string // systemd's ID of the latest attempt

	Phase    Phase
	Began    time.Time
	Attempts int

	// How the latest attempt ended.
	Result           string
	ExitCode, Signal int
}

// Moment is a time by the clocks of the journal.
type Moment struct {
	Boot   string
	Uptime time.Duration
	Time   time.Time
}

// Phase is where a service's run stands.
type Phase string

// The phases of a run.
const (
	Idle       Phase = ""
	Started    Phase = "started"
	Stopping   Phase = "stopping"
	Failed     Phase = "failed" // an attempt has, and a restart may follow
	Restarting Phase = "restarting"
)

// IsWatched reports whether the circuit follows a timer.
func (w *Watch) IsWatched() bool { return w.Unit != "" }

// IsTimerName reports whether a name has the form of a timer's.
func IsTimerName(name string) bool { return strings.HasPrefix(name, TimerPrefix) }

// hungRun gives the run that is going if a pass has found it too long, and otherwise none.
func (w *Watch) hungRun() []Run {
	if w.Limit == 0 {
		return nil
	}
	return []Run{{ID: uint64(w.Began.UnixNano()), Started: w.Began, Slow: w.Limit, State: Running}}
}

// RecordTimer stores what a pass has found of a timer, with at most one run. It changes nothing if
// the circuit has been changed by another pass since this one read it. A run is thus stored in the
// same change as the progress that includes it, and is neither lost nor recorded twice.
type RecordTimer struct {
	Finish           // its Result is blank if there is no run; its Timetable and Grace are always set
	Ended  time.Time // of the run
	Watch  Watch     // with the Serial that was read

	Stalled time.Time // since when, if Watch.IsStalled
}

// attemptsUntilDue is how many attempts systemd makes by default. A service that restarts for ever
// has no run that fails, so it is due once it has failed more often.
const attemptsUntilDue = 5

func (op *RecordTimer) apply(ev *Event, now time.Time) {
	before := ev.Circuit.Timer
	if op.Watch.Serial != before.Serial {
		return
	}
	c := &ev.Circuit
	if s := c.scheduleWith(op.Timetable, op.Grace, now); s != c.Schedule || op.Watch != before {
		ev.edit(now)
		c.Schedule, c.Timer, c.Job, c.Observed = s, op.Watch, Job{Kind: Timer}, true
		c.Timer.Serial++
	}
	if op.Result.Outcome != "" {
		op.recordRun(ev, now)
		return
	}

	owed := c.Schedule.Owed
	switch isLooping := op.Watch.Attempts > attemptsUntilDue; {
	case op.Watch.IsStalled && owed.IsZero():
		ev.edit(now).Schedule.owe(Later(Earlier(op.Stalled, now), c.lastMet(now)))
	case isLooping && owed.IsZero():
		ev.edit(now).Schedule.owe(now)
	case before.IsStalled && !op.Watch.IsStalled && !isLooping && op.Watch.Limit == 0 && !c.hasFailed() && !c.Guard.IsSuspect:
		c.waive(now)
		ev.Time, ev.Host = now, op.Host
		ev.tellEnd(EventRecovered, &op.Caller)
	}
}

func (op *RecordTimer) recordRun(ev *Event, now time.Time) {
	c, f, ended := ev.edit(now), op.Finish, Earlier(op.Ended, now)
	f.Kind, f.NoPing, f.Policy.Observe = Timer, true, true
	f.Ticket = Ticket{Generation: c.Generation, Trial: f.ID, Began: ended.Add(-f.Result.Duration)}
	if ended.Before(c.LastReset) { // the reset was meant for this run too
		f.Ticket.Late, f.IsTry = true, true
	}
	c.Incident.Hung = nil // a service has one run at a time
	owed := c.Schedule.Owed
	if f.record(ev, ended, now); c.Timer.IsStalled {
		c.Schedule.owe(owed) // a run by hand does not start the timer
	}
	// Neither of these meets a line's schedule.
	if ev.Outcome == Skipped && c.Guard.IsSuspect || ev.Outcome == Ignored && ev.Reason == "" && !f.IsTry {
		c.Schedule.owe(ended)
	}
}

// ReasonTimerGone is the reason of the reset that follows the end of a timer.
const ReasonTimerGone = "its timer is gone"

// RemoveTimer follows the end of a timer. The progress stays, so that no run is recorded
// again if the timer comes back.
type RemoveTimer struct {
	Caller
	Serial int // as it was read
}

func (op *RemoveTimer) apply(ev *Event, now time.Time) {
	w := ev.Circuit.Timer
	if !w.IsWatched() || w.Serial != op.Serial {
		return
	}
	c := ev.edit(now)
	c.Schedule, c.Timer = Schedule{}, Watch{Host: w.Host, Serial: w.Serial + 1}
	c.Timer.Last, c.Timer.Invocation = w.Last, w.Invocation
	(&Reset{Manual: Manual{Caller: op.Caller}}).reset(ev, ReasonTimerGone, now)
}

// SaveCursor keeps a host's place in the journal, in a record of the watchdog's own.
type SaveCursor struct{ Cursor string }

func (op *SaveCursor) apply(ev *Event, now time.Time) {
	if ev.Circuit.Cursor != op.Cursor {
		ev.edit(now).Cursor = op.Cursor
	}
}
