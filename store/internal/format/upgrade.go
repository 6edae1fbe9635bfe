package format

import (
	"cmp"
	"slices"
	"time"

	"cb/internal/breaker"
	"cb/store/internal/wire"
)

// This file is all that cb knows of formats 1 and 2. A record is upgraded whenever it is read, and
// is saved in the current format with its next change.
//
// Releases of format 2 could share a store, and an older one did not clear the fields that it did
// not know. So a record can hold stale values, and those are repaired here.

// retired is what an earlier format holds and the current one does not.
type retired struct {
	isObserved             bool
	silentSince            time.Time
	routes                 []route2
	notices                []notice2
	failureSerial          int // how many failures there had been with the last one that was described
	missDue, missReported  time.Time
	stallReminded          time.Time
	stallProgress          int // the successes, failures and generation when the stall began
	seenCalls, seenOutages int // how many of them the days and the outages have
}

// route2 says when a destination last heard of the outage or the hold.
type route2 struct {
	breaker.Destination
	notified time.Time
}

// notice2 says when it last heard of a stall or a miss, and when of a miss.
type notice2 struct {
	breaker.Destination
	time, overdue time.Time
}

// upgrade reads a record of format 1 or 2.
func upgrade(c *breaker.Circuit, value []byte) (err error) {
	var old retired
	if key := []byte(c.Name); value[0] == wire.PositionalVersion {
		err = wire.DecodePositional(key, value, func(w *wire.Positional) { circuitFields1(w, c, &old) })
		c.Inherited, c.Latest.Serial = c.Entries, max(c.Entries-1, 0)
		if c.Latest.Outcome == breaker.Success {
			c.SuccessBegan = c.Latest.Time.Add(-c.Latest.Duration)
		}
	} else {
		err = cmp.Or(wire.Decode(key, value, func(f *wire.Fields) { circuitFields(f, c) }), wire.Decode(key, value, old.fields))
	}
	old.repair(c)
	return err
}

func (old *retired) repair(c *breaker.Circuit) {
	old.makeIncident(c)
	old.repairStall(c)
	old.repairPast(c)
	old.repairLastFailure(c)
	repairWaiver(c)
	repairQueues(c)
	// Nothing said that a circuit was a line's, but cb run stores no command under a name that it is given.
	if breaker.IsLineName(c.Name) && (c.Command != "" || c.Schedule.Crontab != "") {
		c.Job.Kind = breaker.Line
	}
	c.Observed = old.isObserved || c.Job.Kind == breaker.Line && !c.Outage.Active()
}

func (old *retired) fields(f *wire.Fields) {
	f.Struct(10, func(f *wire.Fields) { f.Bool(10, &old.isObserved) })
	f.Time(30, &old.silentSince)
	wire.List(f, 31, &old.routes, func(f *wire.Fields, r *route2) {
		destinationFields(f, &r.Destination)
		f.Time(4, &r.notified)
	})
	f.Struct(39, func(f *wire.Fields) { f.Count(1, &old.failureSerial) })
	f.Time(42, &old.missDue)
	f.Time(43, &old.missReported)
	f.Time(45, &old.stallReminded)
	f.Count(46, &old.stallProgress)
	wire.List(f, 47, &old.notices, func(f *wire.Fields, n *notice2) {
		destinationFields(f, &n.Destination)
		f.Time(3, &n.time)
		f.Time(4, &n.overdue)
	})
	f.Struct(49, func(f *wire.Fields) {
		f.Count(4, &old.seenCalls)
		f.Count(5, &old.seenOutages)
	})
}

// makeIncident gathers who was told what. Anything from before the last success or reset is stale.
func (old *retired) makeIncident(c *breaker.Circuit) {
	in, lastEnd := &c.Incident, latest(c.LastSuccess, c.LastReset)
	note := func(to breaker.Destination, at time.Time, of breaker.Trouble) {
		i := slices.IndexFunc(in.Told, func(n breaker.Notice) bool { return n.Is(to) })
		if i < 0 {
			i, in.Told = len(in.Told), append(in.Told, breaker.Notice{Destination: to})
		}
		in.Told[i].Time, in.Told[i].Of = latest(in.Told[i].Time, at), cmp.Or(of, in.Told[i].Of)
	}
	if old.silentSince.After(latest(lastEnd, c.Created)) {
		note(breaker.Console, old.silentSince, "")
	}
	if old.missReported.After(lastEnd) {
		in.Kind, in.Since, in.Missed = breaker.Overdue, old.missDue, old.missDue
		note(breaker.Console, old.missReported, breaker.Overdue)
	}
	for _, n := range old.notices {
		if n.overdue.After(lastEnd) {
			note(n.Destination, n.time, breaker.Overdue)
		} else if n.time.After(lastEnd) {
			note(n.Destination, n.time, "")
		}
	}
	var of breaker.Trouble
	if c.Outage.Active() {
		of, in.Kind = breaker.Failing, breaker.Failing
		if in.Since.IsZero() || c.Outage.Since.Before(in.Since) {
			in.Since = c.Outage.Since
		}
	}
	for _, r := range old.routes {
		if !r.notified.IsZero() {
			note(r.Destination, r.notified, of)
		}
	}
}

func (old *retired) repairStall(c *breaker.Circuit) {
	c.Stall.Lasting = !old.stallReminded.IsZero()
	if old.stallProgress != c.Totals.Successes+c.Totals.Failures+c.Generation {
		c.Stall = breaker.Stall{}
	}
}

