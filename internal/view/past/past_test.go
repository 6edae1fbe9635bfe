package past_test

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/internal/test/testbed/example"
	"cb/internal/view/past"
	"cb/store"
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
		kinds += string(n.Kind)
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
		{Serial: 1, Opened: start.Add(day), Closed: start.Add(3 * day), Reason: "1 failure", ExitCode: 3, HasExitCode: true, EndedBy: "recovered", Kind: "failing", Cause: "exit"},
		{Serial: 2, Opened: start.Add(5 * day), Reason: "1 failure", ExitCode: 3, HasExitCode: true, Kind: "failing", Cause: "exit"},
	})
	equal(t, "time in outages", s.OutageTime, 29*time.Hour)
	equal(t, "calendar", s.Calendar(), past.Calendar{First: firstDay + 2, Grades: []past.Grade{past.Lasting, past.Succeeded, past.NoCalls, past.Failing}})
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
		{[]int{2000, 2000, 2200, 2400, 2600, 2800, 3000, 3000}, "slower"},
		{[]int{2000, 2000, 2200, 2400, 2600, 2800, 2998, 3000}, ""},
		{[]int{2000, 2000, 2400, 2600, 2800, 3000, 3000}, ""},
		{[]int{1000, 1000, 1200, 1400, 1600, 1800, 1900, 1900}, ""},
		{slices.Concat(slices.Repeat([]int{1000}, 30), []int{90000}), ""},
	} {
		c := example.New("job", 9)
		for i, ms := range test.ms {
			result := example.Success(time.Duration(ms) * time.Millisecond)
			if ms == 0 {
				result = bad
			}
			c.Call(start.Add(time.Duration(i)*day), result)
		}
		equal(t, "notes of a later period", kinds(c.Summary(firstDay+70, start.Add(100*day))), "")
		if got := kinds(c.Summary(firstDay, start.Add(100*day))); got != test.want {
			t.Errorf("after %v the notes are %q, want %q", test.ms, got, test.want)
		}
	}
}

func TestABadHost(t *testing.T) {
	results := map[byte]breaker.Judged{'.': good, 'x': bad, '?': {Outcome: breaker.Ignored}}
	for calls, want := range map[string][]past.Note{
		"a.bxbxbx": {{Kind: past.BadHost, Host: "b", Count: 3}},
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
	// Two outages of format 2, which are dropped in time.
	outage(outages, start, time.Hour)
	outage(outages, start.Add(2*day), time.Hour)
	outages.Past.Inherited, outages.Past.InheritedUntil = 2, outages.LastSuccess
	for i := range store.OutageLimit {
		outage(outages, start.Add(time.Duration(i+2)*2*day), time.Hour)
	}
	upgraded.Call(start, good)
	upgraded.Past = breaker.Past{MissingUntil: start}
	upgraded.Call(start.Add(5*day), good)

	now := start.Add(430 * day)
	for c, firstWhole := range map[*example.Circuit]breaker.Date{days: firstDay + 30, outages: firstDay + 3, upgraded: firstDay + 1} {
		equal(t, c.Name+": notes of the first whole period", kinds(c.Summary(firstWhole, now)), "")
		equal(t, c.Name+": notes of a day more", kinds(c.Summary(firstWhole-1, now)), "partial")
	}
	equal(t, "days", len(days.Summary(0, now).Days), breaker.KeptDays)
}

func TestTheWorstComeFirst(t *testing.T) {
	held, long, short, failed, a, b := example.New("z", 1), example.New("y", 1), example.New("x", 1), example.New("w", 9), example.New("a", 1), example.New("b", 1)
	lastFailed := example.New("zz", 9)
	want := []*example.Circuit{lastFailed, held, long, short, failed, a, b}
	for _, c := range want {
		c.Call(start, good)
	}
	held.Do(&breaker.PutOnHold{}, start)
	b.Do(&breaker.PutOnHold{For: 2 * day}, start)
	outage(long, start, 2*time.Hour)
	outage(short, start, time.Hour)
	for _, result := range []breaker.Judged{bad, bad, good} {
		failed.Call(start, result)
	}
	lastFailed.Call(start, bad)
	for i := range len(want) - 1 {
		if past.WorstFirst(want[i].Summary(firstDay, start.Add(day)).Rank(), want[i+1].Summary(firstDay, start.Add(day)).Rank()) >= 0 {
			t.Errorf("%s does not come before %s", want[i].Name, want[i+1].Name)
		}
	}
}

func TestAStripCoversEachDayOnce(t *testing.T) {
	for days := 1; days < 100; days++ {
		strip, next := past.NewStrip(past.Period{First: firstDay, Last: firstDay + breaker.Date(days-1)}, 16), firstDay
		for step := range strip.Steps() {
			equal(t, "a step's first day", strip.Days(step).First, next)
			next = strip.Days(step).Last + 1
		}
		equal(t, "days, and whether they fit", []any{int(next - firstDay), strip.Steps() <= 16}, []any{days, true})
	}
}

func TestThePeriodBeginsWithAUTCDay(t *testing.T) {
	midnightInBerlin := time.Date(2027, 3, 1, 0, 0, 0, 0, time.FixedZone("", 3600))
	equal(t, "of a date", past.When{At: midnightInBerlin, IsDate: true}.Day(start), firstDay)
	equal(t, "of a moment", past.When{At: midnightInBerlin}.Day(start), firstDay-1)
	equal(t, "of a length", past.When{Ago: 5 * time.Hour}.Day(start), firstDay-1)
}

func TestAPeriod(t *testing.T) {
	date := func(d breaker.Date) past.When { return past.When{At: d.Start(), IsDate: true} }
	for limits, want := range map[[2]past.When]past.Period{
		{}:                                       {First: firstDay - 30, Last: firstDay},
		{{}, date(firstDay - 1)}:                 {First: firstDay - 30, Last: firstDay - 1},
		{{Ago: 7 * day}, {Ago: 2 * day}}:         {First: firstDay - 7, Last: firstDay - 2},
		{date(firstDay + 5), date(firstDay + 5)}: {First: firstDay + 5, Last: firstDay + 5},
	} {
		got, err := past.NewPeriod(limits[0], limits[1], start)
		equal(t, "period and error", []any{got, err}, []any{want, nil})
	}
	for _, limits := range [][2]past.When{{date(firstDay + 1)}, {date(firstDay - 1), date(firstDay - 2)}} {
		_, err := past.NewPeriod(limits[0], limits[1], start)
		equal(t, "it is backwards", errors.Is(err, past.ErrBackwards), true)
	}
}

func TestASummarySurvivesJSON(t *testing.T) {
	for _, c := range example.Jobs(30, start) {
		want, got := c.Summary(firstDay-30, start), new(past.Summary)
		text, err := json.Marshal(want)
		equal(t, "errors", errors.Join(err, json.Unmarshal(text, got)), nil)
		equal(t, c.Name, got, want)
	}
}
