package breaker

import (
	"slices"
	"strings"
	"testing"
	"time"

	"cb/internal/schedule"
)

var pager, chat = Destination{ID: 1, Label: "pager"}, Destination{ID: 2, Label: "chat"}

var nightly = Timetable{Cron: "0 4 * * *", Zone: "UTC"}

// scheduled is a rig whose circuit a watchdog found at noon, in a line for 04:00.
func scheduled(changes ...func(*rules)) *rig {
	r := newRig(changes...)
	r.notify = []Destination{pager}
	r.pass(8 * time.Hour)
	r.do(&SetSchedule{Timetable: nightly, Grace: time.Hour, Crontab: "tab", Version: 1})
	return r
}

// at moves the clock on to the next such time of day.
func (r *rig) at(clock string) {
	t, _ := time.Parse("15:04", clock)
	next := r.now.Truncate(day).Add(t.Sub(t.Truncate(day)))
	if !next.After(r.now) {
		next = next.Add(day)
	}
	r.now = next
}

// watchdog makes a pass that finds these runs going.
func (r *rig) watchdog(runs ...Run) Event { return r.passOver(r.snapshot(runs...)) }

func (r *rig) passOver(s *Snapshot) Event {
	if !s.NeedsReview() {
		return Event{}
	}
	return r.do(&Review{Caller: r.caller(), Runs: s.Going(), Hung: s.Hung()})
}

func (r *rig) snapshot(runs ...Run) *Snapshot {
	return &Snapshot{Circuit: r.Circuit, Runs: runs, Now: r.now}
}

// delivered empties the queue of a destination, and gives the events that were in it.
func (r *rig) delivered(to Destination) string {
	var events []string
	for _, a := range r.queue(to.ID).Alerts {
		events = append(events, a.Event)
		r.do(&Delivery{Destination: to.ID, Alert: a.ID})
	}
	return strings.Join(events, " ")
}

func TestWhatMovesTheDueTime(t *testing.T) {
	for name, tt := range map[string]struct {
		then func(*rig)
		want string // the circuit got its schedule on the 1st at noon
	}{
		"nothing":                     {func(*rig) {}, "02 04:00"},
		"a success":                   {func(r *rig) { r.at("04:00"); r.call(0) }, "03 04:00"},
		"one by a clock that is slow": {func(r *rig) { r.at("04:00"); r.pass(-3 * time.Second); r.call(0) }, "03 04:00"},
		"a failure":                   {func(r *rig) { r.at("04:00"); r.call(1) }, "02 04:00"},
		"an overlap":                  {func(r *rig) { r.at("04:00"); r.do(r.asking(overlapping)) }, "02 04:00"},
		"a need": {func(r *rig) {
			r.at("04:00")
			r.do(r.asking(func(req *Request) { req.Needs = "db" }))
			r.force(1)
		}, "03 04:00"},
		"a reset":                 {func(r *rig) { r.at("09:00"); r.reset() }, "03 04:00"},
		"a hold that is going on": {func(r *rig) { r.hold(3*day, "") }, "05 04:00"},
		"a hold that has run out": {func(r *rig) { r.hold(3*day, ""); r.pass(9 * day); r.call(1) }, "05 04:00"},
		"a hold that was lifted": {func(r *rig) {
			r.hold(30*day, "")
			r.pass(day)
			r.do(&Resume{r.byHand()})
			r.call(1)
		}, "03 04:00"},
		"another grace": {func(r *rig) {
			r.pass(day)
			r.do(&SetSchedule{Timetable: nightly, Grace: day, Crontab: "tab", Version: 2})
		}, "02 04:00"},
		"other times": {func(r *rig) {
			r.pass(day)
			r.do(&SetSchedule{Timetable: Timetable{Cron: "0 9 * * *; 0 5 * * *", Zone: "UTC"}, Crontab: "tab", Version: 2})
		}, "03 05:00"},
		"a clock that was years ahead": {func(r *rig) {
			r.pass(999 * day)
			r.reset()
			r.pass(-999 * day)
			r.call(0)
			r.pass(5 * day)
		}, "02 04:00"},
	} {
		r := scheduled()
		tt.then(r)
		equal(t, name, r.snapshot().DueAt().Format("02 15:04"), tt.want)
	}
}

