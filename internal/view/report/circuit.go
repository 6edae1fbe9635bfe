package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"cb/internal/breaker"
	"cb/internal/human"
)

// Full writes each circuit in full: why it is in its state, when it tries next, and the
// commands that end that. The flags lead such a command to the same store.
func (v View) Full(flags ...string) Printer { return &fullView{View: v, flags: flags} }

type fullView struct {
	View
	flags []string
	table
	c *breaker.Snapshot
}

func (f *fullView) Close() error { return f.write(f.W) }

func (f *fullView) line(label, text string) {
	if text != "" {
		f.wrapped(label, text)
	}
}

func (f *fullView) wrapped(label, text string) {
	for _, part := range f.wrap(text, len("last success")+gap) { // which is the longest label
		f.add(cells(label, part))
		label = ""
	}
}

func (f *fullView) when(at time.Time) string {
	if at.IsZero() {
		return "never"
	}
	return human.Moment(at, f.c.Now)
}

func (f *fullView) command(verb string) string {
	flags := f.flags
	if f.c.Owner != "" {
		flags = slices.Concat(flags, []string{"--user", f.c.Owner})
	}
	return human.ShellWords(slices.Concat([]string{"cb", verb}, flags, []string{f.c.Name})...)
}

func (f *fullView) Add(c *breaker.Snapshot) error {
	if f.c != nil {
		f.add(nil)
	}
	f.c = c
	s := c.Status(c.Now)
	f.add(cells("circuit", c.Name))
	f.line("user", c.Owner)
	f.line("command", c.Command)
	f.line("line", Place(c.Job))
	f.line("directory", c.Directory)
	f.add([]cell{plain("state"), f.state(State(&c.Circuit, c.Now))})
	if s.State != breaker.Closed {
		f.trouble(s)
	}
	if c.Mute.Active(c.Now) {
		f.line("muted", Hold(c.Mute))
		f.line("muted by", c.Mute.User)
	}
	f.schedule()
	f.runs()
	f.past()
	f.messages()

	// These are never wrapped, so that they can be pasted.
	if c.LastError != "" {
		f.add(cells("for output", f.command("logs")))
	}
	if s.State == breaker.Held || c.Mute.Active(c.Now) {
		f.add(cells("to resume it", f.command("resume")))
	}
	if s.State != breaker.Closed && c.Observed {
		f.add(cells("to reset it", f.command("reset")))
	} else if s.State != breaker.Closed {
		f.add(cells("to close it", f.command("reset")))
	}
	return nil
}

func (f *fullView) trouble(s breaker.Status) {
	c := f.c
	f.line("reason", s.Reason)
	if s.State == breaker.Held {
		f.line("held since", f.when(c.Hold.Since))
		f.line("held by", c.Hold.User)
	}
	if o := c.Outage; o.Active() {
		f.line("outage since", f.when(o.Since))
	}
	if c.Observed && s.State != breaker.Held {
		return // no call is skipped, so there is no trial and nothing to wait for
	}
	if o := c.Outage; o.Active() && !c.Observed {
		f.line("trials", fmt.Sprintf("%d failed, %d passed in a row", o.FailedTrials, len(o.Passed)))
	}
	switch {
	case c.Trying():
		f.line("next try", "trying now; after that, or at "+f.when(c.SlotFreeAt(c.EndedRuns)))
	default:
		f.line("next try", strings.TrimPrefix(NextTry(&c.Circuit, c.Now), "next try "))
	}
	f.line("skipped", human.Plural(s.Skipped, "call"))
}

func (f *fullView) schedule() {
	c := f.c
	if c.Stall.Lasting {
		f.line("no progress", "since "+f.when(c.Stall.Since)+"; "+c.Latest.StallReason())
	}
	hangs := len(c.Hung()) > 0
	if hangs {
		facts, _ := c.OverdueFacts()
		f.line("overdue", facts.Reason)
	}
	if c.Timer.IsStalled {
		f.line("stalled", stalledTimer)
	}
	if c.Guard.IsSuspect && c.Latest.Reason == breaker.SkipGuard {
		f.line("skipped by", skipCause(breaker.SkipGuard, c.Latest.Cause))
	} else if c.Guard.IsSuspect {
		f.line("skipped by", skipCause(breaker.SkipGuard, ""))
	}
	if !c.Schedule.IsSet() {
		return
	}
	f.line("schedule", Timetable(c.Schedule.Timetable)+", with a grace of "+human.Length(c.Schedule.Grace))
	switch due, err := c.Due(c.Runs, c.Now); {
	case err != nil:
		f.line("due", "not known here: "+err.Error())
	case due.IsZero() && !c.Timer.Next.IsZero():
		f.line("due", f.when(c.Timer.Next))
	case due.IsZero():
	case c.Now.After(due.Add(c.Schedule.Grace)) && !hangs:
		f.line("overdue", "it was due at "+f.when(due))
	default:
		f.line("due", f.when(due))
	}
}

func (f *fullView) runs() {
	const listed = 5
	for _, r := range f.c.Runs[:min(len(f.c.Runs), listed)] {
		if r.State == breaker.Lost {
			f.line("lost", human.Process(r.Host, r.PID)+", last seen "+f.when(r.LastHeartbeat))
		} else {
			f.line(string(r.State), human.Process(r.Host, r.LivePID())+", since "+f.when(r.Started))
		}
	}
	if more := len(f.c.Runs) - listed; more > 0 {
		f.line("", fmt.Sprintf("and %d more: %s", more, f.command("ps")))
	}
}

func (f *fullView) past() {
	c := f.c
	f.line("failures", strconv.Itoa(c.Failures)+" in a row")
	f.line("last run", f.when(c.LastAttempt))
	if !c.LastAttempt.IsZero() {
		f.line("exit code", strconv.Itoa(c.LastExit))
	}
	f.line("last success", f.when(c.LastSuccess))
	if skip := c.Latest; skip.Outcome == breaker.Skipped {
		f.line("last call", f.when(skip.Time)+", skipped: "+reasonAndCause(skip))
	}
	f.line("totals", fmt.Sprintf("%d succeeded, %d failed, %d ignored, %d skipped, %s",
		c.Totals.Successes, c.Totals.Failures, c.Totals.Ignored, c.Totals.Skips, human.Plural(c.Totals.Opens, "outage")))
	if len(c.Recent) > 0 {
		f.add([]cell{plain("recent"), f.strip(marks(c.Recent), len(c.Recent))})
	}
	if last := c.LastFailure; last.Step != "" {
		f.line("failed step", fmt.Sprintf("%s, with exit code %d", last.Step, last.ExitCode))
	}
	f.line("scripts", c.LastFailure.Scripts)
	f.line("matched", c.LastFailure.Match)
	label := "last error"
	for text := range strings.Lines(c.LastError) {
		f.wrapped(label, strings.TrimRight(text, "\r\n"))
		label = ""
	}
}

// messages tells what became of hooks, pings and alerts, where that is not well.
func (f *fullView) messages() {
	c := f.c
	if c.HookError != "" {
		f.line("hook failed", f.when(c.HookTime))
		f.line("", c.HookError)
	}
	if c.PingFailing {
		f.line("ping", "the last one did not arrive")
	}
	for _, r := range c.Waiting(c.Now) {
		f.line("alerts", fmt.Sprintf("%d waiting for %s", len(r.Alerts), r.Label))
		f.line("", r.Alerts[0].Error)
	}
}
