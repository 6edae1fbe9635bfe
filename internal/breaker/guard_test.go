package breaker

import (
	"testing"
	"time"
)

// night runs the line at 04:00. The letter says how that goes: w it works, f it fails, s its guard
// says no, p likewise in a periodic line, o its flock is taken, i it succeeds with no work.
func (r *rig) night(how rune) {
	r.at("04:00")
	finish := r.finishing(r.begin(), 0)
	switch how {
	case 'f':
		finish = r.finishing(finish.Ticket, 1)
	case 's', 'p':
		finish.Result.Outcome, finish.Result.Reason, finish.IsPeriodic = Skipped, SkipGuard, how == 'p'
	case 'o':
		finish.Result.Outcome, finish.Result.Reason = Skipped, SkipOverlap
	case 'i':
		finish.Result.Idle = true
	}
	r.do(finish)
}

func TestWhenAGuardsSkipMeetsTheSchedule(t *testing.T) {
	for _, tt := range []struct{ why, nights, overdue string }{
		{"a line that never applies", "sssss", "....."},
		{"too little work to go by", "wwss", "...."},
		{"a mount that is lost", "wwwssw", "...!!."},
		{"its last skip was seven days ago", "swwwwwws", "........"},
		{"it was eight days ago", "swwwwwwws", "........!"},
		{"work counts only since the last skip", "wwswws", "......"},
		{"a success with no work is none", "iiis", "...."},
		{"a periodic line is believed", "wwwpp", "....."},
		{"a skip forgives no failure", "wfssw", ".!!!."},
		{"an overlap meets nothing", "wow", ".!."},
	} {
		r, overdue := scheduled(), ""
		for _, how := range tt.nights {
			r.night(how)
			r.pass(2 * time.Hour)
			overdue += map[bool]string{false: ".", true: "!"}[r.snapshot().Overdue()]
		}
		equal(t, tt.why, overdue, tt.overdue)
	}
}

func TestAWeeklySkipMayComeAnHourLate(t *testing.T) {
	r := scheduled()
	for _, how := range "swwwwww" {
		r.night(how)
	}
	r.pass(25*time.Hour + time.Second)
	r.guardSkip()
	equal(t, "suspect", r.Guard.IsSuspect, false)
}

func TestANewScheduleDoesNotMakeAGuardBelievedAgain(t *testing.T) {
	r := scheduled()
	for _, how := range "wwws" {
		r.night(how)
	}
	r.pass(2 * time.Hour)
	r.reschedule(Timetable{Cron: "59 3 * * *", Zone: "UTC"})
	equal(t, "overdue", r.snapshot().Overdue(), true)
}

func TestAResetMakesAGuardBelievedAgain(t *testing.T) {
	r := scheduled()
	for _, how := range "wwws" {
		r.night(how)
	}
	r.reset()
	r.night('s')
	r.pass(2 * time.Hour)
	equal(t, "overdue", r.snapshot().Overdue(), false)
}

func TestAHoldDoesNotMakeAGuardBelievedAgain(t *testing.T) {
	r := scheduled()
	for _, how := range "wwws" {
		r.night(how)
	}
	r.pass(2 * time.Hour)
	r.do(&PutOnHold{})
	r.pass(time.Minute)
	r.do(&Resume{})
	equal(t, "overdue", r.snapshot().Overdue(), true)
}

func TestAGuardsSkipEndsNoOutage(t *testing.T) {
	r := scheduled()
	for _, how := range "fffss" {
		r.night(how)
	}
	equal(t, "in an outage", r.Outage.Active(), true)
	equal(t, "failures and skips", [2]int{r.Failures, r.Latest.Count}, [2]int{3, 2})
	r.night('w')
	equal(t, "after work", r.Outage.Active(), false)
}
