package watchdog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cb/internal/breaker"
	"cb/internal/client"
	"cb/internal/config"
	"cb/internal/cron/crontab"
	"cb/internal/cron/jobs"
	"cb/internal/schedule"
)

// plan is what the crontabs and the config file say about schedules.
type plan struct {
	// owner begins the key of each of this watchdog's crontabs. It has the user too, since each
	// user's watchdog takes other lines of /etc/crontab.
	owner string

	schedules map[string][]wanted // by circuit; one for each crontab that calls it
	unwatched map[string]string   // by circuit: why a line that calls it is left out
	complete  map[string]bool     // by the key of each crontab in the pass: whether all its lines are known
	warn      func(error)
}

// wanted is the schedule that one crontab, or a table of the config file, gives a circuit.
type wanted struct {
	op       breaker.SetSchedule
	settings *config.Settings
	line     *crontab.Line // nil for a table
}

// readPlan gives a plan of what it could read, beside any error.
func (w *Watchdog) readPlan(sources []string, system bool) (*plan, error) {
	p := &plan{
		owner:     fmt.Sprint(w.Client.Host, " ", os.Geteuid(), " "),
		schedules: map[string][]wanted{}, unwatched: map[string]string{}, complete: map[string]bool{}, warn: w.Log.WarnOnce(),
	}
	var crontabs []*jobs.Crontab
	var failures []error
	reader := jobs.NewReader(w.Settings.Flags, w.Settings.Location(), client.ServerName)
	for _, source := range sources {
		tab, err := reader.Read(source, system)
		p.complete[p.owner+tab.Key] = errors.Is(err, jobs.ErrNoCrontab) || err == nil && tab.Untrusted == nil && !tab.Doubtful()
		switch {
		case errors.Is(err, jobs.ErrNoCrontab), errors.Is(err, jobs.ErrNoProgram):
		case err != nil:
			failures = append(failures, err)
		case tab.Untrusted != nil:
			p.warn(fmt.Errorf("a crontab is left out: %w", tab.Untrusted))
		default:
			crontabs = append(crontabs, tab)
		}
	}
	for _, tab := range crontabs {
		for _, warning := range tab.Warnings() {
			p.warn(warning)
		}
		if err := w.addCrontab(p, tab, crontabs); err != nil {
			p.complete[p.owner+tab.Key], failures = false, append(failures, err)
		}
	}
	w.addTables(p)
	return p, errors.Join(failures...)
}

func (w *Watchdog) addCrontab(p *plan, tab *jobs.Crontab, all []*jobs.Crontab) error {
	jobsOf := map[string][]*jobs.Job{}
	for _, job := range tab.Jobs {
		name, err := w.circuitOf(job)
		if err != nil {
			return err
		}
		for _, candidate := range job.Circuits {
			if candidate == name {
				jobsOf[name] = append(jobsOf[name], job)
			} else {
				p.unwatched[candidate] = cmp.Or(job.Unwatched, "cron does not call it by this name")
			}
		}
	}
	if len(jobsOf) == 0 {
		return nil
	}
	zone, err := cronZone(all)
	if err != nil {
		return err
	}
	for name, jobs := range jobsOf {
		op := scheduleOfLines(jobs, zone)
		op.Crontab = p.owner + tab.Key
		p.schedules[name] = append(p.schedules[name], wanted{op, jobs[0].Settings, jobs[0].Line})
	}
	return nil
}

// circuitOf gives "" for a job that is left out. Crons differ on a bare %, so such a line can have
// either of two circuits, and the one that was called last tells which.
func (w *Watchdog) circuitOf(job *jobs.Job) (name string, _ error) {
	if job.Unwatched != "" {
		return "", nil
	}
	if len(job.Circuits) == 1 {
		return job.Circuits[0], nil
	}
	l, err := w.Client.Read(context.Background(), slices.Sorted(slices.Values(job.Circuits))...)
	var lastCall time.Time
	for i := range l.Circuits {
		if c := &l.Circuits[i]; c.LastCall.After(lastCall) {
			name, lastCall = c.Name, c.LastCall
		}
	}
	return name, err
}

