package file

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"syscall"
	"time"

	"cb/internal/breaker"
	"cb/store"
	"cb/store/internal/wire"
)

// endedKey holds the start of the last run that was recorded from a cell. It is committed
// with the result, so a registration that a kill or a power cut has left behind is known to be
// stale, and a recorded run is never also lost.
func endedKey(cell int) []byte { return binary.BigEndian.AppendUint32([]byte("ended "), uint32(cell)) }

// isRecorded relies on the runs of a cell starting in order, which register sees to.
func (t *tx) isRecorded(run registered) (bool, error) {
	ended, err := t.number(metaBucket, endedKey(run.cell))
	return int64(ended) >= run.Started.UnixNano(), err
}

// registry is the file of registrations, open, with the summaries of its cells.
type registry struct {
	*os.File
	store     *Store
	info      fs.FileInfo
	summaries []summary
}

// withRegistry calls use, unless there is no registry and none is to be made.
func (s *Store) withRegistry(create bool, use func(*registry) error) error {
	file, err := s.registry.open(create)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer s.registry.close()
	reg := &registry{File: file, store: s}
	if reg.info, err = file.Stat(); err != nil {
		return err
	}
	// In a shared folder, a link could make cb write into another file.
	const maxSize = 64 << 20
	if !hasOneName(reg.info) || reg.info.Size() > maxSize {
		return fmt.Errorf("%s is not cb's, and was left alone", file.Name())
	}
	if reg.summaries, err = readSummaries(file, reg.info.Size()); err != nil {
		return err
	}
	return use(reg)
}

// holdsOnlyRuns tells a registry from another file that was given its name.
func (r *registry) holdsOnlyRuns() bool {
	return r.info.Size()%cellSize == 0 && !slices.ContainsFunc(r.summaries, func(s summary) bool { return s.size > cellSize-summarySize })
}

// survey finds the dead runs that a call must know of, and registers its own. Trouble with
// the registry stops no job, so only trouble with the state file is an error.
func (t *tx) survey(q store.Query, v *store.View) (stateErr error) {
	registering := q.Run != nil && t.unwritable == nil
	var shared ownership
	if registering {
		shared = sideOwnership(t.Name(), t.info)
		t.shareLeases(shared)
	}
	_ = t.store.withRegistry(registering, func(reg *registry) error {
		var runs []registered
		runs, stateErr = t.runs(reg, reg.suspects(q, v.Now))
		for _, run := range runs {
			sharesLock := slices.ContainsFunc(run.Locks, func(id uint64) bool { return slices.Contains(q.Locks, id) })
			// A call that registers its run has won its locks, so their last owner is dead. The
			// kernel drops a dying process's locks file by file, and its cell may be next.
			if _, own := t.store.ownCells.Load(run.cell); sharesLock && q.Run != nil && !own {
				run.State = breaker.Lost
			}
			if run.State == breaker.Lost && (run.Circuit == q.Name || sharesLock) {
				v.Dead = append(v.Dead, run.Run)
			}
		}
		if registering && stateErr == nil {
			if !shared.matches(reg.info) && reg.holdsOnlyRuns() { // the state file's readers are to see its runs
				shared.giveTo(reg.File)
			}
			v.Registration, stateErr = t.register(reg, *q.Run, v.Now)
		}
		return nil
	})
	return stateErr
}

// suspects gives the cells that concern a call and whose run may be dead.
//
// The kernel's time to test a lock grows with the number of locks. So beyond a few, a run
// counts as alive if its last heartbeat is recent and its process ID is in use. That can only
// put off the news, until the next heartbeat is late. A run that has one of the call's
// locks is always looked at, since its steps may live on.
func (r *registry) suspects(q store.Query, now time.Time) (cells []int) {
	const alwaysTested = 16
	circuit, tested := nameHash(q.Name), 0
	for cell, s := range r.summaries {
		if s.size != 0 && slices.ContainsFunc(q.Locks, s.mayHaveLock) {
			cells = append(cells, cell)
			continue
		}
		if s.size == 0 || s.circuit != circuit {
			continue
		}
		fresh := now.Sub(time.Unix(int64(s.alive), 0)).Abs() < 2*store.HeartbeatInterval
		tested++
		if tested > alwaysTested && fresh && !errors.Is(syscall.Kill(int(s.pid), 0), syscall.ESRCH) {
			continue
		}
		if !r.isLocked(cell) {
			cells = append(cells, cell)
		}
	}
	return cells
}

