package cmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"cb/internal/config"
	"cb/internal/guard"
	"cb/internal/hint"
)

func (a *app) recordCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "record TICKET CODE [flags]",
		Short: "Record the result of what cb allow let through",
		Long: `Record CODE as the exit code of the run that TICKET admitted, and exit 0.

The rules that cb allow was given apply, unless a flag here overrides them. If
the store fails that is a warning, or exit 125 with the flag --require-store.`,
		Example:           scriptExample,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(c *cobra.Command, args []string) error {
			if len(args) != 2 {
				return usageError(c, "record takes a ticket and an exit code, and got %d arguments", len(args))
			}
			return a.record(args[0], args[1])
		},
	}
	a.addSettings(c.Flags(), config.Record)
	return c
}

func (a *app) record(word, codeText string) error {
	ticket, err := guard.ParseTicket(word)
	if err != nil {
		return err
	}
	var code int
	if err := config.ParseCode(&code, codeText); err != nil {
		return fmt.Errorf("the exit code %s %w", hint.Quote(codeText), err)
	}
	// Under set -e a failed record replaces the script's own exit code, so only a
	// flag can ask for that.
	if !a.flags.Has(config.RequireStore) {
		a.flags[config.RequireStore] = "false"
	}
	a.flags.Inherit(ticket.Flags)
	settings, err := config.Load(a.flags, ticket.Name)
	if err != nil {
		return err
	}
	g, err := a.guard(ticket.Name, settings)
	if err != nil {
		return err
	}
	for name, hook := range map[string]string{config.OnOpen: settings.OnOpen, config.OnClose: settings.OnClose} {
		if _, given := ticket.Flags[name]; given && hook == "" {
			a.log.Warn(fmt.Errorf("cb allow was given --%s, but hooks run in cb record, which was not", name))
		}
	}
	ev, err := g.Record(ticket.Ticket, code)
	if err != nil {
		return err
	}
	a.hook(ev, settings)
	a.log.Event(ev, &settings.Policy)
	return nil
}
