package outbox

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"cb/internal/breaker"
	"cb/internal/human"
	"cb/internal/notify/alert"
	"cb/internal/notify/destination"
	"cb/store"
)

// mostSingly is how many alerts a destination gets one by one, even from a sender that gathers.
const mostSingly = 3

// gathering is the queues of many circuits for one destination, which gets them as digests.
//
// It holds the queues' own keys, all in one lease, so no call sends a circuit's later alert
// while a digest with an earlier one is on its way.
type gathering struct {
	*Sender
	to     *destination.Destination
	queues map[string]*queue // by circuit
	tally  *tally
	onSlow func()
}

// gather sends digests if the queues, which share a receiver, have many alerts for people.
// It gives the queues that are still to be sent one by one.
func (s *Sender) gather(queues []*queue, t *tally, onSlow func()) (rest []*queue) {
	g := gathering{Sender: s, to: queues[0].to, queues: map[string]*queue{}, tally: t, onSlow: onSlow}
	alerts, awaitTurn := 0, false
	for _, q := range queues {
		alerts, awaitTurn = alerts+q.length, awaitTurn || q.awaitTurn
	}
	if !s.Gather || !g.to.IsForPeople() || g.to.Problem != nil || alerts <= mostSingly {
		return queues
	}
	for _, q := range queues {
		if g.queues[q.circuit] == nil {
			g.queues[q.circuit] = q
		} else {
			rest = append(rest, q) // the circuit has the receiver under two names
		}
	}

	// Two watchdogs take turns, or they would share the queues out between them key by key.
	ctx := context.Background()
	unlock, err := s.lock(ctx, store.GatherKey(g.to.Receiver()), awaitTurn)
	if unlock != nil {
		defer g.release(unlock)
		rest, err = g.send(ctx, rest)
	}
	if err != nil {
		t.waiting.Store(true)
		s.Log.Warn(fmt.Errorf("alerts for %s have to wait: %w", g.to.Label, err))
	}
	if unlock == nil || err != nil {
		return nil
	}
	return rest
}

func (g *gathering) release(unlock func(context.Context)) {
	ctx, cancel := g.Client.Within(context.Background())
	defer cancel()
	unlock(ctx)
}

// send goes on until only a few alerts are due, and adds their queues to rest. If a try fails,
// it gives no queues at all.
func (g *gathering) send(ctx context.Context, rest []*queue) ([]*queue, error) {
	unlock, busy, err := g.lockQueues(ctx)
	if rest = append(rest, busy...); unlock == nil {
		return rest, err
	}
	defer g.release(unlock)
	for {
		entries, now, err := g.read(ctx)
		if err != nil {
			return nil, err
		}
		if len(entries) <= mostSingly {
			for _, e := range entries {
				rest = append(rest, g.queues[e.Circuit])
			}
			return slices.Compact(rest), nil
		}
		for _, digest := range alert.Digests(g.to, entries) {
			if goOn, err := g.deliver(ctx, &digest, now); !goOn {
				return nil, err
			}
		}
	}
}

// lockQueues leaves out the queues that someone else is sending, and gives them as busy.
func (g *gathering) lockQueues(ctx context.Context) (unlock func(context.Context), busy []*queue, _ error) {
	ctx, cancel := g.Client.Within(ctx)
	defer cancel()
	byKey := map[string]*queue{}
	for _, q := range g.queues {
		byKey[q.key()] = q
	}
	for len(byKey) > 0 {
		unlock, taken, err := g.tryLock(ctx, slices.Collect(maps.Keys(byKey))...)
		if unlock != nil || err != nil {
			return unlock, busy, g.Client.Named(err)
		}
		busy = append(busy, byKey[taken])
		delete(g.queues, byKey[taken].circuit)
		delete(byKey, taken)
	}
	return nil, busy, nil
}

// read gives the alerts that are due, circuit by circuit, and the store's time.
func (g *gathering) read(ctx context.Context) (entries []alert.Entry, now time.Time, _ error) {
	l, err := g.Client.Read(ctx, slices.Sorted(maps.Keys(g.queues))...)
	for _, c := range l.Circuits {
		if pending := c.PendingFor(g.queues[c.Name].to.ID, l.Now); g.isDue(&pending, l.Now) {
			for i := range pending.Alerts {
				entries = append(entries, alert.Entry{Circuit: c.Name, Alert: &pending.Alerts[i]})
			}
		}
	}
	return entries, l.Now, err
}

// deliver makes one try at a digest, and notes how it went in each of its circuits.
func (g *gathering) deliver(ctx context.Context, digest *alert.Digest, now time.Time) (goOn bool, _ error) {
	tryCtx, cancel := context.WithTimeout(ctx, sendingTime-notingTime)
	defer cancel()
	slow := time.AfterFunc(slowAnswer, g.onSlow)
	failure := digest.Post(tryCtx)
	slow.Stop()

	var changes []store.Change
	dropped, paused := 0, map[string]bool{}
	for _, e := range digest.Entries {
		if paused[e.Circuit] {
			continue // one try doubles a queue's pause only once
		}
		note := g.queues[e.Circuit].noteOf(e.Alert, failure, now)
		changes = append(changes, store.Change{Name: e.Circuit, Op: note})
		if note.Final {
			dropped++
		} else if failure != nil {
			paused[e.Circuit] = true
		}
	}
	events, err := g.Client.ApplyAll(ctx, changes)
	if err != nil {
		return false, err
	}
	if dropped > 0 {
		g.tally.dropped.Store(true)
		g.Log.Warn(fmt.Errorf("a message with %s for %s was refused, and is dropped: %w", human.Plural(dropped, "alert"), g.to.Label, failure))
	}
	if len(paused) > 0 {
		g.tally.waiting.Store(true)
	}
	if slices.ContainsFunc(events, func(ev breaker.Event) bool { return ev.FirstFailure }) {
		g.Log.Warn(fmt.Errorf("a message with %s for %s was not delivered, and will be tried again: %w", human.Plural(len(digest.Entries), "alert"), g.to.Label, failure))
	}
	return len(paused) == 0, nil
}
