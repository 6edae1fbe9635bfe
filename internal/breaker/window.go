package breaker

// MaxWindow is the most runs that the rate rule can look back on.
const MaxWindow = 1000

// Window remembers which of the last MaxWindow runs failed. It keeps them all,
// whatever the policy, because the next call may look further back.
type Window struct {
	Len    int
	Failed [(MaxWindow + 63) / 64]uint64 // a shift register; the newest run is the lowest bit
}

func (w *Window) push(failed bool) {
	var carry uint64
	if failed {
		carry = 1
	}
	for i, word := range w.Failed {
		w.Failed[i], carry = word<<1|carry, word>>63
	}
	w.Len = min(w.Len+1, MaxWindow)
}

// last counts the runs and the failures among the newest n.
func (w *Window) last(n int) (runs, failures int) {
	runs = min(n, w.Len)
	for i := range runs {
		failures += int(w.Failed[i/64] >> (i % 64) & 1)
	}
	return runs, failures
}
