package call

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"math/rand/v2"
	"time"

	"golang.org/x/term"
)

// A lock is often free again in a moment, so a waiting call asks again quickly at first. Later
// it asks just often enough to start the job within a second.
const firstPause, longestPause = 25 * time.Millisecond, 850 * time.Millisecond

// wait sleeps after a refusal that may pass, with no lock and no registration.
func (a *admission) wait() (step, error) {
	left := a.deadline.Sub(a.Clock.Now())
	if left <= 0 && a.refusal.fault != nil {
		return stepDone, nil // asking once more would only cost another --store-timeout
	}
	pause := min(a.refusal.worthWaiting(a.pause), left)
	a.pause = min(2*a.pause, longestPause)
	return stepBegin, a.Clock.Sleep(a.stopped, pause)
}

// worthWaiting shortens a pause to the end of the cooldown, and by a random share that
// spreads a crowd out.
func (r *refusal) worthWaiting(pause time.Duration) time.Duration {
	pause -= rand.N(pause / 8)
	if end := r.event.Circuit.Status(r.event.Now).RetryAt; !end.IsZero() && r.fault == nil {
		return min(pause, end.Sub(r.event.Now))
	}
	return pause
}

// splay sleeps for this host's and circuit's share of --splay. Someone who has typed the
// command, or forces it, is not kept waiting.
func (c *Call) splay(ctx context.Context) error {
	if c.Settings.Splay == 0 || c.Settings.Force || term.IsTerminal(0) {
		return nil
	}
	return c.Clock.Sleep(ctx, shareOf(c.Settings.Splay, c.Client.Host, c.Name))
}

// shareOf uses SHA-256, because quicker hashes give similar names similar shares.
func shareOf(whole time.Duration, host, circuit string) time.Duration {
	sum := sha256.Sum256([]byte(host + "\x00" + circuit))
	return time.Duration(float64(whole) * float64(binary.BigEndian.Uint32(sum[:])) / (1 << 32))
}
