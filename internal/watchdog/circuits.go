package watchdog

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"cb/internal/breaker"
	"cb/internal/config"
	"cb/internal/cron/jobs"
	"cb/internal/notify/destination"
	"cb/internal/notify/outbox"
	"cb/internal/view/report"
	"cb/store"
)

// inspection is the part of a pass that goes through the circuits of one store.
type inspection struct {
	*Watchdog
	*survey
	plan     *plan
	store    jobs.Store
	settings map[config.Circuit]*config.Settings

	runsAreKnown bool // or else a long run could pass for a miss
	batch        []*checked
	changes      []store.Change
	failure      error    // of the store; nothing more is written after it
	unwell       []string // the first few circuits that are overdue or failing, to name if the store fails
}

// checked is a circuit, and the ops that a pass has for it.
type checked struct {
	*breaker.Snapshot
	ops     int
	removed string // what to print if the first op changes anything
	alerted bool
}

// inspect brings every circuit's schedule up to date, and reports those that are overdue.
// What fails does not stop the rest, and is trouble in the end.
func (in *inspection) inspect() (ofCircuits, ofStore error) {
	all, err := in.Client.Select(nil)
	if err != nil {
		return nil, err
	}
	in.runsAreKnown = all.NoRuns == nil
	missing := maps.Clone(in.plan.schedules)
	err = all.Each(func(c *breaker.Snapshot) error {
		delete(missing, c.Name)
		if _, isOwn := in.plan.tableOf(&c.Circuit); !in.isOnlyForLines() || isOwn || in.store.Circuits[c.Name] {
			in.check(c)
			if _, err := c.Due(nil, c.Now); err != nil && ofCircuits == nil {
				ofCircuits = errors.New(c.Name + ": " + report.Problem(c, breaker.ScheduleUnreadable))
			}
		}
		return nil
	})
	if bad, ok := errors.AsType[*store.UnreadableError](err); ok {
		maps.DeleteFunc(missing, func(name string, _ []wanted) bool { return bad.Causes[name] != nil })
		ofCircuits, err = errors.Join(ofCircuits, err), nil
	}
	for _, name := range slices.Sorted(maps.Keys(missing)) {
		if err == nil {
			in.check(&breaker.Snapshot{Circuit: breaker.Circuit{Name: name}, Now: time.Now()})
		}
	}
	in.flush()
	if ofStore = cmp.Or(err, in.failure, all.NoRuns); ofStore == nil && len(in.plan.schedules)+len(all.Names) > 0 {
		ofStore = in.Client.Unwritable()
	}
	return ofCircuits, ofStore
}

// isOnlyForLines is so for a server that a host's lines share with others.
func (in *inspection) isOnlyForLines() bool {
	return !in.Client.Local && (in.isAgent || in.Watchdog != in.first)
}

// check tries each op in memory, and keeps for the store only those that change something.
func (in *inspection) check(snapshot *breaker.Snapshot) {
	c := &checked{Snapshot: snapshot}
	try := func(op breaker.Op) {
		ev, err := store.Try(&c.Circuit, op, c.Now)
		if in.failure = cmp.Or(in.failure, in.Client.Named(err)); ev.Changed {
			c.Circuit, c.ops = ev.Circuit, c.ops+1
			in.changes = append(in.changes, store.Change{Name: c.Name, Op: op})
		}
	}
	if op, why := in.plan.removal(&c.Circuit); op != nil {
		if op.Caller = in.caller(&c.Circuit); why != "" && (c.Schedule.IsSet() || op.Reset) {
			c.removed = "no longer watched: " + why
		}
		try(op)
	}
	if op := in.plan.scheduleOf(&c.Circuit); op != nil {
		try(op)
	}
	needsReview := c.NeedsReview()
	if in.runsAreKnown && needsReview {
		try(&breaker.Review{Caller: in.caller(&c.Circuit), Runs: c.Going(), Hung: c.Hung(), IsUnseen: in.isAgent})
	}
	const mostNamed = 20
	if len(in.unwell) < mostNamed && c.Outage.Active() {
		in.unwell = append(in.unwell, c.Name+" is failing")
	} else if len(in.unwell) < mostNamed && needsReview && c.Overdue() {
		in.unwell = append(in.unwell, c.Name+" is overdue")
	}
	if c.ops == 0 {
		in.finish(c)
	} else if in.batch = append(in.batch, c); len(in.changes) >= store.Batch {
		in.flush()
	}
}

// flush applies the ops that have gathered, and says what came of them.
func (in *inspection) flush() {
	events := make([]breaker.Event, len(in.changes))
	if in.failure == nil && len(in.changes) > 0 {
		events, in.failure = in.Client.ApplyAll(context.Background(), in.changes)
	}
	for _, c := range in.batch {
		for i := range events[:c.ops] {
			ev := &events[i]
			if ev.Now.IsZero() {
				continue // the store did not answer
			}
			c.Circuit, c.Now, c.alerted = ev.Circuit, ev.Now, c.alerted || ev.Alerted
			if i == 0 && ev.Changed && c.removed != "" {
				in.Log.Printf("%s: %s", c.Name, c.removed)
			} else if ev.Reminder && !ev.Overdue.IsZero() {
				in.Log.Printf("%s: %s", c.Name, report.Overdue(ev))
			}
		}
		events = events[c.ops:]
		in.finish(c)
	}
	in.batch, in.changes = nil, nil
}

// finish hands on a circuit that is up to date.
func (in *inspection) finish(c *checked) {
	if in.runsAreKnown {
		in.relay(in.Client, c.Snapshot)
	}
	if in.failure == nil && c.PendingAlerts(c.Now) > 0 {
		in.post(in.Sender, outbox.Item{Circuit: c.Circuit, Now: c.Now, To: in.destinations(&c.Circuit), Stored: c.alerted})
	}
}

// destinations gives every place for which an alert may wait in the circuit. A line's command
// gets its crontab's variables, as it does when the line itself runs it.
func (in *inspection) destinations(c *breaker.Circuit) []destination.Destination {
	to := slices.Clone(in.settingsOf(c).Mentioned)
	if found := in.plan.find(c); found != nil && found.line != nil {
		for i := range to {
			to[i].Env = found.line.Environ()
		}
	}
	return destination.Distinct(slices.Concat(in.Settings.Settings.Destinations(), to))
}

// caller is new for each op, since an alert's ID comes from it.
func (in *inspection) caller(c *breaker.Circuit) breaker.Caller {
	by, settings := in.Client.Caller(), in.settingsOf(c)
	to := in.Settings.Settings.Destinations()
	if len(to) == 0 {
		to = settings.Destinations()
	}
	by.Policy, by.Notify = settings.Policy, destination.Stored(to)
	return by
}

// settingsOf gives those of the circuit's line or, if it has none, those of the config file.
func (in *inspection) settingsOf(c *breaker.Circuit) *config.Settings {
	if found := in.plan.find(c); found != nil {
		if settings := found.settings(); settings != nil {
			return settings
		}
	}
	circuit := config.CircuitOf(c)
	if !circuit.HasTable(in.Settings.File.Tables()) {
		circuit.Name = "" // all such circuits have the same, and there may be very many
	}
	settings := in.settings[circuit]
	if settings == nil {
		settings, _ = in.Settings.Alerting(circuit) // a mistake is told as the file's
	}
	if circuit.Name == "" {
		in.settings[circuit] = settings
	}
	return settings
}
