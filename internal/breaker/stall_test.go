package breaker

import (
	"strings"
	"testing"
	"time"
)

func TestAStallIsNews(t *testing.T) {
	for name, inVain := range map[string]func(*rig) Event{
		"overlap":      func(r *rig) Event { return r.do(r.asking(overlapping)) },
		"exit code 75": func(r *rig) Event { return r.call(75) },
	} {
		for _, quiet := range []bool{false, true} {
			r := newRig(func(p *rules) { p.IgnoreExit[75], p.quiet = true, quiet })
			r.notify = []Destination{pager}
			r.call(0)
			printed := 0
			for hour := range 50 {
				r.pass(time.Hour)
				if inVain(r).Reminder {
					printed++
				}
				equal(t, name+" is a problem", r.snapshot().Problem(0) == NoProgress, hour >= 24)
			}
			if reason := r.queue(pager.ID).Alerts[0].Reason; !strings.Contains(reason, name) {
				t.Errorf("the reason for %s is %q", name, reason)
			}
			r.call(0)
			equal(t, name+" prints", printed, 2)
			equal(t, name+" sends", r.delivered(pager), "reminder reminder")
			equal(t, "after a success", r.snapshot().Problem(0), NoProblem)
		}
	}
}

func TestWhatEndsAStall(t *testing.T) {
	for name, tt := range map[string]struct {
		then  func(*rig)
		lasts bool
	}{
		"a failure":                    {func(r *rig) { r.call(1) }, false},
		"a hold":                       {func(r *rig) { r.hold(time.Hour, "") }, false},
		"a reset":                      {(*rig).reset, false},
		"--remind 0":                   {func(r *rig) { r.policy.Remind = 0; r.do(r.asking(overlapping)) }, false},
		"a success":                    {func(r *rig) { r.call(0) }, false},
		"a skip for some other reason": {func(r *rig) { r.do(r.asking(func(req *Request) { req.Needs = "db" })) }, true},
	} {
		r := newRig()
		r.do(r.asking(overlapping))
		r.pass(day)
		r.do(r.asking(overlapping))
		tt.then(r)
		equal(t, "stalled after "+name, r.Stall.Lasting, tt.lasts)
	}
}

func TestANightlyJobIsRemindedEveryNight(t *testing.T) {
	r := newRig(firstFailureOpens, func(p *rules) { p.Observe, p.quiet, p.onlyChanges = true, true, true })
	r.notify = []Destination{pager}
	r.call(1)
	for range 4 {
		r.pass(day - time.Second)
		equal(t, "printed", r.call(1).Reminder, true)
	}
	r.pass(11 * time.Hour)
	equal(t, "printed before half of --remind", r.call(1).Reminder, false)
	equal(t, "alerts", r.delivered(pager), "opened reminder reminder reminder reminder")
}
