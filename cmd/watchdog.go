package cmd

import (
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"cb/internal/client"
	"cb/internal/config"
	"cb/internal/cron/daemon"
	"cb/internal/notify/outbox"
	"cb/internal/watchdog"
)

func (a *app) watchdogCommand() *cobra.Command {
	var o watchdog.Options
	var cron *string
	c := &cobra.Command{
		Use:   "watchdog [flags] [FILE...]",
		Short: "Report the jobs that did not run",
		Long: `Give each circuit the times of its crontab line as a schedule, report those that
are overdue, tell of cb's own trouble, and send the alerts that wait. Read FILE,
or else what crontab -l prints; with whole-host, every crontab. It is one pass,
which cb setup has run every five minutes, and prints only news.`,
		Example: `  cb watchdog
  cb watchdog --ping https://hc.example.com/UUID /etc/crontab /etc/cron.d/*`,
		RunE: func(c *cobra.Command, files []string) error {
			if slices.Contains(files, "") {
				return usageError(c, "the name of a FILE is empty")
			}
			o.Files, o.User, o.IsAttended = files, a.user, term.IsTerminal(2)
			return a.watchdog(o, *cron)
		},
	}
	c.Flags().BoolVar(&o.System, "system", false, systemHelp)
	cron = declareCron(c)
	a.flags.Declare(c.Flags(), config.Watchdog)
	return c
}

func (a *app) watchdog(o watchdog.Options, cronName string) error {
	cron, err := prepareForCrontabs(cronName)
	if err != nil {
		return err
	}
	source := a.source(a.flags)
	settings, mistake := source.LoadAdmin(true)
	if mistake != nil {
		if settings, err = source.FlagsAlone(); err != nil {
			return err
		}
	} else if err := a.checkUser(settings.IsWholeHost()); err != nil {
		return err
	}
	for _, warning := range settings.MissingSecrets() {
		a.log.Warn(warning)
	}
	w, err := a.newWatchdog(cron, settings)
	if err != nil {
		return err
	}
	if mistake != nil {
		w.PassWithoutConfig(o, source.Path(), mistake)
		return exitStatus(exitError)
	}
	if isComplete, err := w.Pass(o); isComplete || err != nil {
		return err
	}
	return exitStatus(exitError)
}

func (a *app) newWatchdog(cron *daemon.Cron, settings *config.Admin) (_ *watchdog.Watchdog, err error) {
	w := &watchdog.Watchdog{Cron: cron, Settings: settings, Log: a.log}
	w.Connect = func(l config.Location) (*client.Client, error) { return a.connectTo(l, settings.StoreTimeout, false) }
	w.NewSender = func(cl *client.Client) *outbox.Sender {
		sender := a.sender(cl)
		sender.Gather = true
		return sender
	}
	w.Client, err = w.Connect(settings.Location())
	w.Sender = w.NewSender(w.Client)
	return w, err
}
