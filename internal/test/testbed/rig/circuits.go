package rig

import (
	"encoding/json"
	"strings"
	"time"

	"cb/internal/breaker"
	"cb/internal/config"
	"cb/store"
	"cb/store/file"
	"cb/store/redis"
)

// Status is a circuit as `cb status --json` lists it.
type Status struct {
	Name, State string
	Failures    int    `json:"consecutive_failures"`
	LastError   string `json:"last_error"`
	Totals      Totals
}

// Totals are a circuit's counts.
type Totals struct{ Successes, Failures, Ignored, Skips, Opens int }

// Circuits gives the status of the named circuits, or of all.
func (r *Rig) Circuits(names ...string) (all []Status) {
	r.Helper()
	must(r, json.Unmarshal(r.CB(append([]string{"status", "--json"}, names...)...).Exits(0).Printed.Bytes(), &all))
	return all
}

// Status is that of the circuit j.
func (r *Rig) Status() Status { return r.Circuits("j")[0] }

// PutOnHold makes a circuit that has had one success, and holds it.
func (r *Rig) PutOnHold(name string) {
	r.CB("run", "-n", name, "true").Exits(0)
	r.CB("hold", name).Exits(0)
}

// PsLine is a run as `cb ps --json` lists it.
type PsLine struct {
	Circuit, Host, State string
	PID                  int
	Started              time.Time
	Trial                bool
}

// PsLines lists the runs of the named circuits, or of all.
func (r *Rig) PsLines(names ...string) (lines []PsLine) {
	r.Helper()
	must(r, json.Unmarshal(r.CB(append([]string{"ps", "--json"}, names...)...).Exits(0).Printed.Bytes(), &lines))
	return lines
}

// PsStates gives the states of the listed runs, oldest first, with spaces between.
func (r *Rig) PsStates(names ...string) string {
	r.Helper()
	var states []string
	for _, line := range r.PsLines(names...) {
		states = append(states, line.State)
	}
	return strings.Join(states, " ")
}

// StoredRuns reads the registrations from the rig's store.
func (r *Rig) StoredRuns() []breaker.Run {
	var where string
	for _, variable := range r.Env {
		if value, ok := strings.CutPrefix(variable, "CB_STORE="); ok {
			where = value
		}
	}
	var s store.Store = file.Open(where, store.Options{ReadOnly: true})
	if config.IsURL(where) {
		server, err := redis.Open(where, store.Options{ReadOnly: true})
		must(r, err)
		s = server
	}
	defer s.Close()
	runs, err := s.Runs(r.Context(), "")
	must(r, err)
	return runs
}
