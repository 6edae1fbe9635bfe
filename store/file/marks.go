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

// endedKey holds the start of the last run that was recorded from a slot. It is committed
// with the result, so a mark that a kill or a power cut has left behind is known to be
// stale, and a recorded run is never also lost.
func endedKey(slot int) []byte { return binary.BigEndian.AppendUint32([]byte("ended "), uint32(slot)) }

// table is the file of marks, open, with the summaries of its slots.
type table struct {
	*os.File
	store     *Store
	info      fs.FileInfo
	summaries []summary
}

// withTable calls use, unless there is no file of marks and none is to be made.
func (s *Store) withTable(create bool, use func(*table) error) error {
	file, err := s.marks.open(create)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer s.marks.close()
	marks := &table{File: file, store: s}
	if marks.info, err = file.Stat(); err != nil {
		return err
	}
	// In a shared folder, a link could make cb write into another file.
	const maxSize = 64 << 20
	if !hasOneName(marks.info) || marks.info.Size() > maxSize {
		return fmt.Errorf("%s is not cb's, and was left alone", file.Name())
	}
	if marks.summaries, err = readSummaries(file, marks.info.Size()); err != nil {
		return err
	}
	return use(marks)
}

// holdsOnlyMarks tells a file of marks from another file that was given its name.
func (m *table) holdsOnlyMarks() bool {
	return m.info.Size()%slotSize == 0 && !slices.ContainsFunc(m.summaries, func(s summary) bool { return s.size > slotSize-summarySize })
}

// survey finds the dead runs that a call must know of, and marks its own. Trouble with
// the file of marks stops no job, so only trouble with the state file is an error.
func (t *tx) survey(q store.Query, v *store.View) (stateErr error) {
	marking := q.Run != nil && t.unwritable == nil
	if marking {
		t.shareLeases()
	}
	_ = t.store.withTable(marking, func(marks *table) error {
		var runs []slotted
		runs, stateErr = t.runs(marks, marks.suspects(q, v.Now))
		for _, run := range runs {
			sharesLock := slices.ContainsFunc(run.Locks, func(id uint64) bool { return slices.Contains(q.Locks, id) })
			// A call that marks its run has won its locks, so their last owner is dead. The
			// kernel drops a dying process's locks file by file, and its slot may be next.
			if _, own := t.store.ownSlots.Load(run.slot); sharesLock && q.Run != nil && !own {
				run.State = breaker.Lost
			}
			if run.State == breaker.Lost && (run.Circuit == q.Name || sharesLock) {
				v.Dead = append(v.Dead, run.Run)
			}
		}
		if marking && stateErr == nil {
			if !isLike(marks.info, t.info) && marks.holdsOnlyMarks() { // the state file's readers are to see its runs
				makeLike(marks.File, t.info)
			}
			v.Registration = marks.add(*q.Run, v.Now)
		}
		return nil
	})
	return stateErr
}

// suspects gives the slots that concern a call and whose run may be dead.
//
// The kernel's time to test a lock grows with the number of locks. So beyond a few, a run
// counts as alive if its last heartbeat is recent and its process ID is in use. That can only
// put off the news, until the next heartbeat is late. A run that has one of the call's
// locks is always looked at, since its steps may live on.
func (m *table) suspects(q store.Query, now time.Time) (slots []int) {
	const alwaysTested = 16
	circuit, tested := nameHash(q.Name), 0
	for slot, s := range m.summaries {
		if s.size != 0 && slices.ContainsFunc(q.Locks, s.mayHaveLock) {
			slots = append(slots, slot)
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
		if !m.isLocked(slot) {
			slots = append(slots, slot)
		}
	}
	return slots
}

// isLocked reports true if it cannot tell.
func (m *table) isLocked(slot int) bool {
	if _, own := m.store.ownSlots.Load(slot); own {
		return true
	}
	_, taken, err := byteOwner(m.File, slotOffset(slot))
	return taken || err != nil
}

// full gives the slots that hold a run of the circuit, or of any if the name is "".
func (m *table) full(circuit string) (slots []int) {
	for slot, s := range m.summaries {
		if s.size != 0 && (circuit == "" || s.circuit == nameHash(circuit)) {
			slots = append(slots, slot)
		}
	}
	return slots
}

// runs reads slots and says of each run whether it is alive. If it may, it frees the
// slots that are stale or torn.
func (t *tx) runs(marks *table, slots []int) (runs []slotted, _ error) {
	for _, slot := range slots {
		// An owner clears its slot before it unlocks it, so the lock is tested first.
		locked := marks.isLocked(slot)
		run, err := readSlot(marks.File, slot)
		stale := !locked && errors.Is(err, wire.ErrCorrupt)
		run.State = breaker.Running
		if err == nil && !locked {
			ended, err := t.number(metaBucket, endedKey(slot))
			if err != nil {
				return nil, err
			}
			run.State, stale = breaker.Lost, int64(ended) >= run.Started.UnixNano()
		}
		if stale && t.unwritable == nil && clearSlot(marks.File, slot) == nil {
			marks.summaries[slot] = summary{}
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

func (t *tx) findRuns(circuit string, ids []uint64) (runs []slotted, _ error) {
	err := t.store.withTable(false, func(marks *table) (err error) {
		slots := slices.DeleteFunc(marks.full(circuit), func(slot int) bool {
			run, _ := readSlot(marks.File, slot) // one that does not read has no name and no ID
			return circuit != "" && run.Circuit != circuit || len(ids) > 0 && !slices.Contains(ids, run.ID)
		})
		runs, err = t.runs(marks, slots)
		return err
	})
	return runs, err
}

// stillDead gives those of the runs that nobody has recorded meanwhile.
func (t *tx) stillDead(runs []breaker.Run) ([]slotted, error) {
	var ids []uint64
	for _, run := range runs {
		ids = append(ids, run.ID)
	}
	if len(ids) == 0 {
		return nil, nil
	}
	found, err := t.findRuns("", ids)
	return slices.DeleteFunc(found, func(run slotted) bool { return run.State != breaker.Lost }), err
}

// Deregister implements store.Store.
func (s *Store) Deregister(ctx context.Context, runs []breaker.Run) error {
	return s.transact(ctx, false, func(t *tx) error {
		dead, err := t.stillDead(runs)
		if err != nil {
			return err
		}
		return s.clearSlots(dead)
	})
}

func (s *Store) clearSlots(runs []slotted) error {
	if len(runs) == 0 {
		return nil
	}
	return s.withTable(false, func(marks *table) (err error) {
		for _, run := range runs {
			err = errors.Join(err, clearSlot(marks.File, run.slot))
		}
		return err
	})
}

// runWithLock finds the living run that has a lock.
func (s *Store) runWithLock(id uint64) (owner breaker.Run, found bool) {
	_ = s.withTable(false, func(marks *table) error { // the owner can go unnamed
		for slot, summary := range marks.summaries {
			if summary.size != 0 && summary.mayHaveLock(id) && marks.isLocked(slot) {
				if run, err := readSlot(marks.File, slot); err == nil && slices.Contains(run.Locks, id) {
					owner, found = run.Run, true
				}
			}
		}
		return nil
	})
	return owner, found
}
