package cmd

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"cb/internal/breaker"
	"cb/internal/config"
	"cb/internal/console"
	"cb/internal/cron/setup"
	"cb/internal/hint"
	"cb/internal/human"
	"cb/internal/notify/destination"
	"cb/internal/view/report"
	"cb/internal/watchdog"
)

type setupOptions struct {
	setup.Setup
	yes, dryRun, undo bool
}

func (a *app) setupCommand() *cobra.Command {
	var o setupOptions
	var cron *string
	c := &cobra.Command{
		Use:   "setup [flags] [FILE...]",
		Short: "Put your jobs, or a whole host's, under cb",
		Long: `Make cb the shell of your crontab, and start a watchdog. For root that is every
user's crontab, /etc/crontab, the files in /etc/cron.d that no package owns, and
each FILE. No job's line changes. It shows what it would do, and asks first.`,
		Example: `  sudo cb setup --alert ntfy+https://ntfy.example.com/jobs
  cb setup --dry-run
  sudo cb setup --undo`,
		RunE: func(c *cobra.Command, files []string) error {
			switch o.Files, o.CronName = files, *cron; {
			case slices.Contains(files, ""):
				return usageError(c, "the name of a FILE is empty")
			case o.undo && (o.Alerts != nil || o.Ping != ""):
				return usageError(c, "--undo takes no --alert or --ping")
			case slices.Contains(o.Alerts, "") || c.Flag("ping").Changed && o.Ping == "":
				return usageError(c, "a URL is empty")
			}
			return a.setup(&o)
		},
	}
	c.Flags().StringArrayVar(&o.Alerts, "alert", nil, "send alerts to `URL`, and a test now; repeatable")
	c.Flag("alert").DefValue = "" // and not pflag's "[]"
	c.Flags().StringVar(&o.Ping, "ping", "", "have the watchdog ping `URL`, so that a monitor notices if it stops")
	c.Flags().BoolVar(&o.yes, "yes", false, "do not ask")
	c.Flags().BoolVar(&o.dryRun, "dry-run", false, "show the changes, and make none")
	c.Flags().BoolVar(&o.undo, "undo", false, "give the crontabs back as they would be without cb, and stop the watchdog")
	cron = declareCron(c)
	return c
}

func (a *app) setup(o *setupOptions) error {
	// Cron gives its jobs none of the variables that would lead elsewhere.
	if !o.undo && (a.flags.Has(config.Store) || os.Getenv("CB_STORE") != "") {
		return hint.With(errors.New("cron's jobs would not use this --store or CB_STORE"), "write store = at the top of the config file")
	}
	for _, name := range []string{"CB_CONFIG", "XDG_CONFIG_HOME", "XDG_STATE_HOME"} {
		_ = os.Unsetenv(name)
	}
	o.Source, o.FindCron = a.source(a.flags), prepareForCrontabs
	if settings, err := o.Source.LoadAdmin(true); err == nil && mayHaveSchedules(settings) {
		o.DropSchedules = func() { a.passInSilence(settings, o.CronName) }
	}
	makePlan := o.Cover
	if o.undo {
		makePlan = o.Undo
	} else if err := checkURLs(o); err != nil {
		return err
	}
	plan, err := makePlan()
	if err != nil {
		return err
	}
	a.showPlan(o, plan)
	if o.dryRun {
		return nil
	}
	if err := confirm(o, plan); err != nil {
		return err
	}
	if err := plan.Apply(); err != nil {
		return err
	}
	if plan.Copies != "" {
		fmt.Printf("Done. The tables as they were are in %s.\n", human.Safe(plan.Copies))
	} else if len(plan.Changes) > 0 {
		fmt.Println("Done.")
	}
	if o.undo {
		return nil
	}
	return a.begin(o)
}

func checkURLs(o *setupOptions) error {
	for _, url := range o.Alerts {
		if path, isFile := strings.CutPrefix(url, "file:"); isFile && filepath.IsAbs(path) {
			text, err := config.ReadSecret(path)
			if url = text; err != nil {
				return fmt.Errorf("--alert: %s %w", path, err)
			}
		}
		if _, err := destination.Parse(url); err != nil {
			return fmt.Errorf("--alert %w", err)
		}
	}
	if _, err := destination.ParseMonitor(o.Ping, ""); err != nil && o.Ping != "" {
		return fmt.Errorf("--ping %w", err)
	}
	return nil
}

func (a *app) showPlan(o *setupOptions, plan *setup.Plan) {
	for _, change := range plan.Changes {
		fmt.Println(human.Safe(change.What))
		for _, detail := range change.Details {
			fmt.Println("  " + human.Safe(detail))
		}
	}
	if len(plan.Changes) == 0 {
		fmt.Println("There is nothing to change.")
	}
	if settings, err := o.Source.LoadAdmin(true); !o.undo && o.Alerts == nil && (err != nil || len(settings.OwnAlerting().Destinations()) == 0) {
		plan.Notes = append(plan.Notes, "alerts have no destination, so nobody is paged; give one with cb setup --alert URL")
	}
	for i, note := range plan.Notes {
		if i == 0 {
			fmt.Println()
		}
		fmt.Println(human.Safe(note))
	}
}

func confirm(o *setupOptions, plan *setup.Plan) error {
	switch {
	case o.yes:
		return nil
	case !term.IsTerminal(0):
		return hint.With(errors.New("nothing was changed, since there is no terminal to ask on"), "give --yes, or --dry-run")
	case len(plan.Changes) == 0:
		return nil
	}
	fmt.Print("\nMake these changes? [y/N] ")
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer is a no
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return problem{errors.New("nothing was changed")}
	}
	return nil
}

// mayHaveSchedules reports whether a watchdog of setup's could have run here before.
func mayHaveSchedules(settings *config.Admin) bool {
	_, err := os.Stat(settings.Location().Where)
	return (err == nil || settings.Location().IsServer()) && (os.Geteuid() != 0 || settings.IsWholeHost())
}

// passInSilence makes a pass of the watchdog that prints nothing, and tells nobody of its trouble.
// Whatever is wrong, the first pass proper finds again.
func (a *app) passInSilence(settings *config.Admin, cronName string) {
	cron, err := prepareForCrontabs(cronName)
	if err != nil {
		return
	}
	if w, err := a.newWatchdog(cron, settings.WithoutTables()); err == nil {
		w.Log = console.Log{W: io.Discard}
		_, _ = w.Pass(watchdog.Options{})
	}
}

// begin makes the watchdog's first pass, so that cb status has every job at once, and sends the test.
// The jobs are covered by now, so the trouble that the pass finds is no failure of setup.
func (a *app) begin(o *setupOptions) error {
	err := a.watchdog(watchdog.Options{IsAttended: true}, o.CronName)
	if _, isTold := errors.AsType[exitStatus](err); err != nil && !isTold {
		a.log.Warn(err)
	}
	if o.Alerts == nil {
		return nil
	}
	cl, settings, err := a.open(alerting)
	if err != nil {
		return err
	}
	defaults, err := settings.Alerting(config.Circuit{Derived: true})
	if err != nil {
		return err
	}
	test, sent := breaker.Alert{Event: breaker.EventTest}, func(label string) { fmt.Println("Sent a test to " + human.Safe(label) + ".") }
	if err := a.sender(cl).SendUnstored(report.Itself, test, defaults.Alerts, sent); err != nil {
		return problem{err}
	}
	return nil
}
