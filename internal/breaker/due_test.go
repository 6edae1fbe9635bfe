package breaker

import (
	"testing"
	"time"
)

var atBoot = Timetable{Cron: Reboot, Zone: "UTC"}

func (r *rig) reschedule(t Timetable) {
	r.do(&SetSchedule{Timetable: t, Grace: time.Hour, Crontab: "tab", Version: r.Schedule.Version + 1})
}

func (r *rig) guardSkip() {
	r.do(&Finish{Caller: r.caller(), Ticket: r.begin(), Result: Judged{Outcome: Skipped, Reason: SkipGuard}})
}

func (r *rig) due(runs ...Run) string { return r.snapshot(runs...).DueAt().UTC().Format("01-02 15:04") }

func TestOnlyASuccessOrAResetForgivesAFailure(t *testing.T) {
	const kept, moved = "03-02 04:00", "03-03 04:00"
	for name, tt := range map[string]struct {
		then func(*rig)
		want string
	}{
		"a success":               {succeeds, moved},
		"a reset":                 {(*rig).reset, moved},
		"a hold that was lifted":  {func(r *rig) { r.hold(0, ""); r.do(&Resume{r.byHand()}) }, kept},
		"a hold that has run out": {func(r *rig) { r.hold(time.Minute, ""); r.pass(time.Hour) }, kept},
		"a guard skip":            {(*rig).guardSkip, kept},
		"a need":                  {func(r *rig) { r.do(r.asking(func(req *Request) { req.Needs = "db" })) }, kept},
		"other times":             {func(r *rig) { r.reschedule(Timetable{Cron: "@monthly", Zone: "UTC"}) }, kept},
		"another zone":            {func(r *rig) { r.reschedule(Timetable{Cron: nightly.Cron, Zone: "Etc/GMT-1"}) }, kept},
		"a call's own schedule": {func(r *rig) {
			r.do(r.asking(func(req *Request) { req.SetsSchedule, req.Timetable = true, Timetable{Every: 9 * day} }))
		}, kept},
		"a success that was forced past a hold, and then its end": {func(r *rig) {
			r.hold(3*day, "")
			r.force(0)
			r.pass(3 * day)
		}, "03-06 04:00"},
	} {
		r := scheduled()
		r.at("04:00")
		r.call(1)
		r.at("04:10")
		tt.then(r)
		equal(t, name, r.due(), tt.want)
	}
}

func TestAFailureTakesBackWhatWasWaivedWhileItRan(t *testing.T) {
	for name, meanwhile := range map[string]func(*rig){
		"a hold": func(r *rig) { r.hold(0, ""); r.do(&Resume{r.byHand()}) },
		"a skip by --min-interval": func(r *rig) {
			r.do(r.asking(func(req *Request) { req.Policy.MinInterval, req.RunningSince = time.Hour, r.now }))
		},
	} {
		for _, began := range []string{"04:00", "13:00"} { // by cron, and by hand the day before
			r := scheduled()
			r.at(began)
			ticket := r.begin()
			r.pass(time.Minute)
			meanwhile(r)
			r.end(ticket, 1)
			equal(t, name+" in a run at "+began, r.due(), "03-02 04:00")
		}
	}
}

func TestALineAtBootIsDueWhenItFails(t *testing.T) {
	r := scheduled()
	r.reschedule(atBoot)
	r.call(0)
	r.pass(9 * day)
	equal(t, "due after a success", r.snapshot().DueAt(), time.Time{})
	try := r.finishing(r.begin(), 1)
	try.IsTry = true
	r.do(try)
	equal(t, "due after a try by hand", r.snapshot().DueAt(), time.Time{})
	r.at("13:00")
	r.call(1)
	equal(t, "due after a failure", r.snapshot().DueAt(), r.now)
	r.at("14:01")
	r.watchdog()
	r.call(0)
	equal(t, "alerts", r.delivered(pager), "overdue recovered")
	equal(t, "due after that", r.snapshot().DueAt(), time.Time{})

	r = newRig()
	r.call(1)
	r.at("04:05")
	r.reschedule(atBoot)
	equal(t, "due after a failure before the first pass", r.due(), "03-01 04:00")
}

