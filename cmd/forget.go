package cmd

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"cb/internal/config"
)

func (a *app) forgetCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "forget NAME... | --idle TIME | -- COMMAND [ARG...]",
		Short: "Delete circuits",
		Long: `Delete circuits with their history, days, kept output and waiting alerts. The
next call starts them afresh. A pattern and --idle spare circuits that are held.
A circuit that is damaged goes only by its exact name.`,
		Example: `  cb forget old-backup
  cb forget --idle 30d`,
		ValidArgsFunction: a.completeNames,
		RunE: func(c *cobra.Command, args []string) error {
			names, err := circuitWords(c, args)
			if err != nil {
				return err
			}
			idle, err := ownFlag(c, "idle", config.ParseLength)
			if err != nil {
				return err
			}
			if (idle > 0) == (len(names) > 0) {
				return usageError(c, "forget takes either names or --idle")
			}
			return a.change(c, names, 0, func() error { return a.forget(names, idle) })
		},
	}
	c.Flags().String("idle", "", "delete every circuit that is not held, running or in a crontab, and had no call for `TIME`")
	return c
}

func (a *app) forget(words []string, idle time.Duration) error {
	chosen, _, err := a.choose(writing, words)
	if err != nil {
		return err
	}
	done := func(name string) { a.log.Printf("%s: forgotten", name) }
	spared := func(name string) { a.log.Printf("%s: kept, because it is held", name) }
	if err := chosen.Forget(idle, done, spared); err != nil {
		return err
	}
	if err := chosen.Shrink(); err != nil {
		a.log.Warn(fmt.Errorf("the room was not given back: %w", err))
	}
	return nil
}
