// Package setup puts a user's or a whole host's jobs under cb, and takes them out again.
//
// It first works out a plan, which changes nothing. Each change of a plan is atomic, and in an order
// in which every job runs after any of them. So whatever a kill leaves, a second run finishes.
package setup

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"cb/internal/account"
	"cb/internal/config"
	"cb/internal/cron/crontab"
	"cb/internal/cron/daemon"
	"cb/internal/cron/jobs"
	"cb/internal/hint"
	"cb/internal/host"
)

// Setup is what a plan is made from.
type Setup struct {
	FindCron func(name string) (*daemon.Cron, error)
	Source   config.Source // leads to the caller's config file

	// DropSchedules is nil unless the store may have schedules from a watchdog that has been stopped.
	// It takes away those of the lines that are outside cb, which would be overdue once they are covered again.
	DropSchedules func()

	Files    []string // crontabs that are to be covered even if a package owns them
	Alerts   []string
	Ping     string
	CronName string // from --cron, of this run or an earlier one

	me      account.User
	cron    *daemon.Cron
	reader  *jobs.Reader
	cb      string // the path by which cron is to start this program
	earlier string // the command of the caller's watchdog, or "" if there is none yet
	plan    Plan
}

// Plan is what is to be done.
type Plan struct {
	Changes []Change
	Notes   []string // what stays as it is, and why
	Copies  string   // the folder in which Apply has kept tables as they were, or ""

	cronFolders []string // those in which a table has been replaced
}

// Change is one step of a plan.
type Change struct {
	What    string
	Details []string
	folder  string // it writes there, or else ""
	do      func() error
}

// Apply makes the changes, unless it is plain that one cannot be made. One that fails does not stop
// the rest, so an undo frees every table that it can.
func (p *Plan) Apply() error {
	var failures []error
	for _, c := range p.Changes {
		if err := checkWritable(c.folder); err != nil {
			return fmt.Errorf("nothing was changed: %w", err)
		}
	}
	for _, c := range p.Changes {
		if err := c.do(); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", c.What, err))
		}
	}
	for _, folder := range p.cronFolders {
		postdate(folder)
	}
	return errors.Join(failures...)
}

func (s *Setup) change(c Change) { s.plan.Changes = append(s.plan.Changes, c) }

func (s *Setup) note(format string, args ...any) {
	s.plan.Notes = append(s.plan.Notes, fmt.Sprintf(format, args...))
}

func (s *Setup) isRoot() bool { return s.me.ID == 0 }

// Cover plans to put the jobs under cb, and to start a watchdog.
func (s *Setup) Cover() (_ *Plan, err error) {
	if s.cb, err = findSelf(); err != nil {
		return nil, err
	}
	tables, users, err := s.read()
	if err != nil {
		return nil, err
	}
	if s.earlier == "" && s.DropSchedules != nil {
		s.change(Change{What: "drop the stored schedules of lines that have run without cb", do: func() error {
			s.DropSchedules()
			return nil
		}})
	}
	if err := cmp.Or(checkOwners(s.cb, s.me), s.planConfig()); err != nil {
		return nil, err
	}
	watchdog, err := s.watchdogCommand()
	if err != nil {
		return nil, err
	}
	covered := map[string]bool{}
	for _, t := range tables {
		if err := s.coverTable(t); err != nil {
			return nil, err
		}
		for _, line := range t.after.Lines {
			covered[t.OwnerOf(line)] = covered[t.OwnerOf(line)] || line.IsJob && s.reader.IsUnderCb(line)
		}
	}
	if err := s.checkConfigIsRead(tables); err != nil {
		return nil, err
	}
	for _, user := range users {
		if covered[user.Name] || user.ID == 0 {
			if err := checkRunnable(s.cb, user.User); err != nil {
				return nil, err
			}
			s.planFolder(user.User)
		}
	}
	start, err := s.planWatchdog(watchdog, &tables)
	for _, t := range tables {
		s.planTable(t)
	}
	s.plan.Changes = append(s.plan.Changes, start...)
	s.noteAnacron()
	return &s.plan, err
}

