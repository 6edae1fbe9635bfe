package cmd

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"cb/internal/breaker"
	"cb/internal/config"
	"cb/internal/view/report"
)

const maxReason = 500 // bytes; it is kept in every history entry of a hold

type holdOptions struct {
	words        []string
	length, wait time.Duration
	reason       string
}

func (a *app) holdCommand() *cobra.Command {
	var o holdOptions
	c := &cobra.Command{
		Use:   "hold [flags] NAME... | -- COMMAND [ARG...]",
		Short: "Skip every call of circuits, for maintenance",
		Long: `Skip every call until cb resume or cb reset, or until --for runs out. A run that
is going is left to finish. With --wait, exit 0 once none is going, or exit 1 if
that time or the hold runs out first. In a NAME, * stands for any characters;
such a pattern never shortens a hold.`,
		Example: `  cb hold backup --for 2h --reason "moving the disks"
  cb hold 'db/*' --wait 10min`,
		ValidArgsFunction: a.completeNames,
		RunE: func(c *cobra.Command, args []string) (err error) {
			if o.words, err = someCircuitWords(c, args); err != nil {
				return err
			}
			if o.length, err = ownFlag(c, "for", config.ParseLength); err != nil {
				return err
			}
			if o.wait, err = ownFlag(c, "wait", config.ParseTime); err != nil {
				return err
			}
			if len(o.reason) > maxReason {
				return fmt.Errorf("--reason is longer than %d bytes", maxReason)
			}
			wait := c.Flag("wait") // a time of 0 still asks whether a run is going
			return a.hold(o, wait.Changed && !config.IsOff(wait.Value.String()))
		},
	}
	c.Flags().String("for", "", "end the hold after `TIME`")
	c.Flags().StringVar(&o.reason, "reason", "", "show `TEXT` in cb status and with every skip")
	c.Flags().String("wait", "", "wait up to `TIME` for the runs that are going")
	return c
}

func (a *app) hold(o holdOptions, drain bool) error {
	chosen, _, err := a.choose(writing, o.words)
	if err != nil {
		return err
	}
	err = chosen.Hold(o.length, o.reason, func(ev *breaker.Event) {
		name, replaces := ev.Circuit.Name, ev.Replaced.Active(ev.Now)
		switch {
		case ev.Changed && replaces:
			a.log.Printf("%s: held %s; that replaces a hold %s", name, report.Hold(ev.Circuit.Hold), report.Hold(ev.Replaced))
		case ev.Changed:
			a.log.Printf("%s: held %s", name, report.Hold(ev.Circuit.Hold))
		case replaces:
			a.log.Printf("%s: already held %s", name, report.Hold(ev.Replaced))
		}
	})
	if err != nil || !drain {
		return err
	}
	return chosen.Drain(o.wait)
}
