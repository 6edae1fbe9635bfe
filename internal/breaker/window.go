package breaker

import (
	"slices"
	"time"
)

// MaxWindow is the most runs that the rules can look back on.
const MaxWindow = 1000

// alwaysTimed is how many runs have their time kept even if no call has asked for it.
const alwaysTimed = 20

// Window remembers which of the last MaxWindow runs failed, since the circuit last
// closed. It keeps them all, whatever the policy, because the next call may look further back.
type Window struct {
	Len    int
	Failed [(MaxWindow + 63) / 64]uint64 // a shift register; the newest run is the lowest bit

	Ended []time.Time   // of the newest runs, oldest first
	Span  time.Duration // the longest timed window so far; older times are not kept
}

func (w *Window) push(failed bool, p *Policy, ended time.Time) {
	var carry uint64
	if failed {
		carry = 1
	}
	for i, word := range w.Failed {
		w.Failed[i], carry = word<<1|carry, word>>63
	}
	w.Len = min(w.Len+1, MaxWindow)

	w.Span = max(w.Span, p.Window.Time)
	w.Ended = appendCapped(w.Ended, ended, min(max(w.within(w.Span, ended)+1, alwaysTimed), MaxWindow))
}

// within counts the newest runs that ended no more than span before now.
func (w *Window) within(span time.Duration, now time.Time) (runs int) {
	for _, ended := range slices.Backward(w.Ended) {
		if span == 0 || now.Sub(ended).Abs() > span { // one far in the future is from before the clock went back
			break
		}
		runs++
	}
	return runs
}

// tally counts the runs and the failures in a window of that size.
func (w *Window) tally(size WindowSize, now time.Time) (runs, failures int) {
	runs = size.Runs
	if size.Time > 0 {
		runs = w.within(size.Time, now)
	}
	runs = min(runs, w.Len)
	for i := range runs {
		failures += w.bit(i)
	}
	return runs, failures
}

// Streak counts the failures in a row, however long ago they were.
func (w *Window) Streak() (failures int) {
	for failures < w.Len && w.bit(failures) == 1 {
		failures++
	}
	return failures
}

func (w *Window) bit(age int) int { return int(w.Failed[age/64] >> (age % 64) & 1) }
