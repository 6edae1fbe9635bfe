// Package outbox delivers the alerts that wait in a circuit.
//
// An alert is stored in the same change as its cause, and leaves the circuit only after it
// has been delivered. So a kill at any point loses none, and at worst repeats one. A lease
// for each circuit and destination lets one process send at a time, which keeps the order.
package outbox

import (
	"sync"
	"sync/atomic"
	"time"

	"cb/internal/breaker"
	"cb/internal/client"
	"cb/internal/console"
	"cb/internal/job/proc"
	"cb/internal/notify/destination"
)

// Sender sends alerts for one process.
type Sender struct {
	Client  *client.Client
	Signals *proc.Signals
	Log     console.Log

	// ByHand is for `cb alerts --send`: it waits out no pause, and warns of every failure.
	ByHand bool

	// Gather is for the watchdog: many alerts for a destination that people read go as digests.
	Gather bool

	oneCommand sync.Mutex // a process can wait for only one command at a time
}

// Item is a circuit as it was at some moment, and where its alerts go.
type Item struct {
	Circuit breaker.Circuit
	Now     time.Time
	To      []destination.Destination
	Stored  bool // this process has stored an alert in the circuit, and must see it on its way
}

// After gives the item for a circuit as an op of this process left it.
func After(ev *breaker.Event, to []destination.Destination) Item {
	return Item{Circuit: ev.Circuit, Now: ev.Now, To: to, Stored: ev.Alerted}
}

// Outcome says what became of the alerts that were tried and did not arrive.
type Outcome struct {
	Waiting bool // one still waits, because its try or the store failed
	Dropped bool // one was refused for good
}

// tally is an Outcome in the making, which goroutines share.
type tally struct{ waiting, dropped atomic.Bool }

// Send delivers what waits in each circuit for any of its destinations. If nothing is due it
// does nothing at all. Given only URLs, it starts no child and leaves signals alone, so it can
// run beside the job.
func (s *Sender) Send(items ...Item) Outcome {
	var queues []*queue
	for i := range items {
		queues = append(queues, s.due(&items[i])...)
	}
	return s.sendAll(queues)
}

// due gives the circuit's queues that have an alert to try now.
func (s *Sender) due(item *Item) (queues []*queue) {
	name := item.Circuit.Name
	for i := range item.To {
		to := &item.To[i]
		if pending := item.Circuit.PendingFor(to.ID, item.Now); s.isDue(&pending, item.Now) {
			queues = append(queues, &queue{Sender: s, circuit: name, to: to, log: console.Log{W: s.Log.W, Circuit: name}, length: len(pending.Alerts), awaitTurn: item.Stored || s.ByHand})
		}
	}
	return queues
}

func (s *Sender) isDue(pending *breaker.Queue, now time.Time) bool {
	return pending.Due(now) || s.ByHand && len(pending.Alerts) > 0
}

// sendAll serves the receivers side by side, and each one's circuits in turn. A receiver that
// uses up all the time for one circuit is not tried for the rest.
//
// Only a few are busy at a time, to spare the store. One that is slow to answer no longer
// counts as busy, so URLs that hang do not keep the others waiting.
func (s *Sender) sendAll(queues []*queue) Outcome {
	const mostBusy, mostConnections = 32, 400 // with a lease each, the latter fit into 1,024 descriptors
	byReceiver := map[uint64][]*queue{}
	for _, q := range queues {
		byReceiver[q.to.Receiver()] = append(byReceiver[q.to.Receiver()], q)
	}
	busy, connections := make(semaphore, mostBusy), make(semaphore, mostConnections)
	var t tally
	var sending sync.WaitGroup
	for _, its := range byReceiver {
		sending.Go(func() {
			if its[0].to.Command != "" {
				s.oneCommand.Lock()
				defer s.oneCommand.Unlock()
			}
			defer connections.acquire()()
			release := busy.acquire()
			singly := s.gather(its, &t, release)
			release()
			for _, q := range singly {
				release := busy.acquire()
				inTime := q.send(&t, release)
				release()
				if !inTime {
					return
				}
			}
		})
	}
	sending.Wait()
	return Outcome{Waiting: t.waiting.Load(), Dropped: t.dropped.Load()}
}

type semaphore chan struct{}

// acquire waits for a place, and gives a function that frees it and may be called again.
func (s semaphore) acquire() (release func()) {
	s <- struct{}{}
	return sync.OnceFunc(func() { <-s })
}
