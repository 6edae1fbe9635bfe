package cmd

import (
	"os"
	"time"

	"github.com/spf13/cobra"

	"cb/internal/report"
)

func (a *app) historyCommand() *cobra.Command {
	var asJSON bool
	c := &cobra.Command{
		Use:   "history [flags] NAME | -- COMMAND [ARG...]",
		Short: "Show a circuit's recent runs and skips",
		Long: `Show the last 100 entries of a circuit, oldest first. Skips in a row for one
reason share an entry, which has the time of the last.`,
		Example: `  cb history backup
  cb history backup --json`,
		ValidArgsFunction: a.completeName,
		RunE: func(c *cobra.Command, args []string) error {
			name, err := circuitName(c, args)
			if err != nil {
				return err
			}
			return a.history(name, asJSON)
		},
	}
	c.Flags().BoolVar(&asJSON, "json", false, "print a JSON array")
	return c
}

func (a *app) history(name string, asJSON bool) error {
	circuits, err := a.circuits(reading)
	if err != nil {
		return err
	}
	entries, err := circuits.History(name)
	if err != nil {
		return err
	}
	if asJSON {
		return report.HistoryJSON(os.Stdout, entries)
	}
	return view(time.Now()).History(entries)
}
