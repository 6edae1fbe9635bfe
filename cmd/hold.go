package cmd

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"cb/internal/config"
	"cb/internal/report"
)

const maxReason = 500 // bytes; it is kept in every history entry of a hold

func (a *app) holdCommand() *cobra.Command {
	var reason string
	c := &cobra.Command{
		Use:   "hold [flags] NAME | -- COMMAND [ARG...]",
		Short: "Keep a circuit open by hand",
		Long: `Skip every call of a circuit until cb reset, or until --for runs out and it goes
back to the state that it had. A run that is going is left to finish.`,
		Example: `  cb hold backup --for 2h --reason "moving the disks"
  cb hold backup`,
		ValidArgsFunction: a.completeName,
		RunE: func(c *cobra.Command, args []string) error {
			name, err := circuitName(c, args)
			if err != nil {
				return err
			}
			length, err := timeFlag(c, "for", config.ParseLength)
			if err != nil {
				return err
			}
			if len(reason) > maxReason {
				return fmt.Errorf("--reason is longer than %d bytes", maxReason)
			}
			return a.hold(name, length, reason)
		},
	}
	c.Flags().String("for", "", "end the hold after `TIME`")
	c.Flags().StringVar(&reason, "reason", "", "`TEXT` to show with every skip")
	return c
}

func (a *app) hold(name string, length time.Duration, reason string) error {
	circuits, err := a.circuits(writing)
	if err != nil {
		return err
	}
	end, err := circuits.Hold(name, length, reason)
	if err != nil {
		return err
	}
	until := "cb reset"
	if !end.IsZero() {
		until = report.Clock(end)
	}
	a.log.Printf("%s: held until %s", name, until)
	return nil
}
