package redis

import (
	"context"
	"time"
)

// A run that has sent no heartbeat may be dead, or the server may have been away. The server
// cannot tell that it was, so silence counts only while some caller sees it take writes. Once
// a heartbeat is overdue, each look at its run adds the time since the last look, but no more than
// longestStep. The run is dead when that comes to provingTime, within which a living run
// tries again. The scripts judge so with lua/silence.lua.
const (
	provingTime  = 4 * time.Second
	overdueAfter = leaseLife - provingTime
	longestStep  = time.Second
	silenceLife  = 100 * 24 * time.Hour // for how long the time that a run was watched is kept
)

// watch repeats a look for as long as it is unsure of a run. A process waits like that only
// once, and for half of its time at most. What it has seen by then counts for later looks.
func (s *Store) watch(ctx context.Context, look func() (unsure bool)) {
	if !look() || s.hasWatched.Swap(true) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, partOf(ctx, leaseLife/2))
	defer cancel()
	for unsure := true; unsure; {
		unsure = sleep(ctx, longestPause) && look()
	}
}

// partOf gives half of the time that ctx has left, up to a limit.
func partOf(ctx context.Context, limit time.Duration) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return min(limit, time.Until(deadline)/2)
	}
	return limit
}

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}
