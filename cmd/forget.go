package cmd

import (
	"time"

	"github.com/spf13/cobra"

	"cb/internal/config"
)

func (a *app) forgetCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "forget NAME... | --idle TIME | -- COMMAND [ARG...]",
		Short: "Delete circuits",
		Long:  `Delete circuits with their history and totals. The next call starts them afresh.`,
		Example: `  cb forget old-backup
  cb forget --idle 30d`,
		ValidArgsFunction: a.completeNames,
		RunE: func(c *cobra.Command, args []string) error {
			names, err := circuitNames(c, args)
			if err != nil {
				return err
			}
			idle, err := timeFlag(c, "idle", config.ParseLength)
			if err != nil {
				return err
			}
			if (idle > 0) == (len(names) > 0) {
				return usageError(c, "forget takes either names or --idle")
			}
			return a.forget(names, idle)
		},
	}
	c.Flags().String("idle", "", "delete every circuit that is not held and had no call for `TIME`")
	return c
}

func (a *app) forget(names []string, idle time.Duration) error {
	circuits, err := a.circuits(writing)
	if err != nil {
		return err
	}
	var deleted []string
	if idle > 0 {
		deleted, err = circuits.ForgetIdle(idle)
	} else {
		deleted, err = circuits.Forget(names...)
	}
	for _, name := range deleted {
		a.log.Printf("%s: forgotten", name)
	}
	return err
}
