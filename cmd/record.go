package cmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"cb/internal/config"
	"cb/internal/hint"
	"cb/internal/job/call"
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
	a.flags.Declare(c.Flags(), config.Record)
	return c
}

func (a *app) record(word, codeText string) error {
	ticket, err := call.ParseTicket(word)
	if err != nil {
		return err
	}
	var code int
	if err := config.ParseCode(&code, codeText); err != nil {
		return fmt.Errorf("the exit code %s %w", hint.Quote(codeText), err)
	}
	record, err := a.call(a.flags.WithTicket(ticket.Flags), config.Record, config.Circuit{Name: ticket.Name})
	if err != nil {
		return err
	}
	return ending(record.Record(ticket, code))
}
