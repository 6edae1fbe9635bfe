package cmd

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"cb/internal/breaker"
	"cb/internal/config"
	"cb/internal/notify/outbox"
	"cb/internal/view/report"
)

type alertsOptions struct {
	words            []string
	json, send, drop bool
	test             string
}

func (a *app) alertsCommand() *cobra.Command {
	var o alertsOptions
	c := &cobra.Command{
		Use:   "alerts [flags] [NAME... | -- COMMAND [ARG...]]",
		Short: "List, send or drop the alerts that wait",
		Long: `List the alerts that are not delivered yet. cb stores no URL, so to send them it
takes the destinations from the config file, or from --alert and --alert-cmd.`,
		Example: `  cb alerts
  cb alerts --send
  cb alerts --test backup`,
		ValidArgsFunction: a.completeNames,
		RunE: func(c *cobra.Command, args []string) (err error) {
			if o.words, err = circuitWords(c, args); err != nil {
				return err
			}
			switch testing := c.Flag("test").Changed; {
			case o.send && o.drop, testing && (o.send || o.drop || o.json || len(args) > 0):
				return usageError(c, "--send, --drop and --test do not go together, and --test takes one name")
			case testing:
				return a.testAlerts(o.test)
			}
			return a.alerts(o)
		},
	}
	c.Flags().BoolVar(&o.json, "json", false, "print a JSON array")
	c.Flags().BoolVar(&o.send, "send", false, "try them now, and exit 1 if any is left")
	c.Flags().BoolVar(&o.drop, "drop", false, "delete them")
	c.Flags().StringVar(&o.test, "test", "", "send a test to the destinations of the circuit `NAME`")
	_ = c.RegisterFlagCompletionFunc("test", a.completeNames) // fails only for a flag that is not there
	a.flags.Declare(c.Flags(), config.Alerts)
	return c
}

func (a *app) alerts(o alertsOptions) error {
	how := reading
	if o.send || o.drop {
		how = alerting
	}
	chosen, settings, err := a.choose(how, o.words)
	if err != nil {
		return err
	}
	dispatcher := outbox.Dispatcher{Sender: a.sender(chosen.Client), Settings: settings}
	var left int
	if o.send {
		left, err = dispatcher.SendAll(chosen)
	} else if o.drop {
		err = dispatcher.DropAll(chosen)
	}
	if err != nil || how == alerting && !o.json && left == 0 {
		return err
	}
	if left > 0 && !o.json {
		return exitStatus(exitProblem)
	}

	printer := view().Alerts()
	if o.json {
		printer = report.AlertsJSON(os.Stdout)
	}
	unreadable := chosen.Each(printer.Add)
	if err := cmp.Or(printer.Close(), unreadable); err != nil || left == 0 {
		return err
	}
	return exitStatus(exitProblem)
}

func (a *app) testAlerts(name string) error {
	if err := checkName(name, breaker.CheckName); err != nil {
		return err
	}
	settings, err := a.source(a.flags).LoadAdmin(true)
	if err != nil {
		return err
	}
	cl, _, err := a.open(reading)
	if err != nil {
		return err
	}
	dispatcher := outbox.Dispatcher{Sender: a.sender(cl), Settings: settings}
	failures, err := dispatcher.Test(name)
	if failures != nil {
		return problem{failures}
	}
	return err
}
