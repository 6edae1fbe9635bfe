package past

import (
	"cmp"

	"cb/internal/breaker"
)

// Grade is the worst that happened on a day. A worse grade is greater.
type Grade uint8

// The grades. A skip is no trouble in itself. The last three are for the days of an outage.
const (
	NoCalls   Grade = iota
	NoResult        // every call was skipped or ignored
	Succeeded       // and no run failed
	Failed
	Lasting // no run failed and no time was missed, but the outage went on
	Missed  // a time of the schedule had no call, and no run failed
	Failing
)

// Calendar has a grade for each day from First on.
type Calendar struct {
	First  breaker.Date
	Grades []Grade
}

// FirstDay gives the first day of the period on which anything happened, or else the last.
func (s *Summary) FirstDay() breaker.Date {
	first := s.Period.UpTo(s.Circuit.Now).Last
	if len(s.Days) > 0 {
		first = min(first, s.Days[0].Date)
	}
	if len(s.Outages) > 0 {
		first = min(first, max(breaker.DateOf(s.Outages[0].Opened), s.Period.First))
	}
	return first
}

// Calendar grades the days from [Summary.FirstDay] on.
func (s *Summary) Calendar() Calendar {
	days := Period{s.FirstDay(), s.Period.UpTo(s.Circuit.Now).Last}
	grades, flawless := make([]Grade, days.Len()), make([]bool, days.Len())
	for i := range s.Days {
		if d := &s.Days[i]; days.Has(d.Date) {
			grades[d.Date-days.First], flawless[d.Date-days.First] = gradeOf(d), d.Successes == d.Calls()
		}
	}
	for _, o := range s.Outages {
		first, last := breaker.DateOf(o.Opened), breaker.DateOf(cmp.Or(o.Closed, s.Circuit.Now))
		for date := max(first, days.First); date <= min(last, days.Last); date++ {
			grade := &grades[date-days.First]
			// A job that failed on five nights shows five bad days, and not the night that it recovered.
			recovered := date > first && date == last && !o.Closed.IsZero() && *grade == Succeeded && flawless[date-days.First]
			if *grade == Failed {
				*grade = Failing
			} else if !recovered {
				*grade = max(*grade, Lasting)
			}
		}
	}
	return Calendar{days.First, grades}
}

func gradeOf(d *breaker.Day) Grade {
	switch {
	case d.Failures > 0:
		return Failed
	case d.Missed > 0:
		return Missed
	case d.Successes > 0:
		return Succeeded
	}
	return NoResult
}

// Worst gives the worst grade of some days.
func (c Calendar) Worst(days Period) (worst Grade) {
	for i := max(int(days.First-c.First), 0); i <= int(days.Last-c.First) && i < len(c.Grades); i++ {
		worst = max(worst, c.Grades[i])
	}
	return worst
}

// Strip divides a period into steps of equal length, of which the first may be shorter.
type Strip struct {
	Period
	Step int // in days
}

// NewStrip takes the shortest steps of which at most so many are needed.
func NewStrip(p Period, most int) Strip { return Strip{p, (p.Len()-1)/most + 1} }

// Steps counts the steps.
func (s Strip) Steps() int { return (s.Len()-1)/s.Step + 1 }

// Days gives the days of a step.
func (s Strip) Days(step int) Period {
	last := s.Last - breaker.Date((s.Steps()-1-step)*s.Step)
	return Period{max(last-breaker.Date(s.Step-1), s.First), last}
}
