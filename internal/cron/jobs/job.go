package jobs

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"cb/internal/breaker"
	"cb/internal/config"
	"cb/internal/cron/crontab"
	"cb/internal/hint"
	"cb/internal/schedule"
)

// Job is a crontab's line that runs something.
type Job struct {
	*crontab.Line
	Owner string // the name of the user whose line it is
	IsOwn bool   // that is the user whom cb runs as

	HasCircuit bool // even if it is one that cb cannot name

	// Circuits has its circuit, or none if it has none or cb cannot tell. If the cron is a guess,
	// a line with a bare % can have two. Of several cb runs, the first one counts.
	Circuits []string
	UnderCb  bool // the circuit is that of cb -c
	Explicit bool // CB_NAME or --name gave it

	Store *config.Location // nil if it is not known; jobs of one store share it

	Unwatched string // why the watchdog leaves it out, or ""
	Warning   error  // its config file is not trusted, or cb -c cannot use it

	// These come from its settings, unless it is left out.
	Timetable *breaker.Timetable // nil unless a setting takes the place of the line's times
	Grace     time.Duration

	reader  *Reader
	crontab *Crontab
}

// draft is a job whose settings are still at hand.
type draft struct {
	*Job
	settings *config.Settings // of its first circuit, or nil
}

// Settings gives those of the job's first circuit, or nil if it is left out. They are worked out
// anew each time, since a crontab's worth of them would take too much memory.
func (j *Job) Settings() *config.Settings {
	line := *j.Line
	line.Problems = nil
	_, settings := j.reader.resolve(j.crontab, &line)
	return settings
}

// keep takes from the settings what every pass of the watchdog needs.
func (j *Job) keep(s *config.Settings) {
	if s != nil {
		j.Timetable, j.Grace = s.Schedule, s.WholeGrace()
	}
}

// Place names the job's crontab so that a person can find it from anywhere.
func (j *Job) Place() string {
	if filepath.IsAbs(j.crontab.Key) {
		return j.crontab.Key
	}
	return "the user's crontab"
}

// Next gives the first of the job's times after now, or zero if none comes. now is in cron's
// zone, and so is the result.
func (j *Job) Next(now time.Time) time.Time {
	zone := now.Location()
	if j.Zone() != "" {
		var err error
		if zone, err = schedule.LoadZone(j.Zone()); err != nil {
			return time.Time{}
		}
	}
	times, _ := schedule.Parse(j.Schedule(zone, now).Fields) // with an error, they never come
	return times.Next(now, zone).In(now.Location())
}

// WhyNotWatched is Unwatched, with the reasons that the watchdog finds for itself.
func (j *Job) WhyNotWatched() string {
	switch {
	case j.Unwatched != "":
		return j.Unwatched
	case j.Timetable != nil && !j.Timetable.IsSet():
		return "its schedule is off"
	case len(j.Circuits) > 1:
		return "until it has run, since crons differ on a % with no backslash, and cb cannot tell which this is"
	}
	return ""
}

// mayHideCircuit reports whether the line has a mistake without which it might have another circuit.
func (j *Job) mayHideCircuit() bool {
	return j.Warning != nil || slices.ContainsFunc(j.Problems, func(p crontab.Problem) bool {
		return p.Kind == crontab.Flags || p.Kind == crontab.Syntax && j.Unwatched != ""
	})
}

// InAnotherStore is why a job is left out that a reader for its own Store would watch.
const InAnotherStore = "it uses another store"

// leaveOut keeps the first reason that it is given.
func (j *Job) leaveOut(why string) { j.Unwatched = cmp.Or(j.Unwatched, why) }

// warn keeps only the words of an error, which could otherwise hold on to a line's expansions.
func (j *Job) warn(what string, err error) {
	j.Warning = errors.New(crontab.Brief(what + ": " + err.Error()))
	if remedy := hint.Of(err); remedy != "" {
		j.Warning = hint.With(j.Warning, "%s", crontab.Brief(remedy))
	}
}
