package call

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"math/rand/v2"
	"time"

	"golang.org/x/term"

	"cb/internal/breaker"
)

// splay sleeps for this host's and circuit's share of --splay. Someone who has typed the
// command, or forces it, is not kept waiting.
func (c *Call) splay(ctx context.Context) error {
	if c.Settings.Splay == 0 || c.Settings.Force || term.IsTerminal(0) {
		return nil
	}
	return sleep(ctx, shareOf(c.Settings.Splay, c.Circuits.Host, c.Name))
}

// shareOf uses SHA-256, because quicker hashes give similar names similar shares.
func shareOf(whole time.Duration, host, circuit string) time.Duration {
	sum := sha256.Sum256([]byte(host + "\x00" + circuit))
	return time.Duration(float64(whole) * float64(binary.BigEndian.Uint32(sum[:])) / (1 << 32))
}

// await comes to a decision to run or to skip. On the way it records lost runs, and waits
// out a refusal for up to --wait. Meanwhile the call has no lock and no mark.
func (c *Call) await(ctx context.Context) (*decision, error) {
	// A lock is often free again in a moment, so the first looks come quickly. Later ones are
	// just frequent enough to start the job within a second.
	const firstPause, longestPause = 25 * time.Millisecond, 850 * time.Millisecond
	deadline := time.Now().Add(c.Settings.Wait)
	for pause := firstPause; ; {
		d, err := c.decide(ctx, time.Now().Before(deadline))
		if err != nil {
			return nil, err
		}
		if d.loss != nil {
			if err := c.tellOfLoss(ctx, d.loss); err != nil {
				return nil, err
			}
			continue
		}
		if d.Verdict == breaker.Wait && d.unrecorded() && !time.Now().Before(deadline) {
			d.Verdict = breaker.Skip // asking once more would only cost another --store-timeout
		}
		if d.Verdict != breaker.Wait {
			return d, nil
		}
		nap := min(pause-rand.N(pause/8), time.Until(deadline))
		if end := d.Circuit.Status(d.Now).RetryAt; !end.IsZero() && !d.unrecorded() {
			nap = min(nap, end.Sub(d.Now))
		}
		if err := sleep(ctx, nap); err != nil {
			return nil, err
		}
		pause = min(2*pause, longestPause)
	}
}

// sleep returns the cause if ctx ends first.
func sleep(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}
