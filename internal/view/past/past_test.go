package past_test

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/internal/test/testbed/example"
	"cb/internal/view/past"
)

const day = 24 * time.Hour

var (
	start    = time.Date(2027, 3, 1, 4, 0, 0, 0, time.UTC)
	firstDay = breaker.DateOf(start)
	good     = example.Success(time.Second)
	bad      = example.Failure(3)
)

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}

func kinds(s *past.Summary) (kinds string) {
	for _, n := range s.Notes {
		kinds += n.Kind()
	}
	return kinds
}

// outage opens a circuit whose threshold is 1, and closes it again.
func outage(c *example.Circuit, at time.Time, length time.Duration) {
	c.Call(at, bad)
	c.Call(at.Add(length), good)
}

func TestOnlyThePartOfAnOutageInThePeriodCounts(t *testing.T) {
	c := example.New("job", 1)
	outage(c, start, time.Hour)
	outage(c, start.Add(day), 2*day)
	c.Call(start.Add(5*day), bad)
	s := c.Summary(firstDay+2, start.Add(5*day+time.Hour))
	equal(t, "outages", s.Outages, []breaker.PastOutage{
		{Serial: 1, Opened: start.Add(day), Closed: start.Add(3 * day), Reason: "1 failure", ExitCode: 3, HasExitCode: true, EndedBy: "recovered"},
		{Opened: start.Add(5 * day), Reason: "1 failure", ExitCode: 3, HasExitCode: true},
	})
	equal(t, "time in outages", s.OutageTime, 29*time.Hour)
	equal(t, "calendar", s.Calendar(), past.Calendar{First: firstDay + 2, Grades: []past.Grade{past.InOutage, past.InOutage, past.NoCalls, past.InOutage}})
}

func TestAClockThatIsSetBackCountsNothingTwice(t *testing.T) {
	c := example.New("job", 1)
	outage(c, start, day)
	outage(c, start.Add(time.Hour), time.Hour)
	s := c.Summary(firstDay, start.Add(2*day))
	equal(t, "time in outages", s.OutageTime, day)
	equal(t, "calls on each day", []int{len(s.Days), s.Days[0].Calls(), s.Days[1].Calls()}, []int{2, 3, 1})
}

func TestARecentSkipIsNoTrouble(t *testing.T) {
	c := example.New("job", 3)
	c.Policy.MinInterval = 2 * day
	for i, result := range []breaker.Judged{good, good, bad} {
		c.Call(start.Add(time.Duration(i)*(day+time.Hour)), result)
	}
	equal(t, "grades", c.Summary(firstDay, start.Add(3*day)).Calendar().Grades, []past.Grade{past.Succeeded, past.NoResult, past.Failed, past.NoCalls})
}

func TestFlapping(t *testing.T) {
	for third, want := range map[time.Duration]string{day: "flapping", day + time.Second: ""} {
		c := example.New("job", 1)
		for _, after := range []time.Duration{0, 21 * time.Hour, third} {
			outage(c, start.Add(after), time.Hour)
		}
		equal(t, "notes", kinds(c.Summary(firstDay, start.Add(3*day))), want)
		equal(t, "notes of a later period", kinds(c.Summary(firstDay+2, start.Add(3*day))), "")
	}
}

func TestSlower(t *testing.T) {
	for _, test := range []struct {
		ms   []int // a day's one success, or 0 for a failure
		want string
	}{
		{[]int{2000, 2000, 9000, 4000, 4000, 4000}, "slower"},
		{[]int{2000, 2000, 2000, 4000, 0, 0, 4000, 4000, 0}, "slower"},
		{[]int{2000, 2000, 2000, 4000, 3999, 4000}, ""},
		{[]int{2000, 2000, 4000, 4000, 4000}, ""},
		{[]int{100, 100, 100, 1099, 1100, 1100}, ""},
		{[]int{100, 100, 100, 1100, 1100, 1100}, "slower"},
		{[]int{1000, 1000, 3000, 3000, 4000, 4000, 4000}, "slower"},
		{slices.Concat(slices.Repeat([]int{1000}, 50), slices.Repeat([]int{5000}, 16)), "slower"},
		{slices.Concat(slices.Repeat([]int{1000}, 50), slices.Repeat([]int{5000}, 17)), ""},
	} {
		c := example.New("job", 9)
		for i, ms := range test.ms {
			result := example.Success(time.Duration(ms) * time.Millisecond)
			if ms == 0 {
				result = bad
			}
			c.Call(start.Add(time.Duration(i)*day), result)
		}
		if got := kinds(c.Summary(firstDay+100, start.Add(100*day))); got != test.want {
			t.Errorf("after %v the notes are %q, want %q", test.ms, got, test.want)
		}
	}
}

