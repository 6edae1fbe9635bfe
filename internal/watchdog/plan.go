package watchdog

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"cb/internal/breaker"
	"cb/internal/config"
	"cb/internal/cron/crontab"
	"cb/internal/cron/jobs"
	"cb/internal/schedule"
	"cb/store"
)

// plan is what the crontabs and the config file say about the schedules in one store.
type plan struct {
	// A schedule's key is that of its crontab, after the host and the user. Each user's watchdog
	// takes other lines of /etc/crontab.
	host, user string
	isOneHosts bool // the store is a file, so a key is this host's whatever name it had then

	schedules map[string][]wanted      // by circuit; one for each crontab that calls it
	unwatched map[string]string        // by circuit: why a line that calls it is left out
	complete  map[string]bool          // by the key of each crontab in the pass: whether cron takes all its lines
	crontabs  map[string]*jobs.Crontab // by key: those that could be read and trusted
	keepsZone bool                     // cron's zone is only a guess, so one that is stored is better
}

// tableOf gives the key of the crontab from which a circuit has its schedule, if that is one of this user's.
func (p *plan) tableOf(c *breaker.Circuit) (key string, isOwn bool) {
	host, rest, _ := strings.Cut(c.Schedule.Crontab, " ")
	user, key, hasKey := strings.Cut(rest, " ")
	return key, hasKey && user == p.user && (host == p.host || p.isOneHosts)
}

// wanted is the schedule that one crontab, or a table of the config file, gives a circuit.
type wanted struct {
	op       breaker.SetSchedule
	settings func() *config.Settings // gives nil if they can no longer be read
	table    string                  // the key of the crontab
	line     *crontab.Line           // nil for a table
	lines    []*jobs.Job             // all that call the circuit
}

// readPlan gives a plan of what it could read, beside any error.
func (w *Watchdog) readPlan(crontabs []*jobs.Crontab) (*plan, error) {
	p := &plan{
		host: w.Client.Host, user: strconv.Itoa(os.Geteuid()), isOneHosts: w.Client.Local,
		schedules: map[string][]wanted{}, unwatched: map[string]string{}, complete: map[string]bool{},
		crontabs: map[string]*jobs.Crontab{}, keepsZone: w.Cron.Hidden,
	}
	var failures []error
	zone := sync.OnceValues(func() (string, error) { return w.cronZone(crontabs) })
	for _, tab := range crontabs {
		if p.complete[tab.Key] = tab.Untrusted == "" && tab.Ignored == nil && tab.Refused == ""; tab.Untrusted != "" {
			continue
		}
		p.crontabs[tab.Key] = tab
		if err := w.addCrontab(p, tab, zone); err != nil {
			p.complete[tab.Key], failures = false, append(failures, err)
		}
	}
	return p, errors.Join(failures...)
}

