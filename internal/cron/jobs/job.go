package jobs

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cb/internal/account"
	"cb/internal/breaker"
	"cb/internal/config"
	"cb/internal/cron/crontab"
)

// Job is a crontab's line that runs something.
type Job struct {
	*crontab.Line
	Owner string // the name of the user whose line it is

	// Circuits has its circuit, or none if it has none or cb cannot tell. A line with a bare %
	// can have two, with Debian's reading first. Of several cb runs, the first one counts.
	Circuits []string
	UnderCb  bool   // the circuit is that of cb -c
	Explicit bool   // CB_NAME or --name gave it
	Script   string // the line as Debian's cron hands it to the shell

	Settings  *config.Settings // of its first circuit; nil if it is left out
	Unwatched string           // why the watchdog leaves it out, or ""
	Warning   error            // its config file is not trusted, or cb -c cannot use it

	HasCircuit bool // it has a circuit, if only one that cb cannot name
}

// Next gives the first of the job's times after now, in now's zone, or zero if none comes.
func (j *Job) Next(now time.Time) time.Time { return j.Cron.Next(now, now.Location()) }

// WhyNotWatched is Unwatched, with the reasons that the watchdog finds for itself.
func (j *Job) WhyNotWatched() string {
	switch {
	case j.Unwatched != "":
		return j.Unwatched
	case j.Settings.Schedule != nil && !j.Settings.Schedule.IsSet():
		return "its schedule is off"
	case len(j.Circuits) > 1:
		return "until it has run, since crons differ on a % with no backslash"
	}
	return ""
}

// leaveOut keeps the first reason that it is given.
func (j *Job) leaveOut(why string) { j.Unwatched = cmp.Or(j.Unwatched, why) }

func (r *Reader) resolve(c *Crontab, line *crontab.Line, user account.User) *Job {
	if user.ID == r.me.ID {
		user.Home = r.me.Home
	}
	machine := r.machine
	machine.Home = user.Home
	plan := line.Explain(machine)
	j := &Job{Line: line, Owner: user.Name}
	if len(plan.Scripts) == 0 {
		j.leaveOut("cron would refuse it")
		return j
	}
	if r.isMissing(user) {
		line.RefuseUser()
	}
	j.Script = plan.Scripts[0]
	own := user.ID == r.me.ID && c.Untrusted == nil
	switch {
	case user.ID != r.me.ID:
		j.leaveOut("it is another user's")
	case c.Untrusted != nil:
		j.leaveOut(c.Untrusted.Error())
	}
	if plan.UnderCb {
		r.resolveLine(j, plan, user, own)
	}
	for _, run := range plan.Runs {
		if j.HasCircuit {
			r.resolveRun(&Job{}, run, own) // only for its problems
		} else {
			r.resolveRun(j, run, own)
		}
	}
	j.leaveOut(whyNoSchedule(c, j))
	if len(plan.Scripts) > 1 && !j.UnderCb && !j.Explicit {
		j.Circuits = nil // the name would come from a command that crons cut differently
		j.leaveOut("cb cannot tell its circuit")
	}
	if j.Unwatched != "" {
		j.Settings = nil
	}
	return j
}

func whyNoSchedule(c *Crontab, j *Job) string {
	switch {
	case !j.HasCircuit:
		return "it has no circuit"
	case j.Times == "@reboot":
		return "@reboot gives no schedule"
	case j.Cron.Never():
		return "its time never comes"
	case j.Getenv("CRON_TZ") != "":
		return "crons differ on CRON_TZ"
	case filepath.Base(filepath.Dir(c.Key)) == "cron.d" && strings.Contains(filepath.Base(c.Key), "."):
		return "Debian's cron ignores a file in cron.d whose name has a dot"
	}
	return ""
}

