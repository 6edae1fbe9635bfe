package breaker

import (
	"slices"
	"time"
)

// Pace is the median gap between recent calls, so that one run by hand does not hide
// the schedule. It is 0 before the second call.
func (c *Circuit) Pace() time.Duration {
	var gaps []time.Duration
	for i := 1; i < len(c.Calls); i++ {
		gaps = append(gaps, c.Calls[i].Sub(c.Calls[i-1]))
	}
	if len(gaps) == 0 {
		return 0
	}
	slices.Sort(gaps)
	return gaps[(len(gaps)-1)/2]
}
