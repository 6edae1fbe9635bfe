package past

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"cb/internal/breaker"
)

// Note is something that the figures show and a reader could miss. Its kind says which fields it has.
type Note struct {
	Kind           NoteKind
	Count          int
	Time           time.Time
	Host           string
	Before, Lately time.Duration
}

// NoteKind is a note's name in JSON.
type NoteKind string

// The kinds of note.
const (
	// Flapping says that Count outages began within 24 hours of Time.
	Flapping NoteKind = "flapping"
	// Slower says that runs used to take Before, and took Lately on the last Count days with a success.
	Slower NoteKind = "slower"
	// BadHost says that all Count runs on Host have failed, while another host had a success.
	BadHost NoteKind = "host"
	// Partial says that some of the period's calls or outages up to Time are not kept.
	Partial NoteKind = "partial"
)

// noteFlapping tells of the 24 hours in which the most outages began.
func (s *Summary) noteFlapping(recorded []breaker.Day) {
	const least = 3
	var worst Note
	first := 0
	for last, o := range s.Outages {
		for o.Opened.Sub(s.Outages[first].Opened) > 24*time.Hour {
			first++
		}
		if n := last - first + 1; n >= worst.Count {
			worst = Note{Kind: Flapping, Count: n, Time: s.Outages[first].Opened}
		}
	}
	for i := range recorded { // a day may have had more than are kept
		d := &recorded[i]
		n := d.Ended.Short
		for _, o := range d.Ended.Outages {
			if breaker.DateOf(o.Opened) == d.Date {
				n++
			}
		}
		if n > worst.Count && s.Period.Has(d.Date) {
			worst = Note{Kind: Flapping, Count: n, Time: d.Date.Start()}
		}
	}
	if worst.Count >= least {
		s.Notes = append(s.Notes, worst)
	}
}

func (s *Summary) noteSlower() {
	var means []time.Duration
	for i := range s.Days {
		if s.Days[i].Successes > 0 {
			means = append(means, Mean(&s.Days[i]))
		}
	}
	if note := cmp.Or(jump(means), rise(means)); note.Kind != "" {
		s.Notes = append(s.Notes, note)
	}
}

// jump compares each of the last few days with the month before them.
func jump(means []time.Duration) Note {
	const few, month = 3, 30
	if means = means[max(len(means)-month, 0):]; len(means) < 2*few {
		return Note{}
	}
	before, lately := median(means[:len(means)-few]), means[len(means)-few:]
	if slices.Min(lately) < max(2*before, before+time.Second) {
		return Note{}
	}
	return Note{Kind: Slower, Count: few, Before: before, Lately: median(lately)}
}

// rise compares the last quarter of the days with the first.
func rise(means []time.Duration) Note {
	quarter := len(means) / 4
	if quarter < 2 {
		return Note{}
	}
	before, lately := median(means[:quarter]), median(means[len(means)-quarter:])
	if lately < max(before+before/2, before+time.Second) {
		return Note{}
	}
	return Note{Kind: Slower, Count: quarter, Before: before, Lately: lately}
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
			s.Notes = append(s.Notes, Note{Kind: BadHost, Host: host, Count: n})
		}
	}
}

// notePartial takes the moments up to which something is not kept.
func (s *Summary) notePartial(moments ...time.Time) {
	if until := slices.MaxFunc(moments, time.Time.Compare); !until.Before(s.Period.First.Start()) {
		s.Notes = append(s.Notes, Note{Kind: Partial, Time: until})
	}
}

// NeedsEntries reports whether a circuit's history can make a difference to its summary.
func NeedsEntries(c *breaker.Circuit) bool { return c.Totals.Failures > 0 && c.Totals.Successes > 0 }
