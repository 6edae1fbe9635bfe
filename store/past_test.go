package store_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"cb/internal/breaker"
	"cb/internal/client"
	"cb/internal/config"
	"cb/internal/test/testbed"
	"cb/internal/test/testbed/example"
	"cb/internal/view/past"
	"cb/store"
	"cb/store/file"
	"cb/store/redis"
	"cb/store/storetest/backdate"
)

const day = 24 * time.Hour

func onEachStore(t *testing.T, test func(t *testing.T, location string, s store.Store)) {
	t.Parallel()
	options := store.Options{Warn: func(err error) { t.Error(err) }}
	t.Run("file", func(t *testing.T) {
		t.Parallel()
		path := filepath.Join(t.TempDir(), "state.db")
		test(t, path, file.Open(path, options))
	})
	t.Run("redis", func(t *testing.T) {
		t.Parallel()
		url := testbed.StartRedis(t).URL()
		s, err := redis.Open(url, options)
		testbed.Must(t, err)
		defer s.Close()
		test(t, url, s)
	})
}

func summaryOf(t *testing.T, s store.Store, name string, from breaker.Date) (found *past.Summary) {
	t.Helper()
	chosen, err := (&client.Client{Store: s, Timeout: time.Minute}).Select([]string{name})
	testbed.Must(t, err)
	testbed.Must(t, chosen.Summaries(past.Period{First: from, Last: breaker.DateOf(time.Now())}, func(s *past.Summary) error {
		found = s
		return nil
	}))
	return found
}

// recount is what a reader would work out with a pencil, from every entry that was ever logged.
type recount struct {
	days    map[breaker.Date]breaker.Day
	outages []breaker.PastOutage
}

func (r *recount) add(ev breaker.Event) {
	for _, e := range ev.Logged {
		d := r.days[breaker.DateOf(ev.Now)]
		d.Date = breaker.DateOf(ev.Now)
		switch e.Outcome {
		case breaker.Success:
			d.Successes, d.Duration, d.MaxDuration = d.Successes+1, d.Duration+e.Duration, max(d.MaxDuration, e.Duration)
			d.Retried += min(e.Attempts-1, 1)
		case breaker.Failure:
			d.Failures++
		case breaker.Ignored:
			d.Ignored++
		case breaker.Skipped:
			d.Skips++
		default:
		}
		d.Usage = breaker.Usage{CPU: d.Usage.CPU + e.Usage.CPU, MaxRSS: max(d.Usage.MaxRSS, e.Usage.MaxRSS)}
		if d.Calls() > 0 {
			r.days[d.Date] = d
		}
		switch last := len(r.outages) - 1; {
		case e.Change == breaker.Opened:
			r.outages = append(r.outages, breaker.PastOutage{ExitCode: e.ExitCode})
		case e.Change == breaker.Recovered:
			r.outages[last].EndedBy = "recovered"
		case e.Outcome == breaker.WasReset && last >= 0 && r.outages[last].EndedBy == "":
			r.outages[last].EndedBy = "reset"
		}
		if last := len(r.outages) - 1; last >= 0 && r.outages[last].EndedBy != "" && r.outages[last].Closed.IsZero() {
			r.outages[last].Closed = e.Time
		}
	}
}

