package breaker

import (
	"testing"
	"time"
)

func (r *rig) mute(length time.Duration) Event { return r.do(&Mute{Manual: r.byHand(), For: length}) }

func observing(p *rules) { p.Observe = true }

func TestWhatIsToldAroundAMute(t *testing.T) {
	for name, tt := range map[string]struct {
		before, during, after func(*rig)
		wantDuring, wantAfter string
	}{
		"an outage that lasts, by a pass":     {nil, fails, passes, "", "opened"},
		"an outage that lasts, by a failure":  {nil, fails, fails, "", "opened"},
		"an outage that lasts, by a skip":     {nil, fails, func(r *rig) { r.do(r.asking(overlapping)) }, "", "opened"},
		"an outage that a success leaves":     {func(r *rig) { r.policy.Successes = 2 }, fails, succeeds, "", "opened"},
		"an outage that the next call ends":   {nil, fails, succeeds, "", ""},
		"an outage that began and ended":      {nil, func(r *rig) { r.force(1, 0) }, passes, "", ""},
		"an outage that began and was reset":  {nil, func(r *rig) { r.force(1); r.reset() }, passes, "", ""},
		"an outage that was known":            {fails, func(r *rig) { r.pass(day); r.force(1); r.watchdog() }, passes, "", "reminder"},
		"the end of an outage that was known": {fails, succeeds, passes, "recovered", ""},
		"a reset of an outage that was known": {fails, (*rig).reset, passes, "reset", ""},
		"a second outage":                     {fails, func(r *rig) { r.force(0, 1) }, passes, "recovered", "opened"},
		"a miss that lasts":                   {nil, misses, passes, "", "overdue"},
		"a miss that began and ended":         {nil, func(r *rig) { misses(r); r.force(0) }, passes, "", ""},
		"the end of a miss that was known":    {misses, func(r *rig) { r.force(1, 0) }, passes, "recovered", ""},
		"a miss that became an outage":        {misses, fails, passes, "", "opened"},
	} {
		r := scheduled(firstFailureOpens, observing)
		if tt.before != nil {
			tt.before(r)
		}
		r.delivered(pager)
		r.mute(9 * day)
		tt.during(r)
		equal(t, name+", under the mute", r.delivered(pager), tt.wantDuring)
		r.do(&Resume{r.byHand()})
		tt.after(r)
		equal(t, name+", after it", r.delivered(pager), tt.wantAfter)
	}
}

func fails(r *rig)    { r.force(1) }
func succeeds(r *rig) { r.force(0) }
func passes(r *rig)   { r.watchdog(); r.watchdog() }
func misses(r *rig)   { r.at("05:10"); r.watchdog() }

func TestAMuteEndsByItself(t *testing.T) {
	r := scheduled(firstFailureOpens)
	r.mute(time.Hour)
	r.call(1)
	r.pass(59 * time.Minute)
	equal(t, "a pass just before the end changes it", r.watchdog().Changed, false)
	r.pass(time.Minute)
	r.watchdog()
	r.notify = []Destination{pager, chat}
	r.call(1)
	r.force(0)
	equal(t, "to the pager", r.delivered(pager), "opened recovered")
	equal(t, "to the chat, which only the calls know", r.delivered(chat), "opened recovered")
}

func TestAMuteChangesNothingButAlerts(t *testing.T) {
	plain, muted := scheduled(), scheduled()
	muted.mute(9 * day)
	for _, code := range []int{1, 1, 1, 1, 1, 1, 0, 0} {
		var events [2]Event
		for i, r := range []*rig{plain, muted} {
			r.pass(13 * time.Hour)
			events[i] = r.call(code)
			events[i].Serial = 0
		}
		equal(t, "entry", events[1].Entry, events[0].Entry)
		equal(t, "printed as a reminder", events[1].Reminder, events[0].Reminder)
		equal(t, "due", muted.snapshot().DueAt(), plain.snapshot().DueAt())
	}
	equal(t, "totals", muted.Totals, plain.Totals)
	equal(t, "alerts", muted.delivered(pager), "")
}

func TestAMuteIsPlannedWork(t *testing.T) {
	r := scheduled(firstFailureOpens)
	r.call(1)
	r.mute(2 * day)
	r.pass(day)
	equal(t, "under the mute", r.snapshot().Problem(time.Minute), NoProblem)
	r.hold(0, "")
	equal(t, "with a hold that has no end", r.snapshot().Problem(0), HeldWithNoEnd)
	r.do(&Resume{r.byHand()})
	equal(t, "after both are lifted", r.snapshot().Problem(0), InOutage)
}

func TestAMuteReplacesAnother(t *testing.T) {
	r := scheduled()
	r.mute(day)
	equal(t, "a shorter one, by a pattern, changes it", r.do(&Mute{Manual: r.byHand(), For: time.Hour, KeepLonger: true}).Changed, false)
	equal(t, "a shorter one, by name, replaces", r.mute(time.Hour).Replaced.For, day)
	equal(t, "end", r.Mute.End(), r.now.Add(time.Hour))
	equal(t, "a forgotten circuit is made again", newRig().do(&Mute{For: day}).Changed, false)
}
