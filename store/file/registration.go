package file

import (
	"context"
	"os"
	"sync"
	"time"

	"cb/internal/breaker"
	"cb/store"
)

// registration is this process's cell.
type registration struct {
	registered
	store *Store

	mu   sync.Mutex
	file *os.File // nil once released
}

// add registers a run in the first free cell, or returns nil. The caller has the state
// file's lock, so nobody else is taking a cell, and the free ones at the end can go.
func (r *registry) add(run breaker.Run, now time.Time) store.Registration {
	const spareCells = 8
	used := len(r.summaries)
	for used > 0 && r.summaries[used-1].size == 0 {
		used--
	}
	if len(r.summaries) > used+spareCells {
		_ = r.Truncate(cellOffset(used + 1)) // it only saves room
	}
	run.Started, run.LastHeartbeat = now, now
	for cell := 0; cell <= used+spareCells; cell++ {
		if _, own := r.store.ownCells.Load(cell); own || cell < used && r.summaries[cell].size != 0 {
			continue
		}
		if won, _ := lockByte(r.File, cellOffset(cell)); !won {
			continue // its last owner has cleared it, and is about to unlock it
		}
		file, _ := r.store.registry.open(false) // it is open, so this only keeps it so
		r.store.ownCells.Store(cell, true)
		added := &registration{registered: registered{run, cell}, store: r.store, file: file}
		if writeCell(file, &added.registered) != nil {
			added.Release(context.Background())
			return nil
		}
		return added
	}
	return nil
}

func (r *registration) Heartbeat(_ context.Context, run breaker.Run) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.file == nil {
		return nil
	}
	run.Started, run.LastHeartbeat = r.Started, now()
	return writeCell(r.file, &registered{run, r.cell})
}

func (r *registration) Release(context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.file == nil {
		return
	}
	_ = clearCell(r.file, r.cell) // what stays is taken for lost, unless it is recorded
	unlockByte(r.file, cellOffset(r.cell))
	r.store.ownCells.Delete(r.cell)
	r.store.registry.close()
	r.file = nil
}
