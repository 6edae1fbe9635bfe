package redis

import (
	"context"
	"sync/atomic"

	"cb/internal/breaker"
	"cb/store/internal/format"
)

var (
	heartbeatScript  = script[heartbeatArgs, none]{"registrations.lua", "heartbeat.lua"}
	deregisterScript = script[deregisterArgs, none]{"registrations.lua", "deregister.lua"}
	runsScript       = script[runsArgs, runsResult]{"registrations.lua", "silence.lua", "runs.lua"}
)

type heartbeatArgs struct {
	Name, Run    string
	Registration []byte
}

type deregisterArgs struct {
	Runs    []runName
	InDoubt bool
}

// runName is a run's circuit and its ID.
type runName struct{ Name, ID string }

type runsArgs struct {
	Name     string   // "" for all circuits
	IDs      []string // if there are any, only these are wanted
	ReadOnly bool
}

type runsResult struct {
	Living, Dead []string
	Unsure       bool // another look may find more runs dead
}

// registration is this process's run. It never expires, since a lost run must still be
// recorded. silence.go says when its run counts as dead.
type registration struct {
	store *Store
	run   breaker.Run
	gone  atomic.Bool
}

// id is "" for a nil registration.
func (r *registration) id() string {
	if r == nil {
		return ""
	}
	return idText(r.run.ID)
}

// Heartbeat also brings back a registration that the server has lost, or that was taken for dead.
func (r *registration) Heartbeat(ctx context.Context, run breaker.Run) error {
	run.Started = r.run.Started
	value, err := format.EncodeRun(&run)
	if err == nil && !r.gone.Load() {
		_, err = heartbeatScript.keepAlive(ctx, r.store, heartbeatArgs{Name: run.Circuit, Run: r.id(), Registration: value})
	}
	return err
}

func (r *registration) Release(ctx context.Context) {
	if !r.gone.Swap(true) {
		_, _ = deregisterScript.run(ctx, r.store, deregisterArgs{Runs: []runName{{r.run.Circuit, r.id()}}, InDoubt: r.store.inDoubt()})
	}
}

// Deregister implements store.Deleter.
func (s *Store) Deregister(ctx context.Context, runs []breaker.Run) error {
	var args deregisterArgs
	for _, run := range runs {
		args.Runs = append(args.Runs, runName{run.Circuit, idText(run.ID)})
	}
	_, err := deregisterScript.run(ctx, s, args)
	return err
}

// Runs implements store.Reader. A store that is only read cannot note how long it has watched
// a run, and goes by the last heartbeat alone.
func (s *Store) Runs(ctx context.Context, circuit string, ids ...uint64) (runs []breaker.Run, err error) {
	args := runsArgs{Name: circuit, ReadOnly: s.options.ReadOnly}
	for _, id := range ids {
		args.IDs = append(args.IDs, idText(id))
	}
	s.watch(ctx, func() bool {
		var found runsResult
		found, err = runsScript.run(ctx, s, args)
		runs = append(decodeRegistrations(found.Living, breaker.Running), decodeRegistrations(found.Dead, breaker.Lost)...)
		return found.Unsure
	})
	return runs, err
}

// decodeRegistrations leaves out one that does not read. Nothing could be said of its run.
func decodeRegistrations(registrations []string, state breaker.RunState) (runs []breaker.Run) {
	for _, stamped := range registrations {
		heartbeat, value := cutStamp(stamped)
		run, err := format.DecodeRun(value)
		if err != nil {
			continue
		}
		run.LastHeartbeat, run.State = heartbeat, state
		if run.Started.IsZero() {
			run.Started = heartbeat
		}
		runs = append(runs, run)
	}
	return runs
}