// cronZone gives the zone that cron goes by. A TZ that a crontab sets reaches its jobs, and so
// perhaps the watchdog, but does not move their times.
func cronZone(crontabs []*jobs.Crontab) (string, error) {
	setsOwnTZ := func(job *jobs.Job) bool { return job.Getenv("TZ") == os.Getenv("TZ") }
	if os.Getenv("TZ") != "" && slices.ContainsFunc(crontabs, func(tab *jobs.Crontab) bool { return slices.ContainsFunc(tab.Jobs, setsOwnTZ) }) {
		return schedule.SystemZone()
	}
	return schedule.LocalZone()
}

// scheduleOfLines joins the lines of one crontab that call one circuit.
func scheduleOfLines(jobs []*jobs.Job, zone string) (op breaker.SetSchedule) {
	var times, lines []string
	for _, job := range jobs {
		if set := job.Settings.Schedule; set == nil {
			times = append(times, job.Times)
		} else if op.Explicit = true; !op.Timetable.IsSet() {
			op.Timetable = *set
		}
		op.Grace = max(op.Grace, job.Settings.WholeGrace())
		lines = append(lines, job.Times+" "+job.Command+settingText(job.Settings))
	}
	if slices.Sort(times); !op.Timetable.IsSet() && len(times) > 0 {
		op.Timetable = breaker.Timetable{Cron: strings.Join(slices.Compact(times), breaker.CronSeparator), Zone: zone}
	}
	slices.Sort(lines)
	op.Version = hash(strings.Join(lines, "\n"))
	return op
}

// addTables adds the circuits whose own table in the config file has a schedule.
func (w *Watchdog) addTables(p *plan) {
	for _, name := range w.Settings.File.Scheduled() {
		settings, err := w.Settings.File.Settings(config.Flags{}, config.Run, config.Circuit{Name: name})
		if err != nil {
			p.warn(err)
		} else if settings.Schedule != nil && p.schedules[name] == nil {
			op := breaker.SetSchedule{Timetable: *settings.Schedule, Grace: settings.WholeGrace(), Version: hash(settingText(settings)), Explicit: true}
			p.schedules[name] = []wanted{{op: op, settings: settings}}
		}
	}
}

// settingText leaves out the zone, in which hosts that share a config file may differ.
func settingText(s *config.Settings) string {
	if s.Schedule == nil {
		return ""
	}
	return fmt.Sprint(s.Schedule.Cron, s.Schedule.Every, s.WholeGrace())
}

func hash(text string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(text))
	return h.Sum64()
}

// find gives what the circuit's own crontab wants, or else the first that wants anything, or nil.
func (p *plan) find(c *breaker.Circuit) *wanted {
	all := p.schedules[c.Name]
	if len(all) == 0 {
		return nil
	}
	return &all[max(slices.IndexFunc(all, func(w wanted) bool { return w.op.Crontab == c.Schedule.Crontab }), 0)]
}

// scheduleOf gives nil if there is no schedule to set. A line that has a mistake is left out, but
// that must not take its times from a circuit that other lines call too.
func (p *plan) scheduleOf(c *breaker.Circuit) *breaker.SetSchedule {
	w := p.find(c)
	if w == nil {
		return nil
	}
	lines := func(t breaker.Timetable) int { return strings.Count(t.Cron, breaker.CronSeparator) }
	if w.line != nil && !p.complete[w.op.Crontab] && lines(w.op.Timetable) < lines(c.Schedule.Timetable) {
		return nil
	}
	return &w.op
}

// removal gives the op for a circuit that its crontab no longer schedules, and says why. It gives
// nil unless that is sure.
func (p *plan) removal(c *breaker.Circuit) (_ *breaker.RemoveSchedule, why string) {
	key := c.Schedule.Crontab
	path, isOwn := strings.CutPrefix(key, p.owner)
	complete, inPass := p.complete[key]
	w := p.find(c)
	if !isOwn || inPass && !complete || !inPass && !isDeleted(path) || w != nil && w.op.Crontab == key {
		return nil, ""
	}
	if w != nil {
		return &breaker.RemoveSchedule{Crontab: key}, "" // its line has only moved
	}
	if why = p.unwatched[c.Name]; why != "" {
		return &breaker.RemoveSchedule{Crontab: key}, why
	}
	return &breaker.RemoveSchedule{Crontab: key, Reset: breaker.IsLineName(c.Name)}, breaker.ReasonLineGone
}

func isDeleted(path string) bool {
	if !filepath.IsAbs(path) {
		return false // it is a user's crontab
	}
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}