func (w *Watchdog) addCrontab(p *plan, tab *jobs.Crontab, cronZone func() (string, error)) error {
	jobsOf := map[string][]*jobs.Job{}
	for _, job := range tab.Jobs {
		name, err := w.circuitOf(job)
		if _, bad := errors.AsType[*store.UnreadableError](err); bad { // the pass reports it when it comes to the circuit
			p.complete[tab.Key] = false
			continue
		}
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
	zone, err := cronZone()
	if err != nil {
		return err
	}
	for name, lines := range jobsOf {
		op := scheduleOfLines(lines, zone, time.Now())
		op.Crontab = p.host + " " + p.user + " " + tab.Key
		p.schedules[name] = append(p.schedules[name], wanted{op, lines[0].Settings, tab.Key, lines[0].Line, lines})
	}
	return nil
}

// circuitOf gives "" for a job that is left out. If the cron is a guess, a line with a bare % can have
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

// cronZone gives the zone that cron goes by. If no cron is running that is cb's own, but for a TZ
// that a crontab sets: that reaches its jobs, and so perhaps the watchdog, but does not move their times.
func (w *Watchdog) cronZone(crontabs []*jobs.Crontab) (string, error) {
	setsOwnTZ := func(job *jobs.Job) bool { return job.Getenv("TZ") == os.Getenv("TZ") }
	hasSuchJob := func(tab *jobs.Crontab) bool { return slices.ContainsFunc(tab.Jobs, setsOwnTZ) }
	if !w.Cron.Running && os.Getenv("TZ") != "" && slices.ContainsFunc(crontabs, hasSuchJob) {
		return schedule.SystemZone()
	}
	return w.Cron.Zone()
}

// addTables adds the circuits whose own table in the config file has a schedule.
func (w *Watchdog) addTables(p *plan) {
	for _, name := range w.Settings.File.Scheduled() {
		settings, err := w.Settings.File.Settings(config.Flags{}, config.Run, config.Circuit{Name: name})
		if err == nil && settings.Schedule != nil && p.schedules[name] == nil { // a mistake is told as the file's
			op := breaker.SetSchedule{Timetable: *settings.Schedule, Grace: settings.WholeGrace(), Version: hash(settingText(settings.Schedule, settings.WholeGrace())), Explicit: true}
			p.schedules[name] = []wanted{{op: op, settings: func() *config.Settings { return settings }}}
		}
	}
}

// find gives what the circuit's own crontab wants, or else the first that wants anything, or nil.
func (p *plan) find(c *breaker.Circuit) *wanted {
	all := p.schedules[c.Name]
	if len(all) == 0 {
		return nil
	}
	return &all[max(slices.IndexFunc(all, func(w wanted) bool { return p.isSourceOf(c, &w) }), 0)]
}

// isSourceOf reports whether the circuit has its schedule from that crontab.
func (p *plan) isSourceOf(c *breaker.Circuit, w *wanted) bool {
	key, isOwn := p.tableOf(c)
	return isOwn && w.line != nil && w.table == key
}

// scheduleOf gives nil if there is no schedule to set. A line that has a mistake is left out, but
// that must not take its times from a circuit that other lines call too.
func (p *plan) scheduleOf(c *breaker.Circuit) *breaker.SetSchedule {
	w := p.find(c)
	if w == nil {
		return nil
	}
	lines := func(t breaker.Timetable) int { return strings.Count(t.Cron, breaker.CronSeparator) }
	isSure := func() bool { return p.complete[w.table] && !p.crontabs[w.table].MayCall(c) }
	if w.line != nil && lines(w.op.Timetable) < lines(c.Schedule.Timetable) && !isSure() {
		return nil
	}
	op := w.op
	if stored := c.Schedule; p.keepsZone && w.line != nil && stored.Zone != w.op.Timetable.Zone && isCronsZone(stored, w.lines) {
		op = scheduleOfLines(w.lines, stored.Zone, time.Now())
	}
	if op.Crontab = w.op.Crontab; p.isSourceOf(c, w) {
		op.Crontab = c.Schedule.Crontab
	}
	return &op
}

// removal gives the op for a circuit that its crontab no longer schedules, and says why. It gives
// nil unless that is sure.
func (p *plan) removal(c *breaker.Circuit) (_ *breaker.RemoveSchedule, why string) {
	key, isOwn := p.tableOf(c)
	complete, inPass := p.complete[key]
	w := p.find(c)
	if !isOwn || inPass && !complete || !inPass && !isDeleted(key) || w != nil && p.isSourceOf(c, w) {
		return nil, ""
	}
	if tab := p.crontabs[key]; tab != nil && tab.MayCall(c) {
		return nil, ""
	}
	if w != nil {
		return &breaker.RemoveSchedule{Crontab: c.Schedule.Crontab}, "" // its line has only moved
	}
	if why = p.unwatched[c.Name]; why != "" {
		return &breaker.RemoveSchedule{Crontab: c.Schedule.Crontab}, why
	}
	// Others may still call a circuit that the user has named, so its outage stays. A miss is of this line alone.
	resets := breaker.IsLineName(c.Name) || c.Incident.Kind == breaker.Overdue
	return &breaker.RemoveSchedule{Crontab: c.Schedule.Crontab, Reset: resets}, breaker.ReasonLineGone
}

func isDeleted(path string) bool {
	if !filepath.IsAbs(path) {
		return false // it is a user's crontab
	}
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}
