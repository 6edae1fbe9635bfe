package cmd

import (
	"github.com/spf13/cobra"

	"cb/internal/notify/outbox"
)

func (a *app) resetCommand() *cobra.Command {
	var all bool
	c := &cobra.Command{
		Use:   "reset NAME... | --all | -- COMMAND [ARG...]",
		Short: "Close circuits",
		Long: `Close circuits and lift their holds. The failures in a row, the window and the
back-off start again; history and totals stay. No hook runs, but the end of an
outage is sent as an alert. A pattern and --all spare circuits that are held.`,
		Example: `  cb reset backup
  cb reset -- ./backup.sh --full
  cb reset --all`,
		ValidArgsFunction: a.completeNames,
		RunE: func(c *cobra.Command, args []string) error {
			names, err := circuitWords(c, args)
			if err != nil {
				return err
			}
			if all == (len(names) > 0) {
				return usageError(c, "reset takes either names or --all")
			}
			return a.change(c, names, 0, func() error { return a.reset(names) })
		},
	}
	c.Flags().BoolVar(&all, "all", false, "close every circuit that is not held")
	return c
}

func (a *app) reset(words []string) error {
	chosen, settings, err := a.choose(alerting, words)
	if err != nil {
		return err
	}
	closed := 0
	dispatcher := outbox.Dispatcher{Sender: a.sender(chosen.Client), Settings: settings}
	err = dispatcher.Reset(chosen, func(name string) {
		closed++
		a.log.Printf("%s: closed", name)
	})
	if err == nil && closed == 0 {
		a.log.Printf("nothing to reset in the store %s", chosen.Client)
	}
	return err
}
