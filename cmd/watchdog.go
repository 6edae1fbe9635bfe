package cmd

import (
	"slices"

	"github.com/spf13/cobra"

	"cb/internal/breaker"
	"cb/internal/config"
	"cb/internal/cron/jobs"
	"cb/internal/notify/alert"
	"cb/internal/watchdog"
)

func (a *app) watchdogCommand() *cobra.Command {
	var system bool
	var cron *string
	c := &cobra.Command{
		Use:   "watchdog [flags] [FILE...]",
		Short: "Report the jobs that did not run",
		Long: `Give each circuit the times of its crontab line as a schedule, report those that
are overdue, and send the alerts that wait. Read FILE, or else what crontab -l
prints. It is one pass, for a crontab line of its own, and prints only news.`,
		Example: `  cb watchdog
  cb watchdog --ping https://hc.example.com/UUID /etc/crontab /etc/cron.d/*`,
		RunE: func(c *cobra.Command, files []string) error {
			if slices.Contains(files, "") {
				return usageError(c, "the name of a FILE is empty")
			}
			if len(files) == 0 {
				files = []string{jobs.Installed}
			}
			return a.watchdog(files, *cron, system)
		},
	}
	c.Flags().BoolVar(&system, "system", false, systemHelp)
	cron = declareCron(c)
	a.flags.Declare(c.Flags(), config.Watchdog)
	return c
}

func (a *app) watchdog(files []string, cronName string, system bool) error {
	cron, err := prepareForCrontabs(cronName)
	if err != nil {
		return err
	}
	cl, settings, err := a.open(alerting)
	if err != nil {
		return err
	}
	_ = settings.File.KeepCopy() // the pass warns of each mistake that matters to it
	sender := a.sender(cl)
	sender.Gather = true
	w := watchdog.Watchdog{Client: cl, Cron: cron, Settings: settings, Sender: sender, Log: a.log}
	err = w.Pass(files, system)

	result := alert.Result{Outcome: breaker.Success}
	if err != nil {
		result = alert.Result{Outcome: breaker.Failure, ExitCode: exitError, Line: err.Error()}
	}
	pings := alert.NewPings(settings.Monitors)
	pings.End(cl.Caller().ID, result)
	_, missed := pings.Wait()
	for _, warning := range missed {
		a.log.Warn(warning)
	}
	return err
}
