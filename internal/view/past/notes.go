package past

import (
	"maps"
	"slices"
	"time"

	"cb/internal/breaker"
)

// Note is something that the figures show and a reader could miss: a [Flapping], a [Slower],
// a [BadHost] or a [Partial].
type Note interface {
	// Kind is the note's name in JSON.
	Kind() string
}

// Flapping says that several outages began within 24 hours.
type Flapping struct {
	Outages int
	First   time.Time
}

// Slower says that the last few days' runs took much longer than they used to.
type Slower struct {
	Before, Lately time.Duration // the median of the earlier days' means, and that of the last few
}

// BadHost says that every run on a host has failed, while another host had a success.
type BadHost struct {
	Host     string
	Failures int
}

// Partial says that some of the period's calls or outages are not kept.
type Partial struct {
	Until time.Time // all after this is kept
}

// Kind implements Note.
func (Flapping) Kind() string { return "flapping" }

// Kind implements Note.
func (Slower) Kind() string { return "slower" }

// Kind implements Note.
func (BadHost) Kind() string { return "host" }

// Kind implements Note.
func (Partial) Kind() string { return "partial" }

// noteFlapping tells of the 24 hours in which the most outages began.
func (s *Summary) noteFlapping() {
	const least = 3
	var worst Flapping
	first := 0
	for last, o := range s.Outages {
		for o.Opened.Sub(s.Outages[first].Opened) > 24*time.Hour {
			first++
		}
		if n := last - first + 1; n >= worst.Outages {
			worst = Flapping{Outages: n, First: s.Outages[first].Opened}
		}
	}
	if worst.Outages >= least {
		s.Notes = append(s.Notes, worst)
	}
}

// slowerDays is how many days with a success are compared, whatever the period.
const slowerDays = 30

func (s *Summary) noteSlower(days []breaker.Day) {
	const few = 3 // days that are slow, and at least as many to compare them with
	var means []time.Duration
	for i := range days {
		if days[i].Successes > 0 {
			means = append(means, Mean(&days[i]))
		}
	}
	means = means[max(len(means)-slowerDays, 0):]
	if len(means) < 2*few {
		return
	}
	before, lately := median(means[:len(means)-few]), means[len(means)-few:]
	if slices.Min(lately) >= max(2*before, before+time.Second) {
		s.Notes = append(s.Notes, Slower{Before: before, Lately: median(lately)})
	}
}

func median(values []time.Duration) time.Duration {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func (s *Summary) noteHosts(entries []breaker.Entry) {
	const least = 3
	runs, failures := map[string]int{}, map[string]int{}
	anySuccess := false
	for _, e := range entries {
		if !e.Ran() || e.Host == "" {
			continue
		}
		runs[e.Host]++
		if e.Outcome == breaker.Failure {
			failures[e.Host]++
		}
		anySuccess = anySuccess || e.Outcome == breaker.Success
	}
	for _, host := range slices.Sorted(maps.Keys(failures)) {
		if n := failures[host]; anySuccess && n >= least && n == runs[host] {
			s.Notes = append(s.Notes, BadHost{Host: host, Failures: n})
		}
	}
}

// NeedsEntries reports whether a circuit's history can make a difference to its summary.
func NeedsEntries(c *breaker.Circuit) bool { return c.Totals.Failures > 0 && c.Totals.Successes > 0 }
