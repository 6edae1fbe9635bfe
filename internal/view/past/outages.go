package past

import (
	"cmp"
	"slices"
	"time"

	"cb/internal/breaker"
)

// addOutages finds the period's outages. Each day has all but the short ones that ended on it, and
// the totals of those. The store has the most recent ones, whatever their length.
func (s *Summary) addOutages(recorded []breaker.Day, recent []breaker.PastOutage) {
	var all []breaker.PastOutage
	ofADay, unlisted := map[int]bool{}, map[breaker.Date]breaker.Endings{}
	for i := range recorded {
		d := &recorded[i]
		for _, o := range d.Ended.Outages {
			all, ofADay[o.Serial] = append(all, o), true
		}
		if d.Ended.Short > 0 && s.Period.Has(d.Date) {
			e := unlisted[d.Date]
			unlisted[d.Date] = breaker.Endings{Short: e.Short + d.Ended.Short, ShortTime: e.ShortTime + d.Ended.ShortTime}
		}
	}
	for _, o := range recent {
		if ofADay[o.Serial] {
			continue
		}
		date := breaker.DateOf(o.Opened)
		if e := unlisted[date]; e.Short > 0 && o.Serial >= s.Circuit.Past.Inherited {
			unlisted[date] = breaker.Endings{Short: e.Short - 1, ShortTime: e.ShortTime - o.Length(o.Closed)}
		}
		all = append(all, o)
	}
	if o := s.Circuit.OngoingOutage(); o.Kind != "" {
		all = append(all, o)
	}

	s.Outages = slices.DeleteFunc(all, func(o breaker.PastOutage) bool {
		return !o.Opened.Before(s.Period.End()) || !o.Closed.IsZero() && o.Closed.Before(s.Period.First.Start())
	})
	slices.SortFunc(s.Outages, func(a, b breaker.PastOutage) int {
		return cmp.Or(a.Opened.Compare(b.Opened), cmp.Compare(a.Serial, b.Serial))
	})
	for i := range s.Outages {
		describe(&s.Outages[i])
	}
	s.OutageCount, s.OutageTime = len(s.Outages), s.Covered(s.Outages...)
	for _, e := range unlisted {
		s.OutageCount, s.OutageTime = s.OutageCount+e.Short, s.OutageTime+e.ShortTime
	}
}

// describe says what can be known of an outage that was stored with no kind and no cause.
func describe(o *breaker.PastOutage) {
	if o.Kind == "" {
		o.Kind = breaker.Failing
		if o.ExitCode != 0 {
			o.Cause = breaker.CauseExit
		}
	}
}

// Covered measures the part of the period that lies in outages, which are given oldest first.
// They can overlap once the clock has been set back, and that time counts once.
func (s *Summary) Covered(outages ...breaker.PastOutage) (total time.Duration) {
	from, to := s.Period.First.Start(), breaker.Earlier(s.Period.End(), s.Circuit.Now)
	for _, o := range outages {
		if start, end := breaker.Later(o.Opened, from), breaker.Earlier(cmp.Or(o.Closed, to), to); end.After(start) {
			total, from = total+end.Sub(start), end
		}
	}
	return total
}

// Longest gives the index of the longest outage, or -1 if there are not two to compare.
func (s *Summary) Longest() int {
	if s.OutageCount < 2 {
		return -1
	}
	longest := 0
	for i := range s.Outages {
		if s.Outages[i].Length(s.Circuit.Now) >= s.Outages[longest].Length(s.Circuit.Now) {
			longest = i
		}
	}
	return longest
}

// inheritedLost gives the last moment of any outage that the store has dropped and no day knows of.
func inheritedLost(p *breaker.Past, recent []breaker.PastOutage) (until time.Time) {
	next := 0
	for _, o := range recent {
		if o.Serial >= p.Inherited {
			break
		}
		if o.Serial != next {
			until = breaker.Later(until, o.Opened)
		}
		next = o.Serial + 1
	}
	if next != p.Inherited {
		return breaker.Later(until, p.InheritedUntil)
	}
	return until
}
