package breaker

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// The events that an alert can tell of.
const (
	EventOpened    = "opened"
	EventRecovered = "recovered"
	EventReset     = "reset"
	EventReminder  = "reminder"
	EventOverdue   = "overdue"
	EventTrouble   = "trouble"
	EventTest      = "test"
)

// The limits of a circuit's outbox.
const (
	alertLife        = 7 * 24 * time.Hour
	keptAlerts       = 20 // for each destination
	keptDestinations = 32

	firstPause   = time.Second
	longestPause = 5 * time.Minute
)

// Destination stands for a URL or a command, which is a secret and is never stored.
type Destination struct {
	ID    uint64 // a hash of the secret
	Label string // what may be shown
}

// Is reports whether two destinations are the same.
func (d Destination) Is(other Destination) bool { return d.ID == other.ID }

// Queue is the alerts of a circuit that wait for one destination.
type Queue struct {
	Destination
	Alerts []Alert // oldest first; only the first may be sent

	Failures int // tries in a row
	Tried    time.Time
	Pause    time.Duration // before the next try
}

// Alert is a message that waits to be delivered.
type Alert struct {
	ID    string
	Event string
	Time  time.Time
	Host  string
	Facts

	Tries int
	Error string // of the last try
}

// Due reports whether the queue has an alert, and its pause is over.
func (q *Queue) Due(now time.Time) bool {
	return len(q.Alerts) > 0 && (now.Sub(q.Tried) >= q.Pause || now.Before(q.Tried))
}

// PendingAlerts counts each waiting alert once for each destination that lacks it.
func (c *Circuit) PendingAlerts(now time.Time) (n int) {
	for _, q := range c.Waiting(now) {
		n += len(q.Alerts)
	}
	return n
}

// PendingFor gives the queue to a destination, without the alerts that are too old.
func (c *Circuit) PendingFor(destination uint64, now time.Time) Queue {
	current := Circuit{Queues: c.Waiting(now)}
	return current.queue(destination)
}

// queue gives the queue to a destination, which is empty if there is none.
func (c *Circuit) queue(destination uint64) Queue {
	if i := c.queueIndex(destination); i >= 0 {
		return c.Queues[i]
	}
	return Queue{}
}

func (c *Circuit) queueIndex(destination uint64) int {
	return slices.IndexFunc(c.Queues, func(q Queue) bool { return q.ID == destination })
}

// Waiting gives a copy of the queues that have alerts to deliver, without those that are too old.
func (c *Circuit) Waiting(now time.Time) (queues []Queue) {
	for _, q := range c.Queues {
		q.Alerts = without(q.Alerts, func(a Alert) bool { return now.Sub(a.Time) >= alertLife })
		if len(q.Alerts) > 0 {
			queues = append(queues, q)
		}
	}
	return queues
}

// enqueue stores a message about the event for each of the destinations. It follows edit,
// which has given the circuit a list of queues of its own.
func (ev *Event) enqueue(event string, by *Caller, facts Facts, to []Destination) {
	c := &ev.Circuit
	facts.Incident = cmp.Or(c.Incident.First, c.Incident.Since)
	if facts.Observed && facts.State != Held {
		facts.RetryAt, facts.SkipsLeft = time.Time{}, 0
	}
	for _, destination := range to {
		if c.queueIndex(destination.ID) < 0 {
			c.Queues = appendCapped(c.Queues, Queue{Destination: destination}, keptDestinations)
		}
		q := &c.Queues[c.queueIndex(destination.ID)]
		a := Alert{ID: fmt.Sprintf("%016x-%d", by.ID, c.Entries), Event: event, Time: ev.Now, Host: ev.Host, Facts: facts}
		q.Alerts = appendCapped(q.Alerts, a, keptAlerts)
		ev.Alerted = true
	}
}

// Delivery notes one try at sending an alert.
type Delivery struct {
	Destination uint64
	Alert       string
	Error       string        // empty if it was delivered
	Final       bool          // it was refused for good
	RetryAfter  time.Duration // what the receiver asked for, or 0
}

func (d *Delivery) apply(ev *Event, now time.Time) {
	isIt := func(a Alert) bool { return a.ID == d.Alert }
	if !slices.ContainsFunc(ev.Circuit.queue(d.Destination).Alerts, isIt) {
		return // it was dropped meanwhile
	}
	c := ev.edit(now)
	i := c.queueIndex(d.Destination)
	if i < 0 {
		return // or has just expired
	}
	q := &c.Queues[i]
	if d.Error == "" || d.Final {
		q.Alerts, q.Failures, q.Pause = without(q.Alerts, isIt), 0, 0
		c.Queues = c.Waiting(now)
		return
	}
	if i := slices.IndexFunc(q.Alerts, isIt); i >= 0 {
		q.Alerts[i].Tries++
		q.Alerts[i].Error = d.Error
	}
	ev.FirstFailure = q.Failures == 0
	const enoughDoublings = 10
	q.Pause = min(firstPause<<min(q.Failures, enoughDoublings), longestPause)
	if d.RetryAfter > 0 {
		q.Pause = max(d.RetryAfter, firstPause)
	}
	q.Failures, q.Tried = q.Failures+1, now
}

// DropAlerts deletes the alerts that wait for the given destinations, or for any.
type DropAlerts struct {
	Destinations []uint64
}

func (d *DropAlerts) apply(ev *Event, now time.Time) {
	chosen := func(q Queue) bool { return len(d.Destinations) == 0 || slices.Contains(d.Destinations, q.ID) }
	if !slices.ContainsFunc(ev.Circuit.Waiting(now), chosen) {
		return
	}
	c := ev.edit(now)
	for i := range c.Queues {
		if chosen(c.Queues[i]) {
			c.Queues[i].Alerts = nil
		}
	}
	c.Queues = c.Waiting(now)
}
