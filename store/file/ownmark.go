package file

import (
	"context"
	"os"
	"sync"
	"time"

	"cb/internal/breaker"
	"cb/store"
)

// mark is this process's slot.
type mark struct {
	slotted
	store *Store

	mu   sync.Mutex
	file *os.File // nil once released
}

// add marks a run in the first free slot, or returns nil. The caller has the state
// file's lock, so nobody else is taking a slot, and the free ones at the end can go.
func (m *table) add(run breaker.Run, now time.Time) store.Registration {
	const spareSlots = 8
	used := len(m.summaries)
	for used > 0 && m.summaries[used-1].size == 0 {
		used--
	}
	if len(m.summaries) > used+spareSlots {
		_ = m.Truncate(slotOffset(used + 1)) // it only saves room
	}
	run.Started, run.LastHeartbeat = now, now
	for slot := 0; slot <= used+spareSlots; slot++ {
		if _, own := m.store.ownSlots.Load(slot); own || slot < used && m.summaries[slot].size != 0 {
			continue
		}
		if won, _ := lockByte(m.File, slotOffset(slot)); !won {
			continue // its last owner has cleared it, and is about to unlock it
		}
		file, _ := m.store.marks.open(false) // it is open, so this only keeps it so
		m.store.ownSlots.Store(slot, true)
		added := &mark{slotted: slotted{run, slot}, store: m.store, file: file}
		if writeSlot(file, &added.slotted) != nil {
			added.Release(context.Background())
			return nil
		}
		return added
	}
	return nil
}

func (m *mark) Heartbeat(_ context.Context, run breaker.Run) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.file == nil {
		return nil
	}
	run.Started, run.LastHeartbeat = m.Started, now()
	return writeSlot(m.file, &slotted{run, m.slot})
}

func (m *mark) Release(context.Context) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.file == nil {
		return
	}
	_ = clearSlot(m.file, m.slot) // what stays is taken for lost, unless it is recorded
	unlockByte(m.file, slotOffset(m.slot))
	m.store.ownSlots.Delete(m.slot)
	m.store.marks.close()
	m.file = nil
}
