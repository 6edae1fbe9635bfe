package cmd

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cb/internal/client"
	"cb/internal/config"
	"cb/internal/cron/crontab"
	"cb/internal/cron/daemon"
	"cb/internal/cron/jobs"
	"cb/internal/host"
	"cb/internal/schedule"
	"cb/internal/view/report"
)

const systemHelp = "lines have a user field, as is assumed for /etc/crontab and in /etc/cron.d"

// declareCron gives a command the flag --cron, whose value is for daemon.Find.
func declareCron(c *cobra.Command) *string {
	names := crontab.DialectNames()
	name := c.Flags().String("cron", "", "read as the cron of this `name` does: "+strings.Join(names, ", ")+"; by default, the host's")
	_ = c.RegisterFlagCompletionFunc("cron", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return name
}

// limitMemory has garbage collected before it can double the memory that a large crontab takes.
func limitMemory() { debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), 100<<20)) }

// prepareForCrontabs finds the host's cron.
func prepareForCrontabs(cronName string) (*daemon.Cron, error) {
	limitMemory()
	cron, err := daemon.Find(cronName)
	if err != nil {
		return nil, fmt.Errorf("--cron %w", err)
	}
	return cron, nil
}

func (a *app) crontabCommand() *cobra.Command {
	var system, json bool
	var cron *string
	c := &cobra.Command{
		Use:   "crontab [flags] [FILE...]",
		Short: "Explain a crontab, and find its mistakes",
		Long: `Show each job of a crontab with its circuit and its next time, and each mistake
with its remedy. Read FILE, stdin for -, or else what crontab -l prints; with
whole-host, every crontab. Nothing is run or changed. Exit 1 for a mistake.`,
		Example: `  cb crontab
  cb crontab /etc/crontab /etc/cron.d/*
  cb crontab new.cron && crontab new.cron`,
		RunE: func(_ *cobra.Command, files []string) error { return a.crontab(files, *cron, system, json) },
	}
	c.Flags().BoolVar(&system, "system", false, systemHelp)
	cron = declareCron(c)
	c.Flags().BoolVar(&json, "json", false, "print a JSON array")
	return c
}

func (a *app) crontab(files []string, cronName string, system, json bool) error {
	if slices.Contains(files, "") {
		return errors.New("the name of a FILE is empty")
	}
	cron, err := prepareForCrontabs(cronName)
	if err != nil {
		return err
	}
	now := a.timeIn(cron.Zone())
	var own config.Location
	isWholeHost := false
	if settings, err := a.source(a.flags).LoadAdmin(false); err != nil {
		a.log.Warn(err)
	} else {
		own, isWholeHost = settings.Location(), settings.IsWholeHost()
	}
	if err := a.checkUser(isWholeHost); err != nil {
		return err
	}
	reader := jobs.NewReader(cron, a.flags, own, client.ServerName)
	reader.ForHost = isWholeHost
	tables, unreadable := a.loadTables(reader, cron, files, system)
	var crontabs []*jobs.Crontab
	for _, t := range tables {
		tab, err := reader.Explain(t)
		if err != nil {
			unreadable = append(unreadable, err)
		}
		for _, warning := range tab.Warnings() {
			a.log.Warn(warning)
		}
		crontabs = append(crontabs, tab)
	}
	hasProblem := slices.ContainsFunc(crontabs, (*jobs.Crontab).HasProblem)
	switch {
	case len(unreadable) >= max(len(crontabs), 1):
	case json:
		err = report.CrontabJSON(os.Stdout, crontabs, now)
	case !hasProblem && !slices.ContainsFunc(crontabs, func(tab *jobs.Crontab) bool { return len(tab.Jobs) > 0 }):
		a.explainEmpty("there are no jobs")
	default:
		err = view().Crontab(crontabs, now)
	}
	if err = errors.Join(append(unreadable, err)...); err != nil {
		return err
	}
	if hasProblem {
		return exitStatus(exitProblem)
	}
	return nil
}

// loadTables reads the files or, without any, the caller's crontab or all of a whole host's.
func (a *app) loadTables(reader *jobs.Reader, cron *daemon.Cron, files []string, system bool) (tables []jobs.Table, unreadable []error) {
	keep := func(t jobs.Table, err error) {
		switch {
		case errors.Is(err, jobs.ErrNoCrontab):
			a.log.Printf("%v", err)
		case err != nil:
			unreadable, t.Text = append(unreadable, err), "" // it still counts, so that the others get their headings
		}
		tables = append(tables, a.usersPart(reader, t))
	}
	switch {
	case len(files) == 0 && reader.ForHost:
		h := host.Read(cron, reader, 0)
		for _, tab := range h.Crontabs {
			keep(tab.Table, tab.Unreadable)
		}
		if h.Unlisted != nil {
			unreadable = append(unreadable, h.Unlisted)
		}
	case len(files) == 0:
		keep(reader.Load(jobs.Installed, system))
	}
	for _, file := range files {
		keep(reader.Load(file, system))
	}
	return tables, unreadable
}

// usersPart cuts a table down to the jobs of --user.
func (a *app) usersPart(reader *jobs.Reader, t jobs.Table) jobs.Table {
	if a.user == "" {
		return t
	}
	if tab, err := reader.Outline(t); err == nil { // explaining it gives the error
		return tab.Only(a.user)
	}
	return t
}

// timeIn is the time in a zone, or in UTC with a warning if that could not be found. Package time
// takes UTC for a zone that it cannot read, such as a POSIX rule, and does not say so.
func (a *app) timeIn(name string, err error) time.Time {
	zone := time.UTC
	if err == nil {
		zone, _ = schedule.LoadZone(name) // whoever found it has loaded it
	} else {
		a.log.Warn(fmt.Errorf("times are in UTC: %w", err))
	}
	return time.Now().In(zone)
}
