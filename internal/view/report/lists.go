package report

import (
	"io"
	"strconv"
	"time"

	"cb/internal/breaker"
	"cb/internal/human"
	"cb/store"
)

// RunLine is a run in flight, as `cb ps` lists it.
type RunLine struct {
	breaker.Run
	Owner    string
	Trial    bool
	Observed bool // its circuit is never skipped, so that people are told of no trials
	Now      time.Time
}

// Runs writes a table, or nothing if there are none.
func (v View) Runs(runs []RunLine) error {
	var t table
	for i, r := range runs {
		if i == 0 {
			t.right = numbers(r.Owner, 3, 4)
			t.add(owned(cells("CIRCUIT", "STATE", "HOST", "PID", "STARTED", ""), r.Owner, "USER"))
		}
		note := ""
		if r.Trial && !r.Observed {
			note = "trial"
		}
		row := cells(r.Circuit, string(r.State), r.Host, strconv.Itoa(r.LivePID()), human.Relative(r.Started, r.Now), note)
		t.add(owned(row, r.Owner, r.Owner))
	}
	return t.write(v.W)
}

// RunsJSON writes an array.
func RunsJSON(w io.Writer, runs []RunLine) error {
	return writeArray(w, runs, func(r *RunLine) any {
		return runJSON{Circuit: r.Circuit, Owner: r.Owner, Host: r.Host, PID: r.LivePID(), Started: human.Stamp(r.Started), Trial: r.Trial, State: r.State}
	})
}

// Alerts writes a table of the alerts that wait, or nothing if there are none.
func (v View) Alerts() Printer {
	return &alertTable{View: v}
}

type alertTable struct {
	View
	table
}

func (t *alertTable) Add(c *breaker.Snapshot) error {
	for _, r := range c.Waiting(c.Now) {
		for _, a := range r.Alerts {
			if len(t.rows) == 0 {
				t.right = numbers(c.Owner, 3)
				t.add(owned(cells("CIRCUIT", "EVENT", "TIME", "TRIES", "DESTINATION", "ERROR"), c.Owner, "USER"))
			}
			t.add(owned(cells(Subject(c.Name, &a), eventWord(&a), human.Relative(a.Time, c.Now), strconv.Itoa(a.Tries), r.Label, a.Error), c.Owner, c.Owner))
		}
	}
	return nil
}

func eventWord(a *breaker.Alert) string {
	if a.Observed && a.Event == breaker.EventOpened {
		return failing
	}
	return a.Event
}

func (t *alertTable) Close() error { return t.write(t.W) }

// AlertsJSON writes an array of the alerts that wait.
func AlertsJSON(w io.Writer) Printer { return alertArray{newArray(w)} }

type alertArray struct{ *array }

func (out alertArray) Add(c *breaker.Snapshot) error {
	for _, r := range c.Waiting(c.Now) {
		for _, a := range r.Alerts {
			owner := c.Owner
			if a.Relayed != "" && owner == "root" { // it waits in root's store, and is about that user's circuit
				owner = a.Job.Owner
			}
			err := out.add(waitingJSON{ID: a.ID, Owner: owner, Circuit: OrNull(CircuitOf(c.Name, &a)), Event: a.Event, Time: human.Stamp(a.Time), Destination: r.Label, Tries: a.Tries, Error: OrNull(a.Error)})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// OutputsJSON writes kept output as an array.
func OutputsJSON(w io.Writer, outputs []store.KeptOutput) error {
	return writeArray(w, outputs, func(o *store.KeptOutput) any {
		return outputJSON{Time: human.Stamp(o.Time), Outcome: o.Outcome, ExitCode: o.ExitCode, Host: OrNull(o.Host), Output: o.Text, Cut: o.Cut}
	})
}

// OutputHeading says which run some kept output is from.
func OutputHeading(o *store.KeptOutput, now time.Time) string {
	heading := string(o.Outcome) + " with exit code " + strconv.Itoa(o.ExitCode) + " at " + human.Moment(o.Time, now)
	if o.Cut {
		heading += "; the beginning is missing"
	}
	return heading
}
