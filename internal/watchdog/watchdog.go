// Package watchdog is one pass of `cb watchdog`: it gives circuits the schedules of their
// crontab lines, and reports those that are overdue.
//
// The rules are ops of package breaker, so any number of watchdogs can share a store. Each op
// is first tried in memory, and goes to the store only if it changes something.
package watchdog

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"cb/internal/breaker"
	"cb/internal/client"
	"cb/internal/config"
	"cb/internal/console"
	"cb/internal/cron/daemon"
	"cb/internal/notify/destination"
	"cb/internal/notify/outbox"
	"cb/internal/view/report"
	"cb/store"
)

// Watchdog is what a pass works with.
type Watchdog struct {
	Client   *client.Client
	Cron     *daemon.Cron
	Settings *config.Admin
	Sender   *outbox.Sender
	Log      console.Log
}

// Pass reads the crontabs, and then looks at every circuit of the store. What fails does not
// stop the rest, and is the error in the end.
func (w *Watchdog) Pass(crontabs []string, system bool) error {
	plan, unreadable := w.readPlan(crontabs, system)
	all, err := w.Client.Select(nil)
	if err != nil {
		return errors.Join(unreadable, err)
	}

	missing := maps.Clone(plan.schedules)
	var waiting []outbox.Item
	var failure error
	visit := func(c *breaker.Snapshot) error {
		delete(missing, c.Name)
		item, err := w.check(c, plan, all.NoRuns == nil)
		if item.To != nil {
			waiting = append(waiting, item)
		}
		if len(waiting) == store.Batch { // so that memory stays small
			w.Sender.Send(waiting...)
			waiting = nil
		}
		if _, dueErr := c.Due(nil, c.Now); dueErr != nil && failure == nil {
			failure = errors.New(c.Name + ": " + report.Problem(c, breaker.ScheduleUnreadable))
		}
		return err
	}
	err = all.Each(visit)
	if bad, ok := errors.AsType[*store.UnreadableError](err); ok {
		maps.DeleteFunc(missing, func(name string, _ []wanted) bool { return bad.Causes[name] != nil })
		unreadable, err = errors.Join(unreadable, err), nil
	}
	for _, name := range slices.Sorted(maps.Keys(missing)) {
		if err == nil {
			err = visit(&breaker.Snapshot{Circuit: breaker.Circuit{Name: name}, Now: time.Now()})
		}
	}
	w.Sender.Send(waiting...)
	return errors.Join(unreadable, failure, cmp.Or(err, all.NoRuns))
}

// check brings a circuit's schedule up to date, and reports it if it is overdue. It gives the
// alerts that then wait. Unless the runs in flight are known, a long run could pass for a miss.
func (w *Watchdog) check(c *breaker.Snapshot, plan *plan, runsAreKnown bool) (outbox.Item, error) {
	alerted := false
	if op, why := plan.removal(&c.Circuit); op != nil {
		op.Caller = w.caller(&c.Circuit, plan)
		had := c.Schedule.IsSet()
		ev, err := w.apply(c, op)
		if err != nil {
			return outbox.Item{}, err
		}
		if alerted = ev.Alerted; ev.Changed && (had || op.Reset) && why != "" {
			w.Log.Printf("%s: no longer watched: %s", c.Name, why)
		}
	}
	if op := plan.scheduleOf(&c.Circuit); op != nil {
		if _, err := w.apply(c, op); err != nil {
			return outbox.Item{}, err
		}
	}
	if runsAreKnown && c.NeedsReview() {
		ev, err := w.apply(c, &breaker.Review{Caller: w.caller(&c.Circuit, plan), Runs: c.Going(), Hung: c.Hung()})
		if err != nil {
			return outbox.Item{}, err
		}
		if alerted = alerted || ev.Alerted; ev.Reminder {
			w.Log.Printf("%s: %s", c.Name, report.Overdue(&ev))
		}
	}
	if c.PendingAlerts(c.Now) == 0 {
		return outbox.Item{}, nil
	}
	return outbox.Item{Circuit: c.Circuit, Now: c.Now, To: w.destinations(&c.Circuit, plan), Stored: alerted}, nil
}

// destinations gives every place for which an alert may wait in the circuit. A line's command
// gets its crontab's variables, as it does when the line itself runs it.
func (w *Watchdog) destinations(c *breaker.Circuit, plan *plan) []destination.Destination {
	to := slices.Clone(w.settingsOf(c, plan).Mentioned)
	if found := plan.find(c); found != nil && found.line != nil {
		for i := range to {
			to[i].Env = found.line.Environ()
		}
	}
	return destination.Distinct(slices.Concat(w.Settings.Settings.Destinations(), to))
}

// apply applies an op if that would change the circuit, and brings the snapshot up to date.
func (w *Watchdog) apply(c *breaker.Snapshot, op breaker.Op) (breaker.Event, error) {
	ev, err := store.Try(&c.Circuit, op, c.Now)
	if err == nil && ev.Changed {
		ev, err = w.Client.Apply(context.Background(), c.Name, op)
	}
	if err == nil {
		c.Circuit, c.Now = ev.Circuit, ev.Now
	}
	return ev, err
}

// caller is new for each op, since an alert's ID comes from it.
func (w *Watchdog) caller(c *breaker.Circuit, plan *plan) breaker.Caller {
	by, settings := w.Client.Caller(), w.settingsOf(c, plan)
	to := w.Settings.Settings.Destinations()
	if len(to) == 0 {
		to = settings.Destinations()
	}
	by.Policy, by.Notify = settings.Policy, destination.Stored(to)
	return by
}

// settingsOf gives those of the circuit's line or, if it has none, those of the config file.
func (w *Watchdog) settingsOf(c *breaker.Circuit, plan *plan) *config.Settings {
	if found := plan.find(c); found != nil {
		if settings := found.settings(); settings != nil {
			return settings
		}
	}
	settings, err := w.Settings.Alerting(config.CircuitOf(c))
	if err != nil {
		plan.warn(err)
	}
	return settings
}
