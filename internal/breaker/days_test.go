package breaker

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// A job that is failing or missing is told by the first pass after its grace, unless it is held or
// muted. One that is healthy is never told.
func TestRandomDays(t *testing.T) {
	for _, trouble := range []int{5, 20, 50} {
		t.Run(fmt.Sprintf("%d%% of runs go wrong", trouble), rapid.MakeCheck(func(t *rapid.T) {
			w := newWorld(t, trouble)
			for range 5 * 24 {
				w.hour()
			}
		}))
	}
}

// world is a job with its cron, its watchdog and a person who meddles. What it expects is worked out from
// what it did, hour by hour, and never from a schedule or the circuit.
type world struct {
	*rig
	t       *rapid.T
	trouble int // the percentage of runs that go wrong
	diary   []string

	hours   []int // cron starts the job at these
	zone    int   // in hours east of UTC
	version uint64
	going   *Finish

	wanted      time.Time // when cron was first to start the job, since it last did its work or was let off
	succeeded   time.Time
	failed      bool // a run has failed since the last success or reset
	held, muted pause
	knows       bool // the pager's last alert was bad news
	knowsOutage bool // and it has heard of an opening since the last good news
}

type pause struct{ from, until time.Time }

func (p pause) covers(now time.Time) bool { return now.Before(p.until) }

const worldGrace = 30 * time.Minute

func newWorld(t *rapid.T, trouble int) *world {
	w := &world{t: t, trouble: trouble, rig: newRig(func(p *rules) {
		p.Threshold, p.Observe = rapid.IntRange(1, 3).Draw(t, "threshold"), rapid.Bool().Draw(t, "observe")
		p.Remind = rapid.SampledFrom([]time.Duration{0, 3 * time.Hour, day}).Draw(t, "remind")
	})}
	w.notify = []Destination{pager}
	w.minute(50)
	w.newTimes()
	return w
}

// roll gives a number below n. Unlike rapid's ranges, it favours none.
func (w *world) roll(n int) int {
	const spread = 0x9e3779b97f4a7c15
	return int((rapid.Uint64().Draw(w.t, "dice") + uint64(len(w.diary)) + uint64(w.now.Unix())) * spread >> 33 % uint64(n))
}

func (w *world) minute(m time.Duration) { w.now = w.now.Truncate(time.Hour).Add(m * time.Minute) }

func (w *world) note(format string, args ...any) {
	w.diary = append(w.diary, w.now.Format("01-02 15:04 ")+fmt.Sprintf(format, args...))
}

func (w *world) fail(format string, args ...any) {
	w.t.Fatalf("%s\n%s: %s\n%+v", strings.Join(w.diary, "\n"), w.now.Format("01-02 15:04"), fmt.Sprintf(format, args...), w.Circuit)
}

// hour has a run end before the person comes, or after that, or after the grace.
func (w *world) hour() {
	ends := w.roll(3)
	endRun := func(stage int, minute time.Duration) {
		if w.minute(minute); stage == ends && w.going != nil {
			w.endRun()
		}
	}
	odds := 12
	if w.tick() {
		w.startRun()
		odds = 2 // what a person does matters most around a run
	}
	endRun(0, 2)
	w.minute(10)
	w.review()
	w.minute(20)
	if w.roll(odds) == 0 {
		w.meddle()
	}
	endRun(1, 22)
	w.minute(35)
	w.review()
	endRun(2, 40)
	w.minute(50)
	w.review()
	if w.roll(40) == 0 {
		w.stepClock()
	}
}

// tick moves on to the next full hour, and reports whether it is one of the job's.
func (w *world) tick() bool {
	w.minute(60)
	if !slices.Contains(w.hours, (w.now.Hour()+w.zone+24)%24) {
		return false
	}
	// A hold lets the job off its times, unless it has failed.
	if w.wanted.IsZero() && (w.failed || !w.held.covers(w.now)) {
		w.wanted = w.now
	}
	return true
}

func (w *world) startRun(changes ...func(*Request)) {
	result := Judged{Outcome: Success}
	if isWrong := w.roll(100) < w.trouble; isWrong && w.roll(2) == 0 {
		w.note("is not started")
		return
	} else if isWrong {
		result = Judged{Outcome: Failure, ExitCode: 1}
	} else if w.roll(5) == 0 {
		result = Judged{Outcome: Skipped, Reason: SkipGuard}
	}
	ask := w.asking(changes...)
	ev := w.do(ask)
	w.note("is called: %s", ev.Reason)
	if ev.Verdict == Admit {
		w.going = &Finish{Caller: ask.Caller, Ticket: ev.Ticket, Result: result, IsPeriodic: true}
	}
	w.listen()
}

func (w *world) endRun() {
	run := w.going
	w.going = nil
	w.do(run)
	w.note("ends: %s", run.Result.Outcome)
	switch outcome := run.Result.Outcome; {
	case outcome == Failure:
		// The time that the run was for is not met, though a hold came while it was going.
		if w.failed = true; w.wanted.IsZero() && run.Ticket.Began.Minute() == 0 && !w.LastReset.After(run.Ticket.Began) {
			w.wanted = run.Ticket.Began
		}
	case outcome == Success:
		w.wanted, w.succeeded, w.failed = time.Time{}, w.now, false
	case !w.Outage.Active():
		w.letOff()
	}
	w.listen()
}

