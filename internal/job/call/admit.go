package call

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"time"

	"golang.org/x/term"

	"cb/internal/breaker"
	"cb/internal/notify/alert"
	"cb/store"
)

// admission is the final decision about a call, and the lost runs that it recorded on the way.
type admission struct {
	decision
	losses []breaker.Event
}

// decision is the circuit's answer. One of its fields is set.
type decision struct {
	grant   *grant
	refusal *refusal
}

// grant is the right to run. Whoever has it must release its reservation.
type grant struct {
	reservation
	ticket    breaker.Ticket
	unguarded bool // the store has failed, and the result will not be recorded
}

// refusal is a call that is to be skipped, or to wait.
type refusal struct {
	event   breaker.Event
	request breaker.Request
	fault   error // of the store, if the skip is not recorded
}

// A lock is often free again in a moment, so a waiting call asks again quickly at first. Later
// it asks just often enough to start the job within a second.
const firstPause, longestPause = 25 * time.Millisecond, 850 * time.Millisecond

// admit sleeps for the splay, and then asks the circuit until the answer is final. In between
// it records lost runs, and waits out a refusal for up to --wait, with no lock and no registration.
func (c *Call) admit(stopped context.Context, pings *alert.Pings) (a admission, err error) {
	if c.Settings.Splay > 0 || c.Settings.Wait > 0 {
		c.Signals.AwaitAll()
	}
	if err := c.splay(stopped); err != nil {
		return a, err
	}
	deadline := c.Clock.Now().Add(c.Settings.Wait)
	lossTries, warn := mostLossTries, c.Log.WarnOnce()
	for pause := firstPause; ; {
		canWait := c.Clock.Now().Before(deadline)
		a.decision, err = c.decide(stopped, question{canWait: canWait, heedsLosses: lossTries > 0, lastRefusal: a.refusal, warn: warn})

		if lost, found := errors.AsType[*lostRuns](err); found {
			lossTries--
			loss, err := c.recordLoss(stopped, lost, a.losses)
			if err != nil {
				if !errors.Is(err, store.ErrNotLost) {
					lossTries = 0 // they are left to a later call
				}
				continue
			}
			a.losses, a.refusal = append(a.losses, loss), refusalAfter(&loss, lost.request)
			if err := c.announceLoss(stopped, &loss, pings); err != nil {
				return a, err
			}
			continue
		}

		if err != nil || a.grant != nil || !canWait || a.refusal.event.Verdict != breaker.Wait {
			return a, err
		}
		left := deadline.Sub(c.Clock.Now())
		if left <= 0 && a.refusal.fault != nil {
			return a, nil // asking once more would only cost another --store-timeout
		}
		if err := c.Clock.Sleep(stopped, min(a.refusal.worthWaiting(pause), left)); err != nil {
			return a, err
		}
		pause = min(2*pause, longestPause)
	}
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