func TestADaemonThatIsRunningAgainAfterABootIsNotDue(t *testing.T) {
	r := scheduled()
	r.reschedule(atBoot)
	r.call(143)
	r.pass(day)
	daemon := Run{Started: r.now, State: Running}
	r.pass(day)
	equal(t, "overdue while it runs", r.snapshot(daemon).Overdue(), false)
	equal(t, "overdue if it does not", r.snapshot().Overdue(), true)
	r.watchdog()
	equal(t, "overdue once that has been told", r.snapshot(daemon).Overdue(), true)
}

func TestAChangeOfZone(t *testing.T) {
	west := Timetable{Cron: nightly.Cron, Zone: "Etc/GMT+5"}
	r := scheduled()
	r.at("04:30")
	r.reschedule(west)
	r.reschedule(nightly)
	equal(t, "a time that was missed", r.due(), "03-02 04:00")
	equal(t, "a time whose run is going", r.due(Run{Started: r.now.Add(-30 * time.Minute), State: Running}), "03-03 04:00")

	r = scheduled()
	r.at("03:00")
	r.reschedule(west)
	equal(t, "a time that is yet to come", r.due(), "03-02 09:00")

	r = scheduled()
	r.hold(3*day, "")
	r.pass(2 * day)
	r.reschedule(west)
	r.pass(day)
	equal(t, "a time under a hold", r.due(), "03-05 09:00")
}

func TestAClockThatWasAheadPutsNothingOff(t *testing.T) {
	const next, atOnce = "03-06 04:00", "03-05 12:00"
	for name, tt := range map[string]struct {
		whileAhead func(*rig)
		want       string
	}{
		"a new schedule":      {func(r *rig) { r.reschedule(Timetable{Cron: "0 4 * * 0-6", Zone: "UTC"}) }, next},
		"a success":           {succeeds, next},
		"a reset":             {(*rig).reset, next},
		"a guard skip":        {(*rig).guardSkip, next},
		"a hold":              {func(r *rig) { r.hold(time.Hour, "") }, next},
		"a mute":              {func(r *rig) { r.force(0); r.mute(time.Hour) }, next},
		"a failure":           {func(r *rig) { r.force(0); r.at("04:00"); r.force(1) }, atOnce},
		"a failure at a boot": {func(r *rig) { r.reschedule(atBoot); r.force(1) }, atOnce},
	} {
		r := scheduled()
		r.pass(369 * day)
		tt.whileAhead(r)
		r.now = time.Date(2026, 3, 5, 12, 0, 0, 0, time.UTC)
		equal(t, name+": the first pass afterwards tells", r.watchdog().Alerted, false)
		equal(t, name+": the second changes it", r.watchdog().Changed, false)
		r.at("05:10")
		r.watchdog()
		equal(t, name, r.delivered(pager), "overdue")
		equal(t, name, r.due(), tt.want)
		r.pass(400 * day)
		equal(t, name+", once the clock is there again", r.due(), tt.want)
	}
}

func TestASmallStepBackDoesNotAskForARunAgain(t *testing.T) {
	r := scheduled()
	for range 2 {
		r.at("04:00")
		r.call(0)
	}
	r.pass(-2 * time.Hour)
	for range 24 {
		r.watchdog()
		r.pass(time.Hour)
	}
	equal(t, "alerts", r.delivered(pager), "")
}

func TestTheAlertsOfOneIncidentSaySo(t *testing.T) {
	for name, story := range map[string]func(*rig){
		"a miss and then an outage": func(r *rig) { misses(r); r.force(1) },
		"an outage and then a miss": func(r *rig) { r.at("04:30"); r.force(1); misses(r) },
	} {
		r := scheduled(firstFailureOpens)
		story(r)
		r.pass(day)
		r.watchdog()
		r.force(0, 1)
		alerts := r.queue(pager.ID).Alerts
		for i, a := range alerts {
			equal(t, name+": "+a.Event+" is of the first", a.Incident.Equal(alerts[0].Incident), i < len(alerts)-1)
		}
	}
}