// isLocked reports true if it cannot tell.
func (r *registry) isLocked(cell int) bool {
	if _, own := r.store.ownCells.Load(cell); own {
		return true
	}
	_, taken, err := byteOwner(r.File, cellOffset(cell))
	return taken || err != nil
}

// full gives the cells that hold a run of the circuit, or of any if the name is "".
func (r *registry) full(circuit string) (cells []int) {
	for cell, s := range r.summaries {
		if s.size != 0 && (circuit == "" || s.circuit == nameHash(circuit)) {
			cells = append(cells, cell)
		}
	}
	return cells
}

// runs reads cells and says of each run whether it is alive. If it may, it frees the
// cells that are stale or torn.
func (t *tx) runs(reg *registry, cells []int) (runs []registered, _ error) {
	for _, cell := range cells {
		// An owner clears its cell before it unlocks it, so the lock is tested first.
		locked := reg.isLocked(cell)
		run, err := readCell(reg.File, cell)
		stale := !locked && errors.Is(err, wire.ErrCorrupt)
		run.State = breaker.Running
		if err == nil && !locked {
			run.State = breaker.Lost
			if stale, err = t.isRecorded(run); err != nil {
				return nil, err
			}
		}
		if stale && t.unwritable == nil && clearCell(reg.File, cell) == nil {
			reg.summaries[cell] = summary{}
		}
		if err == nil && !stale {
			runs = append(runs, run)
		}
	}
	return runs, nil
}

// Runs implements store.Reader.
func (s *Store) Runs(ctx context.Context, circuit string, ids ...uint64) (runs []breaker.Run, _ error) {
	err := s.transact(ctx, false, func(t *tx) error {
		found, err := t.findRuns(circuit, ids)
		runs = nil
		for _, run := range found {
			runs = append(runs, run.Run)
		}
		return err
	})
	return runs, err
}

func (t *tx) findRuns(circuit string, ids []uint64) (runs []registered, _ error) {
	err := t.store.withRegistry(false, func(reg *registry) (err error) {
		cells := slices.DeleteFunc(reg.full(circuit), func(cell int) bool {
			run, _ := readCell(reg.File, cell) // one that does not read has no name and no ID
			return circuit != "" && run.Circuit != circuit || len(ids) > 0 && !slices.Contains(ids, run.ID)
		})
		runs, err = t.runs(reg, cells)
		return err
	})
	return runs, err
}

// stillDead gives those of the runs that nobody has recorded meanwhile.
func (t *tx) stillDead(runs []breaker.Run) ([]registered, error) {
	var ids []uint64
	for _, run := range runs {
		ids = append(ids, run.ID)
	}
	if len(ids) == 0 {
		return nil, nil
	}
	found, err := t.findRuns("", ids)
	return slices.DeleteFunc(found, func(run registered) bool { return run.State != breaker.Lost }), err
}

// Deregister implements store.Store.
func (s *Store) Deregister(ctx context.Context, runs []breaker.Run) error {
	return s.transact(ctx, false, func(t *tx) error {
		dead, err := t.stillDead(runs)
		if err != nil {
			return err
		}
		return s.clearCells(dead)
	})
}

func (s *Store) clearCells(runs []registered) error {
	if len(runs) == 0 {
		return nil
	}
	return s.withRegistry(false, func(reg *registry) (err error) {
		for _, run := range runs {
			err = errors.Join(err, clearCell(reg.File, run.cell))
		}
		return err
	})
}

// runWithLock finds the living run that has a lock.
func (s *Store) runWithLock(id uint64) (owner breaker.Run, found bool) {
	_ = s.withRegistry(false, func(reg *registry) error { // the owner can go unnamed
		for cell, summary := range reg.summaries {
			if summary.size != 0 && summary.mayHaveLock(id) && reg.isLocked(cell) {
				if run, err := readCell(reg.File, cell); err == nil && slices.Contains(run.Locks, id) {
					owner, found = run.Run, true
				}
			}
		}
		return nil
	})
	return owner, found
}
