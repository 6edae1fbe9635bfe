package outbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"cb/internal/breaker"
	"cb/internal/console"
	"cb/internal/job/proc"
	"cb/internal/notify/alert"
	"cb/internal/notify/destination"
	"cb/store"
)

// Sending a circuit's alerts takes so long at most. The last of that is kept for noting
// how the last try went, and for ending a command.
const (
	sendingTime = 9800 * time.Millisecond
	notingTime  = 800 * time.Millisecond
)

// slowAnswer is how long a try lasts before its receiver counts as slow.
const slowAnswer = 50 * time.Millisecond

// queue is one circuit's alerts for one destination.
type queue struct {
	*Sender
	circuit string
	to      *destination.Destination
	log     console.Log
	length  int // how many alerts it had when it was found due

	// awaitTurn is for a caller that has just stored an alert. It cannot leave that to a
	// process that is sending, which may have looked for the last time already.
	awaitTurn bool
}

// send reports whether it came to an end before its time was up. It calls onSlow if the receiver is slow.
func (q *queue) send(t *tally, onSlow func()) (inTime bool) {
	ctx, cancel := context.WithTimeout(context.Background(), sendingTime)
	defer cancel()
	tryCtx, cancelTries := context.WithTimeout(ctx, sendingTime-notingTime)
	defer cancelTries()

	unlock, err := q.lock(tryCtx, q.key(), q.awaitTurn)
	if unlock != nil {
		defer unlock(ctx)
		err = q.drain(ctx, tryCtx, t, onSlow)
	}
	if err != nil {
		t.waiting.Store(true)
		q.log.Warn(fmt.Errorf("alerts for %s have to wait: %w", q.to.Label, err))
	}
	return tryCtx.Err() == nil
}

func (q *queue) key() string { return store.SenderKey(q.circuit, q.to.ID) }

// drain sends in order, until the queue is empty, a try fails or the time is up.
func (q *queue) drain(ctx, tryCtx context.Context, t *tally, onSlow func()) error {
	l, err := q.Client.Read(ctx, q.circuit) // as the sender before this one left it
	if err != nil {
		return err
	}
	ev := breaker.Event{Circuit: l.Circuits[0], Now: l.Now}
	for tryCtx.Err() == nil {
		pending := ev.Circuit.PendingFor(q.to.ID, ev.Now)
		if !q.isDue(&pending, ev.Now) {
			return nil
		}
		a := &pending.Alerts[0]
		slow := time.AfterFunc(slowAnswer, onSlow)
		said, failure := q.deliver(tryCtx, a)
		slow.Stop()
		note := q.noteOf(a, failure, ev.Now)
		if ev, err = q.Client.Apply(ctx, q.circuit, note); err != nil {
			return err
		}
		switch {
		case failure == nil:
			continue
		case note.Final:
			t.dropped.Store(true)
			q.log.Warn(fmt.Errorf("an alert for %s was refused, and is dropped: %w", q.to.Label, failure))
			continue
		case ev.FirstFailure || q.ByHand:
			q.log.Warn(fmt.Errorf("an alert for %s was not delivered, and will be tried again: %w%s", q.to.Label, failure, said))
		}
		t.waiting.Store(true)
		return nil
	}
	return nil
}

func (q *queue) noteOf(a *breaker.Alert, failure error, now time.Time) *breaker.Delivery {
	note := &breaker.Delivery{Destination: q.to.ID, Alert: a.ID, Final: alert.IsFinal(q.to, failure, now.Sub(a.Time))}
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
		return "", alert.Post(ctx, q.to, q.circuit, a)
	}
	deadline, _ := ctx.Deadline()
	output := proc.NewOutput(proc.OnlyEnd, proc.Streams{}, q.Log.Warn)
	script := proc.Script(q.to.Command, slices.Concat(q.to.Env, alert.Variables(q.circuit, a)))
	_, err := script.RunAside(q.Signals, output, max(time.Until(deadline), 1), notingTime/4)
	said = strings.TrimSpace(output.LastError())
	if said != "" {
		said = "; it said: " + said
	}
	return said, err
}
