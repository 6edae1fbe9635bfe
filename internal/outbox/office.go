package outbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"cb/internal/alert"
	"cb/internal/breaker"
	"cb/internal/circuits"
	"cb/internal/config"
	"cb/internal/hint"
	"cb/internal/report"
)

// Office handles alerts for the commands that make no call. It finds each circuit's
// destinations in the flags and the config file.
type Office struct {
	*Sender
	Settings *config.Steering
}

// destinations warns of a mistake in the config file, which must not stop what else is being done.
func (o *Office) destinations(c *breaker.Circuit) []alert.Destination {
	to, err := o.Settings.Destinations(config.Circuit{Name: c.Name, Derived: c.Command != ""})
	if err != nil {
		o.Log.Warn(err)
	}
	return to
}

// Reset resets the circuits, and only then sends the alerts that end their outages.
func (o *Office) Reset(chosen *circuits.Selection, done func(name string)) error {
	var queues []*queue
	err := chosen.Reset(func(c *breaker.Circuit) []breaker.Destination { return alert.Stored(o.destinations(c)) }, func(ev *breaker.Event) {
		if ev.Changed {
			done(ev.Circuit.Name)
		}
		if ev.Alerted {
			queues = append(queues, o.due(ev, o.destinations(&ev.Circuit))...)
		}
	})
	o.sendAll(queues)
	return err
}

// SendAll tries every alert that waits, whatever its pause, and returns how many are left.
func (o *Office) SendAll(chosen *circuits.Selection) (left int, _ error) {
	o.ByHand = true
	var tried []string
	var queues []*queue
	err := chosen.Each(func(c *breaker.Standing) error {
		waiting := c.Waiting(c.Now)
		if len(waiting) == 0 {
			return nil
		}
		to := o.destinations(&c.Circuit)
		for _, route := range waiting {
			if !slices.ContainsFunc(to, func(d alert.Destination) bool { return d.ID == route.ID }) {
				o.Log.Printf("%s: cannot send to %s, which is neither in the config file nor on this command line", c.Name, route.Label)
			}
		}
		queues = append(queues, o.due(&breaker.Event{Circuit: c.Circuit, Now: c.Now}, to)...)
		tried = append(tried, c.Name)
		return nil
	})
	o.sendAll(queues)

	again := *chosen
	again.Names = tried
	countErr := again.Each(func(c *breaker.Standing) error {
		if n := c.PendingAlerts(c.Now); n > 0 {
			left += n
			o.Log.Printf("%s: %s still waiting", c.Name, report.Plural(n, "alert"))
		}
		return nil
	})
	return left, cmp.Or(err, countErr)
}

// DropAll deletes the alerts that wait. If destinations were typed, it deletes only theirs.
func (o *Office) DropAll(chosen *circuits.Selection) error {
	drop := &breaker.DropAlerts{}
	for _, typed := range o.Settings.Settings.Destinations() {
		drop.Destinations = append(drop.Destinations, typed.ID)
	}
	return chosen.Each(func(c *breaker.Standing) error {
		before := c.PendingAlerts(c.Now)
		if before == 0 {
			return nil
		}
		ev, err := o.Circuits.Apply(context.Background(), c.Name, drop)
		if ev.Changed {
			o.Log.Printf("%s: dropped %s", c.Name, report.Plural(max(before-ev.Circuit.PendingAlerts(ev.Now), 1), "alert"))
		}
		return err
	})
}

// Test sends each of a circuit's destinations an alert that is not stored. The circuit need
// not exist yet, and the store need not answer.
func (o *Office) Test(name string) (failures, _ error) {
	ev := breaker.Event{Circuit: breaker.Circuit{Name: name}, Now: time.Now()}
	if l, err := o.Circuits.Read(context.Background(), name); err == nil {
		ev.Circuit, ev.Now = l.Circuits[0], l.Now
	}
	to, err := o.Settings.Destinations(config.Circuit{Name: name, Derived: ev.Circuit.Command != ""})
	if err != nil {
		return nil, err
	}
	if len(to) == 0 {
		return nil, hint.With(fmt.Errorf("%s has nowhere to send alerts", hint.Quote(name)), "give --alert or --alert-cmd, or set one in the config file")
	}

	ctx, cancel := context.WithTimeout(context.Background(), sendingTime-notingTime)
	defer cancel()
	ev.Time = ev.Now
	test := breaker.Alert{ID: fmt.Sprintf("%016x", o.Circuits.Caller().ID), Event: breaker.EventTest, Time: ev.Now, Host: o.Circuits.Host, Facts: ev.Facts()}
	failed := make([]error, len(to))
	var sending sync.WaitGroup
	for i := range to {
		sending.Go(func() {
			q := queue{Sender: o.Sender, circuit: name, to: &to[i]}
			if said, err := q.deliver(ctx, &test); err != nil {
				failed[i] = fmt.Errorf("%s: the test for %s failed: %w%s", name, to[i].Label, err, said)
			} else {
				o.Log.Printf("%s: sent a test to %s", name, to[i].Label)
			}
		})
	}
	sending.Wait()
	return errors.Join(failed...), nil
}
