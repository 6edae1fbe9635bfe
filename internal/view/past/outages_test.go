package past_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/internal/test/testbed/example"
	"cb/internal/view/past"
)

// nights plays a job that is due at 04:00, with a letter for each night: a success (.), a failure
// (x), a timeout (t) or no call (space). A watchdog looks at noon.
func nights(story string, threshold int) (*example.Circuit, time.Time) {
	c := example.New("job", threshold)
	c.SetTimes("0 4 * * *", start.Add(-time.Hour))
	results := map[rune]breaker.Judged{'.': good, 'x': bad, 't': {Outcome: breaker.Failure, Reason: breaker.TimedOut, ExitCode: 124}}
	noon := start
	for i, night := range story {
		at := start.Add(time.Duration(i) * day)
		if night != ' ' {
			c.Call(at.Add(time.Second), results[night])
		}
		noon = at.Add(8 * time.Hour)
		c.Watch(noon)
	}
	return c, noon
}

func outagesOf(s *past.Summary) (told []string) {
	for _, o := range s.Outages {
		told = append(told, fmt.Sprint(o.Kind, " ", o.Cause, " ", o.Length(s.Circuit.Now).Round(time.Hour).Hours()))
	}
	return told
}

func TestMissedNights(t *testing.T) {
	for story, want := range map[string]struct {
		outages  []string
		missed   int
		calendar string
	}{
		".     .":  {[]string{"overdue not-run 120"}, 5, ".ooooo."},
		".  ":      {[]string{"overdue not-run 32"}, 2, ".oo"},
		".xxx   ":  {[]string{"failing exit 128"}, 3, ".###ooo"},
		".xxxxxx":  {[]string{"failing exit 128"}, 0, ".######"},
		".  t .":   {[]string{"failing timeout 96"}, 3, ".oo#o."},
		".xxtx.":   {[]string{"failing timeout 96"}, 0, ".####."},
		". . .x..": {[]string{"overdue not-run 24", "overdue not-run 24", "failing exit 24"}, 2, ".o.o.#.."},
	} {
		c, now := nights(story, 3)
		s, calendar := c.Summary(firstDay, now), ""
		for _, grade := range s.Calendar().Grades {
			calendar += string(" -.x=o#"[grade])
		}
		equal(t, story, []any{outagesOf(s), s.Total.Missed, calendar, len(s.Days)}, []any{want.outages, want.missed, want.calendar, len(story)})
	}
}

func TestNothingIsMissedUnlessAWatchdogFoundIt(t *testing.T) {
	c, _ := nights(".", 1)
	c.Call(start.Add(3*day), bad)
	c.Call(start.Add(6*day), good)
	s := c.Summary(firstDay, start.Add(9*day))
	equal(t, "outages and missed", []any{outagesOf(s), s.Total.Missed}, []any{[]string{"failing exit 72"}, 0})
}

func TestAPeriodThatHasEndedHasOnlyItsOwnPart(t *testing.T) {
	c, now := nights(".     .x.", 3)
	s := c.SummaryOf(past.Period{First: firstDay + 2, Last: firstDay + 3}, now)
	equal(t, "figures", []any{outagesOf(s), s.OutageTime, s.Total.Missed, s.Total.Calls()}, []any{[]string{"overdue not-run 120"}, 2 * day, 2, 0})
}

func TestWhatWasMissedOutlastsANewScheduleAndAReset(t *testing.T) {
	c, now := nights(".  ", 3)
	c.SetTimes("0 */6 * * *", now.Add(time.Hour))
	c.Do(&breaker.Reset{}, now.Add(14*time.Hour)) // after 18:00 and midnight
	s := c.Summary(firstDay, now.Add(15*time.Hour))
	equal(t, "missed, and the end", []any{s.Total.Missed, s.Outages[0].EndedBy}, []any{4, "reset"})
}

func TestARunThatIsRecordedLateWasNotMissed(t *testing.T) {
	c, _ := nights(". ", 3)
	by := c.Caller()
	ticket := c.Do(&breaker.Request{Caller: by, Prepared: true}, start.Add(2*day)).Ticket
	c.Do(&breaker.Request{Caller: c.Caller(), Overlap: "the run"}, start.Add(4*day))

	going := &breaker.Snapshot{Circuit: c.Circuit, Runs: []breaker.Run{{Started: ticket.Began}}, Now: start.Add(4*day + time.Hour)}
	period := past.Period{First: firstDay, Last: firstDay + 9}
	equal(t, "missed while it runs", past.Summarise(going, past.Kept{}, period).Total.Missed, 2)
	c.Do(&breaker.Finish{Caller: by, Ticket: ticket, Result: good}, going.Now)
	equal(t, "missed once it has ended", c.SummaryOf(period, going.Now).Total.Missed, 2)
}

