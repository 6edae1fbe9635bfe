package client

import (
	"context"
	"slices"

	"cb/internal/breaker"
	"cb/internal/job/proc"
)

// Inspect adds what this machine knows of runs that the store takes for lost. On a file, one
// whose steps live on is orphaned. On a server, a cb that is only stopped is still running.
func (cl *Client) Inspect(runs []breaker.Run) []breaker.Run {
	for i := range runs {
		r := &runs[i]
		if r.State == breaker.Lost && cl.Local {
			r.Step = proc.LivingStep(r.Origin, r.PID)
		}
		if r.Step != 0 {
			r.State = breaker.Orphaned
		} else if r.State == breaker.Lost && !cl.Local && proc.IsAlive(r.Origin, r.PID) {
			r.State = breaker.Running
		}
	}
	return runs
}

// Runs gives the registrations of a circuit, or of all if the name is "", oldest first. With IDs
// it gives only those.
func (cl *Client) Runs(ctx context.Context, name string, ids ...uint64) ([]breaker.Run, error) {
	runs, err := ask(ctx, cl, func(ctx context.Context) ([]breaker.Run, error) { return cl.Store.Runs(ctx, name, ids...) })
	slices.SortFunc(runs, func(a, b breaker.Run) int { return a.Started.Compare(b.Started) })
	return cl.Inspect(runs), err
}