// repairPast notes up to when calls and outages were recorded by a release that kept no days.
func (old *retired) repairPast(c *breaker.Circuit) {
	t, p := c.Totals, &c.Past
	if p.Outages > 0 {
		p.Inherited, p.InheritedUntil = p.Outages, latest(c.LastSuccess, c.LastReset)
	}
	if old.seenCalls != t.Successes+t.Failures+t.Ignored+t.Skips {
		p.MissingUntil = latest(p.MissingUntil, c.LastCall)
	}
	if c.Outage.Active() {
		t.Opens = max(t.Opens-1, 0) // that one has not ended
	}
	if old.seenOutages != t.Opens {
		p.MissingUntil = latest(p.MissingUntil, latest(c.LastSuccess, c.LastReset))
	}
}

// repairLastFailure makes do with the history's last entry if the failure was not described.
func (old *retired) repairLastFailure(c *breaker.Circuit) {
	switch e := c.Latest; {
	case old.failureSerial == c.Totals.Failures && c.LastFailure.Time.After(c.LastSuccess):
	case e.Outcome == breaker.Failure:
		c.LastFailure = breaker.FailedRun{Time: e.Time, ExitCode: e.ExitCode, Reason: e.Reason}
	case c.Failures > 0:
		c.LastFailure = breaker.FailedRun{Time: c.LastAttempt, ExitCode: c.LastExit}
	default:
		c.LastFailure = breaker.FailedRun{}
	}
}

// repairWaiver undoes the end of a hold that was stored in advance, unless that hold ran out.
func repairWaiver(c *breaker.Circuit) {
	e := c.Latest
	ranOut := c.Hold.Since.IsZero() && (e.Outcome == breaker.WasHeld || e.Reason == breaker.SkipHeld)
	if !ranOut && c.WaivedUntil.After(e.Time) {
		c.WaivedUntil = time.Time{}
	}
	if e.Outcome == breaker.WasResumed || e.Outcome == breaker.Skipped && (e.Reason == breaker.SkipRecent || e.Reason == breaker.SkipNeeds) {
		c.WaivedUntil = e.Time
	}
}

// repairQueues drops those that only said who was told, and gives each alert its exit code.
func repairQueues(c *breaker.Circuit) {
	var waiting []breaker.Queue
	for _, q := range c.Queues {
		for i := range q.Alerts {
			if a := &q.Alerts[i]; a.Failures > 0 && a.LastFailure.Time.IsZero() {
				a.LastFailure = breaker.FailedRun{Time: a.Time, ExitCode: a.ExitCode}
			}
		}
		if len(q.Alerts) > 0 {
			waiting = append(waiting, q)
		}
	}
	c.Queues = waiting
}

func latest(a, b time.Time) time.Time {
	return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare)
}

func decodeEntry1(key, value []byte) (e breaker.Entry, err error) {
	err = wire.DecodePositional(key, value, func(w *wire.Positional) { entryFields1(w, &e) })
	return e, err
}

// These fields, their order and the order of each OneOf are what format 1 holds.
func circuitFields1(w *wire.Positional, c *breaker.Circuit, old *retired) {
	w.String(&c.Command)
	w.String(&c.Directory)
	w.Time(&c.Created)
	w.Count(&c.Generation)
	w.Count(&c.Failures)
	w.Below(&c.Window.Len, breaker.MaxWindow+1)
	for i := range c.Window.Failed {
		w.Uint64(&c.Window.Failed[i])
	}

	w.Time(&c.Outage.Since)
	w.String(&c.Outage.Reason)
	w.Count(&c.Outage.FailedTrials)
	wire.Sequence(w, &c.Outage.Passed, w.Uint64)
	w.Time(&c.Outage.WaitFrom)
	w.Duration(&c.Outage.Wait.Time)
	w.Count(&c.Outage.Wait.Runs)

	w.Time(&c.Hold.Since)
	w.Duration(&c.Hold.For)
	w.String(&c.Hold.Reason)

	wire.Sequence(w, &c.Trials, func(t *breaker.Trial) {
		w.Uint64(&t.ID)
		w.Time(&t.Since)
		w.Duration(&t.Limit)
		w.Bool(&t.Registered) // it had a lease and no registration, and so now counts as over
	})

	w.Count(&c.Skipped)
	w.Count(&c.Totals.Successes)
	w.Count(&c.Totals.Failures)
	w.Count(&c.Totals.Ignored)
	w.Count(&c.Totals.Skips)
	w.Count(&c.Totals.Opens)

	w.Time(&c.LastAttempt)
	w.Time(&c.LastSuccess)
	w.Below(&c.LastExit, 256)
	w.String(&c.LastError)
	w.Time(&c.LastCall)
	wire.Sequence(w, &c.Calls, w.Time)
	w.Time(&old.silentSince)

	w.Count(&c.Entries)
	entryFields1(w, &c.Latest)
	wire.Sequence(w, &c.Recent, func(o *breaker.Outcome) { outcomeField1(w, o) })
}

func entryFields1(w *wire.Positional, e *breaker.Entry) {
	w.Time(&e.Time)
	w.Time(&e.Since)
	outcomeField1(w, &e.Outcome)
	w.String(&e.Reason)
	w.Count(&e.Count)
	w.String(&e.Host)
	w.Below(&e.ExitCode, 256)
	w.Duration(&e.Duration)
	w.Bool(&e.Late)
	wire.OneOf(w, &e.Change, breaker.Unchanged, breaker.Opened, breaker.TrialFailed, breaker.Recovered)
}

func outcomeField1(w *wire.Positional, o *breaker.Outcome) {
	wire.OneOf(w, o, "", breaker.Success, breaker.Failure, breaker.Ignored, breaker.Skipped, breaker.WasHeld, breaker.WasReset)
}