func TestARunExcusesOnlyIfItBeganInTime(t *testing.T) {
	r := scheduled()
	r.at("04:59")
	inTime := Run{Started: r.now, State: Running}
	r.at("05:01")
	late, lost := Run{Started: r.now, State: Running}, Run{Started: inTime.Started, State: Lost}
	equal(t, "overdue", [3]bool{r.snapshot(inTime).Overdue(), r.snapshot(late).Overdue(), r.snapshot(lost).Overdue()}, [3]bool{false, true, true})
	r.pass(day)
	equal(t, "once it has hung for a day", r.snapshot(inTime).Problem(0), IsOverdue)
}

func TestAJobThatHangsEveryTimeBecomesOverdue(t *testing.T) {
	r := scheduled()
	var hung []Run
	var overdue [5]bool
	for night := range overdue {
		r.at("04:00")
		hung = append(hung, Run{Started: r.now, State: Running})
		r.at("06:00")
		overdue[night] = r.snapshot(hung...).Overdue()
	}
	equal(t, "each morning", overdue, [5]bool{false, false, false, true, true})
	r.do(&Review{Caller: r.caller(), Runs: hung})
	equal(t, "the run that the alert names", r.queue(pager.ID).Alerts[0].RunningSince, hung[0].Started)
}

func TestAScheduleThatCannotBeReadIsAProblem(t *testing.T) {
	r := scheduled()
	r.Schedule.Zone = "Mars/Base"
	equal(t, "problem", r.snapshot().Problem(0), ScheduleUnreadable)
}

func TestWhoseScheduleWins(t *testing.T) {
	hourly, byCall := Timetable{Cron: "@hourly", Zone: "UTC"}, Timetable{Every: day}
	r := scheduled()
	line := func(crontab string, version uint64) Event {
		return r.do(&SetSchedule{Timetable: hourly, Grace: time.Hour, Crontab: crontab, Version: version})
	}
	equal(t, "a second crontab changes it", line("other", 2).Changed, false)
	equal(t, "a table changes it", line("", 2).Changed, false)
	equal(t, "a second crontab removes it", r.do(&RemoveSchedule{Crontab: "other"}).Changed, false)

	r.do(r.asking(func(req *Request) { req.SetsSchedule, req.Timetable = true, byCall }))
	r.call(0)
	equal(t, "the same line changes it", line("tab", 1).Changed, false)
	equal(t, "after a call with a schedule", r.Schedule.Timetable, byCall)
	line("tab", 2)
	equal(t, "after the line is edited", r.Schedule.Timetable, hourly)
	equal(t, "idle", r.Idle(day, nil, r.now.Add(9*day)), false)

	r.force(1, 1, 1)
	r.do(&RemoveSchedule{Caller: r.caller(), Crontab: "tab", Reset: true})
	equal(t, "after the line is gone", r.Schedule, Schedule{})
	equal(t, "the alert says why", r.queue(pager.ID).Alerts[1].LineGone, true)
	equal(t, "alerts", r.delivered(pager), "opened reset")
}

func TestAFailureIsStillDueWhenItsLineComesBack(t *testing.T) {
	for _, code := range []int{0, 1} {
		r := scheduled()
		line := SetSchedule{Timetable: r.Schedule.Timetable, Grace: r.Schedule.Grace, Crontab: "tab", Version: 1}
		r.at("04:00")
		r.call(1)
		r.at("04:10")
		r.do(&RemoveSchedule{Crontab: "tab"})
		r.at("05:10")
		equal(t, "overdue with no line", r.snapshot().Overdue(), false)
		r.call(code)
		r.do(&line)
		equal(t, "overdue once the line is back", r.snapshot().Overdue(), code != 0)
	}
}

