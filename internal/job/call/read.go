package call

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"cb/internal/breaker"
	"cb/internal/hint"
	"cb/internal/job/proc"
	"cb/store"
)

// reading is a circuit as a call found it, and what that circuit would answer. It takes 5 KB, so it
// is passed by pointer: copies in each step's frame would make the stack grow on every call.
type reading struct {
	reservation
	view    store.View
	request breaker.Request // with the facts from outside the circuit
	answer  breaker.Event   // zero if the read failed

	orphans []orphanLock  // those of the call's locks that killed runs still have
	lost    []breaker.Run // to be recorded before the call decides
}

// reservation is what a call holds in the store for its run.
type reservation struct {
	locks
	run          breaker.Run        // what the registration says; its ID is the run's even without a registration
	registration store.Registration // nil if the run is not registered
}

// release gives up the registration and then the locks, so that whoever gets one next sees no run.
func (r reservation) release(ctx context.Context) {
	if r.registration != nil {
		r.registration.Release(ctx)
	}
	if r.lease != nil {
		r.lease.Release(ctx)
	}
}

// read reads the circuit and all else that bears on the request. If the request is prepared, it
// registers the run in the same step. For most calls it makes one request of the store.
func (c *Call) read(ctx context.Context, q question, request breaker.Request, held locks) (r *reading, err error) {
	r = &reading{reservation: reservation{locks: held, run: breaker.Run{ID: request.ID}}, request: request}
	query := store.Query{Name: c.Name, Locks: c.lockIDs(held)}
	if request.Prepared && c.hasJob() {
		r.run = c.newRun(request.ID, query.Locks)
		query.Run = &r.run
	}
	r.view, err = c.Client.Store.Query(ctx, query)
	r.registration, r.request.Registered = r.view.Registration, r.view.Registration != nil
	if err != nil {
		return r, err
	}

	var runs []breaker.Run
	runs, r.request.EndedRuns = c.inspectRuns(ctx, &r.view)
	r.orphans = c.orphanLocks(ctx, &r.view, runs, query.Locks)
	if q.heedsLosses && r.view.Unwritable == nil {
		r.lost = c.lostAmong(runs)
	}
	if !request.Prepared {
		r.request.Overlap = c.blockedBy(r.orphans)
	}
	if isFirst := !request.Prepared || !c.hasJob(); isFirst && !request.Force {
		if r.request.RunningSince, err = c.newestRun(ctx, q, &r.view.Circuit); err != nil {
			return r, err
		}
		if r.request.Needs, err = c.unmetNeed(ctx, q); err != nil {
			return r, err
		}
	}
	return r, r.ask()
}

// ask works out in memory what the circuit answers to the request.
func (r *reading) ask() (err error) {
	r.answer, err = store.Try(&r.view.Circuit, &r.request, r.view.Now)
	return err
}

func (c *Call) newRun(id uint64, locks []uint64) breaker.Run {
	const longestHost = 64
	s, host := c.Settings, c.Client.Host
	return breaker.Run{
		ID: id, Circuit: c.Name, Host: host[:min(len(host), longestHost)], PID: os.Getpid(), Origin: proc.Origin(),
		Forced: s.Force, Claims: s.MinInterval > 0, Locks: locks, Timeout: s.Timeout,
	}
}

// inspectRuns gives the runs that the call must know of, and the IDs of the trials and the claim
// that have ended. A trial that cannot be asked about keeps its slot, as a ticket's does.
func (c *Call) inspectRuns(ctx context.Context, view *store.View) (runs []breaker.Run, ended []uint64) {
	circuit := &view.Circuit
	runs = c.Client.Inspect(view.Dead)
	if watched := circuit.Watched(view.Now); len(watched) > 0 {
		if registered, err := c.Client.Runs(ctx, c.Name, watched...); err == nil {
			runs, ended = append(runs, registered...), circuit.EndedRuns(registered, view.Now)
		}
	}
	return runs, ended
}

// lostAmong gives each lost run of the call's own circuit once.
func (c *Call) lostAmong(runs []breaker.Run) (lost []breaker.Run) {
	for _, r := range runs {
		isNew := !slices.ContainsFunc(lost, func(other breaker.Run) bool { return other.ID == r.ID })
		if r.State == breaker.Lost && r.Circuit == c.Name && isNew {
			lost = append(lost, r)
		}
	}
	return lost
}

// newestRun gives the start of the newest run that is going, for --min-interval.
func (c *Call) newestRun(ctx context.Context, q question, circuit *breaker.Circuit) (began time.Time, _ error) {
	if c.Settings.MinInterval == 0 {
		return began, nil
	}
	runs, err := c.Client.Runs(ctx, c.Name)
	for _, r := range runs {
		// The circuit itself counts the run that has its claim, and stops the moment that it fails.
		if r.InProgress() && circuit.Began(&r) && (r.ID != circuit.Claim.ID || r.State == breaker.Orphaned) {
			began = r.Started
		}
	}
	return began, c.warnUnlessRequired(q, "the runs that are going", err)
}

// unmetNeed describes the first needed circuit that is not closed, or gives "".
func (c *Call) unmetNeed(ctx context.Context, q question) (unmet string, _ error) {
	if len(c.Settings.Needs) == 0 {
		return "", nil
	}
	l, err := c.Client.Read(ctx, c.Settings.Needs...)
	for i := range l.Circuits {
		needed := &l.Circuits[i]
		if state := needed.Status(l.Now).State; state != breaker.Closed && unmet == "" {
			unmet = fmt.Sprintf("%s, which is %s", needed.Name, state)
		}
		if err == nil && !needed.Exists() && !c.hasRuns(ctx, needed.Name) {
			q.warn(fmt.Errorf("--needs %s names no circuit in the store %s, and is ignored", hint.Quote(needed.Name), c.Client))
		}
	}
	return unmet, c.warnUnlessRequired(q, "the needed circuits", err)
}

func (c *Call) hasRuns(ctx context.Context, name string) bool {
	runs, _ := c.Client.Runs(ctx, name) // it only saves a warning
	return len(runs) > 0
}

// warnUnlessRequired lets a call go on when something beyond its own circuit cannot be read, since
// that circuit may still refuse it.
func (c *Call) warnUnlessRequired(q question, what string, err error) error {
	if err == nil || c.Settings.RequireStore {
		return err
	}
	q.warn(fmt.Errorf("cannot read %s: %w", what, err))
	return nil
}