func TestARunThatHangsIsAnOutageFromWhenItShouldHaveEnded(t *testing.T) {
	for want, result := range map[string]breaker.Judged{"overdue hung 4": good, "failing exit 4": bad} {
		c := example.New("job", 3)
		c.Call(start.Add(-day), good)
		by := c.Caller()
		ticket := c.Do(&breaker.Request{Caller: by, Prepared: true}, start).Ticket
		hung := []breaker.Run{{ID: by.ID, Started: start, Ticket: ticket, Limit: time.Hour}}
		c.Do(&breaker.Review{Runs: hung, Hung: hung}, start.Add(2*time.Hour))
		c.Do(&breaker.Finish{Caller: by, Ticket: ticket, Result: result}, start.Add(5*time.Hour))
		equal(t, "outages", outagesOf(c.Summary(firstDay, start.Add(5*time.Hour))), []string{want})
	}
}

func TestAGuardEndsAMissAndIsACall(t *testing.T) {
	c, _ := nights(".  ", 3)
	c.Call(start.Add(3*day), breaker.Judged{Outcome: breaker.Skipped, Reason: breaker.SkipGuard})
	s := c.Summary(firstDay, start.Add(3*day+5*time.Hour))
	equal(t, "outages and missed", []any{outagesOf(s), s.Total.Missed}, []any{[]string{"overdue not-run 48"}, 2})
}

func TestMissedTimesOfAnInterval(t *testing.T) {
	c := example.New("job", 3)
	c.Do(&breaker.SetSchedule{Timetable: breaker.Timetable{Every: 6 * time.Hour}, Grace: time.Hour, Version: 1}, start)
	c.Watch(start.Add(8 * time.Hour))
	c.Call(start.Add(day+time.Minute), good)
	equal(t, "missed", c.Summary(firstDay, start.Add(2*day)).Total.Missed, 3)
}

// The job is due every ten minutes, with an hour's grace, and a watchdog looks just after each time.
func TestOutagesAndMissedTimesEqualARecount(t *testing.T) {
	const step, steps = 10 * time.Minute, 1000
	for seed := range uint64(12) {
		dice, c := rand.New(rand.NewPCG(seed, 0)), example.New("job", 1+int(seed%3)*4)
		c.Policy.Observe = true
		c.SetTimes("*/10 * * * *", start.Add(-time.Minute))
		var count int
		var covered time.Duration
		var uncalled []time.Time // since the last success
		var found bool
		missed, story := map[breaker.Date]int{}, ""
		for i := 0; i < steps || c.Incident.Kind != ""; i++ {
			if story == "" || dice.IntN(30) == 0 {
				story = []string{".", "..x", "x", " ", "x ", ". x"}[dice.IntN(6)]
			}
			at := start.Add(time.Duration(i) * step)
			switch since := c.Incident.Since; story[dice.IntN(len(story))] {
			case ' ':
				uncalled = append(uncalled, at)
			case 'x':
				c.Call(at, bad)
			default:
				if c.Call(at, good); !since.IsZero() {
					count, covered = count+1, covered+at.Sub(since)
				}
				for _, time := range uncalled {
					if found {
						missed[breaker.DateOf(time)]++
					}
				}
				uncalled, found = nil, false
			}
			c.Watch(at.Add(time.Minute))
			found = found || !c.Incident.Missed.IsZero()
		}
		s, got := c.Summary(firstDay, c.LastCall.Add(time.Minute)), map[breaker.Date]int{}
		for _, d := range s.Days {
			if d.Missed > 0 {
				got[d.Date] = d.Missed
			}
		}
		equal(t, fmt.Sprint("seed ", seed), []any{s.OutageCount, s.OutageTime, got}, []any{count, covered, missed})
	}
}

func TestTheLongestOutagesOutlastManyShortOnes(t *testing.T) {
	c := example.New("job", 1)
	c.Policy.Observe = true
	outage(c, start, 6*day)
	at := start.Add(7 * day)
	for i := range 300 {
		length := time.Second
		if i < 8 {
			length = time.Hour
		}
		outage(c, at, length)
		at = at.Add(length + time.Second)
	}
	s := c.Summary(firstDay, at)
	equal(t, "count and time", []any{s.OutageCount, s.OutageTime}, []any{301, 6*day + 8*time.Hour + 292*time.Second})
	equal(t, "the longest", []any{s.Longest(), outagesOf(s)[0], outagesOf(s)[8]}, []any{0, "failing exit 144", "failing exit 1"})
	equal(t, "notes", s.Notes, []past.Note{{Kind: past.Flapping, Count: 300, Time: (firstDay + 7).Start()}})
}
