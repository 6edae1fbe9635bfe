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

// cellsInHand is how many cells the registry has room for, however full the disk.
const cellsInHand = 64

// register puts a run into the first free cell that will do, or returns nil. The caller has the
// state file's lock, so nobody else is taking a cell. Only trouble with the state file is an error.
func (t *tx) register(r *registry, run breaker.Run, now time.Time) (store.Registration, error) {
	r.resize()
	run.Started, run.LastHeartbeat = now, now
	const maxRefusals = 8
	for cell, refusals := 0, 0; refusals <= maxRefusals; cell++ {
		if _, own := r.store.ownCells.Load(cell); own || cell < len(r.summaries) && r.summaries[cell].size != 0 {
			continue
		}
		recorded, err := t.isRecorded(registered{run, cell})
		if err != nil {
			return nil, err
		} else if recorded {
			continue // the clock has been set back since the cell was last used
		}
		if won, _ := lockByte(r.File, cellOffset(cell)); !won {
			if cell >= len(r.summaries) {
				refusals++
			}
			continue // its last owner has cleared it, and is about to unlock it
		}
		file, _ := r.store.registry.open(false) // it is open, so this only keeps it so
		r.store.ownCells.Store(cell, true)
		added := &registration{registered: registered{run, cell}, store: r.store, file: file}
		if writeCell(file, &added.registered) != nil {
			added.Release(context.Background())
			return nil, nil
		}
		return added, nil
	}
	return nil, nil
}

// resize allocates the cells in hand, and cuts off the free cells at the end beyond those.
// The registry works without either.
func (r *registry) resize() {
	const spareCells = 8
	used := len(r.summaries)
	for used > 0 && r.summaries[used-1].size == 0 {
		used--
	}
	if keep := max(used+1, cellsInHand); len(r.summaries) > keep+spareCells {
		_ = r.Truncate(cellOffset(keep))
	}
	if allocated(r.info) < cellOffset(cellsInHand) {
		_ = allocate(r.File, 0, cellOffset(cellsInHand))
	}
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
