package guard

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	"cb/internal/breaker"
	"cb/store"
)

// admission is the answer to a call: a skip, or a ticket to run.
type admission struct {
	skip      breaker.Event
	ticket    breaker.Ticket
	unguarded bool  // the store failed, and the call runs all the same
	unleased  error // why the trial's slot will outlast a kill of cb
}

func (a admission) skipped() bool { return a.skip.Outcome == breaker.Skipped }

// admit decides a call. If cb stays for the run, its trial ends when cb does.
// Unless the call is to run, it holds no lease afterwards.
func (g *Guard) admit(stays bool) (a admission, err error) {
	id := 1 + rand.Uint64N(math.MaxUint64)
	var lockErr error
	err = g.use(func(ctx context.Context) error {
		err := g.store.Update(ctx, g.Name, func(c *breaker.Circuit, now time.Time) (_ bool, err error) {
			a, err = g.decide(ctx, c, id, stays, now)
			return a.skipped() || a.ticket.Trial != 0, err
		})
		if err != nil && g.NoOverlap && !g.RequireStore {
			lockErr = g.named(g.store.Acquire(ctx, overlapLease(g.Name)))
		}
		if err == nil && a.skipped() || err != nil && (g.RequireStore || lockErr != nil) {
			g.store.Release(ctx)
		}
		return err
	})

	switch {
	case err == nil:
		if a.unleased != nil {
			g.warn(fmt.Errorf("if cb is killed, this trial keeps its slot until --trial-limit: %w", a.unleased))
		}
		return a, nil
	case g.RequireStore:
		return admission{}, fmt.Errorf("not run, because of --require-store: %w", err)
	case errors.Is(lockErr, store.ErrTaken):
		g.warn(fmt.Errorf("the skip is not recorded: %w", err))
		entry := breaker.Entry{Outcome: breaker.Skipped, Reason: breaker.SkipOverlap}
		return admission{skip: breaker.Event{Entry: entry, Shown: true}}, nil
	case lockErr != nil:
		return admission{}, fmt.Errorf("not run, because the lock for --no-overlap cannot be had: %w", lockErr)
	}
	g.warn(fmt.Errorf("running unguarded: %w", err))
	return admission{ticket: breaker.Ticket{Late: true, Began: time.Now()}, unguarded: true}, nil
}

// decide applies the rules to a circuit that nobody else can change meanwhile.
func (g *Guard) decide(ctx context.Context, c *breaker.Circuit, id uint64, stays bool, now time.Time) (a admission, _ error) {
	refusal, err := g.refusal(ctx, c, now)
	if err != nil {
		return a, err
	}
	g.describe(c)
	if refusal != "" {
		a.skip = c.Skip(g.Policy, refusal, g.host, now)
		return a, nil
	}
	if a.ticket = c.Admit(g.Policy, id, now); a.ticket.Trial != 0 && stays {
		// The lease comes before the save, or the next caller would take the trial for dead.
		if a.unleased = g.store.Acquire(ctx, trialLease(id)); a.unleased == nil {
			c.LeaseTrial(id)
		}
	}
	return a, nil
}

// refusal gives the reason to skip, or "". A call that the circuit refuses never
// takes the no-overlap lock, so it cannot keep out one that would run.
func (g *Guard) refusal(ctx context.Context, c *breaker.Circuit, now time.Time) (string, error) {
	for _, trial := range c.Trials {
		if !trial.Leased || !now.Before(trial.End()) {
			continue
		}
		alive, err := g.store.Taken(ctx, trialLease(trial.ID))
		if err != nil {
			return "", err
		}
		if !alive {
			c.EndTrial(trial.ID)
		}
	}
	if refusal := c.Refusal(now); refusal != "" && !g.Force {
		return refusal, nil
	}
	if !g.NoOverlap {
		return "", nil
	}
	err := g.store.Acquire(ctx, overlapLease(g.Name))
	if errors.Is(err, store.ErrTaken) {
		return breaker.SkipOverlap, nil
	}
	return "", err
}

// Releases of cb that share a store must agree on these keys.

func overlapLease(name string) string { return "overlap:" + name }

func trialLease(id uint64) string { return "trial:" + strconv.FormatUint(id, 16) }