// randomPast calls a circuit so many times, with late and lost runs, resets, gaps of days and a
// clock that is set back now and then.
func randomPast(dice *rand.Rand, name string, calls int) (*example.Circuit, *recount) {
	c, r := example.New(name, 1+dice.IntN(2)), &recount{days: map[breaker.Date]breaker.Day{}}
	at, setBack := time.Date(2015, 1, 1, 0, 0, 0, 0, time.UTC), 0
	for i := range calls {
		at = at.Add([]time.Duration{time.Second, 5 * time.Hour, day, day, 3 * day}[dice.IntN(5)])
		if setBack < 8 && dice.IntN(50) == 0 {
			at, setBack = at.Add(-time.Duration(dice.IntN(40))*time.Hour), setBack+1
		}
		result := breaker.Judged{
			Outcome:  []breaker.Outcome{breaker.Success, breaker.Success, breaker.Failure, breaker.Failure, breaker.Ignored}[dice.IntN(5)],
			ExitCode: i % 256, Duration: time.Duration(dice.Int64N(1e12)), Attempts: 1 + dice.IntN(3),
			Usage: breaker.Usage{CPU: time.Duration(dice.Int64N(1e10)), MaxRSS: 1 + dice.IntN(1e9)},
		}
		switch dice.IntN(20) {
		case 0:
			r.add(c.Do(&breaker.Reset{}, at))
		case 1:
			r.add(c.Do(&breaker.Finish{Caller: c.Caller(), Ticket: breaker.Ticket{Late: true}, Result: result}, at))
		case 2:
			lost := breaker.Run{ID: c.Caller().ID, Circuit: name, Started: at.Add(-time.Minute), LastHeartbeat: at}
			lost.Ticket = breaker.Ticket{Generation: c.Generation, Began: lost.Started}
			r.add(c.Do(&breaker.Loss{Finish: breaker.Finish{Caller: c.Caller(), Result: example.Failure(137)}, Runs: []breaker.Run{lost}}, at))
		default:
			r.add(c.Call(at, result))
		}
	}
	return c, r
}

func TestAReportIsAPlainRecountOfEveryCall(t *testing.T) {
	onEachStore(t, func(t *testing.T, location string, s store.Store) {
		for seed, calls := range []int{1, 20, 60, 200, 900} {
			dice := rand.New(rand.NewPCG(uint64(seed), 0))
			c, r := randomPast(dice, fmt.Sprint("seed", seed), calls)
			if unsaved := len(c.Steps) * 9 / 10; config.IsURL(location) {
				backdate.Apply(t, location, c.Name, c.Steps[:unsaved])
				backdate.Log(t, location, c.Name, c.Steps[unsaved:])
			} else {
				backdate.Apply(t, location, c.Name, c.Steps)
			}
			dates := slices.Sorted(maps.Keys(r.days))
			for _, from := range []breaker.Date{0, dates[dice.IntN(len(dates))], dates[max(len(dates)-7, 0)], dates[len(dates)-1] + 1} {
				got := summaryOf(t, s, c.Name, from)
				r.check(t, got, dates)
				// Reading only the newest days must change nothing, not even a note.
				if whole := c.Summary(from, got.Circuit.Now); !reflect.DeepEqual(got.Notes, whole.Notes) || got.OutageTime != whole.OutageTime {
					t.Errorf("%s from %d: notes %+v and %v in outages, want %+v and %v", c.Name, from, got.Notes, got.OutageTime, whole.Notes, whole.OutageTime)
				}
			}
		}
	})
}

func (r *recount) check(t *testing.T, got *past.Summary, dates []breaker.Date) {
	var days []breaker.Day
	for _, date := range dates[max(len(dates)-breaker.KeptDays, 0):] {
		if date >= got.Period.First {
			days = append(days, r.days[date])
		}
	}
	for i := range got.Days {
		got.Days[i].Serial = 0
	}
	if len(got.Days)+len(days) > 0 && !reflect.DeepEqual(got.Days, days) {
		t.Errorf("%s from %d: the days are\n%v, want\n%v", got.Circuit.Name, got.Period.First, got.Days, days)
	}

	var want []string
	for _, o := range r.outages {
		if o.Closed.IsZero() || !o.Closed.Before(got.Period.First.Start()) {
			want = append(want, fmt.Sprint(o.ExitCode, o.EndedBy, o.Closed))
		}
	}
	for _, o := range got.Outages {
		if outage := fmt.Sprint(o.ExitCode, o.EndedBy, o.Closed); !slices.Contains(want, outage) {
			t.Errorf("%s from %d: there was no outage %s", got.Circuit.Name, got.Period.First, outage)
		}
	}
	isPartial := slices.ContainsFunc(got.Notes, func(n past.Note) bool { return n.Kind == past.Partial })
	if got.OutageCount != len(want) && !isPartial {
		t.Errorf("%s from %d: %d outages, want %d", got.Circuit.Name, got.Period.First, got.OutageCount, len(want))
	}
}

