package breaker

import (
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
	EventTest      = "test"
)

// The limits of a circuit's outbox.
const (
	alertLife  = 7 * 24 * time.Hour
	keptAlerts = 20 // for each destination
	keptRoutes = 32

	firstPause   = time.Second
	longestPause = 5 * time.Minute
)

// Destination stands for a URL or a command, which is a secret and is never stored.
type Destination struct {
	ID    uint64 // a hash of the secret
	Label string // what may be shown
}

// Route is a circuit's queue of alerts for one destination.
type Route struct {
	Destination
	Alerts   []Alert   // oldest first; only the first may be sent
	Notified time.Time // of the last alert about the outage or hold that is going on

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

// Due reports whether the route has an alert, and its pause is over.
func (r *Route) Due(now time.Time) bool {
	return len(r.Alerts) > 0 && (now.Sub(r.Tried) >= r.Pause || now.Before(r.Tried))
}

// Waiting gives the routes that have alerts to deliver.
func (c *Circuit) Waiting(now time.Time) []Route {
	return without(c.routesAt(now), func(r Route) bool { return len(r.Alerts) == 0 })
}

// PendingAlerts counts each waiting alert once for each destination that lacks it.
func (c *Circuit) PendingAlerts(now time.Time) (n int) {
	for _, r := range c.routesAt(now) {
		n += len(r.Alerts)
	}
	return n
}

// PendingFor gives the route to a destination, without the alerts that are too old.
func (c *Circuit) PendingFor(destination uint64, now time.Time) Route {
	current := Circuit{Routes: c.routesAt(now)}
	return current.route(destination)
}

// route gives the route to a destination, which is empty if there is none.
func (c *Circuit) route(destination uint64) Route {
	if i := c.routeIndex(destination); i >= 0 {
		return c.Routes[i]
	}
	return Route{}
}

func (c *Circuit) routeIndex(destination uint64) int {
	return slices.IndexFunc(c.Routes, func(r Route) bool { return r.ID == destination })
}

// routesAt gives a copy of the routes, without the alerts that are too old and the
// routes that have nothing left to do.
func (c *Circuit) routesAt(now time.Time) (routes []Route) {
	for _, r := range c.Routes {
		r.Alerts = without(r.Alerts, func(a Alert) bool { return now.Sub(a.Time) >= alertLife })
		if len(r.Alerts) == 0 {
			r.Failures, r.Pause = 0, 0
		}
		r.Notified = earliest(r.Notified, now)
		if !c.Outage.Active() && !c.Hold.Active(now) {
			r.Notified = time.Time{}
		}
		if len(r.Alerts) > 0 || !r.Notified.IsZero() {
			routes = append(routes, r)
		}
	}
	return routes
}

// alert stores a message about the event for each of the destinations. It follows edit,
// which has given the circuit a list of routes of its own.
func (ev *Event) alert(event string, by *Caller, facts Facts, to []Destination) {
	c := &ev.Circuit
	if by.Policy.Observe && facts.State != Held {
		facts.Observed, facts.RetryAt, facts.SkipsLeft = true, time.Time{}, 0
	}
	for _, destination := range to {
		if c.routeIndex(destination.ID) < 0 {
			c.Routes = appendCapped(c.Routes, Route{Destination: destination}, keptRoutes)
		}
		r := &c.Routes[c.routeIndex(destination.ID)]
		a := Alert{ID: fmt.Sprintf("%016x-%d", by.ID, c.Entries), Event: event, Time: ev.Now, Host: ev.Host, Facts: facts}
		r.Alerts = appendCapped(r.Alerts, a, keptAlerts)
		ev.Alerted = true
	}
}

// alertOfTrouble tells destinations of the outage or the hold, and notes that they know.
func (ev *Event) alertOfTrouble(event string, by *Caller, to []Destination) {
	ev.alert(event, by, ev.Facts(), to)
	for i, r := range ev.Circuit.Routes {
		if hasDestination(to, r.ID) {
			ev.Circuit.Routes[i].Notified = ev.Now
		}
	}
}

// alertOfEnd follows a success or a reset. The end of an outage goes to the caller's
// destinations and to all that heard of it. The end of a miss goes to those that are owed it,
// unless they wait for the end of an outage.
func (ev *Event) alertOfEnd(event string, by *Caller, owed []Destination) {
	c := &ev.Circuit
	facts, candidates := ev.Facts(), owed
	if ev.Ended.Active() {
		candidates = slices.Concat(by.Notify, owed)
		for _, r := range c.Routes {
			if !r.Notified.IsZero() {
				candidates = append(candidates, r.Destination)
			}
		}
	} else {
		facts.Reason, facts.Since, facts.Due = ReasonOverdue, ev.Overdue, ev.Overdue
	}
	var to []Destination
	for _, d := range candidates {
		if !hasDestination(to, d.ID) && c.outageNotified(d.ID).IsZero() {
			to = append(to, d)
		}
	}
	ev.alert(event, by, facts, to)
	c.Routes = c.routesAt(ev.Now)
}

func hasDestination(list []Destination, id uint64) bool {
	return slices.ContainsFunc(list, func(d Destination) bool { return d.ID == id })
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
	if !slices.ContainsFunc(ev.Circuit.route(d.Destination).Alerts, isIt) {
		return // it was dropped meanwhile
	}
	c := ev.edit(now)
	i := c.routeIndex(d.Destination)
	if i < 0 {
		return // or has just expired
	}
	r := &c.Routes[i]
	if d.Error == "" || d.Final {
		r.Alerts, r.Failures, r.Pause = without(r.Alerts, isIt), 0, 0
		c.Routes = c.routesAt(now)
		return
	}
	if i := slices.IndexFunc(r.Alerts, isIt); i >= 0 {
		r.Alerts[i].Tries++
		r.Alerts[i].Error = d.Error
	}
	ev.FirstFailure = r.Failures == 0
	const enoughDoublings = 10
	r.Pause = min(firstPause<<min(r.Failures, enoughDoublings), longestPause)
	if d.RetryAfter > 0 {
		r.Pause = max(d.RetryAfter, firstPause)
	}
	r.Failures, r.Tried = r.Failures+1, now
}

// DropAlerts deletes the alerts that wait for the given destinations, or for any.
type DropAlerts struct {
	Destinations []uint64
}

func (d *DropAlerts) apply(ev *Event, now time.Time) {
	chosen := func(r Route) bool { return len(d.Destinations) == 0 || slices.Contains(d.Destinations, r.ID) }
	if !slices.ContainsFunc(ev.Circuit.Waiting(now), chosen) {
		return
	}
	c := ev.edit(now)
	for i := range c.Routes {
		if chosen(c.Routes[i]) {
			c.Routes[i].Alerts = nil
		}
	}
	c.Routes = c.routesAt(now)
}
