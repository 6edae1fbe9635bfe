package breaker

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"
)

func TestDaysAndOutagesEqualARecount(t *testing.T) {
	for seed := range uint64(50) {
		dice := rand.New(rand.NewPCG(seed, 0))
		r := newRig(func(p *rules) { p.Threshold, p.IgnoreExit[75] = 2, true })
		kept, recount := map[Date]Day{}, map[Date]Day{}
		add := func(days map[Date]Day, d Day) {
			if d.Calls() == 0 {
				return // it had only the end of an outage
			}
			sum := days[d.Date]
			sum.Add(&d)
			days[d.Date] = sum
		}
		var keptEnds, ends []string
		for range 300 {
			r.pass(time.Duration(dice.IntN(30)-8) * time.Hour) // sometimes backwards
			var ev Event
			switch wasOpen := r.Outage.Active(); dice.IntN(12) {
			case 0:
				if ev = r.do(&Reset{Manual: r.byHand()}); wasOpen {
					ends = append(ends, EventReset)
				}
			case 1:
				r.hold(time.Hour, "")
			default:
				if ev = r.do(r.asking()); ev.Verdict == Admit {
					op := r.finishing(ev.Ticket, []int{0, 0, 1, 1, 75}[dice.IntN(5)])
					op.Result.Duration, op.Result.Attempts = time.Duration(dice.IntN(99)), 1+dice.IntN(2)
					op.Result.Usage = Usage{time.Duration(dice.IntN(99)), dice.IntN(99)}
					ev = r.do(op)
				}
				add(recount, dayOfOneCall(ev.Entry, r.now))
			}
			if ev.Change == Recovered {
				ends = append(ends, EventRecovered)
			}
			for _, d := range ev.EndedDays {
				add(kept, d)
			}
			for _, o := range ev.EndedOutages {
				equal(t, "serial and exit code", [2]int{o.Serial, o.ExitCode}, [2]int{len(keptEnds), 1})
				keptEnds = append(keptEnds, o.EndedBy)
			}
		}
		add(kept, r.Past.Today)
		if !reflect.DeepEqual(kept, recount) || !slices.Equal(keptEnds, ends) || !r.Past.MissingUntil.IsZero() {
			t.Fatalf("seed %d:\nkept %v %v\nwant %v %v\nmissing until %v", seed, kept, keptEnds, recount, ends, r.Past.MissingUntil)
		}
	}
}

func dayOfOneCall(e Entry, now time.Time) Day {
	d := Day{Date: DateOf(now), Usage: e.Usage}
	*map[Outcome]*int{Success: &d.Successes, Failure: &d.Failures, Ignored: &d.Ignored, Skipped: &d.Skips}[e.Outcome] = 1
	if e.Outcome == Success {
		d.Duration, d.MaxDuration, d.Retried = e.Duration, e.Duration, e.Attempts-1
	}
	return d
}
