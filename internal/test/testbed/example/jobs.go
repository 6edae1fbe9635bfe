package example

import (
	"math/rand/v2"
	"time"

	"cb/internal/breaker"
)

const day = 24 * time.Hour

// job is how an example behaves.
type job struct {
	name        string
	threshold   int
	every, took time.Duration
	mib         int

	// twist may change a run's result. It is told how many days before the end the run is.
	twist func(c *Circuit, daysAgo float64, result *breaker.Judged)
}

// failing makes a job fail between each pair of so many days ago.
func failing(code int, spans ...[2]float64) func(*Circuit, float64, *breaker.Judged) {
	return func(_ *Circuit, daysAgo float64, result *breaker.Judged) {
		for _, span := range spans {
			if span[0] >= daysAgo && daysAgo > span[1] {
				result.Outcome, result.ExitCode = breaker.Failure, code
			}
		}
	}
}

// Jobs gives varied jobs that have been called for so many days until now. It always gives the same.
func Jobs(days int, now time.Time) (circuits []*Circuit) {
	dice := rand.New(rand.NewPCG(1, 2))
	jobs := []job{
		{"sync/orders", 3, 15 * time.Minute, 42 * time.Second, 180, failing(7, [2]float64{22.3, 22.28}, [2]float64{12.2, 11.9}, [2]float64{1.6, 0})},
		{"feed", 3, 10 * time.Minute, 1200 * time.Millisecond, 14, failing(22, [2]float64{27, 26.99}, [2]float64{17.2, 17.1}, [2]float64{17, 16.9}, [2]float64{16.8, 16.7})},
		{"db/backup", 1, day, 11 * time.Minute, 1400, func(_ *Circuit, daysAgo float64, result *breaker.Judged) {
			if daysAgo < 4 {
				result.Duration = result.Duration * 5 / 2
			}
		}},
		{"thumbnails", 3, time.Hour, 95 * time.Second, 620, func(c *Circuit, daysAgo float64, result *breaker.Judged) {
			if c.Host = "web1"; daysAgo < 6 && dice.IntN(12) == 0 {
				c.Host, result.Outcome, result.ExitCode = "web3", breaker.Failure, 127
			}
		}},
		{"certbot", 1, 12 * time.Hour, 3 * time.Second, 70, func(c *Circuit, _ float64, _ *breaker.Judged) { c.Policy.MinInterval = 3 * day }},
		{"invoices", 1, 7 * day, 4 * time.Minute, 240, failing(1)},
	}
	for _, j := range jobs {
		c := New(j.name, j.threshold)
		for at := now.Add(-time.Duration(days)*day - 5*time.Minute); at.Before(now); at = at.Add(j.every) {
			result := Success(time.Duration(float64(j.took) * (0.85 + 0.3*dice.Float64() + 0.08*dice.ExpFloat64())))
			result.Usage = breaker.Usage{CPU: result.Duration / 3, MaxRSS: j.mib<<20 + dice.IntN(j.mib<<17)}
			j.twist(c, float64(now.Sub(at))/float64(day), &result)
			c.Call(at, result)
		}
		circuits = append(circuits, c)
	}
	return append(circuits, notCalled(days, now))
}

// notCalled is a nightly job whose host was off for four nights.
func notCalled(days int, now time.Time) *Circuit {
	c, lastNight := New("photos/offsite", 1), now.Add(-2*time.Hour).Truncate(day).Add(2*time.Hour)
	c.SetTimes("0 2 * * *", lastNight.Add(-time.Duration(days)*day-time.Hour))
	for ago := days; ago >= 0; ago-- {
		at := lastNight.Add(-time.Duration(ago) * day)
		if ago < 6 || ago > 9 {
			c.Call(at, Success(time.Duration(300+ago*37%60)*time.Second))
		} else {
			c.Watch(at.Add(65 * time.Minute))
		}
	}
	return c
}