// resolveLine finds the circuit that cb -c would give the line.
func (r *Reader) resolveLine(j *Job, plan crontab.Plan, user account.User, own bool) {
	getenv := environment(plan.Getenv, plan.Home)
	name, err := NameLine(user.ID, func(owner crontab.Owner) string {
		j.Circuits, j.Explicit = plan.Circuits(owner)
		return cmp.Or(j.Circuits...)
	}, func(name string) (string, error) {
		if !own {
			return getenv("CB_STORE"), nil
		}
		if err := r.load(j, config.Source{Getenv: getenv}, config.Circuit{Name: name, Line: true}); j.Settings == nil {
			return getenv("CB_STORE"), err
		}
		return j.Settings.Location().Where, nil
	})
	if name == "" {
		return
	}
	j.HasCircuit, j.UnderCb = true, true
	if !own {
		if !j.Explicit && (user.ID < 0 || mayNameStore(getenv, r.machine)) {
			j.Circuits = nil
		}
		return
	}
	if err != nil {
		j.Warning = fmt.Errorf("the line runs unguarded: %w", err)
		j.leaveOut("cb cannot use its settings")
		j.Circuits = nil
	} else if j.Settings == nil && !j.Explicit && getenv("CB_STORE") == "" {
		j.Circuits = nil
	}
	if s := j.Settings; s != nil && (s.OKExit[1] || s.IgnoreExit[1]) { // then a test's "no" is no failure
		j.Problems = slices.DeleteFunc(j.Problems, func(p crontab.Problem) bool { return p.Kind == crontab.Guard })
	}
}

// mayNameStore reports whether a config file that cb will not open could choose the store.
func mayNameStore(getenv func(string) string, m crontab.Machine) bool {
	if getenv("CB_STORE") != "" {
		return false
	}
	dir := cmp.Or(getenv("XDG_CONFIG_HOME"), getenv("HOME")+"/.config")
	_, err := m.Stat(cmp.Or(getenv("CB_CONFIG"), dir+"/cb/config.toml"))
	return !os.IsNotExist(err)
}

// resolveRun finds the circuit of a cb run, and the problems that depend on its settings.
func (r *Reader) resolveRun(j *Job, run *crontab.Run, own bool) {
	j.HasCircuit = true
	typed := config.Flags(run.Flags)
	if typed == nil {
		j.leaveOut("its flags cannot be read")
		return
	}
	circuit := config.Circuit{Name: run.Flags[config.Name], Derived: !typed.Has(config.Name)}
	if circuit.Derived && run.Dir != "" {
		circuit.Name = breaker.DeriveName(r.machine.RealPath(run.Dir), run.Command)
	}
	sure := known(circuit.Name) && (!circuit.Derived || run.Dir != "" && known(strings.Join(run.Command, "")))
	if sure && breaker.CheckName(circuit.Name) == nil {
		j.Circuits, j.Explicit = []string{circuit.Name}, !circuit.Derived
	}
	getenv := environment(run.Getenv, run.Dir)
	sureOfPlaces := !run.Opaque && known(getenv("HOME")+getenv("XDG_STATE_HOME")+getenv("XDG_CONFIG_HOME")) &&
		known(cmp.Or(absolute(run.Flags[config.Store], run.Dir), getenv("CB_STORE"))) &&
		known(cmp.Or(absolute(run.Flags[config.FileFlag], run.Dir), getenv("CB_CONFIG")))
	switch {
	case !sure:
		j.leaveOut("cb cannot tell its circuit")
	case run.Foreign:
		j.leaveOut("it runs cb as another user")
	case !sureOfPlaces:
		j.leaveOut("cb cannot tell its store and config file")
	case !known(run.Flags["schedule"] + run.Flags["grace"] + run.Flags["splay"] + run.Flags["wait"]):
		j.leaveOut("cb cannot tell its schedule")
	case run.Conditional:
		j.leaveOut("it does not always call cb")
	}
	opens := own && sure && sureOfPlaces
	flags, setAside := usableFlags(run, opens)
	var err error
	if opens {
		err = r.load(j, config.Source{Flags: flags, Getenv: func(name string) string { return orEmpty(getenv(name)) }}, circuit)
	}
	settings := j.Settings
	if settings == nil && err == nil {
		settings, err = flagsAlone(flags)
	}
	if err != nil {
		j.leaveOut("cb would refuse its settings")
		if !slices.ContainsFunc(setAside, func(name string) bool { return strings.Contains(err.Error(), name) }) {
			run.Refuse(err)
		}
	} else if quiet := settings.Show != "" && settings.Show != config.ShowAll; quiet || settings.Retry > 0 {
		run.HoldsOutput(quiet)
	}
}

func orEmpty(value string) string {
	if !known(value) {
		return ""
	}
	return value
}
