package cmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"cb/internal/breaker"
	"cb/internal/config"
	"cb/internal/guard"
	"cb/internal/hint"
	"cb/internal/proc"
)

const scriptExample = `  ticket=$(cb allow db) || exit
  trap 'cb record "$ticket" $?' EXIT
  trap 'exit 1' HUP INT TERM  # or bash records a killed script as a success`

func (a *app) allowCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "allow NAME [flags]",
		Short: "Ask whether a part of a script may run, and print a ticket",
		Long: `Skip as cb run would and exit 75, or print a ticket for cb record and exit 0.

The ticket carries the rules given here, but not the store, the config file or
the hooks: give those to cb record too. The ticket of a trial keeps other calls
out until it is recorded, or until --trial-limit.`,
		Example:           scriptExample,
		ValidArgsFunction: a.completeName,
		RunE: func(c *cobra.Command, args []string) error {
			if len(args) != 1 {
				return usageError(c, "allow takes one name, and got %d", len(args))
			}
			if err := checkName(args[0]); err != nil {
				return err
			}
			return a.allow(args[0])
		},
	}
	a.addSettings(c.Flags(), config.Allow)
	return c
}

func (a *app) allow(name string) error {
	// A skip that exited 0 would let the script go on, so the file has no say.
	if !a.flags.Has(config.SkipExit) {
		a.flags[config.SkipExit] = config.DefaultSkipExit
	}
	settings, err := config.Load(a.flags, name)
	if err != nil {
		return err
	}
	if settings.SkipExit == 0 {
		return hint.With(fmt.Errorf("--%s 0 would make a skip look like a ticket", config.SkipExit), "write ticket=$(cb allow NAME) || exit 0")
	}
	settings.NoOverlap, settings.Fallback = false, "" // these need a command
	g, err := a.guard(name, settings)
	if err != nil {
		return err
	}
	ticket, ev, err := g.Allow()
	if err != nil {
		return err
	}
	if ev.Outcome == breaker.Skipped {
		return a.skip(ev, settings)
	}
	if _, err := fmt.Fprintln(proc.NewStream(1), guard.Ticket{Ticket: ticket, Name: name, Flags: a.flags.Rules()}); err != nil {
		return fmt.Errorf("cannot print the ticket: %w", err)
	}
	return nil
}
