package past

import (
	"cmp"

	"cb/internal/breaker"
)

// Grade is the worst that happened on a day. A worse grade is greater.
type Grade uint8

// The grades. A skip is no trouble in itself: one that comes of an outage falls on a day with that grade.
const (
	NoCalls   Grade = iota
	NoResult        // every call was skipped or ignored
	Succeeded       // and no run failed
	Failed
	InOutage
)

// Calendar has a grade for each day from First on.
type Calendar struct {
	First  breaker.Date
	Grades []Grade
}

// Calendar grades the days from the first of the period on which anything happened, until today.
func (s *Summary) Calendar() Calendar {
	today := breaker.DateOf(s.Circuit.Now)
	first := today
	if len(s.Days) > 0 {
		first = min(first, s.Days[0].Date)
	}
	if len(s.Outages) > 0 {
		first = min(first, max(breaker.DateOf(s.Outages[0].Opened), s.From))
	}
	c := Calendar{First: first, Grades: make([]Grade, today-first+1)}
	for i := range s.Days {
		if d := &s.Days[i]; d.Date <= today {
			c.Grades[d.Date-first] = gradeOf(d)
		}
	}
	for _, o := range s.Outages {
		last := min(breaker.DateOf(cmp.Or(o.Closed, s.Circuit.Now)), today)
		for date := max(breaker.DateOf(o.Opened), first); date <= last; date++ {
			c.Grades[date-first] = InOutage
		}
	}
	return c
}

func gradeOf(d *breaker.Day) Grade {
	switch {
	case d.Failures > 0:
		return Failed
	case d.Successes > 0:
		return Succeeded
	}
	return NoResult
}

// Worst gives the worst grade from one date to another, both included.
func (c Calendar) Worst(first, last breaker.Date) (worst Grade) {
	for i := max(int(first-c.First), 0); i <= int(last-c.First) && i < len(c.Grades); i++ {
		worst = max(worst, c.Grades[i])
	}
	return worst
}

// Strip divides the days from First to Last into steps of equal length, of which the first may be shorter.
type Strip struct {
	First, Last breaker.Date
	Step        int // in days
}

// NewStrip takes the shortest steps of which at most so many are needed.
func NewStrip(first, last breaker.Date, most int) Strip {
	return Strip{First: first, Last: last, Step: max(int(last-first), 0)/most + 1}
}

// Len counts the steps.
func (s Strip) Len() int { return max(int(s.Last-s.First), 0)/s.Step + 1 }

// Dates gives the first and the last date of a step.
func (s Strip) Dates(step int) (first, last breaker.Date) {
	last = s.Last - breaker.Date((s.Len()-1-step)*s.Step)
	return max(last-breaker.Date(s.Step-1), s.First), last
}