// daily has had a success on each of so many days, until yesterday.
func daily(name string, days int) *example.Circuit {
	c, now := example.New(name, 1), time.Now().UTC().Truncate(time.Second)
	for ago := days; ago > 0; ago-- {
		result := example.Success(3 * time.Hour)
		result.Usage = breaker.Usage{CPU: 9 * time.Hour, MaxRSS: 1 << 36}
		c.Call(now.Add(-time.Duration(ago)*day), result)
	}
	return c
}

// countingDays counts the days that are read.
type countingDays struct {
	store.Store
	days int
}

func (s *countingDays) Pasts(ctx context.Context, circuits []*breaker.Circuit, days int) ([]store.Past, error) {
	pasts, err := s.Store.Pasts(ctx, circuits, days)
	for _, p := range pasts {
		s.days += len(p.Days)
	}
	return pasts, err
}

func TestAReportReadsOnlyAboutTheDaysThatItNeeds(t *testing.T) {
	onEachStore(t, func(t *testing.T, location string, s store.Store) {
		backdate.Apply(t, location, "job", daily("job", 200).Steps)
		for asked, most := range map[breaker.Date]int{1: 10, 30: 40, 100: 110} {
			counting := &countingDays{Store: s}
			if got := summaryOf(t, counting, "job", breaker.DateOf(time.Now())-asked); len(got.Days) != int(asked) || counting.days > most {
				t.Errorf("a report of %d days has %d, and read %d", asked, len(got.Days), counting.days)
			}
		}
	})
}

func TestACrowdEndsADayOnce(t *testing.T) {
	onEachStore(t, func(t *testing.T, location string, s store.Store) {
		backdate.Apply(t, location, "job", daily("job", 2).Steps)
		var crowd sync.WaitGroup
		for range 20 {
			crowd.Go(func() {
				if _, err := s.Apply(t.Context(), store.Change{Name: "job", Op: &breaker.Finish{Result: example.Success(0)}}); err != nil {
					t.Error(err)
				}
			})
		}
		crowd.Wait()
		if got := summaryOf(t, s, "job", 0); got.Total.Successes != 22 || got.Days[1].Successes != 1 || len(got.Notes) > 0 {
			t.Errorf("got %+v, with the notes %+v", got.Days, got.Notes)
		}
	})
}

func TestTheDaysOfACircuitFit64KiBAndGoWithIt(t *testing.T) {
	t.Parallel()
	path, name := filepath.Join(t.TempDir(), "state.db"), strings.Repeat("n", 200)
	used := func() (bytes int) {
		db, err := bolt.Open(path, 0, nil)
		testbed.Must(t, err)
		defer db.Close()
		testbed.Must(t, db.View(func(tx *bolt.Tx) error {
			stats := tx.Bucket([]byte("cb.past")).Stats()
			bytes = stats.LeafAlloc + stats.BranchAlloc + stats.KeyN
			return nil
		}))
		return bytes
	}
	backdate.Apply(t, path, name, daily(name, store.DayLimit+30).Steps)
	if bytes := used(); bytes > 64<<10 {
		t.Errorf("the days take %d bytes", bytes)
	}
	_, err := file.Open(path, store.Options{}).Delete(t.Context(), []string{name}, func(*breaker.Circuit, time.Time) bool { return true })
	testbed.Must(t, err)
	if bytes := used(); bytes > 0 {
		t.Errorf("%d bytes are left", bytes)
	}
}
