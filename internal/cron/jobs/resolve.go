package jobs

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"cb/internal/account"
	"cb/internal/breaker"
	"cb/internal/config"
	"cb/internal/cron/crontab"
	"cb/internal/schedule"
)

// resolve works out a line's job. The settings are nil if it is left out.
func (r *Reader) resolve(c *Crontab, line *crontab.Line) (*Job, *config.Settings) {
	user := c.Owner
	if c.System && line.IsJob {
		user = r.userNamed(line.User)
	}
	if user.ID == r.me.ID {
		user.Home = r.me.Home
	}
	machine := r.machine
	machine.Home = user.Home
	plan := line.Explain(machine)
	j := &draft{Job: &Job{Line: line, Owner: user.Name, IsOwn: user.ID == r.me.ID, reader: r, crontab: c}}
	if len(plan.Scripts) == 0 {
		j.leaveOut("cron would refuse it")
		return j.Job, nil
	}
	switch {
	case !j.IsOwn && !r.ForHost:
		j.leaveOut("it is another user's")
	case c.Ignored != nil:
		j.leaveOut("cron ignores its file")
	case c.Untrusted != "":
		j.leaveOut(c.Untrusted)
	}
	own := j.IsOwn && c.Untrusted == ""
	if plan.UnderCb {
		r.resolveLine(j, plan, user, own)
		plan.CheckSteps(judging(j.settings))
	}
	for _, run := range plan.Runs {
		if j.HasCircuit {
			r.resolveRun(&draft{Job: &Job{}}, run, own) // only for its problems
		} else {
			r.resolveRun(j, run, own)
		}
	}
	j.leaveOut(j.whyNoSchedule())
	if len(plan.Scripts) > 1 && !j.UnderCb && !j.Explicit {
		j.Circuits = nil // the name would come from a command that crons cut differently
		j.leaveOut("cb cannot tell its circuit")
	}
	if j.Unwatched != "" {
		return j.Job, nil
	}
	return j.Job, j.settings
}

func (j *draft) whyNoSchedule() string {
	const longest = 1000 // bytes; only an expansion makes a schedule or a zone longer
	switch s := j.settings; {
	case !j.HasCircuit:
		return "it has no circuit"
	case j.Never():
		return "its time never comes"
	case s != nil && s.Schedule != nil && len(s.Schedule.Cron+s.Schedule.Zone) > longest:
		return "its schedule is too long"
	case j.Zone() == "":
		return ""
	}
	if _, err := schedule.LoadZone(j.Zone()[:min(len(j.Zone()), longest)]); err != nil {
		return "CRON_TZ: " + err.Error()
	}
	return ""
}

// resolveLine finds the circuit that cb -c would give the line.
func (r *Reader) resolveLine(j *draft, plan crontab.Plan, user account.User, own bool) {
	getenv := environment(plan.Getenv, plan.Home)
	name, err := NameLine(user.ID, func(owner crontab.Owner) string {
		j.Circuits, j.Explicit = plan.Circuits(owner)
		return cmp.Or(j.Circuits...)
	}, func(name string) (string, error) {
		if !own {
			return getenv("CB_STORE"), nil
		}
		if err := r.load(j, config.Source{Getenv: getenv}, config.Circuit{Name: name, Line: true}); j.settings == nil {
			return getenv("CB_STORE"), err
		}
		return j.settings.Location().Where, nil
	})
	if name == "" {
		return
	}
	j.HasCircuit, j.UnderCb = true, true
	if own && j.settings != nil && j.settings.Location().IsOutOfReach() ||
		!j.IsOwn && user.ID >= 0 && getenv("CB_STORE")+getenv("XDG_STATE_HOME") == "" && !mayNameStore(getenv, r.machine) && config.LacksDefaultStore(user) {
		j.Problems = append(j.Problems, crontab.Problem{
			Kind: crontab.Unguarded, Span: crontab.Span{Start: len(j.Text) - len(j.Command), End: len(j.Text)},
			Message: user.Name + " has no folder for a state file, so nothing of the line is recorded", Remedy: "run cb setup as root, which makes one",
		})
		j.leaveOut("its user has no store")
	}
	if !own {
		if !j.Explicit && (user.ID < 0 || mayNameStore(getenv, r.machine)) {
			j.Circuits = nil
		}
		return
	}
	if err != nil {
		j.warn("the line runs unguarded", err)
		j.leaveOut("cb cannot use its settings")
		j.Circuits = nil
	} else if j.settings == nil && !j.Explicit && getenv("CB_STORE") == "" {
		j.Circuits = nil
	}
}

// judging takes the settings of a line, which are nil if cb does not know them.
func judging(s *config.Settings) crontab.Judging {
	if s == nil {
		return crontab.Judging{}
	}
	return crontab.Judging{ExitOnly: s.ExitOnly, ForgivesOne: s.OKExit[1] || s.IgnoreExit[1]}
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
func (r *Reader) resolveRun(j *draft, run *crontab.Run, own bool) {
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
	settings := j.settings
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
