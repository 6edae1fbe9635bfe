package outbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"cb/internal/breaker"
	"cb/internal/client"
	"cb/internal/config"
	"cb/internal/hint"
	"cb/internal/human"
	"cb/internal/notify/destination"
)

// Dispatcher handles alerts for the commands that make no call. It finds each circuit's
// destinations in the flags and the config file.
type Dispatcher struct {
	*Sender
	Settings *config.Admin
}

// destinations warns of a mistake in the config file, which must not stop what else is being done.
func (d *Dispatcher) destinations(c *breaker.Circuit) []destination.Destination {
	to, err := d.Settings.Destinations(config.CircuitOf(c))
	if err != nil {
		d.Log.Warn(err)
	}
	return to
}

// Reset resets the circuits, and only then sends the alerts that end their outages.
func (d *Dispatcher) Reset(chosen *client.Selection, done func(name string)) error {
	var queues []*queue
	err := chosen.Reset(func(c *breaker.Circuit) []breaker.Destination { return destination.Stored(d.destinations(c)) }, func(ev *breaker.Event) {
		if ev.Changed {
			done(ev.Circuit.Name)
		}
		if ev.Alerted {
			queues = append(queues, d.due(new(After(ev, d.destinations(&ev.Circuit))))...)
		}
	})
	d.sendAll(queues)
	return err
}

// SendAll tries every alert that waits, whatever its pause, and returns how many are left.
func (d *Dispatcher) SendAll(chosen *client.Selection) (left int, _ error) {
	d.ByHand = true
	var tried []string
	var queues []*queue
	err := chosen.Each(func(c *breaker.Snapshot) error {
		waiting := c.Waiting(c.Now)
		if len(waiting) == 0 {
			return nil
		}
		to := d.destinations(&c.Circuit)
		for _, pending := range waiting {
			if !slices.ContainsFunc(to, func(known destination.Destination) bool { return known.ID == pending.ID }) {
				d.Log.Printf("%s: cannot send to %s, which is neither in the config file nor on this command line", c.Name, pending.Label)
			}
		}
		queues = append(queues, d.due(&Item{Circuit: c.Circuit, Now: c.Now, To: to})...)
		tried = append(tried, c.Name)
		return nil
	})
	d.sendAll(queues)

	again := *chosen
	again.Names = tried
	countErr := again.Each(func(c *breaker.Snapshot) error {
		if n := c.PendingAlerts(c.Now); n > 0 {
			left += n
			d.Log.Printf("%s: %s still waiting", c.Name, human.Plural(n, "alert"))
		}
		return nil
	})
	return left, cmp.Or(err, countErr)
}

// DropAll deletes the alerts that wait. If destinations were typed, it deletes only theirs.
func (d *Dispatcher) DropAll(chosen *client.Selection) error {
	drop := &breaker.DropAlerts{}
	for _, typed := range d.Settings.Settings.Destinations() {
		drop.Destinations = append(drop.Destinations, typed.ID)
	}
	return chosen.Each(func(c *breaker.Snapshot) error {
		before := c.PendingAlerts(c.Now)
		if before == 0 {
			return nil
		}
		ev, err := d.Client.Apply(context.Background(), c.Name, drop)
		if ev.Changed {
			d.Log.Printf("%s: dropped %s", c.Name, human.Plural(max(before-ev.Circuit.PendingAlerts(ev.Now), 1), "alert"))
		}
		return err
	})
}

// Test sends each of a circuit's destinations an alert that is not stored. The circuit need
// not exist yet, and the store need not answer.
func (d *Dispatcher) Test(name string) (failures, _ error) {
	ev := breaker.Event{Circuit: breaker.Circuit{Name: name}, Now: time.Now()}
	if l, err := d.Client.Read(context.Background(), name); err == nil {
		ev.Circuit, ev.Now = l.Circuits[0], l.Now
	}
	to, err := d.Settings.Destinations(config.CircuitOf(&ev.Circuit))
	if err != nil {
		return nil, err
	}
	if len(to) == 0 {
		return nil, hint.With(fmt.Errorf("%s has nowhere to send alerts", hint.Quote(name)), "give --alert or --alert-cmd, or set one in the config file")
	}

	ev.Time = ev.Now
	test := breaker.Alert{Event: breaker.EventTest, Time: ev.Now, Facts: ev.Facts()}
	return d.SendUnstored(name, test, to, func(label string) { d.Log.Printf("%s: sent a test to %s", name, label) }), nil
}

// SendUnstored gives an alert one try at each destination, with no use of the store. It shows sent,
// which may be nil, each one that took it.
func (s *Sender) SendUnstored(name string, a breaker.Alert, to []destination.Destination, sent func(label string)) error {
	ctx, cancel := context.WithTimeout(context.Background(), sendingTime-notingTime)
	defer cancel()
	a.ID, a.Host, a.Time = fmt.Sprintf("%016x", s.Client.Caller().ID), s.Client.Host, cmp.Or(a.Time, time.Now())
	failed := make([]error, len(to))
	var sending sync.WaitGroup
	for i := range to {
		sending.Go(func() {
			q := queue{Sender: s, circuit: name, to: &to[i]}
			if said, err := q.deliver(ctx, &a); err != nil {
				failed[i] = fmt.Errorf("%s: the %s for %s failed: %w%s", name, a.Event, to[i].Label, err, said)
			} else if sent != nil {
				sent(to[i].Label)
			}
		})
	}
	sending.Wait()
	return errors.Join(failed...)
}
