package alert

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"cb/internal/notify/destination"
)

// The limits of a ping.
const (
	pingTime  = 9500 * time.Millisecond
	pingTries = 3
)

// Pings are those of one call. Each monitor gets them in the order in which they were queued,
// and one that is down delays no other. The methods are for one goroutine, and do nothing on nil.
type Pings struct{ queues []*pingQueue }

// NewPings gives nil if there are no monitors.
func NewPings(monitors []destination.Monitor) *Pings { return newPings(monitors, pingTime) }

func newPings(monitors []destination.Monitor, timeLimit time.Duration) *Pings {
	if len(monitors) == 0 {
		return nil
	}
	p := &Pings{}
	for _, m := range monitors {
		p.queues = append(p.queues, &pingQueue{Monitor: m, timeLimit: timeLimit, bodyLimit: healthchecksLimit})
	}
	return p
}

// Start queues the news that a run begins. Whether that arrives does not matter much, so
// nothing is said of it.
func (p *Pings) Start(runID uint64) {
	if p == nil {
		return
	}
	for _, q := range p.queues {
		if q.Service != destination.Kuma {
			q.add(func() *request { return healthchecksPing(&q.Monitor, runID, "/start", "") })
		}
	}
}

// End queues the news of how a call ended. It needs no Start. What is queued before it gets
// half of its time at most, so that it is tried even if those hang.
func (p *Pings) End(runID uint64, r Result) {
	if p == nil {
		return
	}
	for _, q := range p.queues {
		q.lastEnd = nil
		if takes(&q.Monitor, &r) {
			q.giveUpAfter(q.timeLimit / 2)
			q.lastEnd = q.add(func() *request { return endPing(&q.Monitor, runID, &r, q.bodyLimit) })
			q.giveUpAfter(q.timeLimit)
		}
	}
}

// Wait waits until every ping has arrived or been given up, which is within 10 seconds. It
// reports whether every monitor had a use for the last End, and gives an error for each that missed it.
func (p *Pings) Wait() (sentToAll bool, missed []error) {
	if p == nil {
		return false, nil
	}
	for _, q := range p.queues {
		q.giveUpAfter(q.timeLimit)
	}
	sentToAll = true
	for _, q := range p.queues {
		for _, queued := range q.pings {
			<-queued.done
		}
		if q.lastEnd == nil {
			sentToAll = false
		} else if err := q.lastEnd.err; err != nil {
			missed = append(missed, fmt.Errorf("the ping to %s did not arrive: %w", q.Label, err))
		}
	}
	return sentToAll, missed
}

// pingQueue sends one monitor's pings, one at a time.
type pingQueue struct {
	destination.Monitor
	timeLimit time.Duration
	pings     []*ping
	lastEnd   *ping // nil if the monitor had no use for it

	// What the monitor has asked for. These belong to the ping whose turn it is.
	bodyLimit int
	notBefore time.Time
}

type ping struct {
	giveUp context.CancelFunc
	done   chan struct{}
	err    error // set before done is closed
}

// add queues a ping. Its request is built when its turn comes, to heed the answers before it.
func (q *pingQueue) add(build func() *request) *ping {
	ctx, cancel := context.WithCancel(context.Background())
	earlier, p := q.pings, &ping{giveUp: cancel, done: make(chan struct{}), err: q.Problem}
	q.pings = append(q.pings, p)
	lastStart := time.Now().Add(q.timeLimit * 9 / 10)
	go func() {
		defer close(p.done)
		for _, before := range earlier {
			<-before.done
		}
		if q.Problem == nil {
			p.err = q.insist(ctx, build(), lastStart)
		}
	}()
	return p
}

// giveUpAfter limits the time of all that has been queued so far.
func (q *pingQueue) giveUpAfter(limit time.Duration) {
	queued := q.pings
	time.AfterFunc(limit, func() {
		for _, p := range queued {
			p.giveUp()
		}
	})
}

// insist tries a request a few times. No try gets all of the time. If the monitor asks for a
// pause that there is no time for, the ping gets no further try.
func (q *pingQueue) insist(ctx context.Context, r *request, lastStart time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, q.timeLimit)
	defer cancel()
	deadline, _ := ctx.Deadline()

	err := ErrNoAnswer
	pause := time.Until(q.notBefore)
	if q.notBefore.After(lastStart) { // an earlier ping's pause must not cost this one its try
		pause = 0
	}
	for try := 1; sleep(ctx, pause); try++ {
		err = q.try(ctx, r)
		pause = max(time.Duration(try)*q.timeLimit/50, time.Until(q.notBefore))
		if err == nil || isFinal(err) || errors.Is(err, errNoCheck) || try == pingTries || pause > time.Until(deadline) {
			break
		}
	}
	return err
}

// The hosted Healthchecks refuses a ping with a 200 and these words.
var (
	errNoCheck     = errors.New(`the answer is "OK (not found)", so the URL names no check`)
	errRateLimited = errors.New(`the answer is "OK (rate limited)"`)
)

func (q *pingQueue) try(ctx context.Context, r *request) error {
	ctx, cancel := context.WithTimeout(ctx, q.timeLimit/2)
	defer cancel()
	answer, err := r.send(ctx)
	q.notBefore = time.Now().Add(retryAfter(answer.header.Get("Retry-After")))
	if limit, _ := strconv.Atoi(answer.header.Get("Ping-Body-Limit")); limit > 0 {
		q.bodyLimit = min(limit, healthchecksLimit)
	}
	switch answer.text {
	case "OK (not found)":
		return errNoCheck
	case "OK (rate limited)":
		return errRateLimited
	}
	return err
}

// sleep reports false if the context ends first.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