func TestABadHost(t *testing.T) {
	results := map[byte]breaker.Judged{'.': good, 'x': bad, '?': {Outcome: breaker.Ignored}}
	for calls, want := range map[string][]past.Note{
		"a.bxbxbx": {past.BadHost{Host: "b", Failures: 3}},
		"a.bxbx":   nil, "axbxbxbx": nil, "a.b.bxbxbx": nil, "a.b?bxbxbx": nil,
	} {
		c := example.New("job", 9)
		for call := range slices.Chunk([]byte(calls), 2) {
			c.Host = string(call[:1])
			c.Call(start, results[call[1]])
		}
		equal(t, "notes after "+calls, c.Summary(firstDay, start).Notes, want)
	}
}

func TestPartial(t *testing.T) {
	days, outages, upgraded := example.New("days", 1), example.New("outages", 1), example.New("upgraded", 1)
	for i := range 430 {
		days.Call(start.Add(time.Duration(i)*day), good)
	}
	for i := range 102 {
		outage(outages, start.Add(time.Duration(i)*2*day), time.Hour)
	}
	upgraded.Call(start, good)
	upgraded.Past = breaker.Past{}
	upgraded.Call(start.Add(5*day), good)

	now := start.Add(430 * day)
	for c, firstWhole := range map[*example.Circuit]breaker.Date{days: firstDay + 30, outages: firstDay + 3, upgraded: firstDay + 1} {
		equal(t, c.Name+": notes of the first whole period", kinds(c.Summary(firstWhole, now)), "")
		equal(t, c.Name+": notes of a day more", kinds(c.Summary(firstWhole-1, now)), "partial")
	}
	equal(t, "days", len(days.Summary(0, now).Days), breaker.KeptDays)
	equal(t, "outages", len(outages.Summary(0, now).Outages), breaker.KeptOutages)
}

func TestTheWorstComeFirst(t *testing.T) {
	held, long, short, failed, a, b := example.New("z", 1), example.New("y", 1), example.New("x", 1), example.New("w", 9), example.New("a", 1), example.New("b", 1)
	want := []*example.Circuit{held, long, short, failed, a, b}
	for _, c := range want {
		c.Call(start, good)
	}
	held.Do(&breaker.PutOnHold{}, start)
	b.Do(&breaker.PutOnHold{For: 2 * day}, start)
	outage(long, start, 2*time.Hour)
	outage(short, start, time.Hour)
	failed.Call(start, bad)
	failed.Call(start, bad)
	for i := range len(want) - 1 {
		if past.WorstFirst(want[i].Summary(firstDay, start.Add(day)).Rank(), want[i+1].Summary(firstDay, start.Add(day)).Rank()) >= 0 {
			t.Errorf("%s does not come before %s", want[i].Name, want[i+1].Name)
		}
	}
}

func TestAStripCoversEachDayOnce(t *testing.T) {
	for days := 1; days < 100; days++ {
		strip, next := past.NewStrip(firstDay, firstDay+breaker.Date(days-1), 16), firstDay
		for step := range strip.Len() {
			first, last := strip.Dates(step)
			equal(t, "a step's first day", first, next)
			next = last + 1
		}
		equal(t, "days, and whether they fit", []any{int(next - firstDay), strip.Len() <= 16}, []any{days, true})
	}
}

func TestThePeriodBeginsWithAUTCDay(t *testing.T) {
	midnightInBerlin := time.Date(2027, 3, 1, 0, 0, 0, 0, time.FixedZone("", 3600))
	equal(t, "of a date", past.Since{At: midnightInBerlin, IsDate: true}.FirstDay(start), firstDay)
	equal(t, "of a moment", past.Since{At: midnightInBerlin}.FirstDay(start), firstDay-1)
	equal(t, "of a length", past.Since{Ago: 5 * time.Hour}.FirstDay(start), firstDay-1)
}