// coverTable fails for a table that was asked for, and cannot be covered.
func (s *Setup) coverTable(t *table) error {
	text, whyNot := t.Text, t.Stopped(s.cron)
	switch {
	case t.Unreadable != nil:
		whyNot = t.Unreadable.Error()
	case whyNot != "":
	case t.Refused != "":
		whyNot = s.cron.Title + " refuses its " + t.Refused
	case t.Untrusted != "":
		whyNot = t.Untrusted
	case t.NamesCb, t.Key == watchdogTable(s.cron), !slices.ContainsFunc(t.Lines, func(l *crontab.Line) bool { return l.IsJob }) && t.System:
	case t.System && !t.isAskedFor && t.Key != s.cron.SystemTable && isPackaged(t.Key):
		whyNot = "a package owns it, and a change could hold up its upgrades; cb setup " + t.Key + " covers it all the same"
	default:
		text, whyNot = cover(t.Crontab.Crontab, s.cron, s.cb)
	}
	if whyNot != "" && t.isAskedFor {
		return fmt.Errorf("%s cannot be covered: %s", t.Title(), whyNot)
	}
	if whyNot != "" {
		s.note("%s stays as it is: %s", t.Title(), whyNot)
	} else if text != t.Text && t.Key == s.cron.SystemTable && isPackaged(t.Key) {
		s.note("a package owns %s, so unattended upgrades may hold that package back once the file is changed", t.Key)
	}
	s.rewrite(t, text)
	for _, line := range t.after.Lines {
		if why := cmp.Or(whyNot, s.whyUncovered(line)); line.IsJob && why != "" && t.Key != watchdogTable(s.cron) {
			if whyNot != "" {
				why = "its table stays as it is"
			}
			s.note("  %s, line %d is not covered: %s", t.Title(), line.Number, why)
		}
	}
	return nil
}

// whyUncovered gives "" for a line that has a circuit, or that runs cb itself.
func (s *Setup) whyUncovered(line *crontab.Line) string {
	script, _ := line.Start()
	name, _, err := crontab.NameOf(script, crontab.Owner{})
	switch {
	case !line.IsJob, name == "" && err == nil && !strings.HasPrefix(strings.TrimSpace(script), "CB_NAME="):
		return ""
	case !s.reader.IsUnderCb(line):
		return "cb is not its SHELL"
	case isMissing(line.Getenv("SHELL")):
		return "its SHELL, " + line.Getenv("SHELL") + ", is missing, so it does not run at all"
	case err != nil:
		return err.Error()
	case name == "":
		return "it has CB_NAME=off"
	}
	return ""
}

func (s *Setup) planFolder(user account.User) {
	if path := config.HostFolder(user.ID); config.NeedsHostFolder(user) {
		s.change(Change{What: "make " + path + " for the state of " + user.Name, folder: filepath.Dir(path), do: func() error { return host.MakeFolder(user) }})
	}
}

// checkConfigIsRead refuses a --config that only the watchdog would get. The caller's jobs would have
// no destination, and fail unheard.
func (s *Setup) checkConfigIsRead(tables []*table) error {
	path, _ := filepath.Abs(s.Source.Path())
	usual := config.Source{Getenv: s.Source.Getenv}.Path()
	isRead := path == usual
	for _, t := range tables {
		for _, line := range t.after.Lines {
			isRead = isRead || line.IsJob && t.OwnerOf(line) == s.me.Name && line.Getenv("CB_CONFIG") == path
		}
	}
	if isRead || !s.Source.Flags.Has(config.FileFlag) {
		return nil
	}
	return hint.With(errors.New("cron's jobs would not read this --config"), "move the file to %s, or write CB_CONFIG=%s at the top of your crontab", usual, path)
}

func (s *Setup) planConfig() error {
	path := s.Source.Path()
	if path == "" {
		return errors.New("there is no home folder for a config file")
	}
	before, err := readFile(path)
	if err != nil {
		return err
	}
	after, err := config.Edit(path, before, s.isRoot(), s.Alerts)
	if err != nil {
		return err
	}
	var details []string
	who := unchanged
	if s.isRoot() && !bytes.Contains(before, []byte("whole-host = true")) {
		details = append(details, "+ whole-host = true")
	}
	if s.Alerts != nil {
		who, details = private, append(details, "+ the alert of [defaults]; only its owner can read the file")
	}
	s.planFile(path, before, after, who, details...)
	return nil
}