func (w *world) meddle() {
	length := time.Duration(1+w.roll(30))*time.Hour + 5*time.Minute
	switch choice := w.roll(8); {
	case choice == 0:
		w.note("hold for %v", length)
		w.hold(length, "")
		w.held = pause{w.now, w.now.Add(length)}
		w.letOff()
	case choice == 1:
		w.note("mute for %v", length)
		w.mute(length)
		w.muted = pause{w.now, w.now.Add(length)}
	case choice == 2:
		w.note("resume")
		w.do(&Resume{w.byHand()})
		w.held, w.muted = pause{}, pause{}
	case choice == 3:
		w.note("reset")
		w.reset()
		w.wanted, w.failed, w.held = time.Time{}, false, pause{}
	case choice == 4:
		w.zone = w.roll(21) - 10
		w.note("zone %+d", w.zone)
	case w.going != nil: // the rest would be a second run, or take the time that this one is for
	case choice == 5:
		w.newTimes()
	default:
		if w.startRun(forced); w.going != nil {
			w.minute(21)
			w.endRun()
		}
	}
	w.review()
}

// letOff forgives a time that was missed, but no failure.
func (w *world) letOff() {
	if !w.failed {
		w.wanted = time.Time{}
	}
}

func (w *world) newTimes() {
	hours := slices.Compact([]int{w.roll(24), w.roll(24), w.roll(24)}[w.roll(3):])
	if !slices.Equal(hours, w.hours) {
		w.hours, w.version = hours, w.version+1
		w.note("times %v", hours)
		w.letOff()
	}
	w.review()
}

// stepClock sets the clock forward, over times that the job then misses, or back.
func (w *world) stepClock() {
	hours := 1 + w.roll([]int{3, 50, 2000}[w.roll(3)])
	if w.roll(2) == 0 {
		w.note("clock +%dh", hours)
		for range hours {
			w.tick()
		}
		w.minute(50)
		w.review()
		return
	}
	before := w.now
	w.pass(-time.Duration(hours) * time.Hour)
	if ahead := w.succeeded.Sub(w.now); ahead > 0 && ahead <= 3*time.Hour {
		w.pass(-3 * time.Hour) // cron would not repeat that run, and this one repeats them all
	}
	w.note("the clock has gone back")
	w.succeeded = Earlier(w.succeeded, w.now)
	for _, p := range []*pause{&w.held, &w.muted} {
		if !p.covers(before) {
			*p = pause{}
		} else if p.from.After(w.now) {
			*p = pause{w.now, w.now.Add(p.until.Sub(p.from))}
		}
	}
	if w.wanted.After(w.now) {
		w.wanted = w.now
		w.letOff()
	}
	w.review()
}

// review is a pass of the watchdog.
func (w *world) review() {
	fields := strings.ReplaceAll(strings.Trim(fmt.Sprint(w.hours), "[]"), " ", ",")
	timetable := Timetable{Cron: "0 " + fields + " * * *", Zone: fmt.Sprintf("Etc/GMT%+d", -w.zone)}
	w.do(&SetSchedule{Timetable: timetable, Grace: worldGrace, Crontab: "tab", Version: w.version})
	s := w.snapshot()
	if w.going != nil {
		s.Runs = []Run{{ID: w.going.ID, Started: w.going.Ticket.Began, State: Running}}
	}
	w.passOver(s)
	w.listen()

	isExcused := w.held.covers(w.now) || w.muted.covers(w.now)
	if w.isLate() && !isExcused && !w.knows {
		w.fail("nobody knows that it was wanted at %v", w.wanted)
	}
	if w.Outage.Active() && !w.muted.covers(w.now) && !w.knowsOutage {
		w.fail("nobody knows of the outage")
	}
}

// isLate reports whether the job is failing or missing beyond its grace.
func (w *world) isLate() bool {
	isWorking := w.going != nil && !w.failed && w.going.Ticket.Began.Equal(w.wanted)
	return !w.wanted.IsZero() && w.now.Sub(w.wanted) > worldGrace && !isWorking
}

// listen takes the pager's alerts, and checks that each is true.
func (w *world) listen() {
	alerts := w.queue(pager.ID).Alerts
	w.delivered(pager)
	for _, a := range alerts {
		w.note("told: %s", a.Event)
		isEnd := a.Event == EventRecovered || a.Event == EventReset
		switch {
		case isEnd && !w.knows:
			w.fail("an end of nothing")
		case a.Event == EventRecovered && w.failed:
			w.fail("recovered, though it has failed")
		case isEnd:
			w.knows, w.knowsOutage = false, false
		case w.muted.covers(w.now):
			w.fail("told under a mute")
		case a.State == Held && a.Event == EventReminder && w.held.covers(w.now):
			// Even a healthy job's hold is not to be forgotten.
		case !w.failed && !w.isLate() && !w.Outage.Active():
			w.fail("told of a healthy job")
		default:
			w.knows, w.knowsOutage = true, w.knowsOutage || a.Event == EventOpened
		}
	}
}