func TestAMissIsToldOnceAndThenRecovers(t *testing.T) {
	r := scheduled()
	r.at("05:00")
	equal(t, "within the grace", r.watchdog().Changed, false)
	r.at("05:10")
	equal(t, "printed", r.watchdog().Reminder, true)
	r.at("05:00")
	equal(t, "a second pass", r.watchdog().Changed, false)

	r.notify = []Destination{pager, chat}
	equal(t, "printed for a new destination", r.watchdog().Reminder, false)
	r.at("05:10")
	equal(t, "printed a day later", r.watchdog().Reminder, true)

	r.notify = nil
	equal(t, "the miss that a success ends", r.call(0).Overdue.Format("02 15:04"), "02 04:00")
	r.call(0)
	equal(t, "to the pager", r.delivered(pager), "overdue reminder recovered")
	equal(t, "to the chat", r.delivered(chat), "overdue recovered")
}

func TestAMissAndAnOutageAreOneStory(t *testing.T) {
	for threshold, want := range map[int]string{1: "opened reminder reminder reminder recovered", 3: "overdue reminder opened reminder recovered"} {
		r := scheduled(func(p *rules) { p.Threshold, p.Observe = threshold, true })
		for _, code := range []int{1, 1, 1, 1, 0} {
			r.at("04:00")
			r.call(code)
			for range 6 * 23 {
				r.pass(10 * time.Minute)
				r.watchdog()
			}
		}
		equal(t, "alerts", r.delivered(pager), want)
	}
}

func TestAMissPromisesNoNextTry(t *testing.T) {
	r := scheduled(func(p *rules) { p.Threshold = 1 })
	r.at("06:00")
	r.call(1)
	r.notify = []Destination{chat}
	r.watchdog()
	equal(t, "next try", r.queue(chat.ID).Alerts[0].RetryAt, time.Time{})
}

// Each job runs for a year, with a watchdog's pass just before and just after each run's grace
// is over. At every run, a copy of the circuit misses it.
func TestAYearOfJobs(t *testing.T) {
	for _, zoneName := range []string{"Europe/Berlin", "America/New_York", "Australia/Lord_Howe"} {
		zone, err := schedule.LoadZone(zoneName)
		if err != nil {
			t.Skip(err)
		}
		for _, fields := range []string{"30 2 * * *", "@hourly", "0 4 * * mon-fri"} {
			cron, _ := schedule.Parse(fields)
			r := newRig()
			r.notify = []Destination{pager}
			const grace = 20 * time.Minute
			r.do(&SetSchedule{Timetable: Timetable{Cron: fields, Zone: zoneName}, Grace: grace, Crontab: "tab"})
			r.pass(time.Minute)
			for end := r.now.Add(365 * day); r.now.Before(end) && !t.Failed(); {
				due := cron.Next(r.now, zone)
				missed := *r
				var printed []bool
				for _, late := range []time.Duration{grace, grace + time.Minute, grace + 2*time.Minute} {
					missed.now = due.Add(late)
					printed = append(printed, missed.watchdog().Reminder)
				}
				missed.now = cron.Next(due, zone)
				missed.call(0)
				if got := missed.delivered(pager); got != "overdue recovered" || !slices.Equal(printed, []bool{false, true, false}) {
					t.Errorf("%s in %s, missed at %v: alerts %q, printed %v", fields, zone, due, got, printed)
				}

				r.now = due.Add(time.Duration(due.Unix()%7-3) * time.Second) // the clocks differ
				early := r.watchdog()
				r.call(0)
				r.now = due.Add(grace + time.Minute)
				if early.Changed || r.watchdog().Changed {
					t.Errorf("%s in %s: a false alarm about %v", fields, zone, due)
				}
			}
		}
	}
}
