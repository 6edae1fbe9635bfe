// Package outbox delivers the alerts that wait in a circuit.
//
// An alert is stored in the same change as its cause, and leaves the circuit only after it
// has been delivered. So a kill at any point loses none, and at worst repeats one. A lease
// for each circuit and destination lets one process send at a time, which keeps the order.
package outbox

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"cb/internal/alert"
	"cb/internal/breaker"
	"cb/internal/circuits"
	"cb/internal/proc"
	"cb/internal/report"
	"cb/store"
)

// Sending a circuit's alerts takes so long at most. The last of that is kept for noting
// how the last try went, and for ending a command.
const (
	sendingTime = 9800 * time.Millisecond
	notingTime  = 800 * time.Millisecond
)

// Sender sends alerts for one process.
type Sender struct {
	Circuits *circuits.Circuits
	Signals  *proc.Signals
	Log      report.Log

	// ByHand is for `cb alerts --send`: it waits out no pause, and warns of every failure.
	ByHand bool

	oneCommand sync.Mutex // a process can wait for only one command at a time
}

// Send delivers what waits in the circuit, as an event left it, for any of the destinations.
// If nothing is due it does nothing at all.
func (s *Sender) Send(ev *breaker.Event, to []alert.Destination) { s.sendAll(s.due(ev, to)) }

// due gives the circuit's queues that have an alert to try now.
func (s *Sender) due(ev *breaker.Event, to []alert.Destination) (queues []*queue) {
	name := ev.Circuit.Name
	for i := range to {
		if route := ev.Circuit.PendingFor(to[i].ID, ev.Now); s.isDue(&route, ev.Now) {
			queues = append(queues, &queue{Sender: s, circuit: name, to: &to[i], log: report.Log{W: s.Log.W, Circuit: name}, awaitTurn: ev.Alerted || s.ByHand})
		}
	}
	return queues
}

func (s *Sender) isDue(route *breaker.Route, now time.Time) bool {
	return route.Due(now) || s.ByHand && len(route.Alerts) > 0
}

// sendAll serves the destinations side by side, and each one's circuits in turn. A destination
// that uses up all the time for one circuit is not tried for the rest.
func (s *Sender) sendAll(queues []*queue) {
	const mostConnections = 32
	byDestination := map[uint64][]*queue{}
	for _, q := range queues {
		byDestination[q.to.ID] = append(byDestination[q.to.ID], q)
	}
	connections := make(chan struct{}, mostConnections)
	var sending sync.WaitGroup
	for _, its := range byDestination {
		sending.Go(func() {
			if its[0].to.Command != "" {
				s.oneCommand.Lock()
				defer s.oneCommand.Unlock()
			} else {
				connections <- struct{}{}
				defer func() { <-connections }()
			}
			for _, q := range its {
				if inTime := q.send(); !inTime {
					return
				}
			}
		})
	}
	sending.Wait()
}

// queue is one circuit's alerts for one destination.
type queue struct {
	*Sender
	circuit string
	to      *alert.Destination
	log     report.Log

	// awaitTurn is for a caller that has just stored an alert. It cannot leave that to a
	// process that is sending, which may have looked for the last time already.
	awaitTurn bool
}

// send reports whether it came to an end before its time was up.
func (q *queue) send() (inTime bool) {
	ctx, cancel := context.WithTimeout(context.Background(), sendingTime)
	defer cancel()
	tryCtx, cancelTries := context.WithTimeout(ctx, sendingTime-notingTime)
	defer cancelTries()

	lease, err := q.lock(tryCtx)
	if lease != nil {
		defer lease.Release(ctx)
		err = q.drain(ctx, tryCtx)
	}
	if err != nil {
		q.log.Warn(fmt.Errorf("alerts for %s have to wait: %w", q.to.Label, err))
	}
	return tryCtx.Err() == nil
}

// lock gives no lease and no error if another process is sending.
func (q *queue) lock(ctx context.Context) (store.Lease, error) {
	ctx, cancel := q.Circuits.Within(ctx)
	defer cancel()
	key := store.SenderKey(q.circuit, q.to.ID)
	for waited := false; ; waited = true {
		lease, err := q.Circuits.Store.Lock(ctx, key)
		_, taken := errors.AsType[*store.TakenError](err)
		if err == nil || !taken && (!waited || ctx.Err() == nil) {
			return lease, q.Circuits.Named(err)
		}
		if !q.awaitTurn {
			return nil, nil
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
			return nil, nil
		}
	}
}

// drain sends in order, until the queue is empty, a try fails or the time is up.
func (q *queue) drain(ctx, tryCtx context.Context) error {
	l, err := q.Circuits.Read(ctx, q.circuit) // as the sender before this one left it
	if err != nil {
		return err
	}
	ev := breaker.Event{Circuit: l.Circuits[0], Now: l.Now}
	for tryCtx.Err() == nil {
		route := ev.Circuit.PendingFor(q.to.ID, ev.Now)
		if !q.isDue(&route, ev.Now) {
			return nil
		}
		a := &route.Alerts[0]
		said, failure := q.deliver(tryCtx, a)
		if ev, err = q.Circuits.Apply(ctx, q.circuit, noteOf(q.to.ID, a, failure)); err != nil {
			return err
		}
		switch {
		case failure == nil:
			continue
		case alert.IsFinal(failure):
			q.log.Warn(fmt.Errorf("an alert for %s was refused, and is dropped: %w", q.to.Label, failure))
			continue
		case ev.FirstFailure || q.ByHand:
			q.log.Warn(fmt.Errorf("an alert for %s was not delivered, and will be tried again: %w%s", q.to.Label, failure, said))
		}
		return nil
	}
	return nil
}

func noteOf(destination uint64, a *breaker.Alert, failure error) *breaker.Delivery {
	note := &breaker.Delivery{Destination: destination, Alert: a.ID, Final: alert.IsFinal(failure)}
	if failure != nil {
		note.Error = failure.Error()
	}
	if refusal, refused := errors.AsType[*alert.Refusal](failure); refused {
		note.RetryAfter = refusal.RetryAfter
	}
	return note
}

// deliver makes one try. If a command fails, it also returns what that said, to follow the
// error in a warning. That is not stored, since it may hold a secret.
func (q *queue) deliver(ctx context.Context, a *breaker.Alert) (said string, _ error) {
	if q.to.Command == "" {
		return "", q.to.Post(ctx, q.circuit, a)
	}
	deadline, _ := ctx.Deadline()
	output := proc.NewOutput(proc.OnlyEnd, proc.Streams{}, q.Log.Warn)
	_, err := proc.Script(q.to.Command, alert.Variables(q.circuit, a)).RunAside(q.Signals, output, max(time.Until(deadline), 1), notingTime/4)
	said = strings.TrimSpace(output.LastError())
	if said != "" {
		said = "; it said: " + said
	}
	return said, err
}
