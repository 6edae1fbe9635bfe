package cmd

import (
	"cmp"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"cb/internal/breaker"
	"cb/internal/client"
	"cb/internal/config"
	"cb/internal/host"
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
			case testing && a.user == "":
				return a.testAlerts(o.test)
			case testing:
				return a.change(c, nil, 0, func() error { return a.testAlerts(o.test) })
			case !o.send && !o.drop:
				return a.listAlerts(o)
			}
			err = a.change(c, o.words, 0, func() error { return a.handleAlerts(o) })
			if o.json && (err == nil || errors.Is(err, exitStatus(exitProblem))) {
				err = cmp.Or(a.listAlerts(o), err)
			}
			return err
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

// withAlerts chooses the circuits that the words stand for and, without words, cb's own records too.
func (a *app) withAlerts(how access, words []string) (*client.Selection, *config.Admin, error) {
	chosen, settings, err := a.choose(how, words)
	if err == nil && len(words) == 0 {
		err = chosen.AddOwn()
	}
	return chosen, settings, err
}

// handleAlerts sends them or drops them.
func (a *app) handleAlerts(o alertsOptions) error {
	chosen, settings, err := a.withAlerts(alerting, o.words)
	if err != nil {
		return err
	}
	dispatcher := outbox.Dispatcher{Sender: a.sender(chosen.Client), Settings: settings}
	if o.drop {
		return dispatcher.DropAll(chosen)
	}
	if left, err := dispatcher.SendAll(chosen); err != nil || left == 0 {
		return err
	}
	return exitStatus(exitProblem)
}

func (a *app) listAlerts(o alertsOptions) error {
	var chosen circuits
	whole, err := a.hostView(o.words)
	if whole != nil {
		chosen, whole.Verb = whole, host.Waiting
	} else if err == nil {
		chosen, _, err = a.withAlerts(reading, o.words)
	}
	if err != nil {
		return err
	}
	printer := view().Alerts()
	if o.json {
		printer = report.AlertsJSON(os.Stdout)
	}
	unreadable := chosen.Each(printer.Add)
	return cmp.Or(printer.Close(), unreadable)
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
