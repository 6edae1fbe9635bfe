package cmd

import "github.com/spf13/cobra"

func (a *app) resetCommand() *cobra.Command {
	var all bool
	c := &cobra.Command{
		Use:   "reset NAME... | --all | -- COMMAND [ARG...]",
		Short: "Close circuits",
		Long: `Close circuits and lift their holds. The failures in a row, the window and the
back-off start again; history and totals stay. No hook runs.`,
		Example: `  cb reset backup
  cb reset -- ./backup.sh --full
  cb reset --all`,
		ValidArgsFunction: a.completeNames,
		RunE: func(c *cobra.Command, args []string) error {
			names, err := circuitNames(c, args)
			if err != nil {
				return err
			}
			if all == (len(names) > 0) {
				return usageError(c, "reset takes either names or --all")
			}
			return a.reset(names)
		},
	}
	c.Flags().BoolVar(&all, "all", false, "close every circuit that is not held")
	return c
}

func (a *app) reset(names []string) error {
	circuits, err := a.circuits(writing)
	if err != nil {
		return err
	}
	closed, err := circuits.Reset(names...)
	for _, name := range closed {
		a.log.Printf("%s: closed", name)
	}
	if err == nil && len(closed) == 0 {
		a.log.Printf("nothing to reset in the store %s", circuits)
	}
	return err
}
