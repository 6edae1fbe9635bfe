package watchdog

import (
	"context"
	"io"
	"slices"
	"time"

	"cb/internal/breaker"
	"cb/internal/config"
	"cb/internal/cron/timers"
	"cb/internal/human"
	"cb/internal/job/match"
	"cb/internal/job/proc"
	"cb/internal/notify/destination"
	"cb/internal/view/report"
	"cb/store"
)

// update records a timer's new runs, and then what systemd now says of it.
func (p *timerPass) update(t watched) error {
	runs, progress, err := p.newRuns(t)
	if err != nil {
		p.unread = err
		return nil
	}
	for i := range runs {
		next := progress.Began
		if i+1 < len(runs) {
			next = runs[i+1].Began
		}
		result, err := t.judge(&runs[i], next)
		if err != nil { // this run and the later ones are left to a pass that can read it
			p.unread = err
			return nil
		}
		if err := p.record(t, &runs[i], result, next, len(runs)-i <= store.OutputLimit); err != nil {
			return err
		}
	}
	op := p.timerOp(t, progress)
	if op.Stalled = t.Stalled; !t.Queued.IsZero() && p.now.Sub(t.Queued) > op.Grace { // a short wait is usual
		op.Stalled = t.Queued
	}
	op.Watch.IsStalled = !op.Stalled.IsZero()
	if op.Watch.Limit, err = p.exceededLimit(t, progress); err != nil {
		return err
	}
	return p.save(t, store.Change{Op: op})
}

// newRuns gives of a new timer only the runs since the last pass, or else the latest.
func (p *timerPass) newRuns(t watched) (runs []timers.Run, _ breaker.Progress, err error) {
	stored, lastPass := &t.circuit.Timer, p.journal.From.Time
	entries := p.journal.Entries[t.Service.Unit]
	if !stored.IsWatched() {
		entries, err = timers.Latest(t.Service.Unit)
	}
	runs, progress := timers.Follow(stored.Progress, entries, &t.Service, stored.IsWatched() && !lastPass.IsZero())
	for !stored.IsWatched() && len(runs) > 1 && (lastPass.IsZero() || !runs[0].Ended.After(lastPass)) {
		runs = runs[1:]
	}
	return runs, progress, err
}

func (p *timerPass) timerOp(t watched, progress breaker.Progress) *breaker.RecordTimer {
	op := &breaker.RecordTimer{Watch: breaker.Watch{
		Unit: t.Unit, Host: p.host, Next: t.Next, IsStalled: t.circuit.Timer.IsStalled, Progress: progress, Serial: t.circuit.Timer.Serial,
	}}
	op.Caller = p.timerCaller(t.settings)
	if op.Timetable, op.Grace = (breaker.Timetable{Timer: t.Unit}), t.settings.Grace; t.settings.Schedule != nil {
		op.Timetable = *t.settings.Schedule
	}
	return op
}

// timerCaller is new for each op, since an alert's ID comes from it.
func (p *timerPass) timerCaller(settings *config.Settings) breaker.Caller {
	by, to := p.Client.Caller(), destination.Distinct(slices.Concat(p.Settings.Settings.Destinations(), settings.Destinations()))
	by.Policy, by.Notify = settings.Policy, destination.Stored(to)
	return by
}

// judge reads a success's output too, if fail-on forbids any. An error is the journal's.
func (t watched) judge(r *timers.Run, next time.Time) (breaker.Judged, error) {
	result, rules := r.Judge(&t.settings.Judge), match.NewRules(t.settings.FailOn, false)
	if rules == nil || result.Outcome != breaker.Success {
		return result, nil
	}
	text, err := t.Service.Printed(r, next)
	if err != nil {
		return breaker.Judged{}, err
	}
	search := rules.Search()
	stream := search.Stream(false)
	_, _ = io.WriteString(stream, text) // it takes anything
	stream.Close()
	line, found := search.Result(t.Service.Secrets)
	if found {
		result.Outcome, result.Reason = breaker.Failure, breaker.BadOutput
	}
	if !t.settings.Private {
		result.Details.Match = line
	}
	return result, nil
}

// record stores one run. Its output takes a process to read, so that is done only if the store
// will keep it or an alert will quote it.
func (p *timerPass) record(t watched, r *timers.Run, judged breaker.Judged, next time.Time, isAmongLast bool) error {
	op := p.timerOp(t, r.Progress)
	op.Result, op.Ended, op.IsTry = judged, r.Ended, p.try.made(t.Unit, r)
	change, result := store.Change{Op: op}, &op.Result
	hasFailed := result.Outcome == breaker.Failure
	if hasFailed {
		result.Details.Signal = report.SignalName(r.Signal())
	}

	isKept := t.settings.Keep == config.KeepAll && result.Outcome != breaker.Skipped || t.settings.Keep == config.KeepFailures && hasFailed
	if ev, _ := store.Try(t.circuit, op, p.now); !isKept || !isAmongLast && !ev.Alerted {
		return p.save(t, change) // which meets any error again
	}
	text, cut, err := t.Service.Output(r, next, proc.KeptBytes)
	if err != nil {
		p.warn(err) // the run matters more than its output
	}
	if hasFailed {
		result.LastError = human.Tail(text, proc.LastErrorBytes)
	}
	if text != "" {
		change.Output = &store.KeptOutput{Outcome: result.Outcome, ExitCode: result.ExitCode, Host: p.Client.Host, Text: text, Cut: cut}
	}
	return p.save(t, change)
}

// save applies an op if that would change the circuit, and prints what a line would.
func (p *timerPass) save(t watched, change store.Change) error {
	change.Name = t.circuit.Name
	ev, err := store.Try(t.circuit, change.Op, p.now)
	if err != nil || !ev.Changed {
		return err
	}
	ctx, cancel := p.Client.Within(context.Background())
	defer cancel()
	if ev, err = p.Client.Store.Apply(ctx, change); err != nil {
		return p.Client.Named(err)
	}
	if !ev.Changed {
		return errOvertaken
	}
	*t.circuit, p.now = ev.Circuit, ev.Now

	switch {
	case ev.Change == breaker.Opened:
		p.Log.Printf("%s: %s", change.Name, report.Opened(&ev, "see "+human.ShellWords("cb", "status", change.Name)))
	case ev.Change == breaker.Recovered, !ev.Overdue.IsZero() && !ev.Circuit.Outage.Active():
		p.Log.Printf("%s: %s", change.Name, report.Recovered(&ev))
	}
	return nil
}

// exceededLimit gives the length at which the run that is going came to hang, or 0 if it does not.
func (p *timerPass) exceededLimit(t watched, progress breaker.Progress) (time.Duration, error) {
	if progress.Phase == breaker.Idle {
		return 0, nil
	}
	s := breaker.Snapshot{Circuit: *t.circuit, Now: p.now}
	s.Timer.Limit = 0
	s.Runs = []breaker.Run{{Started: progress.Began, Slow: t.settings.Slow, Grace: t.settings.Grace, State: breaker.Running}}
	if s.Exists() && s.HasUsualLength(&s.Runs[0]) {
		ctx, cancel := p.Client.Within(context.Background())
		defer cancel()
		histories, err := p.Client.Store.Histories(ctx, []string{s.Name})
		if len(histories) == 0 {
			return 0, p.Client.Named(err)
		}
		s.Longest = breaker.LongestSuccess(histories[0].Entries) // none, if the history is damaged
	}
	if hung := s.Hung(); len(hung) > 0 {
		return hung[0].Limit, nil
	}
	return 0, nil
}
