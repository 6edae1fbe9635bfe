package call

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"cb/internal/breaker"
	"cb/internal/hint"
	"cb/internal/human"
	"cb/internal/job/proc"
	"cb/internal/view/report"
	"cb/store"
)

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

// query reads the circuit and all else that bears on the request. If the request is prepared, it
// registers the run in the same step. For most calls it makes one request of the store.
func (a *admission) query() (hasOrphans bool, err error) {
	request, query := &a.request, store.Query{Name: a.Name, Locks: a.lockIDs(a.held.locks)}
	a.answer, a.held.run = breaker.Event{}, breaker.Run{ID: request.ID}
	if request.Prepared && a.hasJob() {
		a.held.run = a.newRun(request.ID, query.Locks)
		query.Run = &a.held.run
	}
	a.view, err = a.Client.Store.Query(a.ctx, query)
	a.held.registration, request.Registered = a.view.Registration, a.view.Registration != nil
	if err != nil {
		return false, err
	}

	var runs []breaker.Run
	runs, request.EndedRuns = a.inspectRuns(a.ctx, &a.view)
	orphans := a.orphanLocks(a.ctx, &a.view, runs, query.Locks)
	a.orphans = append(a.orphans, orphans...)
	if a.lossTries > 0 && a.view.Unwritable == nil {
		a.lost = a.lostAmong(runs)
	}
	if !request.Prepared {
		request.Overlap = a.blockedBy(a.orphans)
	}
	if isFirst := !request.Prepared || !a.hasJob(); isFirst && !request.Force {
		if request.RunningSince, err = a.newestRun(); err == nil {
			request.Needs, err = a.unmetNeed()
		}
	}
	return len(orphans) > 0, err
}

func (c *Call) newRun(id uint64, locks []uint64) breaker.Run {
	const longestHost = 64
	s, host := c.Settings, c.Client.Host
	return breaker.Run{
		ID: id, Circuit: c.Name, Host: human.Head(host, longestHost), PID: os.Getpid(), Origin: proc.Origin(),
		Forced: s.Force, Claims: s.MinInterval > 0, Locks: locks, Timeout: s.Timeout,
		Slow: s.Slow, Grace: max(s.Grace, 1), MayBeEndless: s.Schedule != nil && !s.Schedule.IsSet() || c.Line != nil && c.Line.IsWorker,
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
func (a *admission) newestRun() (began time.Time, _ error) {
	if a.Settings.MinInterval == 0 {
		return began, nil
	}
	circuit := &a.view.Circuit
	runs, err := a.Client.Runs(a.ctx, a.Name)
	for _, r := range runs {
		// The circuit itself counts the run that has its claim, and stops the moment that it fails.
		if r.InProgress() && circuit.Began(&r) && (r.ID != circuit.Claim.ID || r.State == breaker.Orphaned) {
			began = r.Started
		}
	}
	return began, a.warnUnlessRequired("the runs that are going", err)
}

// unmetNeed describes the first needed circuit that is not closed, or gives "".
func (a *admission) unmetNeed() (unmet string, _ error) {
	if len(a.Settings.Needs) == 0 {
		return "", nil
	}
	l, err := a.Client.Read(a.ctx, a.Settings.Needs...)
	for i := range l.Circuits {
		needed := &l.Circuits[i]
		if state := needed.Status(l.Now).State; state != breaker.Closed && unmet == "" {
			unmet = fmt.Sprintf("%s, which is %s", needed.Name, report.State(needed, l.Now))
		}
		if err == nil && !needed.Exists() && !a.hasRuns(needed.Name) {
			a.warn(fmt.Errorf("--needs %s names no circuit in the store %s, and is ignored", hint.Quote(needed.Name), a.Client))
		}
	}
	return unmet, a.warnUnlessRequired("the needed circuits", err)
}

func (a *admission) hasRuns(name string) bool {
	runs, _ := a.Client.Runs(a.ctx, name) // it only saves a warning
	return len(runs) > 0
}

// warnUnlessRequired lets a call go on when something beyond its own circuit cannot be read, since
// that circuit may still refuse it.
func (a *admission) warnUnlessRequired(what string, err error) error {
	if err == nil || a.Settings.RequireStore {
		return err
	}
	a.warn(fmt.Errorf("cannot read %s: %w", what, err))
	return nil
}
